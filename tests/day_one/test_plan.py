"""`recommend` with only cAdvisor and kube-state-metrics."""

import pytest

from exporter.history.kubelet import series
from tests.support import pods
from tests.support.cluster import prometheus_service

pytestmark = pytest.mark.slow

KINDS = {
    "web": "Deployment",
    "web-api": "Deployment",
    "rolled": "Deployment",  # its first ReplicaSet is gone
    "gone": "Deployment",
    "canary": "Rollout",
    "logs": "DaemonSet",
    "db": "StatefulSet",
    "nightly": "CronJob",
    "migrate-20261225": "Job",
    "lonely-bcdfgh": "ReplicaSet",
    "etcd-node-a": "Pod",
    "debug": "Pod",
}
REQUESTS = {
    "web": 0.1,
    "web-api": 0.3,
    "web-api-v2": 0.5,
    "twice": 0.2,  # scraped by two jobs
    "rolled": 0.4,  # what its earlier pods used counts
    "crashing": 0.1,  # its starts do not
    "warming": 0.1,  # nor does the time in which it was not ready
    "nightly": 0.8,  # while it runs
    "bursty": 0.1,
    "gone": 1,
    "tied": 1,
    "free": None,
    "full": 0.8,
}


def requests_of(plan):
    return {
        name: plan["workloads"][name]["containers"]["app"]["recommended_request_cores"] for name in REQUESTS
    }


def test_pods_get_the_workloads_that_the_agent_would_give_them(ask):
    workloads = ask.document("recommend")["workloads"]
    assert {name: workloads[name]["workload_kind"] for name in KINDS} == KINDS
    assert len(workloads) == 25
    assert {each["rests_on"] for each in workloads.values()} == {"cadvisor"}
    assert [workloads[name]["replicas"] for name in ("web", "twice", "db", "gone", "nightly")] == [
        2,
        1,
        1,
        0,
        0,
    ]


def test_requests_cover_what_each_container_used(ask):
    assert requests_of(ask.document("recommend")) == REQUESTS


def test_it_is_the_same_in_parts_that_choose_pods_by_pattern(ask, monkeypatch):
    whole = ask.document("recommend")
    monkeypatch.setattr(series, "_MOST_LISTED", 0)
    monkeypatch.setattr("exporter.history.reader._POINTS_IN_A_PART", 1000)
    assert ask.document("recommend") == whole


def test_no_limit_changes_without_samples(ask):
    workloads = ask.document("recommend")["workloads"].values()
    parts = [part for each in workloads for part in each["containers"].values() if part["limit_cores"]]
    assert len(parts) == 7
    assert all(part["recommended_limit_cores"] == part["limit_cores"] for part in parts)


def test_a_container_that_filled_its_limit_for_an_hour_is_not_cut(ask):
    full = ask.one("recommend", "full")
    assert (full["usage_cores"], full["request_reason"], full["usage_is_lower_bound"]) == (
        0.1,
        "held_back",
        True,
    )


def test_throttled_periods_are_given_as_a_bound_and_never_as_lost_time(ask):
    plan = ask.document("recommend")
    bursty = plan["workloads"]["bursty"]["containers"]["app"]
    # It has work in half of all periods.
    assert (bursty["throttled_period_ratio"], bursty["most_stall_ratio"]) == pytest.approx(
        (0.6, 0.3), abs=0.002
    )
    assert (bursty["may_miss_target"], bursty["limit_reason"]) == (True, "unmeasured")
    assert "stalled for at most 3" in bursty["reason"]
    assert plan["totals"]["lost_seconds"] == plan["totals"]["regained_seconds"] == 0
    assert "Time lost: not measured for 5 containers" in ask.run("recommend").out


def test_removing_a_limit_promises_no_time_that_was_not_measured(ask):
    assert ask.one("recommend", "bursty", "--limits=remove")["regained_seconds"] is None
    assert ask.one("recommend", "full", "--limits=remove")["may_starve_others"]


def test_it_names_those_for_which_the_agent_would_tell_more(ask):
    (advice,) = (each for each in ask.document("recommend")["warnings"] if "helm install" in each)
    assert "A limit may stall shop/uncounted, shop/sharing, shop/bursty and shop/full." in advice


def test_a_pod_reserves_what_the_scheduler_counts(ask):
    layered = ask.document("recommend", "--selector=workload=layered")["workloads"]["layered"]
    assert layered["containers"]["proxy"]["role"] == "sidecar"
    # Its init container asks for more than the others together, so their cuts free nothing.
    assert layered["changed"]
    assert layered["reserved_cores"] == layered["recommended_reserved_cores"] == 2.25


def test_a_statefulset_has_the_amounts_of_its_newest_pod(ask):
    database = ask.one("recommend", "db")
    assert (database["limit_cores"], database["may_miss_target"]) == (2, False)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("workload_kind=DaemonSet", ["logs"]),
        ("qos=Guaranteed", ["tied"]),
        (f"node={pods.NODE},workload=db", ["db"]),
    ],
)
def test_a_selector_chooses_as_it_does_among_the_agents_series(ask, selector, expected):
    assert list(ask.document("recommend", "--selector", selector)["workloads"]) == expected


@pytest.mark.parametrize("layout", ["table", "markdown", "html"])
def test_each_layout_says_what_it_rests_on_and_how_little_there_is(ask, layout):
    text = " ".join(ask.run("recommend", "--window=14d", "--format", layout).out.split())
    assert "UTC (24 h)." in text
    assert "It rests on cAdvisor and kube-state-metrics." in text
    assert "Prometheus has only 24 h of history" in text


def test_the_plugin_needs_nothing_in_the_cluster(history, url, cluster, kubectl_throttlescope):
    cluster.put(*prometheus_service())
    cluster.ports["prometheus-operated-0"] = int(url.rpartition(":")[2])
    plan = kubectl_throttlescope(
        "recommend", "-A", "--end", history.end, "--window=1d", "-o", "json"
    ).document
    web = next(each for each in plan["workloads"] if each["workload"] == "web")
    assert (web["rests_on"], web["containers"][0]["recommended_request_cores"]) == ("cadvisor", 0.1)


def test_the_plugin_explains_without_agents(history, url, cluster, kubectl_throttlescope):
    cluster.put(*prometheus_service())
    cluster.ports["prometheus-operated-0"] = int(url.rpartition(":")[2])
    found = kubectl_throttlescope("explain", "deploy/bursty", "--at", history.end, "-o", "json").document
    assert (found["rests_on"], found["action"], found["throttled_period_ratio"]) == (
        "cadvisor",
        "measure",
        0.6,
    )
