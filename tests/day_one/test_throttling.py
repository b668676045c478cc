"""`report`, its gate and `explain`, where only cAdvisor has counted."""

import pytest

from tests.day_one.shop import app, deployed
from tests.support.history import HOUR, History
from tests.support.kubelet import Counted, Kubelet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def history():
    history = History(HOUR, scrape_seconds=30)
    kubelet = Kubelet(history, scrapes=("kubelet", "kubernetes-cadvisor"))

    def pod(name, limit=1, life=None, replica=0, **counted):
        pod_throttled = counted.pop("pod_throttled", 0)
        made = deployed(name, app(0.1, limit), namespace=name, replica=replica)
        kubelet.pod(made, {"app": Counted(0.1, **counted)}, life, pod_throttled=pod_throttled)

    pod("bursty", throttled=0.6)
    pod("idle", throttled=0.6, active=0.1)
    pod("calm")
    pod("unlimited", limit=None)
    pod("uncounted", throttled=None)
    pod("shared", limit=None, pod_throttled=0.6)
    pod("brief", life=(600, 720), throttled=0.9)
    pod("restarted", throttled=0.6, restarts=(900, 1800))
    pod("uneven")
    pod("uneven", replica=1, throttled=0.6)
    pod("unscraped")
    kubelet.listed(deployed("unscraped", app(0.1, 1), namespace="unscraped", replica=1))
    pod("unnamed")
    kubelet.counted(deployed("other", app(0.1, 1), namespace="unnamed"), {"app": Counted(0.1)}, (0, HOUR))
    kubelet.node("node-a", 8)
    return history


def test_the_report_shows_no_lost_time_and_no_all_clear(ask):
    report = ask.document("report")
    bursty = report["workloads"]["bursty"]["containers"]["app"]
    assert (bursty["lost_seconds"], bursty["stall_ratio"], bursty["worst_stall_ratio"]) == (None, None, None)
    assert (bursty["usage_cores"], bursty["unmeasured"]["throttled_period_ratio"]) == pytest.approx(
        (0.1, 0.6), rel=0.02
    )
    assert report["sampling"]["containers"] == 0
    text = " ".join(ask.run("report").out.split())
    assert "Unknown: only the agent measures it." in text
    assert "No container lost time" not in text
    assert "were held back" not in text


def test_two_scrapes_and_two_restarts_count_once(ask):
    restarted = ask.one("report", "restarted")
    counted = (
        restarted["usage_cores"],
        restarted["unmeasured"]["most_stall_ratio"],
        restarted["unmeasured"]["seconds"],
    )
    assert counted == pytest.approx((0.1, 0.6, HOUR), rel=0.05)


def test_nodes_come_from_kube_state_metrics(ask):
    (node,) = ask.document("report")["nodes"]
    # Twelve pods run now, and the machine's own row is dropped.
    assert (node["allocatable_cores"], node["reserved_cores"], node["used_cores"]) == (8, 1.2, None)


@pytest.mark.parametrize("namespace", ["calm", "unlimited", "idle"])
def test_the_gate_passes_where_the_counts_rule_a_stall_out(ask, namespace):
    assert ask.run("report", "-n", namespace, "--max-stall=0.5").status == 0


@pytest.mark.parametrize("namespace", ["bursty", "uncounted", "shared", "brief", "restarted", "uneven"])
def test_the_gate_neither_passes_nor_convicts_where_they_do_not(ask, namespace):
    done = ask.run("report", "-n", namespace, "--max-stall=0.5")
    assert done.status == 1
    assert f"no agent measured {namespace}/" in done.err


@pytest.mark.parametrize(
    ("namespace", "pod"), [("unscraped", "unscraped-7d9f8c6b5-x1"), ("unnamed", "other-7d9f8c6b5-x0")]
)
def test_the_gate_does_not_pass_with_a_pod_that_one_exporter_lacks(ask, namespace, pod):
    done = ask.run("report", "-n", namespace, "--max-stall=0.5")
    assert done.status == 1
    assert f"could not be measured, such as {namespace}/{pod}" in done.err


def test_explain_gives_the_bound_and_asks_for_the_agent(ask):
    found = ask.document("explain", "bursty/bursty", "--window=5m")
    assert (found["rests_on"], found["status"], found["action"]) == ("cadvisor", "measuring", "measure")
    assert (found["stall_ratio"], found["fix"], found["timeline"]) == (None, None, None)
    assert (found["usage_cores"], found["most_stall_ratio"]) == pytest.approx((0.1, 0.6), rel=0.06)
    assert "helm install" in found["advice"]


def test_explain_shows_the_most_throttled_replica(ask):
    assert ask.document("explain", "uneven/uneven")["pod"].endswith("-x1")


def test_explain_clears_a_container_that_was_not_throttled(ask):
    found = ask.document("explain", "calm/calm", "--window=5m")
    assert (found["status"], found["most_stall_ratio"], found["verdict"]) == (
        "calm",
        0,
        "Not throttled in 5 min.",
    )


def test_explain_finds_a_pod_by_name_and_corrects_a_typing_error(ask):
    assert ask.document("explain", "uneven/uneven-7d9f8c6b5-x0")["status"] == "calm"
    assert "Perhaps you mean bursty" in ask.run("explain", "bursty/burtsy").failure
