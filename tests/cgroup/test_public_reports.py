"""Faults reported against other tools. The inputs are made up after the reports, and model-labelled."""

import errno

import pytest

from exporter.cgroup import parse
from exporter.cgroup.disk import Disk
from tests.support.node import container_path, pod_path
from tests.support.pods import container, hex_id, id_of, pod, resources, status_of

OTHER_ID = hex_id("other")


@pytest.fixture
def web():
    return pod()


def first_scrape(node, *pods):
    node.publish(*pods)
    return node.agent().step().scrape()


def test_mismatched_drivers_put_the_container_outside_its_pod(node, web):
    """kubernetes/kubernetes#106514"""
    node.add(pod_path(web), cores=0.2)
    slice_name = pod_path(web).rpartition("/")[2]
    node.add(f"/system.slice/containerd.service/{slice_name}:cri-containerd:{id_of(web)}", usage=3)
    scrape = first_scrape(node, web)
    assert scrape.by("container", "container_usage_seconds_total", pod="web") == {"app": 3}
    assert scrape.value("pod_quota_cores") == 0.2
    assert scrape.value("container_quota_cores") is None
    assert not scrape.series("cgroup_usage_seconds_total")


def test_a_guaranteed_pod_has_no_folder_for_its_class(node, web):
    """sustainable-computing-io/kepler#2357"""
    node.add(f"/kubepods/pod{web['metadata']['uid']}/{id_of(web)}", usage=3)
    assert first_scrape(node, web).value("container_usage_seconds_total", pod="web") == 3


def test_docker_in_a_pod(node, web):
    """moby/moby#45378"""
    scope = node.add(container_path(web), cores=2, usage=9)
    node.add(f"{scope}/init", usage=1)
    node.add(f"{scope}/docker/{OTHER_ID}", cores=1, usage=8)
    node.add(f"/docker/{OTHER_ID}", cores=1)
    scrape = first_scrape(node, web)
    assert (scrape.value("container_usage_seconds_total"), scrape.value("container_quota_cores")) == (9, 2)
    assert scrape.by("cgroup", "cgroup_quota_cores") == {f"/docker/{OTHER_ID}": 1}


@pytest.mark.parametrize("container_id", ["0" * 64, "f" * 64], ids=["sorts before", "sorts after"])
def test_crios_monitor_carries_the_containers_id(node, web, container_id):
    """DataDog/datadog-agent#8618"""
    status_of(web)["containerID"] = f"cri-o://{container_id}"
    node.add(f"{pod_path(web)}/crio-{container_id}.scope", cores=1, periods=100, throttled_periods=40)
    node.add(f"{pod_path(web)}/crio-conmon-{container_id}.scope", cores=1)
    scrape = first_scrape(node, web)
    assert scrape.value("container_throttled_periods_total") == 40
    assert scrape.value("container_periods_total") == 100


def test_a_static_pods_folder_has_another_uid(node):
    """DataDog/datadog-agent#45408"""
    own_uid = "5b1e0c7d92a84f36b7d0e4c19a6f2d83"
    annotations = {f"kubernetes.io/config.{key}": own_uid for key in ("hash", "mirror")}
    owner = {"kind": "Node", "name": "node-a", "controller": True}
    etcd = pod("etcd-node-a", metadata={"annotations": annotations, "ownerReferences": [owner]})
    node.add(f"/kubepods/burstable/pod{own_uid}/{id_of(etcd)}")
    scrape = first_scrape(node, etcd)
    for level in ("container", "pod"):
        labels = scrape.labels(f"{level}_usage_seconds_total")
        assert (labels["pod"], labels["workload"], labels["workload_kind"]) == (
            "etcd-node-a",
            "etcd-node-a",
            "Pod",
        )


def test_an_id_that_reaches_the_status_late(node, web):
    """spiffe/spire#462"""
    node.add(container_path(web), cores=0.1, periods=50, throttled_periods=30)
    node.publish(pod(status={"containerStatuses": [{"name": "app", "state": {"waiting": {}}}]}))
    agent = node.agent().step()
    assert agent.scrape().labels("pod_usage_seconds_total")["pod"] == "web"
    assert not agent.scrape().series("container_info")
    node.pods = [web]
    node.publish()
    assert agent.step(120).scrape().value("container_throttled_periods_total", container="app") == 30


def test_the_sandbox_and_the_pod_are_no_containers(node, web):
    """google/cadvisor#2630"""
    folder = node.add(f"/kubepods/burstable/pod{web['metadata']['uid']}", usage=5)
    node.add(f"{folder}/{id_of(web)}", usage=4)
    node.add(f"{folder}/{OTHER_ID}", usage=1)
    scrape = first_scrape(node, web)
    assert scrape.by("container", "container_usage_seconds_total") == {"app": 4}
    assert scrape.value("pod_usage_seconds_total") == 5


def test_a_new_cgroup_under_the_same_path(node, web):
    """ctrox/zeropod#65"""
    path = node.add(container_path(web), usage=1.5)
    node.publish(web)
    agent = node.agent().step()
    node.remove(path)
    node.add(path, usage=0.5)
    scrape = agent.step().scrape()
    assert scrape.value("container_usage_seconds_total") == 0.5
    assert scrape.value("container_stalled_seconds_total") == 0


def test_units():
    """kata-containers/kata-containers#13851"""
    counts = b"nr_periods 1\nnr_throttled 1\n"
    assert parse.counters_v2(b"usage_usec 1\n" + counts + b"throttled_usec 2500000").throttled_seconds == 2.5
    assert parse.counters_v1(counts + b"throttled_time 2500000000", b"1").throttled_seconds == 2.5


def test_throttled_time_is_a_sum_over_cpus(node):
    """coroot/coroot#11"""
    path = container_path(node.run(pod("web", container(limit="1"))))
    agent = node.agent().step()
    node.spend(path, usage=10, periods=100, throttled_periods=100, throttled=70)
    scrape = agent.step(10).scrape()
    assert scrape.value("container_throttled_seconds_total") == 70
    # Eight CPUs spend the quota in an eighth of each period.
    assert scrape.value("container_stalled_seconds_total") == pytest.approx(8.75)


def test_a_nearly_idle_pod_is_throttled_in_a_third_of_its_periods(node):
    """kubernetes-sigs/kubernetes-mixin#108"""
    path = container_path(node.run(pod("web", container(limit="100m"))))
    agent = node.agent().step()
    node.spend(path, usage=0.35, periods=60, throttled_periods=20, throttled=1.2)
    (row,) = agent.step(300).snapshot.container_rows
    assert row.rates.throttled_period_ratio == pytest.approx(1 / 3)
    assert row.rates.stall_ratio == pytest.approx(0.004)
    assert row.cause is None


def test_a_limit_on_an_ancestor(node, web):
    """google/cadvisor#3682"""
    node.run(web, pod_cores=2)
    agent = node.agent().step()
    node.spend(pod_path(web), usage=10, periods=50, throttled_periods=50, throttled=4)
    node.spend(container_path(web), usage=10, local=4)
    scrape = agent.step().scrape()
    assert scrape.value("container_quota_cores") == 2
    assert scrape.value("container_throttled_seconds_total") is None
    # The 4 s are summed over the 2.8 CPUs that these figures imply.
    assert scrape.value("container_stalled_seconds_total") == pytest.approx(4 / 2.8)


def test_the_spec_is_not_the_limit(node, caplog):
    """kubernetes/kube-state-metrics#2665"""
    resizing = node.start(pod("resizing", container(limit="2")))
    status_of(resizing)["resources"] = resources(limit="500m")
    node.limit(container_path(resizing), 0.5)
    node.start(pod("rounded", container(limit="417m")), pod_cores=0.42)
    scrape = first_scrape(node)
    assert scrape.by("pod", "container_limit_cores") == {"resizing": 0.5, "rounded": 0.417}
    assert scrape.by("pod", "container_quota_cores") == {"resizing": 0.5, "rounded": 0.417}
    assert scrape.by("pod", "pod_quota_cores") == {"rounded": 0.42}
    assert not caplog.records


@pytest.mark.parametrize("code", [errno.ENOENT, errno.ENODEV])
def test_a_cgroup_that_vanishes_between_listing_and_reading(node, caplog, code):
    """podman-container-tools/podman#23789"""
    doomed, _ = (container_path(node.run(pod(name, container(limit="1")))) for name in ("doomed", "other"))
    still_open = set()

    def fail():
        raise OSError(code, "gone")

    class Vanishing(Disk):
        def open(self, path):
            if doomed not in path:
                return super().open(path)
            if code == errno.ENOENT:
                fail()
            read = lambda: fail()  # noqa: E731
            still_open.add(read)
            return read

        def close(self, read):
            still_open.discard(read)
            super().close(read)

    scrape = node.agent(files=Vanishing()).step().scrape()
    assert scrape.by("pod", "container_info") == {"other": 1}
    assert (still_open, caplog.records, scrape.value("agent_errors_total", source="cgroup")) == (set(), [], 0)
