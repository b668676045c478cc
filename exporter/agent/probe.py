"""Fast samples of a few cgroups, inside the CFS period."""

from array import array
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import count

from exporter.agent.host import Host
from exporter.agent.tracker import Tracker
from exporter.analysis.samples.sample import Sample
from exporter.cgroup import parse
from exporter.cgroup.group import Cgroup, OnError
from exporter.cgroup.hierarchy import Hierarchy
from exporter.cgroup.parse import Quota

SAMPLE_SECONDS = 0.01
_SLOWEST_READ_SECONDS = 0.004  # a scrape can take the interpreter away between the clock and the read
_SAMPLES_PER_QUOTA_READ = 25
_Figures = tuple[int, int, int, int]
_Row = tuple[int | None, ...]
_NOTHING = None, None, None
LONGEST_SECONDS = 1800
ABANDONED_SECONDS = 15  # without a fetch. This also bounds the samples that wait for one


class _Level:
    """One cgroup with its own descriptors, as the reader may close its own at any time.

    Most samples find nothing new, so only a text that has changed is parsed.
    """

    def __init__(self, hierarchy: Hierarchy, path: str, on_error: OnError) -> None:
        self.cgroup = cgroup = Cgroup(hierarchy, path, None, on_error)

        def counters_in_usec(*texts: bytes) -> _Figures:
            usage, periods, throttled_periods, throttled = hierarchy.parse_counters(*texts)
            return round(usage * 1e6), periods, throttled_periods, round(throttled * 1e6)

        def local_in_usec(text: bytes) -> int | None:
            seconds = parse.local_throttled_seconds(text)
            return None if seconds is None else round(seconds * 1e6)

        remembering = lru_cache(maxsize=1)
        self.counters: Callable[[], _Figures | None] = partial(
            cgroup.read, "counters", remembering(counters_in_usec)
        )
        self.local: Callable[[], int | None] = partial(cgroup.read, "local", remembering(local_in_usec))
        self.pressure: Callable[[], int | None] = partial(
            cgroup.read, "pressure", remembering(lambda text: round(parse.pressure_seconds(text) * 1e6))
        )

    def quota(self) -> Quota | None:
        self.cgroup.read_quota()
        return self.cgroup.quota


class Probe:
    def __init__(
        self,
        hierarchy: Hierarchy,
        tracker: Tracker,
        on_error: OnError,
        *,
        lean: bool = False,
        may_wait: bool = True,
    ) -> None:
        """`lean` reads the cgroup above only with the quotas, and when a stall ends.

        Only one that `may_wait` for a CPU has its pressure read, which makes the kernel visit every CPU.
        """
        # Its own and the one above, as they changed.
        self.quotas: list[tuple[Quota | None, Quota | None]] = []
        self._cpus = tracker.cpus
        # Of crun's two levels the inner one sees, in cpu.stat.local, what either does.
        own = tracker.meter.inner if tracker.meter.inner.quota else tracker.cgroup
        self._own = _Level(hierarchy, own.path, on_error)
        levels = [*tracker.meter.above, *(cgroup for cgroup in tracker.meter.own if cgroup is not own)]
        above = min(levels, key=lambda cgroup: cgroup.quota or (), default=None)
        self._above = _Level(hierarchy, above.path, on_error) if above else None
        self._quota_usec: int | None = None
        self._pod_quota_usec: int | None = None
        self._period_usec = 100_000
        self._lean, self._may_wait = lean, may_wait
        self._last: tuple[_Figures | None, int | None, int | None] = _NOTHING
        self._above_figures: _Row = (None, None, None, None)
        # Most samples differ from the last only in their time, and share its row.
        self._row: _Row = ()
        self._rows: list[_Row] = []
        self._times = array("d")

    def read_quotas(self) -> None:
        self._last = _NOTHING
        own, above = self._own.quota(), self._above.quota() if self._above else None
        # A cgroup that has gone has no quota, and gives no more samples either.
        if self.quotas[-1:] == [(own, above)] or self._own.counters() is None:
            return
        self.quotas.append((own, above))
        self._period_usec = next((quota.period_usec for quota in (own, above) if quota), self._period_usec)
        self._quota_usec = own.quota_usec if own else None
        self._pod_quota_usec = round(above.cores * self._period_usec) if above else None

    def sample(self, before: float, now: Callable[[], float]) -> float:
        """Takes the time, and returns it. Adds nothing if the cgroup is gone or the moment is in doubt."""
        own = self._own.counters()
        pressure = self._own.pressure() if self._may_wait else None
        last_own, last_local, last_pressure = self._last
        # A stall that ends lets it run, or else wait for a CPU, so no other file can have changed.
        stood_still = self._lean and own == last_own and pressure == last_pressure
        stood_still = stood_still and (last_local is not None or self._above is None)
        is_read = own is not None and (stood_still or self._read_the_rest(own, pressure))
        after = now()
        if is_read and after - before <= _SLOWEST_READ_SECONDS:
            self._times.append((before + after) / 2)
            self._rows.append(self._row)
        return after

    def _read_the_rest(self, own: _Figures, pressure: int | None) -> bool:
        local = self._own.local() if self._above else None
        # Without cpu.stat.local, only the cgroup above shows the stalls that its quota causes.
        if self._above and not (self._lean and local is not None and local == self._last[1]):
            if (above := self._above.counters()) is None:
                return False
            self._above_figures, self._last = above, _NOTHING
        if (own, local, pressure) != self._last:
            self._last = own, local, pressure
            pods = self._pod_quota_usec, *self._above_figures
            self._row = self._quota_usec, self._period_usec, *own, local, *pods, self._cpus, pressure
        return True

    def take(self) -> list[Sample]:
        """The samples since the last call."""
        timed = zip(self._times, self._rows, strict=False)  # Ctrl-C can come between the two appends
        samples = [Sample._make((round(at * 1e6), *row)) for at, row in timed]
        del self._times[:], self._rows[:]
        return samples

    def close(self) -> None:
        for level in (self._own, self._above):
            if level:
                level.cgroup.close()


def watch(
    probes: Sequence[Probe], seconds: float, host: Host, each_second: Callable[[], object] | None = None
) -> None:
    """Waking up costs more than reading, so each wake-up serves all the probes."""
    now = host.now
    start, announced = now(), 0
    try:
        for index in count():
            is_last = now() - start >= seconds
            if is_last or index % _SAMPLES_PER_QUOTA_READ == 0:
                for probe in probes:
                    probe.read_quotas()
            at = now()
            for probe in probes:
                at = probe.sample(at, now)
            if is_last:
                return
            elapsed = at - start
            if each_second and elapsed >= announced + 1:
                announced += 1
                each_second()
            host.sleep(SAMPLE_SECONDS - (elapsed + 1e-6) % SAMPLE_SECONDS + 1e-6)
    finally:
        for probe in probes:
            probe.close()


class Recording:
    """Unbroken samples of one cgroup, which the sampler takes for a client that keeps fetching them."""

    def __init__(self, probe: Probe, seconds: float, host: Host) -> None:
        self.done = False  # once it is, one more `take` gives the rest
        self._probe, self._host = probe, host
        self._seconds_left = min(seconds, LONGEST_SECONDS)
        self._taken_at = host.now()
        self._samples: deque[Sample] = deque()

    def take(self) -> list[Sample]:
        """The samples since the last call."""
        self._taken_at = self._host.now()
        return [self._samples.popleft() for _ in range(len(self._samples))]

    def cancel(self) -> None:
        self.done = True

    def go_on(self) -> None:
        """Samples for up to a second."""
        began = self._host.now()
        watch([self._probe], min(1.0, self._seconds_left), self._host)
        now, samples = self._host.now(), self._probe.take()
        self._samples += samples
        self._seconds_left -= now - began
        if not samples or self._seconds_left <= 0 or now - self._taken_at > ABANDONED_SECONDS:
            self.done = True
