"""Pods that were annotated for a release are treated as they were."""

import time

import pytest

from tests.support.agent import serving, throttlescope
from tests.support.node import container_path
from tests.support.pods import container, pod
from tests.support.scrape import Scrape
from tests.support.waiting import eventually


def annotated(name, annotations):
    return pod(name, container(limit="500m"), metadata={"annotations": annotations})


def test_a_pod_opts_out_of_alerts(node):
    node.run(annotated("quiet", {"throttlescope/alerts": "off"}))
    node.run(annotated("plain", {}))
    scrape = Scrape(throttlescope("metrics", *node.options).stdout)
    assert [scrape.labels("pod_info", pod=name)["alerts"] for name in ("quiet", "plain")] == ["off", "on"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "options", "sampled"), [("on", [], "annotated"), ("off", ["--sample-unthrottled"], "plain")]
)
def test_a_pod_opts_in_to_sampling_or_out_of_it(node, choice, options, sampled):
    pods = annotated("annotated", {"throttlescope/sample": choice}), annotated("plain", {})
    paths = [container_path(node.run(each)) for each in pods]

    def sampled_after_some_work():
        for _ in range(5):
            time.sleep(0.1)
            for path in paths:
                node.spend(path, usage=0.01, periods=1)
        return set(agent.scrape().by("pod", "container_evidence_sampled_seconds_total"))

    with serving(*node.options, "--interval", 0.2, "--sampler-budget", 1, *options) as agent:
        eventually(lambda: bool(sampled_after_some_work()), 120, 0)
        assert sampled_after_some_work() == {sampled}
