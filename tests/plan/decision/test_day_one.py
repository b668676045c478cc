"""One cluster gets the same requests, HPA targets and checks from cAdvisor's series as from the agents'."""

from dataclasses import replace

import pytest

from tests.plan.decision.asking import Commands, alone, served, web
from tests.support.objects import limit_range
from tests.support.scenes import Container, Node, Scene, Workload

pytestmark = pytest.mark.slow

SMALL = Node("a", 2, cpus=2), Node("b", 2, cpus=2)
SCENES = {
    "an HPA": alone(Container(0.2, 1, 2), replicas=3, target=70),
    "a rise under an HPA": alone(Container(0.9, 0.3), replicas=2, target=80),
    "a quota": Scene([web(Container(0.9, 0.2), replicas=2)], quota={"request": 1.5}),
    "a LimitRange": alone(Container(0.05, 1, 2), others=(limit_range(min={"cpu": "200m"}),)),
    "small nodes": Scene([web(Container(3, 0.5), replicas=2)], nodes=SMALL),
    "init containers": alone(
        Container(0, 1.5, name="migrate", role="init"),
        Container(0.05, 0.5, name="proxy", role="sidecar"),
        Container(0.2, 1),
        overhead=0.1,
    ),
    "Istio": alone(Container(0.2, 1), Container(0.02, 0.1, 2, name="istio-proxy", role="injected")),
    "pod-level amounts": alone(Container(0.2, 0.1), pod_level=Container(0.2, 1, 2, name=None)),
    "a pod that fills its own limit": alone(
        Container(1, 0.1), pod_level=Container(1, 0.9, 1, name=None, stall=0.5)
    ),
    "a start-up": alone(Container(0.1, 1, start_up=(900, 2))),
    "one busy replica": alone(Container([0.9, 0.02, 0.02], 1), replicas=3),
    "other kinds": Scene(
        [
            Workload(kind.lower(), [Container(0.2, 1)], kind=kind)
            for kind in ("DaemonSet", "CronJob", "Rollout")
        ]
    ),
    "an annotation": alone(Container(0.1, 1), annotations={"throttlescope/min-request": "300m"}),
}
WITHOUT_AGENTS = {name: replace(scene, has_agents=False) for name, scene in SCENES.items()}
OF_A_WORKLOAD = "workload_kind", "qos", "replicas", "held_by", "obstacles", "autoscalers"


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    with served([*SCENES.values(), *WITHOUT_AGENTS.values()], tmp_path_factory.mktemp("both")) as past:
        yield past


@pytest.mark.parametrize("name", SCENES)
def test_the_same_plan(in_process, cluster, past, name):
    of_agents, of_kubelet = (
        Commands(in_process, cluster, past, each[name]).plan() for each in (SCENES, WITHOUT_AGENTS)
    )
    for workload, expected in of_agents.items():
        found = of_kubelet[workload]
        assert (expected.document["rests_on"], found.document["rests_on"]) == ("agents", "cadvisor")
        assert found.changes == expected.changes
        assert [found.document[key] for key in OF_A_WORKLOAD] == [
            expected.document[key] for key in OF_A_WORKLOAD
        ]
        if "pod" not in name:  # kube-state-metrics has no series of a pod's own amounts
            assert found.document["reserved_cores"] == expected.document["reserved_cores"]
    assert any(each.changes for each in of_agents.values()) or name in (
        "one busy replica",
        "a pod that fills its own limit",
    )
