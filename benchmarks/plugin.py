"""How long the kubectl plugin takes: `explain` on a real agent, and `top -A` over 300 stand-in agents.

The API server is a stand-in on loopback that speaks TLS. Each run is a new process, as it is for a user.
"""

import gzip
import json
import os
import resource
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path
from typing import Any

import trustme

from benchmarks.targets import Targets
from exporter.api.document import to_json
from tests.support import agent, plugin
from tests.support.cluster import Cluster, agent_pod
from tests.support.pods import container, pod

RUNS = 3
AGENTS, CONTAINERS = 300, 110
ANSWER_SECONDS = 0.1  # of each stand-in agent, for the network and its own work


@contextmanager
def cluster_with_tls() -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(f"{folder}/ca.pem")
        cluster = Cluster(Path(folder), tls)
        cluster.write_kubeconfig(cluster={"certificate-authority": "ca.pem"})
        yield cluster
        cluster.stop()


def timed(cluster: Any, *arguments: str) -> tuple[float, str, str]:
    """The median wall time, a description of the runs, and the last run's output."""
    walls, cpus = [], []
    for _ in range(RUNS):
        began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(
            [*plugin.COMMAND, *arguments],
            env=os.environ | {"KUBECONFIG": str(cluster.kubeconfig)},
            capture_output=True,
            text=True,
            check=True,
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        walls.append(time.monotonic() - began)
        cpus.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    detail = f"{min(walls):.1f} to {max(walls):.1f} s, with {statistics.median(cpus):.1f} s of CPU"
    return statistics.median(walls), detail, done.stdout


def explain(targets: Targets) -> None:
    recording = json.loads(gzip.decompress((resources.files("exporter.demo") / "node.json.gz").read_bytes()))
    with cluster_with_tls() as cluster, agent.serving(command=(*agent.COMMAND, "demo")) as demo:
        pods = (
            each | {"kind": "Pod", "spec": each["spec"] | {"nodeName": "replay"}}
            for each in recording["pods"]
        )
        cluster.put(*pods, agent_pod("replay"))
        cluster.ports["agent-replay"] = int(demo.url.rpartition(":")[2])
        seconds, detail, text = timed(cluster, "explain", "deploy/bursty")
    assert "kubectl -n shop patch deployment/bursty" in text
    targets.at_most("explain, with its checks", seconds, 3, "s", detail)


class StandInAgent(ThreadingHTTPServer):
    """A full node, on which one container in ten is stalled."""

    def __init__(self, node: str) -> None:
        super().__init__(("127.0.0.1", 0), _Answering)
        limits = (plugin.STALLED_LIMIT if index % 10 == 0 else "1" for index in range(CONTAINERS))
        pods = (pod(f"{node}-{index}", container("app", "100m", limit)) for index, limit in enumerate(limits))
        listing = plugin.listing_of(node, [facts for each in pods for facts in plugin.facts_of(each)])
        self.answer = gzip.compress(to_json(listing).encode())
        threading.Thread(target=self.serve_forever, args=(60,), daemon=True).start()


class _Answering(BaseHTTPRequestHandler):
    server: StandInAgent

    def do_GET(self) -> None:
        time.sleep(ANSWER_SECONDS)
        head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(self.server.answer) + self.server.answer)


def top(targets: Targets) -> None:
    with cluster_with_tls() as cluster:
        for node in (f"node-{number}" for number in range(AGENTS)):
            cluster.put(agent_pod(node), {"kind": "Node", "metadata": {"name": node}})
            cluster.ports[f"agent-{node}"] = StandInAgent(node).server_port
        seconds, detail, _ = timed(cluster, "top", "-A")
        targets.at_most(f"top -A, {AGENTS} agents of {CONTAINERS} containers", seconds, 10, "s", detail)
        seconds, detail, text = timed(cluster, "top", "-A", "-o", "json")
        assert len(json.loads(text)["containers"]) == AGENTS * CONTAINERS
        targets.at_most("the same, as JSON", seconds, 10, "s", detail)
        print(f"At most {cluster.most_tunnels} forwards were open at once.")


if __name__ == "__main__":
    targets = Targets()
    explain(targets)
    top(targets)
    sys.exit(targets.finish("plugin"))
