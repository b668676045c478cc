"""Records a trace, here or through an agent. Rows are written as they come, so stopping early loses none."""

import time
from typing import TYPE_CHECKING, TextIO

from exporter.agent.probe import watch
from exporter.agent.reader import Reader
from exporter.agent.snapshot import Row, Snapshot
from exporter.api.document import RecordingPart
from exporter.sources.node import NotSampledError, Progress, find, probes_of
from exporter.sources.snapshot import names_of
from exporter.trace.writing import TraceWriter
from exporter.units import format_cores

if TYPE_CHECKING:  # the agent uses this module too, and has no need of a client
    from exporter.sources.agent import AgentSource

_ROUTE = "/api/v1/record"


class Recorder:
    def __init__(self, reader: Reader, name: str) -> None:
        """Of a pod, it takes the container that has been throttled most."""
        self._reader = reader
        self._snapshot, rows = find(reader, name)
        self._row = max(rows, key=_lifetime_figures)

    def record(self, out: TextIO, seconds: float, progress: Progress) -> None:
        name = self._row.identity.target
        (probe,) = probes_of(self._reader, [self._row]).values()
        writer = TraceWriter(out, comments_of(self._row, self._snapshot))

        with progress(name, seconds) as tick:

            def each_second() -> None:
                writer.write(probe.take())
                tick()

            try:
                watch([probe], seconds, self._reader.host, each_second)
            finally:
                writer.write(probe.take())
        if writer.rows < 2:
            raise NotSampledError(name)


def _lifetime_figures(row: Row) -> tuple[float, float]:
    throttled = row.own_throttling.throttled_seconds if row.own_throttling else 0.0
    return throttled, row.counters.usage_seconds if row.counters else 0.0


def comments_of(row: Row, snapshot: Snapshot) -> dict[str, str | None]:
    """Its names, and what else a fix made from the trace has to know."""
    _, pod, container = row.identity
    comments: dict[str, str | None] = names_of(row, snapshot)._asdict()
    if pod and container:
        comments |= {
            "workload_group": pod.workload_group,
            "qos": pod.qos,
            "request": format_cores(container.request_cores) if container.request_cores else None,
            "limit_source": container.limit_source,
        }
    return comments


class RequestedRecording:
    """One that an agent makes on request, fetched a part at a time."""

    def __init__(self, agent: "AgentSource", name: str, seconds: float) -> None:
        self._agent, self._name, self._seconds = agent, name, seconds
        self._first = agent.ask(RecordingPart, _ROUTE, {"target": name, "seconds": str(seconds)})

    def copy(self, out: TextIO, progress: Progress) -> None:
        """If this stops early, the agent notices that nobody fetches, and stops too."""
        part, lines = self._first, 0
        with progress(self._name, self._seconds) as tick:
            while True:
                out.write(part.trace)
                out.flush()
                lines += part.trace.count("\n")
                if part.done:
                    break
                time.sleep(1)
                part = self._agent.ask(RecordingPart, _ROUTE, {"recording": part.recording})
                if part.trace:
                    tick()
        if not lines:
            raise NotSampledError(self._name)
