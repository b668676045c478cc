"""Builds the catalog's metric families from the agent's snapshot, and encodes them."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import prometheus_client
from prometheus_client.samples import Sample

from exporter.agent.runtime import Agent
from exporter.agent.snapshot import Snapshot
from exporter.kube.model import Pod
from exporter.metrics.catalog import METRICS, PREFIX, Health, Metric, Owner, PodFacts

Family = prometheus_client.Metric
Encoder = Callable[[Any], bytes]
Owners = dict[Owner, list[tuple[dict[str, str], Any]]]

_END = b"# EOF\n"


class Collector:
    """A scrape reads no cgroup and waits for no API: it sees the last snapshot, if that is fresh."""

    def __init__(self, agent: Agent, omitted: Collection[str] = ()) -> None:
        self._agent = agent
        self._metrics = [metric for metric in METRICS if metric.name not in omitted]
        self._process = prometheus_client.ProcessCollector(registry=None)

    def collect(self) -> Iterator[Family]:
        agent, snapshot = self._agent, self._agent.snapshot
        reader, node = agent.reader, {"node": agent.reader.node}
        owners = _owners(snapshot, node) if snapshot and agent.healthy else {}
        spent = agent.sampler.cpu_seconds if agent.sampler else 0.0
        owners["agent"] = [(node, Health(snapshot, dict(reader.errors.counts), spent, reader.target_delay))]
        for metric in self._metrics:
            family = _family(metric, owners.get(metric.owner, ()))
            if family.samples:
                yield family
        yield from self._process.collect()


def _owners(snapshot: Snapshot, node: dict[str, str]) -> Owners:
    def pod_labels(pod: Pod) -> dict[str, str]:
        workload = {"workload": pod.workload, "workload_kind": pod.workload_kind}
        return {**node, "namespace": pod.namespace, "pod": pod.name, **workload}

    pods = {(pod.namespace, pod.name): (pod_labels(pod), PodFacts(pod, [])) for pod in snapshot.pods}
    owners: Owners = {"node": [(node, snapshot)], "pod": [*pods.values()], "container": [], "pod_cgroup": []}
    for row in (*snapshot.container_rows, *snapshot.pod_rows):
        _, pod, container = row.identity
        assert pod
        labels, facts = pods[pod.namespace, pod.name]
        if container:
            facts.containers.append(row)
            owners["container"].append(({**labels, "container": container.name}, row))
        else:
            owners["pod_cgroup"].append((labels, row))
    by_label = {row.identity.target: row for row in snapshot.cgroup_rows}
    owners["cgroup"] = [({**node, "cgroup": path}, row) for path, row in by_label.items()]
    return owners


def _family(metric: Metric, owners: Iterable[tuple[dict[str, str], Any]]) -> Family:
    name, value_of = PREFIX + metric.name, metric.value
    family = Family(name.removesuffix("_total"), metric.help, metric.type)
    for labels, owner in owners:
        value = value_of(owner)
        if isinstance(value, list):
            family.samples += [Sample(name + s.suffix, labels | s.labels, s.value) for s in value]
        elif value is not None:
            family.samples.append(Sample(name, labels, value))
    return family


class _One(NamedTuple):
    family: Family

    def collect(self) -> list[Family]:
        return [self.family]


class Renderer:
    """Encoding is most of a scrape's cost, and most gauges never change. So each family is encoded
    on its own, and again only when its samples differ."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._encoded: dict[str, tuple[str, list[Sample], bytes]] = {}
        self._lock = threading.Lock()  # many scrapers at once then cost one scrape's memory

    def render(self, encoder: Encoder, content_type: str) -> bytes:
        with self._lock:
            before, self._encoded = self._encoded, {}
            for family in self._collector.collect():
                known_type, known_samples, text = before.pop(family.name, ("", [], b""))
                if known_type != content_type or known_samples != family.samples:
                    text = encoder(_One(family)).removesuffix(_END)
                self._encoded[family.name] = content_type, family.samples, text
            end = _END if "openmetrics" in content_type else b""
            return b"".join([*(text for _, _, text in self._encoded.values()), end])
