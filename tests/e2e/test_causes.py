"""The causes that the shared workloads do not show, and an endless loop that must wait for its CPU."""

import json
import sys

import pytest

from tests.e2e.release import PATIENCE
from tests.support.lab import Namespace, run
from tests.support.pods import resources
from tests.support.prometheus import fetch
from tests.support.waiting import eventually, eventually_passes

pytestmark = pytest.mark.lab


@pytest.fixture
def namespace(release):
    namespace = Namespace(release.lab)
    yield namespace
    namespace.kubectl("delete", "pods", "--all")  # the next test needs their CPUs
    release.lab.kubectl("delete", "namespace", namespace.name, "--wait=false")


def start(namespace, name, command, request="10m", limit=None):
    app = {"name": "app", "image": "lab/busybox:1", "command": ["sh", "-c", command]}
    spec = {
        "terminationGracePeriodSeconds": 0,
        "containers": [app | {"resources": resources(request, limit)}],
    }
    namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def entries(release, namespace):
    listed = json.loads(fetch(f"{release.url}/api/v1/containers"))["containers"]
    return {each["pod"]: each for each in listed if each["namespace"] == namespace.name}


def test_bursts_are_told_from_parallel_bursts_and_from_a_healthy_load(release, namespace):
    start(namespace, "bursts", "exec load 1 55 1.6 poisson 3600", limit="200m")
    start(namespace, "parallel-bursts", "exec load 4 18 1.3 poisson 3600", limit="300m")
    start(namespace, "none", "exec load 1 2 5 even 3600", "200m", "500m")

    def named():
        causes = {pod: each["cause"] for pod, each in entries(release, namespace).items()}
        assert causes == {"bursts": "bursts", "parallel-bursts": "parallel_bursts", "none": "none"}

    eventually_passes(named, PATIENCE, every=2)


def test_on_a_crowded_node_a_wait_is_named_and_an_endless_loop_gets_no_estimate(
    release, namespace, admin, prometheus
):
    # With a larger request it would starve the emulated agent too.
    start(namespace, "neighbour", "for n in 1 2 3; do (while :; do :; done) & done; wait", "30m")
    start(namespace, "waiting", "exec load 1 40 6 poisson 3600")
    start(namespace, "loop", "while :; do :; done", limit="100m")
    states = set()

    def has_been_watched():
        found = entries(release, namespace)
        loop = found.get("loop", {})
        states.add(loop.get("recommendation"))
        return found.get("waiting", {}).get("cause") == "contention" and loop.get("cause", "none") != "none"

    eventually(has_been_watched, PATIENCE, every=2)
    asked = f"kubectl throttlescope explain pod/loop -n {namespace.name} --sample -o json"
    states.add(eventually_passes(lambda: admin.run(asked).document, PATIENCE)["recommendation"])
    pooled = "explain", f"{namespace.name}/loop", "--json", "--prometheus", prometheus.url
    found = eventually_passes(lambda: json.loads(run(sys.executable, "-m", "exporter", *pooled)), PATIENCE)
    states.add(found["recommendation"])
    assert states <= {None, "insufficient", "at_least"}
