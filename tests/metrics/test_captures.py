"""Two real nodes, held against their kernel's files and their kubelet's cAdvisor."""

import pytest

from tests.support.agent import SteppedAgent
from tests.support.captures import replay, seconds_between
from tests.support.scrape import Scrape

OLDER_KERNELS = [(), ("cpu.stat.local",), ("cpu.stat.local", "cpu.pressure")]


def first_reading(capture):
    return SteppedAgent(capture / "t1/cgroup", capture / "pods.json").step().scrape()


def cadvisor_paths(capture):
    """By (namespace, pod, container). A pod's own cgroup has no container, and a sandbox is left out."""
    usage = Scrape((capture / "cadvisor.txt").read_text()).series("container_cpu_usage_seconds_total")
    return {
        (labels["namespace"], labels["pod"], labels["container"]): labels["id"]
        for labels, _ in usage
        if labels["container"] or (labels["pod"] and not labels["image"])
    }


def kernel_figures(root, path):
    """Read here without the agent's parsers."""
    v1 = (root / "cpu,cpuacct").exists()
    folder = (root / "cpu,cpuacct" if v1 else root) / path[1:]
    stat = {key: int(value) for key, value in map(str.split, (folder / "cpu.stat").read_text().splitlines())}
    quota = (folder / ("cpu.cfs_quota_us" if v1 else "cpu.max")).read_text().split()[0]
    usage = int((folder / "cpuacct.usage").read_text()) / 1e9 if v1 else stat["usage_usec"] / 1e6
    throttling = {
        "periods_total": stat["nr_periods"],
        "throttled_periods_total": stat["nr_throttled"],
        "throttled_seconds_total": stat["throttled_time"] / 1e9 if v1 else stat["throttled_usec"] / 1e6,
    }
    unlimited = quota in ("max", "-1")
    return {"usage_seconds_total": usage, **(dict.fromkeys(throttling) if unlimited else throttling)}


def test_names_are_cadvisors(capture):
    scrape = first_reading(capture)
    names = {
        (labels["namespace"], labels["pod"], labels.get("container", ""))
        for level in ("container", "pod")
        for labels, _ in scrape.series(f"{level}_usage_seconds_total")
    }
    assert names == set(cadvisor_paths(capture))
    assert len(names) >= 15


def test_counters_are_the_kernels(capture):
    scrape = first_reading(capture)
    for (namespace, pod, container), path in cadvisor_paths(capture).items():
        level, labels = ("container", {"container": container}) if container else ("pod", {})
        for name, figure in kernel_figures(capture / "t1/cgroup", path).items():
            assert scrape.value(f"{level}_{name}", namespace=namespace, pod=pod, **labels) == figure, path
    assert not any(value for _, value in scrape.series("agent_errors_total"))


def test_pressure_and_threads_are_the_kernels(capture_v2):
    scrape = first_reading(capture_v2)
    for (_, pod, container), path in cadvisor_paths(capture_v2).items():
        if container:
            folder, labels = capture_v2 / "t1/cgroup" / path[1:], {"pod": pod, "container": container}
            some = (folder / "cpu.pressure").read_text().split()[4].removeprefix("total=")
            assert scrape.value("container_pressure_seconds_total", **labels) == int(some) / 1e6
            assert scrape.value("container_threads", **labels) == int((folder / "pids.current").read_text())


@pytest.mark.parametrize("without", OLDER_KERNELS, ids=str)
def test_stall_ratios(capture_v2, tmp_path, without):
    scrape = replay(capture_v2, tmp_path, without).scrape()

    def ratio(pod, container):
        stalled = scrape.value("container_stalled_seconds_total", pod=pod, container=container)
        return stalled / seconds_between(capture_v2)

    assert 0.9 < ratio("pod-limit", "a") <= 1
    assert 0.9 < ratio("pod-limit", "b") <= 1
    assert 0.75 < ratio("saturated-0", "app") < 0.92
    assert ratio("sidecar", "proxy") == ratio("best-effort", "app") == 0
    assert scrape.labels("node_info")["stat_local"] == ("false" if without else "true")


def test_a_busy_loop_held_to_a_tenth_on_cgroup_v1(capture_v1, tmp_path):
    scrape = replay(capture_v1, tmp_path).scrape()
    stalled = scrape.value("container_stalled_seconds_total", pod="saturated-0")
    assert stalled / seconds_between(capture_v1) == pytest.approx(0.9, abs=0.05)
    assert scrape.labels("node_info")["cgroup_version"] == "1"


def test_requests_limits_and_reservations(capture_v2):
    scrape = first_reading(capture_v2)
    assert scrape.value("pod_reserved_cores", pod="sidecar") == 0.125
    # Its spec asks for 64 cores, a resize that the node refused.
    assert scrape.by("container", "container_request_cores", pod="no-request") == {"app": 0.05}
    assert scrape.value("pod_autoscaler_request_cores", pod="no-request") is None
    assert scrape.value("container_limit_cores", pod="tiny") == 0.005
    assert scrape.value("container_quota_cores", pod="tiny") == 0.01
    assert scrape.value("container_limit_cores", pod="saturated-0") == 0.15
    assert scrape.value("node_reserved_cores") == 0.59


def test_workloads_roles_and_sources(capture_v2):
    scrape = first_reading(capture_v2)
    described = {
        (info["workload"], info["container"]): (info["workload_kind"], info["role"], info["limit_source"])
        for info, _ in scrape.series("container_info")
    }
    assert described["bursty", "app"] == ("Deployment", "app", "container")
    assert described["saturated", "app"] == ("StatefulSet", "app", "container")
    assert described["report", "app"] == ("Job", "app", "limitrange")
    assert described["sidecar", "proxy"] == ("Pod", "sidecar", "container")
    assert described["sidecar", "app"] == ("Pod", "app", "none")
    assert described["pod-limit", "a"] == ("Pod", "app", "pod")
    assert "Node" not in {kind for kind, *_ in described.values()}
