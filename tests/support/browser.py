"""Chromium, and axe-core to run in it."""

from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import require

_AXE = Path(__file__).parents[1] / "web/axe/node_modules/axe-core/axe.min.js"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1400, "height": 900}

on_every_screen = pytest.mark.parametrize(
    "screen",
    [{"viewport": size, "color_scheme": scheme} for size in (PHONE, DESKTOP) for scheme in ("light", "dark")],
    ids=lambda each: f"{each['viewport']['width']}-{each['color_scheme']}",
)


def launch(playwright):
    return playwright.chromium.launch(
        executable_path=require("chromium"), args=["--disable-background-networking"]
    )


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        yield launch(playwright)


def barriers(page):
    """What axe-core rates as serious or worse."""
    if not _AXE.exists():
        pytest.skip("needs axe-core: run `make tools`")
    page.evaluate(_AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = (each for each in found if each["impact"] in ("serious", "critical"))
    return [(each["id"], node["html"][:120]) for each in serious for node in each["nodes"]]


def is_cut_off(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
