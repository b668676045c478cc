"""How long Chromium takes to open, filter and sort a plan's page of 2,000 workloads."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.targets import Targets
from tests.support import plans
from tests.support.browser import DESKTOP, launch

_WORKLOADS, _ROUNDS = 2000, 5
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def visit(browser: Browser, file: Path) -> dict[str, float]:
    page = browser.new_page(viewport=DESKTOP)

    def seconds(act: Callable[[], object]) -> float:
        began = time.perf_counter()
        act()
        page.evaluate(_PAINTED)
        return time.perf_counter() - began

    figures = {
        "open": seconds(lambda: page.goto(file.as_uri())),
        "sort": seconds(lambda: page.evaluate("document.querySelector('[data-sort=cores] button').click()")),
        "filter": seconds(lambda: page.evaluate("location.hash = '?namespace=team-7'")),
    }
    page.close()
    return figures


def main() -> int:
    plan = plans.renamed((f"team-{index % 40}", f"service-{index}") for index in range(_WORKLOADS))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        size = (file := Path(folder) / "plan.html").write_text(plans.html_of(*plan))
        browser = launch(playwright)
        rounds = [visit(browser, file) for _ in range(_ROUNDS)]
    medians = {step: statistics.median(each[step] for each in rounds) for step in rounds[0]}
    targets = Targets()
    for step, seconds in medians.items():
        targets.at_most(f"To {step} it", seconds, 2, "s")
    return targets.finish("plan-page", {"workloads": _WORKLOADS, "characters": size})


if __name__ == "__main__":
    sys.exit(main())
