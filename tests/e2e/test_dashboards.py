"""Every query of every dashboard, on what the lab's workloads really do."""

import pytest

from tests.dashboards.view import BOARDS, WORST_LIMITS, View, variables
from tests.e2e.release import PATIENCE, WORKLOADS
from tests.support.waiting import eventually_passes

pytestmark = pytest.mark.lab

# Between them, the choices for a view give each of its queries something to return.
CHOICES = {
    "cluster": [{"namespace": ".+"}],
    "workload": [
        {"workload": "saturated", "kind": "StatefulSet"},
        {"workload": "bursty", "kind": "Deployment"},
        {"workload": "no-request", "kind": "Pod"},
        {"workload": "crashing", "kind": "Pod"},
    ],
    "pod": [{"pod": "saturated-0", "container": "app"}, {"pod": "pod-limit", "container": "a"}],
    "node": [{"node": "localhost"}],
}
START_UPS = {("Stalled start-ups and restarts", query) for query in "ABCD"}
MAY_BE_EMPTY = {
    # No workload of the lab is sure to wait for a CPU, or to be stalled only at its start.
    "cluster": {("Waiting for a CPU", query) for query in "ABC"},
    # The first five minutes of an endless loop may be a start-up, so they give no evidence.
    "workload": START_UPS | {("Pooled curve of all replicas (latency is inferred)", "D")},
    # Saturated containers have no latency.
    "pod": START_UPS | {("Added p99 latency (inferred)", query) for query in "AB"},
    "node": set(),
}


@pytest.fixture(scope="module", autouse=True)
def crashes_again(release):
    """By now the kubelet would make that pod wait five minutes for its next run."""
    release.lab.kubectl("delete", "pod/crashing", "--namespace=shop", "--grace-period=1")
    release.lab.kubectl("apply", "--filename", WORKLOADS)


@pytest.fixture
def view(prometheus, make_table):
    # This Prometheus scrapes every 5 s, so a short window will do.
    shared = {"cluster": "lab", "namespace": "shop", "__rate_interval": "1m"}
    return lambda name, **chosen: View(prometheus, BOARDS[name], shared | chosen, make_table)


def settles(test):
    """Rates need their window to fill, and the sampler takes containers in turns."""

    def patiently(view):
        eventually_passes(lambda: test(view), PATIENCE, every=5)

    return patiently


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_returns_data(view, name):
    def all_answered():
        silent = set.intersection(*(view(name, **chosen).silent_queries() for chosen in CHOICES[name]))
        assert silent <= MAY_BE_EMPTY[name]

    eventually_passes(all_answered, PATIENCE, every=5)


@pytest.mark.parametrize("name", BOARDS)
def test_every_variable_offers_the_labs_names(view, name):
    shown = view(name, **CHOICES[name][0])
    for variable in variables(shown.board).keys() - {"datasource"}:
        assert shown.chosen[variable].replace(".+", "shop") in shown.choices(variable)


@settles
def test_cluster(view):
    cluster = view("cluster", namespace="shop")
    assert cluster.number("Nodes reporting") == cluster.number("Recording rules") == 1
    assert cluster.number("Stalled over 10%") >= 2
    assert cluster.number("Time lost") > 2.4

    rows = cluster.table(WORST_LIMITS, "Workload", "Container")
    shared, saturated = rows.get("pod-limit/(whole pod)", {}), rows.get("saturated/app", {})
    assert (shared.get("Cause"), saturated.get("Cause")) == ("shared_limit", "saturated")
    assert shared["Stalled"] > 0.85
    assert shared["Quota"] == 50 < shared.get("Recommended", 0)
    assert not {"pod-limit/a", "pod-limit/b"} & rows.keys()
    assert saturated["Stalled"] == pytest.approx(0.85, abs=0.15)
    assert saturated["Usage"] == pytest.approx(100, abs=20)
    assert saturated["Quota"] == 100 < saturated.get("Recommended", 0)
    assert saturated.get("Advice") == "at_least"
    assert "best-effort/app" not in rows

    points = cluster.table("Stall against use of the limit", "Workload", "Container")
    assert points["saturated/app"]["Use of the limit"] == pytest.approx(1, abs=0.2)
    assert points["bursty/app"]["Use of the limit"] < 0.75
    assert points["bursty/app"]["Stalled"] > 0.02

    unenforced = cluster.table("Limits that the kernel does not enforce", "Workload")
    assert {name: (row["Limit"], row["Quota"]) for name, row in unenforced.items()} == {"tiny": (5, 10)}
    above = cluster.table("Furthest above their request", "Workload", "Container")
    assert above["pod-limit/a"]["Above request"] == pytest.approx(25, abs=20)
    assert cluster.table("Nodes", "Node")["localhost"]["Allocatable"] == 2


@settles
def test_workload(view):
    saturated = view("workload", workload="saturated", kind="StatefulSet")
    assert saturated.number("CPU utilisation") == pytest.approx(1, abs=0.2)
    assert saturated.number("Ceiling under the limits") == pytest.approx(1)
    assert saturated.number("Ready pods") == 1
    assert view("workload", workload="bursty", kind="Deployment").number(
        "Ceiling under the limits"
    ) == pytest.approx(3)

    sidecar = view("workload", workload="sidecar", kind="Pod")
    used = sum(row["Usage"] for row in sidecar.table("Replicas", "Container").values())
    assert sidecar.number("CPU utilisation") == pytest.approx(used / 125)
    assert sidecar.number("Ceiling under the limits") is None

    no_request = view("workload", workload="no-request", kind="Pod")
    assert no_request.number("CPU utilisation") is None
    assert no_request.table("Containers without a request", "Container").keys() == {"logs"}


@settles
def test_pod(view):
    shared = view("pod", pod="pod-limit", container="a")
    throttled = shared.lines("Throttled periods")
    assert throttled["its own quota"] < 0.25 < 0.75 < throttled["its pod's quota"]
    assert shared.lines("Stall and pressure")["stalled"] > 0.85
    assert shared.lines("The whole pod's usage") == pytest.approx(
        {"usage": 50, "reserved": 20, "quota": 50}, rel=0.2
    )

    settings = "Containers, and where their settings came from"
    assert shared.table(settings, "Container")["a"]["Limit from"] == "pod"
    (job,) = (pod for pod in view("pod", namespace="defaults").choices("pod"))
    defaulted = view("pod", namespace="defaults", pod=job).table(settings, "Container")["app"]
    assert (defaulted["Request from"], defaulted["Request"], defaulted["Limit"]) == ("limitrange", 100, 300)

    saturated = view("pod", pod="saturated-0", container="app")
    curve = saturated.table("Predicted stall at other limits", "Limit factor")
    assert curve.keys() == {"1", "1.5", "2", "4"}
    assert curve["1"]["Predicted stall"] >= curve["4"]["Predicted stall"]
    assert saturated.lines("Length of single stalls").get("+Inf", 0) > 0


@settles
def test_node(view):
    node = view("node", node="localhost")
    others = sum(
        cores
        for labels, cores in node.prometheus.query("throttlescope_pod_reserved_cores")
        if labels["namespace"] not in ("shop", "defaults")
    )
    assert node.number("Allocatable") == 2
    assert node.number("Reserved") == pytest.approx(0.51 + others)
    assert node.number("Reserved by sidecars") == node.number("Reserved by defaults") == 0.1
    assert 0.15 < node.number("Used") < 2.2
    assert node.table("Containers", "Pod", "Container")["saturated-0/app"].get("Cause") == "saturated"
