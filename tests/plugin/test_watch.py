"""`--watch` confirms a change only on figures from after it."""

import time
from dataclasses import replace

import pytest

from exporter.advice.change import Resize
from exporter.answers import watch as module
from exporter.answers.watch import Watch
from exporter.api import listing
from exporter.api.containers import EntryOnNode, Unanswered
from exporter.api.explain import Fix
from exporter.kube.model import Amounts
from exporter.kube.pods import parse_pod
from exporter.sources.cluster.overview import Overview
from exporter.units import format_cores
from tests.support.cluster import deployment
from tests.support.plugin import STALLED_LIMIT, explained, facts_of, stalled
from tests.support.pods import container, pod, resources


def entry(name, limit, **changes):
    (facts,) = facts_of(pod(name, container("app", "100m", limit)))
    return replace(EntryOnNode(**vars(listing.row(facts)), node="node-a"), **changes)


@pytest.fixture
def watch():
    (facts,) = facts_of(pod("old", container("app", "100m", STALLED_LIMIT)))
    before = replace(explained(facts), replicas=[entry("old", STALLED_LIMIT), entry("other", "300m")])
    return Watch(before, "app", settle_seconds=90)


def state(watch, *entries, at=0, unanswered=()):
    return watch.judge(Overview(at, list(entries), unanswered=list(unanswered))).state


def test_a_calm_without_a_change_confirms_nothing(watch):
    calmed = entry("old", STALLED_LIMIT, cause="none", status="calm")
    assert state(watch, calmed, entry("other", "300m")) == "waiting"


def test_it_is_still_measuring_until_the_new_pods_have_figures_and_the_old_one_is_gone(watch):
    new = entry("new", "1")
    assert state(watch, replace(new, window_seconds=10)) == "measuring"
    assert state(watch, entry("old", STALLED_LIMIT), new) == "measuring"
    assert (
        state(watch, new, unanswered=[Unanswered(None, ["next"], "Pod next is not running.")]) == "measuring"
    )
    assert state(watch, new) == "confirmed"


def test_a_stall_that_outlasts_the_start_up_is_not_enough(watch):
    new = entry("new", "300m", cause="bursts", status="losing", stall_ratio=0.2)
    assert [state(watch, new, at=at) for at in (0, 60, 90)] == ["measuring", "measuring", "not_enough"]


def test_a_pod_level_limit_is_watched_on_the_pod():
    def overview(limit):
        manifest = pod("old", container("app", "100m", "150m"), resources=resources("100m", limit))
        return Overview(0, [entry("old", "150m")], {"old": parse_pod(manifest)})

    (facts,) = facts_of(pod("old", container("app", "100m", STALLED_LIMIT)))
    fix = Fix(summary="", changes=[Resize(None, Amounts(0.1, 0.2), Amounts(0.1, 0.5))])
    watch = Watch(replace(explained(facts), fix=fix), "app", settle_seconds=90)
    assert [watch.judge(overview(limit)).state for limit in ("200m", "500m")] == ["waiting", "confirmed"]


def test_less_load_is_not_passed_off_as_the_fix(watch):
    progress = watch.judge(Overview(0, [entry("old", "1", usage_cores=0.01)]))
    assert "less load may be the reason" in progress.summary


@pytest.mark.parametrize("applied", [1, 1.03**5], ids=["as printed", "rounded up"])
def test_the_command_reports_before_predicted_and_after(
    cluster, agents, kubectl_throttlescope, monkeypatch, applied
):
    cluster.put(*deployment("web", container("app", "100m", STALLED_LIMIT)))
    done = kubectl_throttlescope("explain", "web", "--watch", "--timeout", "1s")
    assert (done.status, done.err) == (3, "throttlescope: Waiting for the change.\n")

    limit = format_cores(round(stalled().recommendation.limit_cores * applied, 2))
    fixed = deployment("web", container("app", "100m", limit))
    between_looks = type("Clock", (), {"monotonic": time.monotonic, "sleep": lambda _: cluster.put(*fixed)})
    monkeypatch.setattr(module, "time", between_looks)
    done = kubectl_throttlescope("explain", "web", "--watch")
    assert done.status == 0
    rows = [line.split()[:3] for line in done.out.splitlines()[-3:]]
    assert [row[:2] for row in rows] == [["before", "250m"], ["predicted", limit], ["after", limit]]
    assert (rows[0][2], rows[2][2]) == ("30%", "0%")
