"""One cgroup, and its latest reading."""

from collections.abc import Callable
from typing import Any

from exporter.cgroup import parse, paths
from exporter.cgroup.files import ABSENT, Read, Stamp
from exporter.cgroup.hierarchy import Hierarchy
from exporter.cgroup.parse import COUNT_WRAP, Bursts, Counters, Quota

OnError = Callable[[str, Exception], None]


class Cgroup:
    """A figure is None when its file is absent or could not be trusted this time."""

    def __init__(self, hierarchy: Hierarchy, path: str, parent: "Cgroup | None", on_error: OnError) -> None:
        self.path = path
        self.folder = hierarchy.mount + path
        self.place = paths.classify(path)
        self.parent = parent
        self.children: dict[str, Cgroup] = {}
        self.child_names: list[str] = []
        self.stamp: Stamp | None = None

        self.gone = False
        self.quota: Quota | None = None
        self.counters: Counters | None = None
        self.growth: Counters | None = None  # since the last good reading
        self.local_seconds: float | None = None
        self.pressure_seconds: float | None = None
        self.threads: int | None = None
        self.cpus: int | None = None
        self.bursts: Bursts | None = None

        self._hierarchy = hierarchy
        self._on_error = on_error
        self._open: dict[str, list[Read]] = {}
        self._last_good: Counters | None = None

    def ancestors(self) -> list["Cgroup"]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def read_quota(self) -> bool:
        """Whether it changed. A garbled file changes nothing."""
        before = self.quota
        self.quota = self.read("quota", parse.quota, before)
        if not self._open.get("quota", True):
            del self._open["quota"]  # the file appears when the parent turns the controller on
        return bool(self.quota != before)

    def read_counters(self) -> None:
        counters = self.read("counters", self._hierarchy.parse_counters, if_garbled=())
        self.gone = counters is None
        self.local_seconds = self.read("local", parse.local_throttled_seconds)
        self.growth = None
        if counters:
            if self._last_good:
                counters, self.growth = _continue(self._last_good, counters)
            self._last_good = counters
        self.counters = counters or None

    def read_details(self) -> None:
        self.pressure_seconds = self.read("pressure", parse.pressure_seconds)
        self.read_cpus()
        if self.place.kind == "pod":  # nothing shows the rest for a pod
            return
        self.threads = self.read("threads", parse.number)
        allowance_usec = self.quota and self.read("burst", parse.number)
        self.bursts = None
        if allowance_usec:
            self.bursts = self.read("counters", lambda stat, *_: parse.bursts(allowance_usec, stat))

    def read_cpus(self) -> None:
        self.cpus = self.read("cpus", parse.cpu_count)

    def has(self, figure: str) -> bool:
        return bool(self.read(figure, bytes))

    def read(self, figure: str, parser: Callable[..., Any], if_garbled: Any = None) -> Any:
        try:
            reads = self._open.get(figure)
            if reads is None:
                reads = self._open_files(figure)
            if len(reads) == 1:
                return parser(reads[0]())
            return parser(*[read() for read in reads]) if reads else None
        except (OSError, ValueError) as error:
            self._close_files(figure)
            if getattr(error, "errno", None) in ABSENT:
                return None
            self._on_error(self._hierarchy.paths(self.path, figure)[0], error)
            return if_garbled

    def close(self) -> None:
        """Gives its descriptors back. A later reading opens the files anew."""
        for figure in list(self._open):
            self._close_files(figure)

    def _open_files(self, figure: str) -> list[Read]:
        reads = self._open[figure] = []
        try:
            for path in self._hierarchy.paths(self.path, figure):
                reads.append(self._hierarchy.files.open(path))
        except FileNotFoundError:
            self._close_files(figure)
            reads = self._open[figure] = []  # remembered, so that an old kernel costs nothing
        return reads

    def _close_files(self, figure: str) -> None:
        for read in self._open.pop(figure, ()):
            self._hierarchy.files.close(read)


def _continue(before: Counters, now: Counters) -> tuple[Counters, Counters | None]:
    """The counters with their 32-bit counts unwrapped, and their growth: None after a reset."""
    usage = now.usage_seconds - before.usage_seconds
    periods = (now.periods - before.periods) % COUNT_WRAP
    throttled_periods = (now.throttled_periods - before.throttled_periods) % COUNT_WRAP
    throttled = now.throttled_seconds - before.throttled_seconds
    if usage < 0 or throttled < 0 or (periods | throttled_periods) >= COUNT_WRAP // 2:
        return now, None
    if now.periods < before.periods or now.throttled_periods < before.throttled_periods:
        now = now._replace(
            periods=before.periods + periods, throttled_periods=before.throttled_periods + throttled_periods
        )
    return now, Counters(usage, periods, throttled_periods, throttled)
