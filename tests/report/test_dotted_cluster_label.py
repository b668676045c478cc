"""Prometheus 3 allows dots in a label's name, and PromQL then needs quotes around it."""

import pytest

from tests.support.history import HOUR, History, container

pytestmark = pytest.mark.slow

LABEL = "k8s.cluster.name"


@pytest.fixture(scope="module")
def history():
    history, labels = History(), {"cluster": None, f'"{LABEL}"': "prod"}
    stalled = container(0.3, 0.1, 0.5, 0.2, "bursts", 0.9)
    history.pod("web", {"app": stalled}, labels=labels)
    history.pod("silent", {"app": stalled}, labels=labels | {"node": "b"}, life=(0, HOUR - 400))
    return history


def test_it_can_tell_clusters_apart(report):
    document = report(f"--cluster-label={LABEL}", selector=f"{LABEL}=prod")
    web = document["workloads"]["web"]
    assert (web["cluster"], web["containers"][0]["recommended_limit_cores"]) == ("prod", 0.9)
    assert "The last scrape of the agent on node b failed" in document["warnings"][0]
