import gzip
import json
from importlib import resources

import pytest

from tests.support.agent import COMMAND, serving
from tests.support.cluster import agent_pod


@pytest.fixture(scope="module")
def demo():
    """`throttlescope demo`, running."""
    with serving(command=(*COMMAND, "demo")) as agent:
        yield agent


def put_demos_node(cluster, demo):
    """Into a stand-in cluster, with the running demo as its agent."""
    recording = json.loads(gzip.decompress((resources.files("exporter.demo") / "node.json.gz").read_bytes()))
    cluster.put(
        *(pod | {"kind": "Pod", "spec": pod["spec"] | {"nodeName": "replay"}} for pod in recording["pods"])
    )
    cluster.put(agent_pod("replay"))
    cluster.ports["agent-replay"] = int(demo.url.rpartition(":")[2])
