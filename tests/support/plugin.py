"""Runs the kubectl plugin against a stand-in cluster, whose agents answer from a recorded trace."""

import functools
import json
import logging
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

from exporter.analysis.assess import assess, assess_samples
from exporter.analysis.counters.rates import Rates
from exporter.analysis.model.curve import Target
from exporter.answers.container import explain
from exporter.api import listing
from exporter.api.containers import Listing, NodeCpu
from exporter.api.document import SamplingAccepted, to_json
from exporter.cli.main import run
from exporter.kube.pods import parse_pod
from exporter.kube.surroundings import Surroundings
from exporter.sources.source import Finding, Question
from exporter.trace.reading import read_trace
from exporter.units import parse_limits
from exporter.workload.facts import Facts, Names, workload_of
from exporter.workload.policy import Policy
from tests.support.cluster import agent_pod

# A test run in the background ignores Ctrl-C, and its children would too.
COMMAND = ["env", "--default-signal=INT", sys.executable, "-m", "exporter.cli.plugin.main"]
STALLED_LIMIT = "250m"


@functools.cache
def stalled():
    """A bursty service under that limit."""
    trace = Path(__file__).parents[1] / "data" / "traces" / "web-250m.csv"
    return assess_samples(read_trace(trace).samples, Target())


def calm(limit, usage=0.1, seconds=60):
    return assess(Rates(seconds, usage, 0.0, None, 0.0, 1.0, 0.0), None, limit, Target())


def facts_of(manifest, scale=1.0):
    """Each container under the trace's limit is stalled as in the trace, times `scale`. Others are calm."""
    pod = parse_pod(manifest)
    for container in pod.containers:
        found = calm(container.limit_cores, stalled().rates.usage_cores)
        if container.limit_cores == stalled().limit_cores:
            rates = stalled().rates
            found = replace(stalled(), rates=rates._replace(stall_ratio=rates.stall_ratio * scale))
        name = f"{pod.namespace}/{pod.name}/{container.name}"
        yield Facts(
            names=Names(
                name, pod.node, pod.namespace, pod.name, container.name, pod.workload, pod.workload_kind
            ),
            assessment=found,
            cpus=4,
            pod=pod,
            container=container,
            quota_cores=container.limit_cores,
        )


def explained(facts, what_if=(), **options):
    """As its agent would answer, of a pod that has only this container running."""
    workload = workload_of([facts], Policy(facts.assessment.target), Surroundings())
    return explain(Finding(facts, workload), Question("", None, what_if), **options)


def listing_of(node, facts):
    return Listing(
        replay=False,
        timestamp_seconds=0,
        target_delay_ratio=0.05,
        node=NodeCpu(
            name=node, cpus=4, allocatable_cores=None, reserved_cores=None, limit_cores=None, used_cores=1
        ),
        warnings=[],
        containers=[listing.row(each) for each in facts],
    )


class StandInAgent(ThreadingHTTPServer):
    """It knows the pods that the cluster has on its node."""

    def __init__(self, cluster, node):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cluster, self.node = cluster, node
        self.scales = {}  # by pod
        self.asked_to_sample = []
        self.tls = None
        self.rewrite = lambda document: document
        cluster.put(agent_pod(node))
        cluster.ports[f"agent-{node}"] = self.server_port
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def answer(self, route, query):
        pods = [
            each
            for each in self.cluster.objects
            if each["kind"] == "Pod"
            and each["spec"]["nodeName"] == self.node
            and each["status"]["phase"] == "Running"
        ]
        facts = [f for pod in pods for f in facts_of(pod, self.scales.get(pod["metadata"]["name"], 1))]
        if route == "/api/v1/containers":
            return to_json(listing_of(self.node, facts))
        if route == "/api/v1/sample":
            self.asked_to_sample.append(query["target"])
            return to_json(SamplingAccepted(target=query["target"]))
        asked = next(each for each in facts if each.names.target == query["target"])
        return json.dumps(
            self.rewrite(json.loads(to_json(explained(asked, parse_limits(query.get("what_if", ""))))))
        )

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.server.answer(url.path, dict(parse_qsl(url.query))).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def document(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def commands(self):
        return [each["command"] for each in self.document["fix"]["commands"]]

    @property
    def failure(self):
        """Its one line."""
        assert (self.status, self.out, self.err.count("\n")) == (1, "", 1), self
        return self.err


@pytest.fixture
def agents(cluster):
    """Those of node-a and node-b."""
    started = {node: StandInAgent(cluster, node) for node in ("node-a", "node-b")}
    yield started
    for agent in started.values():
        agent.stop()


@pytest.fixture
def in_process(monkeypatch, capsys):
    """Runs a group of commands as its entry point would, without the cost of a process."""

    monkeypatch.setattr(logging.root, "handlers", [])  # a command's own would outlive the captured stream

    def call(group, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            run(group, "command")
        return Done(ended.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def kubectl_throttlescope(cluster, monkeypatch, in_process):
    from exporter.cli.plugin.main import plugin

    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    monkeypatch.setenv("COLUMNS", "100")
    return functools.partial(in_process, plugin)
