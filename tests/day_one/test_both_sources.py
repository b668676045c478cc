"""A window in which the agents measured only a part of the time, or of the pods."""

import pytest

from tests.day_one.shop import DAY, a_day, app, deployed
from tests.support.history import HOUR, container
from tests.support.kubelet import Counted, Kubelet

pytestmark = pytest.mark.slow

INSTALLED = 18 * HOUR + 420
LIVES = {
    "always": [(0, DAY)],
    "installed": [(INSTALLED, DAY)],
    "removed": [(0, 6 * HOUR)],
    "reinstalled": [(0, 6 * HOUR), (INSTALLED, DAY)],
    "never": [],
}


@pytest.fixture(scope="module")
def history():
    history = a_day()
    kubelet = Kubelet(history, {"cluster": "prod"})

    def pod(name, lives, uses=0.2, throttled=0, stall=0, replica=0, **more):
        made = deployed(name, app(1, 2), replica=replica)
        kubelet.pod(made, {"app": Counted(uses, throttled)})
        for number, life in enumerate(lives):
            own = {"name": made["metadata"]["name"], "labels": {"instance": f"agent-{number}"}, "life": life}
            history.pod(name, {"app": container(uses, 1, 2, stall, **more)}, **own)

    for name, lives in LIVES.items():
        pod(name, lives)
    pod("earlier-peak", LIVES["installed"], uses={0: 0.6, 3 * HOUR: 0.2})
    pod("stalled", LIVES["installed"], throttled=0.5, stall=0.1, cause="bursts", needs=3)
    pod("once-throttled", LIVES["installed"], throttled={0: 0.9, 16 * HOUR: 0})
    pod("half", LIVES["always"])
    pod("half", [], replica=1, throttled=0.9)
    Kubelet(history, {"cluster": "other"}).pod(deployed("elsewhere", app(1)), {"app": Counted(0.2)})
    return history


def test_each_workload_says_what_it_rests_on(ask):
    workloads = ask.document("recommend")["workloads"]
    expected = dict.fromkeys([*LIVES, "half"], "both") | {"always": "agents", "never": "cadvisor"}
    assert {name: workloads[name]["rests_on"] for name in expected} == expected
    text = " ".join(ask.run("recommend").out.split())
    assert "1 replica, from cAdvisor and kube-state-metrics." in text
    assert "1 replica, from the agents' series." in text


@pytest.mark.parametrize("name", LIVES)
def test_each_moment_counts_once(ask, name):
    planned = ask.document("recommend", f"--selector=workload={name},cluster=prod")["workloads"][name]
    own = planned["containers"]["app"]
    assert (planned["replicas"], planned["reserved_cores"], own["most_replicas"]) == (1, 1, 1)
    assert (own["peak_usage_cores"], own["recommended_request_cores"]) == (0.2, 0.2)
    assert own["replica_hours"] == pytest.approx(23.8, abs=0.1)

    reported = ask.one("report", name)
    unmeasured = DAY - sum(end - start for start, end in LIVES[name])
    assert (reported["unmeasured"] or {"seconds": 0})["seconds"] == pytest.approx(unmeasured, abs=120)
    assert (reported["usage_cores"], reported["last_change"]) == (pytest.approx(0.2, rel=0.01), None)


def test_the_time_before_the_agent_sizes_the_request(ask):
    assert ask.one("recommend", "earlier-peak")["recommended_request_cores"] == 0.6


def test_the_stall_is_that_of_the_time_which_was_measured(ask):
    reported = ask.one("report", "stalled")
    assert (reported["stall_ratio"], reported["lost_seconds"]) == pytest.approx(
        (0.1, 0.1 * (DAY - INSTALLED)), rel=0.01
    )
    assert ask.one("recommend", "stalled")["recommended_limit_cores"] == 3


@pytest.mark.parametrize(
    ("name", "status"), [("installed", 0), ("stalled", 3), ("once-throttled", 1), ("half", 1)]
)
def test_the_gate_minds_the_time_and_the_pods_that_no_agent_saw(ask, name, status):
    assert ask.run("report", f"--selector=workload={name}", "--max-stall=0.05").status == status


def test_only_a_workload_that_lacks_an_agent_now_is_told_to_get_one(ask):
    (advice,) = (each for each in ask.document("recommend")["warnings"] if "helm install" in each)
    assert "A limit may stall shop/half." in advice


def test_a_cluster_without_agents_is_planned_only_when_it_is_chosen(ask):
    assert "elsewhere" not in ask.document("recommend")["workloads"]
    assert list(ask.document("recommend", "--selector=cluster=other")["workloads"]) == ["elsewhere"]
