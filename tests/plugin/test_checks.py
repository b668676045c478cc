"""No command is printed that the cluster would refuse, or that would leave a rollout hanging."""

import re

import pytest

from tests.support.cluster import deployment
from tests.support.objects import cpu, hpa, limit_range, quota, vpa
from tests.support.plugin import STALLED_LIMIT
from tests.support.pods import container, pod

APP = container("app", "100m", STALLED_LIMIT)
GUARANTEED = {"status": {"qosClass": "Guaranteed"}}


def node(name, cores, **spec):
    return {
        "kind": "Node",
        "metadata": {"name": name},
        "spec": spec,
        "status": {"allocatable": {"cpu": cores}},
    }


@pytest.fixture
def ask(cluster, agents, kubectl_throttlescope):
    """Gives the kinds of the commands that are left, and the text of each check that did not pass."""
    cluster.put(*deployment("web", APP), node("node-a", "8"))

    def with_objects(*objects):
        cluster.put(*objects)
        done = kubectl_throttlescope("explain", "deploy/web", "--json")
        kinds = ["resize" if "=resize" in command else "patch" for command in done.commands]
        checks = [each for each in done.document["checks"] if each["result"] != "passed"]
        for each in checks:
            assert each["result"] != "blocked" or each["text"] in done.document["fix"]["summary"]
        return kinds, {each["topic"]: each["text"] for each in checks if each["topic"] != "admission"}

    return with_objects


def test_nothing_in_the_way(ask):
    assert ask(limit_range(max={"cpu": "2"}), quota("limits.cpu", "4", "250m")) == (["resize", "patch"], {})


def test_a_limit_range_maximum(ask):
    kinds, said = ask(limit_range(max={"cpu": "250m"}))
    assert kinds == []
    assert "its maximum is 250m. First raise that maximum to" in said["limitrange"]


def test_a_limit_range_that_refuses_a_sibling_which_stays_as_it_is(ask):
    kinds, said = ask(*deployment("web", APP, container("log", "10m", "3")), limit_range(max={"cpu": "2"}))
    assert kinds == []
    assert "a limit of 3000m for container log" in said["limitrange"]


def test_a_cluster_that_is_too_old_to_resize(cluster, ask):
    cluster.served = ["pods"]
    assert ask() == (["patch"], {})


@pytest.mark.parametrize(("hard", "left"), [("300m", []), ("600m", ["resize", "patch"])])
def test_a_quota_withholds_the_change_or_bounds_it(ask, hard, left):
    kinds, said = ask(quota("limits.cpu", hard, "250m"))
    assert kinds == left
    assert "First raise its limits.cpu by" in said["quota"]


def test_a_vpa_that_would_overwrite_it(ask):
    kinds, said = ask(vpa("web"))
    assert (kinds, list(said)) == ([], ["vpa"])


def test_a_request_that_fits_on_no_node(ask):
    web = deployment("web", container("app", STALLED_LIMIT, STALLED_LIMIT), **GUARANTEED)
    tainted = node("control", "8", taints=[{"effect": "NoSchedule"}])
    kinds, said = ask(*web, pod("neighbour", container("app", "7700m"), namespace="pay"), tainted)
    assert kinds == []
    assert "with most room, node-a, has 0m for it" in said["room"]  # its 300m are less than the margin
    kinds, said = ask(node("node-b", "8"))
    assert kinds == ["patch"]
    assert "too little free CPU to resize" in said["room"]


def test_a_pod_can_be_resized_although_its_rollout_has_no_room(ask):
    kinds, said = ask(pod("neighbour", container("app", "7850m"), namespace="pay"))
    assert kinds == ["resize"]
    assert "no node has room for its extra pod" in said["room"]


def test_a_moved_request_comes_with_the_hpas_new_target(ask):
    web = deployment("web", container("app", STALLED_LIMIT, STALLED_LIMIT), replicas=2, **GUARANTEED)
    kinds, said = ask(*web, hpa("web", cpu(80)))
    assert kinds == ["resize", "patch", "patch"]
    found = re.search(r"sees (\d+)%.* would see (\d+)%.* target to (\d+)%", said["hpa"])
    assert tuple(map(int, found.groups())) == (82, 51, 50)


def test_no_hpa_percentage_from_some_of_the_replicas(ask):
    _, said = ask(*deployment("web", APP, replicas=2, nodes=("node-a", "no-agent")), hpa("web", cpu(80)))
    assert "is unknown" in said["hpa"]


def test_helms_marker_on_the_workload_alone(ask):
    workload, *_ = deployment("web", APP)
    workload["metadata"]["annotations"] = {"meta.helm.sh/release-name": "web"}
    kinds, said = ask(workload)
    assert kinds == ["resize", "patch"]
    assert "Helm manages" in said["manager"]


def test_a_workload_that_an_operator_owns(ask):
    workload, *_ = deployment("web", APP)
    workload["metadata"]["ownerReferences"] = [{"kind": "Collector", "name": "otel", "controller": True}]
    kinds, said = ask(workload)
    assert kinds == ["resize"]
    assert "Collector otel manages" in said["manager"]


def test_a_container_that_a_webhook_injects(ask):
    kinds, said = ask(deployment("web", container("main"))[0])
    assert kinds == []
    assert "A webhook adds container app" in said["pod"]


def test_a_patch_never_lowers_what_a_rollout_is_raising(ask):
    kinds, said = ask(deployment("web", container("app", "100m", "2"))[0])
    assert kinds == ["resize"]
    assert "already states a limit that is high enough" in said["changed"]


def test_what_may_not_be_read_is_said(cluster, ask):
    cluster.allows = lambda resource, _: resource.startswith("pods")
    kinds, said = ask()
    assert kinds == ["resize", "patch"]
    assert said.keys() == {"limitrange", "quota", "room", "hpa", "manager", "policy"}
    assert "`list` on limitranges in namespace shop" in said["limitrange"]
