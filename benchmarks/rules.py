"""What one evaluation of the rules costs a real Prometheus, for pods that are all in one namespace."""

import json
import sys
import tempfile
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import click
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.targets import Targets
from tests.deploy.chart import PLAIN
from tests.support.prometheus import Prometheus, fetch, serving
from tests.support.waiting import eventually

PODS = 2000
REPLICAS = 10
PODS_PER_NODE = 100
INTERVAL_SECONDS = 15
MEASURED_SECONDS = 10 * INTERVAL_SECONDS
# Seconds from now. The samples are loaded ahead, so that no scrape runs during the measurement.
SAMPLE_TIMES = range(-420, 360, 30)


@dataclass(frozen=True)
class Fleet:
    pods: int
    stalled_replicas: int  # of each workload

    def series(self, index: int) -> Iterator[tuple[str, float]]:
        """The series that the rules read, each with its value, or a counter's with its rate."""
        stalled = 0.3 + index % 97 / 1000 if index % REPLICAS < self.stalled_replicas else 0
        workload = f"web-{index // REPLICAS}"
        pod = f'namespace="shop",workload="{workload}",workload_kind="Deployment",pod="{workload}-{index}"'
        pod += f',node="node-{index // PODS_PER_NODE}"'
        container = f'{pod},container="app"'
        yield f'pod_info{{{pod},alerts="on",uid="{index}",label_team="checkout"}}', 1
        yield f'container_info{{{container},role="app"}}', 1
        for level, labels in {"pod": pod, "container": container}.items():
            yield f"{level}_stalled_seconds_total{{{labels}}}", stalled
            yield f"{level}_usage_seconds_total{{{labels}}}", 0.2
            yield f"{level}_periods_total{{{labels}}}", 10
            yield f"{level}_throttled_periods_total{{{labels}}}", 10 * stalled
            yield f"{level}_quota_cores{{{labels}}}", 0.5
        yield f"container_pressure_seconds_total{{{container}}}", stalled
        yield f"container_request_cores{{{container}}}", 0.25
        yield f"container_limit_cores{{{container}}}", 0.5
        if stalled:
            yield f'container_cause{{{container},cause="bursts"}}', 1
            yield f'container_recommendation_info{{{container},state="estimate"}}', 1
            yield f"container_recommended_limit_cores{{{container}}}", 1.1
            yield f'container_added_latency_p99_seconds{{{container},at="today"}}', 0.7
            yield f'container_added_latency_p99_seconds{{{container},at="recommended"}}', 0.02

    def history(self, node: int, now: int) -> str:
        return "".join(
            f"throttlescope_{name} {value * (at + 1000) if '_total{' in name else value} {now + at}000\n"
            for index in range(node * PODS_PER_NODE, (node + 1) * PODS_PER_NODE)
            for name, value in self.series(index)
            for at in SAMPLE_TIMES
        )


@contextmanager
def agents(fleet: Fleet) -> Iterator[dict[str, object]]:
    """Yields a scrape job, in which each node answers with its whole history."""
    now = int(time.time())

    class Agent(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = fleet.history(int(self.path[1:]), now).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "text/plain")  # Prometheus 3 refuses a scrape without one
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        nodes = [
            {
                "targets": [f"127.0.0.1:{server.server_port}"],
                "labels": {"__metrics_path__": f"/{node}", "instance": f"node-{node}"},
            }
            for node in range(fleet.pods // PODS_PER_NODE)
        ]
        yield {"job_name": "throttlescope", "scrape_interval": "10s", "static_configs": nodes}
        server.shutdown()


class Progress(NamedTuple):
    cpu_seconds: float
    evaluations: float  # of all rules


def own_metrics(url: str) -> dict[str, float]:
    """Prometheus's metrics about itself, each added up over its labels."""
    totals: defaultdict[str, float] = defaultdict(float)
    for family in text_string_to_metric_families(fetch(f"{url}/metrics")):
        for sample in family.samples:
            totals[sample.name] += sample.value
    return totals


def progress(url: str) -> Progress:
    totals = own_metrics(url)
    assert not totals["prometheus_rule_evaluation_failures_total"]
    evaluations = totals["prometheus_rule_evaluations_total"] / totals["prometheus_rule_group_rules"]
    return Progress(totals["process_cpu_seconds_total"], evaluations)


@contextmanager
def loaded(fleet: Fleet) -> Iterator[tuple[str, Path]]:
    """Yields the URL and the configuration file of a Prometheus that has the fleet's history."""
    with tempfile.TemporaryDirectory() as name, agents(fleet) as job:
        folder = Path(name)
        flags = [f"--storage.tsdb.path={folder / 'data'}", "--web.enable-lifecycle"]
        with serving(folder, "prometheus", {"scrape_configs": [job]}, *flags) as address:
            url, config = f"http://{address}", folder / "prometheus.yaml"
            scraped = f"count(max_over_time(up[1h]) == 1) == {fleet.pods // PODS_PER_NODE}"
            eventually(lambda: Prometheus(url).query(scraped), every=1)
            reconfigure(url, config, {})
            yield url, config


def reconfigure(url: str, file: Path, config: dict[str, object]) -> None:
    file.write_text(json.dumps(config))
    urllib.request.urlopen(f"{url}/-/reload", b"").close()


def cpu_seconds(fleets: list[Fleet], rules: Path) -> list[float]:
    """For one evaluation, in each fleet's own Prometheus. They run side by side, under the same noise."""
    with ExitStack() as stack:
        servers = [stack.enter_context(loaded(fleet)) for fleet in fleets]
        for url, file in servers:
            reconfigure(
                url,
                file,
                {"global": {"evaluation_interval": f"{INTERVAL_SECONDS}s"}, "rule_files": [str(rules)]},
            )

        urls = [url for url, _ in servers]
        # The first evaluation also creates its series.
        eventually(lambda: all(progress(url).evaluations >= 1 for url in urls), 120, every=1)
        before = [progress(url) for url in urls]
        time.sleep(MEASURED_SECONDS)
        after = [progress(url) for url in urls]

        for fleet, url in zip(fleets, urls, strict=True):
            alerts = Prometheus(url).query('ALERTS{alertname="ContainerCPUStalled"}')
            assert len(alerts) == (fleet.pods // REPLICAS if fleet.stalled_replicas else 0)
        return [
            (end.cpu_seconds - start.cpu_seconds) / (end.evaluations - start.evaluations)
            for start, end in zip(before, after, strict=True)
        ]


@click.command(help=__doc__)
@click.option(
    "--rules",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    default=PLAIN / "rules.yaml",
    help="A rules file.",
)
def main(rules: Path) -> None:
    fleets = [Fleet(PODS, 0), Fleet(PODS, 1), Fleet(PODS, REPLICAS), Fleet(PODS // 10, REPLICAS)]
    healthy, one_each, all_pods, tenth = cpu_seconds(fleets, rules)
    targets = Targets()
    targets.beside("Each workload stalled in one pod, beside none", one_each, healthy, target=1.5)
    targets.beside("Each workload stalled in all pods, beside none", all_pods, healthy, target=1.5)
    targets.beside("Those stalled pods, beside a tenth of them", all_pods, tenth, target=12)
    sys.exit(targets.finish("rules"))


if __name__ == "__main__":
    main()
