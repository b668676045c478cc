"""Writes the catalog's metrics, from the agent's snapshot, in Prometheus's two text formats.

prometheus_client writes the comments and the process's own metrics. The other lines are written here:
it would sort and escape every label of every sample at every scrape, which was most of the agent's CPU.
"""

import functools
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import prometheus_client
from prometheus_client import openmetrics
from prometheus_client.exposition import choose_encoder
from prometheus_client.utils import floatToGoString

from exporter.agent.runtime import Agent
from exporter.agent.snapshot import Snapshot
from exporter.metrics.catalog import METRICS, PREFIX, Health, Metric, Owner, Troubled

Format = Literal["text", "openmetrics"]
Pairs = tuple[tuple[str, str], ...]

_END = b"# EOF\n"
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def negotiate(accept: str) -> tuple[Format, str]:
    """The format for an Accept header, and its content type."""
    try:
        _, content_type = choose_encoder(accept)
    except (ValueError, TypeError):  # it trusts the header's version to be a number
        _, content_type = choose_encoder("")
    return "openmetrics" if "openmetrics" in content_type else "text", content_type


class _Labels:
    """One owner's labels as text, kept from one scrape to the next."""

    __slots__ = ("_longer", "pairs", "text")

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self.text = pairs, _braces(pairs)
        self._longer: dict[Pairs, str] = {}

    def plus(self, more: dict[str, str]) -> str:
        pairs = tuple(more.items())
        if pairs not in self._longer:
            self._longer[pairs] = _braces(self.pairs + pairs)
        return self._longer[pairs]


def _braces(pairs: Pairs) -> str:
    return "{" + ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in sorted(pairs)) + "} "


class Exposition:
    """A scrape reads no cgroup and waits for no API: it sees the last snapshot, if that is fresh."""

    def __init__(self, agent: Agent, omitted: Collection[str] = ()) -> None:
        self._agent = agent
        self._metrics = [metric for metric in METRICS if metric.name not in omitted]
        self._process = prometheus_client.ProcessCollector(registry=None)
        self._labels: dict[Pairs, _Labels] = {}

    def render(self, form: Format = "text") -> Iterator[bytes]:
        """The text, a metric at a time."""
        known, self._labels = self._labels, {}
        owners: dict[Owner, list[tuple[_Labels, Any]]] = {}
        for kind, pairs, owner in self._owners():
            labels = known.get(pairs) or self._labels.get(pairs) or _Labels(pairs)
            self._labels[labels.pairs] = labels  # under its own tuple, so that only one is kept
            owners.setdefault(kind, []).append((labels, owner))
        for metric in self._metrics:
            if lines := _lines(metric, owners.get(metric.owner, ())):
                yield _comments(metric.name, metric.help, metric.type, form)
                yield "".join(lines).encode()
        yield _encode(self._process, form)

    def _owners(self) -> Iterator[tuple[Owner, Pairs, object]]:
        agent, snapshot = self._agent, self._agent.snapshot
        reader, node = agent.reader, (("node", agent.reader.node),)
        spent = agent.sampler.cpu_seconds if agent.sampler else 0.0
        yield "agent", node, Health(snapshot, dict(reader.errors.counts), spent, reader.target)
        if snapshot and agent.healthy:
            yield from _owners_in(snapshot, node)


def _owners_in(snapshot: Snapshot, node: Pairs) -> Iterator[tuple[Owner, Pairs, object]]:
    yield "node", node, snapshot
    pods: dict[tuple[str, str], Pairs] = {}
    for pod in snapshot.pods:
        workload = ("workload", pod.workload), ("workload_kind", pod.workload_kind)
        name = ("namespace", pod.namespace), ("pod", pod.name)
        pairs = pods[pod.namespace, pod.name] = (*node, *name, *workload)
        yield "pod", pairs, pod
    shared_limits: dict[Pairs, Troubled] = {}
    for row in (*snapshot.container_rows, *snapshot.stopped_rows, *snapshot.pod_rows):
        identity = row.identity
        assert identity.pod
        of_pod = pods[identity.pod.namespace, identity.pod.name]
        if identity.container is None:
            yield "pod_cgroup", of_pod, row
            continue
        pairs = (*of_pod, ("container", identity.container.name))
        if row.running:
            yield "container", pairs, row
        if row.cause or row.start_up or identity.container.restarts:
            troubled = Troubled.of(row)
            yield "troubled", pairs, troubled
            has_recommendation = troubled.advice and troubled.advice.recommendation.state != "insufficient"
            if has_recommendation and row.cause == "shared_limit":
                shared_limits[of_pod] = troubled
    for pairs, troubled in shared_limits.items():
        yield "shared_limit", pairs, troubled
    for path, row in {row.identity.target: row for row in snapshot.cgroup_rows}.items():
        yield "cgroup", (*node, ("cgroup", path)), row


def _lines(metric: Metric, owners: Iterable[tuple[_Labels, Any]]) -> list[str]:
    name, value_of, lines = PREFIX + metric.name, metric.value, list[str]()
    for labels, owner in owners:
        value = value_of(owner)
        if value is None:
            continue
        if isinstance(value, list):
            lines += [f"{name}{s.suffix}{labels.plus(s.labels)}{_number(s.value)}" for s in value]
        else:
            lines.append(f"{name}{labels.text}{_number(value)}")
    return lines


@functools.lru_cache(maxsize=512)  # most values are the same few limits and zeros
def _number(value: float) -> str:
    return f"{float(value)}\n" if 0 <= value < 1e6 else f"{floatToGoString(value)}\n"  # type: ignore[no-untyped-call]


class _Families(NamedTuple):
    families: list[prometheus_client.Metric]

    def collect(self) -> list[prometheus_client.Metric]:
        return self.families


@functools.cache
def _comments(name: str, help: str, kind: str, form: Format) -> bytes:
    family = prometheus_client.Metric(PREFIX + name.removesuffix("_total"), help, kind)
    return _encode(_Families([family]), form).removesuffix(_END)


def _encode(collector: Any, form: Format) -> bytes:
    encoder = openmetrics.exposition if form == "openmetrics" else prometheus_client
    text: bytes = encoder.generate_latest(collector)
    return text
