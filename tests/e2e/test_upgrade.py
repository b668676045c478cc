"""The release's end, so this file sorts last."""

import json

import pytest

from tests.e2e.release import NAME, PATIENCE, SELECTOR
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


def kinds(release):
    """Of the objects anywhere in the cluster that carry the release's label."""
    resources = ",".join(release.kubectl("api-resources", "--verbs=list,delete", "--output=name").split())
    found = release.kubectl("get", resources, "--all-namespaces", "--selector", SELECTOR, "--output=json")
    return {item["kind"] for item in json.loads(found)["items"]}


def test_an_upgrade_ends_the_agent_cleanly_keeps_series_whole_and_drops_what_is_off(release, prometheus):
    assert {"ConfigMap", "NetworkPolicy"} <= kinds(release)
    old = f"pod/{release.pod()['metadata']['name']}"
    # Keeps the pod, and so its exit status, after it has ended.
    release.kubectl("patch", old, "--patch", '{"metadata": {"finalizers": ["example.com/hold"]}}')
    try:
        off = "dashboards.enabled=false,networkPolicy.enabled=false"
        release.helm("upgrade", "--set", off, "--set-json", "agent.targetDelay=0.1")
        exit_code = "--output=jsonpath={.status.containerStatuses[0].state.terminated.exitCode}"
        assert eventually(lambda: release.kubectl("get", old, exit_code), PATIENCE, every=1) == "0"
    finally:
        release.kubectl("patch", old, "--type=merge", "--patch", '{"metadata": {"finalizers": null}}')
    release.await_rollout()

    eventually(lambda: prometheus.query("throttlescope_agent_target_delay_ratio == 0.1"), PATIENCE, every=2)
    stalled = 'throttlescope_container_stalled_seconds_total{pod="saturated-0"}'
    ((labels, _),) = prometheus.query(f"last_over_time({stalled}[1h])")
    assert labels["instance"] == "localhost"
    assert not {"ConfigMap", "NetworkPolicy"} & kinds(release)


def test_uninstall_leaves_nothing(release):
    assert {"DaemonSet", "ClusterRole", "ClusterRoleBinding"} <= kinds(release)
    release.uninstall()
    eventually(lambda: kinds(release) == set(), PATIENCE, every=2)
    assert NAME not in release.kubectl("get", "secrets", "--output=name")
