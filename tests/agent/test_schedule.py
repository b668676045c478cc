"""What takes turns is never stale when it matters."""

import pytest

from tests.support.node import container_path, pod_path
from tests.support.pods import container, pod

SERVICE = "/system.slice/a.service"
STALLED = {"usage": 0.5, "periods": 50, "throttled_periods": 50, "throttled": 4.5}


@pytest.fixture(params=range(4))
def agent(request, node):
    """Settled, and at several turns of the schedule."""
    node.run(pod("web", container(limit="1")), pod_cores=1)
    agent = node.agent()
    for _ in range(3 + request.param):
        agent.step()
    return agent


def test_a_stall_is_seen_with_the_quota_and_threads_of_that_moment(node, agent):
    path = container_path(node.pods[0])
    node.limit(path, 0.1)
    node.write(path, "pids.current", "7")
    node.spend(path, **STALLED)
    (row,) = agent.step().snapshot.container_rows
    assert (row.quota.cores, row.threads, row.stalled_seconds) == (0.1, 7, 4.5)
    node.limit(path, 0.5)
    assert agent.step().snapshot.container_rows[0].quota.cores == 0.5


@pytest.mark.parametrize("quota", ["the pod's", "above the mount"])
def test_a_stall_under_another_quota_shows_at_once(node, agent, quota):
    if quota == "the pod's":
        node.spend(pod_path(node.pods[0]), usage=0.5, periods=50, throttled_periods=50, throttled=2)
    node.spend(container_path(node.pods[0]), usage=0.5, local=2, pressure=0 if quota == "the pod's" else 2)
    assert agent.step().snapshot.container_rows[0].stalled_seconds > 1


def test_a_new_container_shows_at_once_with_or_without_a_name(node, agent):
    node.add("/system.slice/docker-a.scope", cores=1)
    assert len(agent.step().snapshot.cgroup_rows) == 1
    node.run(pod("new", container(limit="1")))
    assert len(agent.step().snapshot.container_rows) == 2


def test_a_calm_containers_quota_is_at_most_one_reading_late(node, agent):
    node.limit(container_path(node.pods[0]), 0.5)
    assert agent.step().step().snapshot.container_rows[0].quota.cores == 0.5


@pytest.mark.parametrize("limited", [SERVICE, f"{SERVICE}/worker"])
def test_a_services_first_quota_or_child_is_at_most_one_reading_late(node, agent, limited):
    node.add(SERVICE)
    assert not agent.step().step().step().snapshot.cgroup_rows
    (node.limit if limited == SERVICE else node.add)(limited, cores=1)
    assert [row.identity.path for row in agent.step().step().snapshot.cgroup_rows] == [limited]


def test_its_threads_are_at_most_a_minute_old(node, agent):
    node.write(container_path(node.pods[0]), "pids.current", "7")
    for _ in range(12):
        agent.step()
    assert agent.snapshot.container_rows[0].threads == 7
