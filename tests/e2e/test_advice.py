"""The agent's advice on real loads, with its commands applied as they are printed."""

import json
from urllib.parse import urlencode

import pytest

from tests.e2e.release import PATIENCE
from tests.support.lab import Namespace, run
from tests.support.pods import resources
from tests.support.prometheus import fetch
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab

LOOP = "while :; do :; done"


def shell(script, name="app", **fields):
    return {"name": name, "image": "lab/busybox:1", "command": ["sh", "-c", script], **fields}


def limited(script, **fields):
    return {"containers": [shell(script, resources=resources("20m", "50m"), **fields)]}


PODS = {
    "loop": limited(LOOP),
    "shared": {"containers": [shell(LOOP, name) for name in "ab"], "resources": resources("20m", "50m")},
    # Its port never opens, as if it were still starting when the kubelet gives up.
    "restarting": limited(LOOP, livenessProbe={"tcpSocket": {"port": 80}, "periodSeconds": 10}),
}


class Workloads:
    def __init__(self, release, namespace):
        self.release, self.namespace = release, namespace

    def explain(self, pod, **query):
        query = urlencode({"target": f"{self.namespace.name}/{pod}", **query})
        return json.loads(fetch(f"{self.release.url}/api/v1/explain?{query}"))

    def once(self, pod, holds, **query):
        return eventually(lambda: holds(found := self.explain(pod, **query)) and found, PATIENCE, every=2)

    def apply(self, command):
        kubeconfig = f"KUBECONFIG={self.release.lab.kubeconfig}"
        run("env", kubeconfig, "bash", "-o", "pipefail", "-c", command["command"])


@pytest.fixture(scope="module")
def workloads(release):
    namespace = Namespace(release.lab)
    for name, spec in PODS.items():
        spec = spec | {"terminationGracePeriodSeconds": 0}
        namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    yield Workloads(release, namespace)
    release.lab.kubectl("delete", "namespace", namespace.name, "--wait=false")


def test_an_endless_loop_is_promised_nothing_and_a_resize_is_no_all_clear(workloads):
    states = set()

    def is_named(found):
        """The runtime's own threads come first, and under emulation they last long enough for a cause."""
        states.add(found["recommendation"])
        return found["container"] and found["cause"] == "saturated" and found["fix"]

    before = workloads.once("loop", is_named)
    assert before["recommendation"] == "at_least"
    assert states <= {"insufficient", "at_least"}
    limit = before["recommended_limit_cores"]
    (promised,) = (point for point in before["predictions"] if point["limit_cores"] == limit)
    assert promised["highest_stall_ratio"] > 0.9 - limit  # a loop is stalled for all the rest

    workloads.apply(before["fix"]["commands"][0])
    answers = []

    def has_a_cause_again(found):
        answers.append(found)
        return found["quota_cores"] == limit and found["cause"] != "none"

    workloads.once("loop", has_a_cause_again)
    assert "calm" not in {found["status"] for found in answers}
    assert not {"none", "could_lower_limit"} & {found["action"] for found in answers}


def test_one_pod_limit_gets_one_number_and_its_command_sets_it(workloads):
    def agreed():
        """The sampler may finish a turn between two of these questions."""
        found = [workloads.explain(f"shared/{name}") for name in "ab"]
        listed = json.loads(fetch(f"{workloads.release.url}/api/v1/containers"))["containers"]
        found += [each for each in listed if each["target"].startswith(f"{workloads.namespace.name}/shared/")]
        exported = [
            (sample.name, sample.value)
            for sample in workloads.release.scrape()
            if sample.name.endswith("_recommended_limit_cores")
            and (sample.labels["namespace"], sample.labels["pod"]) == (workloads.namespace.name, "shared")
        ]
        limit = found[0]["recommended_limit_cores"]
        assert [each["recommended_limit_cores"] for each in found] == [limit] * 4
        assert exported == [("throttlescope_pod_recommended_limit_cores", limit)]
        return found[0]

    workloads.once("shared/a", lambda found: found["fix"])
    found = eventually(agreed, PATIENCE, every=2)
    workloads.apply(found["fix"]["commands"][0])
    workloads.once("shared/a", lambda after: after["quota_cores"] == found["recommended_limit_cores"])


def test_restarts_that_follow_stalls_are_named_and_the_advice_stays(workloads):
    found = workloads.once("restarting", lambda found: found["restarts_after_stalls"] and found["fix"])
    (said,) = (note["text"] for note in found["notes"] if note["topic"] == "restarts")
    assert "likely make it fail its liveness probe" in said
    assert found["fix"]["summary"].startswith("Raise the limit from 50m to at least")
