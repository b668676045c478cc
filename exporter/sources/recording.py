"""Records a trace of a cgroup on this node. Rows are written as they come, so stopping early loses none."""

from typing import TextIO

from exporter.agent.probe import watch
from exporter.agent.reader import Reader
from exporter.agent.snapshot import Row, Snapshot
from exporter.errors import UserError
from exporter.sources.node import Progress, find, probes_of
from exporter.sources.snapshot import names_of
from exporter.trace.writing import TraceWriter
from exporter.units import format_cores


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
            raise UserError(
                f"{name} ended, or could not be read, before it was sampled", "Try again while it runs"
            )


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
