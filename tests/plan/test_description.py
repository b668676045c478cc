"""The Markdown fits in the description of a pull request."""

import json
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from exporter.api.plan import PlanDocument, Written
from exporter.render.plan.markdown import markdown

pytestmark = pytest.mark.slow

GITHUB_LIMIT, ROWS = 65_536, 30
LONG = "x-" * 126


@pytest.fixture(scope="module")
def plan(run):
    return TypeAdapter(PlanDocument).validate_python(json.loads(run("--json").stdout))


def fleet(plan, name="web", containers=1, warnings=(), differences=()):
    """1,000 workloads, of which a third is written, a third left alone and a third held back."""
    web = next(each for each in plan.workloads if each.workload == "web")
    parts = tuple(replace(web.containers[0], container=f"{name[:60]}{n}") for n in range(containers))
    web = replace(web, containers=parts)
    kinds = (
        replace(web, written=Written(("web.yaml",), None, differences)),
        replace(web, written=Written(left_alone=f"{name}.yaml is a template")),
        replace(web, changed=False, obstacles=(f"ResourceQuota {name} has no room.",)),
    )
    workloads = tuple(replace(kinds[n % 3], name=f"shop/{name}{n}") for n in range(1000))
    return replace(plan, workloads=workloads, warnings=warnings)


CROWDS = {
    "long_names": {"name": LONG},
    "many_containers": {"containers": 12},
    "many_warnings": {"warnings": tuple(f"{n}-{LONG}.yaml was not read." for n in range(1000))},
    "many_differences": {"differences": (f"{LONG}.yaml has 1 where the cluster has 2",) * 4},
    "one_huge_warning": {"warnings": ("😀_" * 50_000,)},
}
CROWDS["all"] = {key: value for each in reversed(CROWDS.values()) for key, value in each.items()}


@pytest.mark.parametrize("crowd", CROWDS.values(), ids=CROWDS)
def test_a_large_plan_fits_with_every_section_and_says_what_was_cut(plan, crowd):
    text = markdown(fleet(plan, **crowd), ROWS)
    assert len(text.encode()) <= GITHUB_LIMIT
    assert "`--rows 0`" in text
    assert all(f"\n{each}" in text for each in ("## Changes", "## Held back", "Requests cover"))


def test_the_notes_that_were_cut_are_counted_and_differences_crowd_out_no_warning(plan):
    text = markdown(fleet(plan, **CROWDS["all"]), ROWS)
    assert f"And {1000 - text.count('was not read'):,} more warnings." in text
    assert f"And {334 * 4 - text.count('Check shop/'):,} more differences" in text


def test_one_workload_that_is_too_large_is_cut_off(plan):
    text = markdown(fleet(plan, LONG, containers=400), 1)
    assert len(text.encode()) <= GITHUB_LIMIT
    assert "The end is cut off" in text


def test_nothing_is_cut_from_a_plan_that_fits_or_when_all_rows_are_asked_for(plan):
    for count, rows in ((40, ROWS), (1000, 0)):
        warned = replace(plan, warnings=CROWDS["many_warnings"]["warnings"][:count])
        assert markdown(warned, rows).count("was not read") == count
