"""A stand-in for kube-state-metrics, which serves the series of the lab's real pods and node."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from benchmarks.lab_node import run
from exporter.units import parse_cores
from tests.support.kubelet import replica_set_of, state_of


def _series() -> Iterator[tuple[str, dict[str, str], float]]:
    for each in json.loads(run("kubectl", "get", "pods,nodes", "--all-namespaces", "--output=json"))["items"]:
        status = each["status"]
        if each["kind"] == "Node":
            labels = {"node": each["metadata"]["name"], "resource": "cpu", "unit": "core"}
            yield "kube_node_status_allocatable", labels, parse_cores(status["allocatable"]["cpu"]) or 0
        else:
            conditions = {
                condition["type"]: condition["status"] for condition in status.get("conditions", ())
            }
            for name, labels, value in state_of(each, int(conditions.get("Ready") == "True")):
                yield name, labels, value[0] if isinstance(value, dict) else value
            yield from (("kube_replicaset_owner", labels, 1) for labels in replica_set_of(each))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        lines = {
            name + "{" + ",".join(f'{label}="{text}"' for label, text in labels.items()) + f"}} {value}\n"
            for name, labels, value in _series()
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write("".join(sorted(lines)).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def state_metrics() -> Iterator[str]:
    """Yields its address."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
