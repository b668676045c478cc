"""One cgroup, and its latest reading."""

from collections.abc import Callable
from typing import Any

from exporter.cgroup import parse, paths
from exporter.cgroup.hierarchy import ABSENT, Hierarchy, Read, Stamp
from exporter.cgroup.parse import COUNT_WRAP, Bursts, Counters, Quota

OnError = Callable[[str, Exception], None]

BETWEEN_FILES = b"\0"
_HALF_WRAP = COUNT_WRAP // 2
_CALM_WAIT_SECONDS = 0.05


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
        self._burst_usec: int | None = None
        self._last_good: Counters | None = None

    def ancestors(self) -> list["Cgroup"]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def read_quota(self) -> bool:
        """Whether it changed. A garbled file changes nothing."""
        before = self.quota
        quota = self.quota = self.read("quota", parse.quota, before)
        if quota is None and not self._open.get("quota", True):
            del self._open["quota"]  # the file appears when the parent turns the controller on
        return quota is not before and quota != before

    def read_counters(self) -> bool:
        """Whether it may have been stalled since the last reading."""
        before, waited_before = self._last_good, self.pressure_seconds
        counters = self.read("counters", self._hierarchy.parse_counters, ())
        waited = self.pressure_seconds = self.read("pressure", parse.pressure_seconds)
        self.gone = counters is None
        if not counters:
            self.counters = self.growth = None
            return True
        counters, growth = _continue(before, counters) if before else (counters, None)
        self.counters = self._last_good = counters
        self.growth = growth
        if self._burst_usec:
            self._read_bursts()
        if growth is None or growth.throttled_periods or growth.throttled_seconds:
            return True
        # Only pressure shows a quota above the top of the mount, as in a cluster inside a container.
        return waited is None or waited_before is None or waited - waited_before > _CALM_WAIT_SECONDS

    def read_details(self) -> None:
        """What does not change, or matters little, while it is not stalled."""
        self.local_seconds = self.read("local", parse.local_throttled_seconds)
        self.read_cpus()
        if self.place.kind != "pod":  # nothing shows the rest for a pod
            self.threads = self.read("threads", parse.number)
            self._burst_usec = self.read("burst", parse.number) if self.quota else None
            self._read_bursts()

    def _read_bursts(self) -> None:
        usec = self._burst_usec
        self.bursts = self.read("counters", lambda stat, *_: parse.bursts(usec, stat)) if usec else None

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

    def reader(self, figure: str, parser: Callable[..., object]) -> Callable[[], bytes | None]:
        """For fast reads of the bare text. It may raise OSError, and holds until a `read` or `close`."""
        if self.read(figure, parser) is None:
            return unreadable
        first, *others = reads = self._open[figure]
        return (lambda: BETWEEN_FILES.join([read() for read in reads])) if others else first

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


def unreadable() -> None:
    """The reader of a file that is absent or garbled."""


def _continue(before: Counters, now: Counters) -> tuple[Counters, Counters | None]:
    """The counters with their 32-bit counts unwrapped, and their growth: None after a reset."""
    usage_now, periods_now, throttled_periods_now, throttled_now = now
    usage_before, periods_before, throttled_periods_before, throttled_before = before
    usage, throttled = usage_now - usage_before, throttled_now - throttled_before
    periods, throttled_periods = (
        periods_now - periods_before,
        throttled_periods_now - throttled_periods_before,
    )
    if periods < 0 or throttled_periods < 0:
        periods, throttled_periods = periods % COUNT_WRAP, throttled_periods % COUNT_WRAP
        now = Counters(
            usage_now, periods_before + periods, throttled_periods_before + throttled_periods, throttled_now
        )
    if usage < 0 or throttled < 0 or (periods | throttled_periods) >= _HALF_WRAP:
        return Counters(usage_now, periods_now, throttled_periods_now, throttled_now), None
    return now, Counters(usage, periods, throttled_periods, throttled)
