"""The agent's scrape against the kubelet's own account of the same containers."""

import json
import ssl
import urllib.request

import pytest

from tests.e2e.release import PATIENCE, samples
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab

CADVISOR = "https://127.0.0.1:10250/metrics/cadvisor"
COUNTERS = {
    "usage_seconds_total": "container_cpu_usage_seconds_total",
    "periods_total": "container_cpu_cfs_periods_total",
    "throttled_periods_total": "container_cpu_cfs_throttled_periods_total",
    "throttled_seconds_total": "container_cpu_cfs_throttled_seconds_total",
}


def cadvisor():
    self_signed = ssl.create_default_context()
    self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
    with urllib.request.urlopen(CADVISOR, context=self_signed, timeout=60) as reply:
        return samples(reply.read().decode())


def steady(scrape, name):
    """The samples of the workloads' containers that do not restart, by their names."""
    return {
        (labels["namespace"], labels["pod"], labels["container"]): sample
        for sample in scrape
        if sample.name == name and (labels := sample.labels).get("container")
        if labels["namespace"] in ("shop", "defaults") and labels["pod"] != "crashing"
    }


def read_at(scrape):
    return next(s.value for s in scrape if s.name == "throttlescope_agent_last_reading_timestamp_seconds")


def reading_after(release, moment):
    return eventually(lambda: read_at(scrape := release.scrape()) > moment and scrape, PATIENCE, every=1)


def second_reading_from_now(release):
    """Ten seconds at the default interval, counted so that a slow machine does not matter."""
    scrape = release.scrape()
    for _ in range(2):
        scrape = reading_after(release, read_at(scrape))
    return scrape


def test_names_and_counters_agree_with_cadvisor(release):
    """The two never read at the same instant, so cAdvisor's figure must lie between two of ours."""
    eventually(lambda: not release.pending_workloads(), PATIENCE, every=2)
    before = second_reading_from_now(release)

    def newer_than_ours():
        scrape = cadvisor()
        times = [sample.timestamp for sample in steady(scrape, COUNTERS["usage_seconds_total"]).values()]
        assert min(times) > read_at(before) + 1
        return scrape, max(times)

    theirs, taken_at = eventually(newer_than_ours, PATIENCE, every=5)
    after = reading_after(release, taken_at + 1)

    assert len(steady(theirs, COUNTERS["usage_seconds_total"])) == 11
    for our_name, their_name in COUNTERS.items():
        low, high = (steady(scrape, f"throttlescope_container_{our_name}") for scrape in (before, after))
        between = steady(theirs, their_name)
        assert low.keys() == between.keys() == high.keys(), our_name
        for key, sample in between.items():
            assert low[key].value - 1e-6 <= sample.value <= high[key].value + 1e-6, (our_name, key)


def test_a_container_has_series_from_the_second_reading_after_its_start_until_that_after_its_end(release):
    def kubectl(*args):
        return release.lab.kubectl("--namespace=default", *args)

    def status():
        pod = json.loads(kubectl("get", "pod/newcomer", "--output=json"))
        return pod["status"].get("containerStatuses", [{}])[0]

    def its_series():
        scrape = second_reading_from_now(release)
        return {sample.name for sample in scrape if sample.labels.get("container") == "newcomer"}

    script = "until [ -e /done ]; do sleep 1; done"
    kubectl(
        "run", "newcomer", "--image=lab/busybox:1", "--restart=Never", "--command", "--", "sh", "-c", script
    )
    try:
        eventually(lambda: "containerID" in status(), PATIENCE)
        assert {"throttlescope_container_info", "throttlescope_container_usage_seconds_total"} <= its_series()
        kubectl("exec", "newcomer", "--", "sh", "-c", "(sleep 2; touch /done) >/dev/null 2>&1 &")
        eventually(lambda: "terminated" in status()["state"], PATIENCE)
        assert its_series() == set()
    finally:
        kubectl("delete", "pod/newcomer", "--now")


def test_it_runs_unprivileged_and_without_errors(release):
    status = dict(line.split(":\t", 1) for line in release.exec("cat", "/proc/1/status").splitlines())
    assert status["Uid"].split() == ["65534"] * 4
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    mounts = {line.split()[1]: line.split()[3] for line in release.exec("cat", "/proc/1/mounts").splitlines()}
    assert mounts["/"].startswith("ro,")
    assert mounts["/host/sys/fs/cgroup"].startswith("ro,")

    own = [s for s in release.scrape() if s.name.startswith("throttlescope_agent_")]
    assert [s.value for s in own if s.name.endswith("api_synced")] == [1]
    assert {s.value for s in own if s.name.endswith("errors_total")} == {0}
