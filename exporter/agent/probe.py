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
from exporter.cgroup.group import BETWEEN_FILES, Cgroup, OnError, unreadable
from exporter.cgroup.hierarchy import Hierarchy
from exporter.cgroup.parse import Counters, Quota

SAMPLE_SECONDS = 0.01
_SLOWEST_READ_SECONDS = 0.004  # a scrape can take the interpreter away between the clock and the read
_SAMPLES_PER_QUOTA_READ = 50
LONGEST_SECONDS = 1800
ABANDONED_SECONDS = 15  # without a fetch. This also bounds the samples that wait for one

_Text = bytes | None
_Read = Callable[[], _Text]
_Row = tuple[int | None, ...]
# The quotas, then the texts: its counters, its cpu.stat.local, the counters above it, and its pressure.
_Reading = tuple[_Row, _Text, _Text, _Text, _Text]


class Probe:
    """Opens the files anew, as the reader may close its own at any time.

    Between two sleeps it only reads. Parsing is far cheaper afterwards, for all samples together.
    """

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
        self._own = Cgroup(hierarchy, own.path, None, on_error)
        levels = [*tracker.meter.above, *(cgroup for cgroup in tracker.meter.own if cgroup is not own)]
        above = min(levels, key=lambda cgroup: cgroup.quota or (), default=None)
        self._above = Cgroup(hierarchy, above.path, None, on_error) if above else None
        self._parse_counters, self._on_error = hierarchy.parse_counters, on_error
        # Its own, and those above. A bound method here would keep each probe until the cycle collector runs.
        self._counters_in_usec = lru_cache(maxsize=2)(partial(_in_usec, hierarchy.parse_counters))
        self._lean, self._may_wait = lean, may_wait
        self._period_usec = 100_000
        self._quota_figures: _Row = None, self._period_usec, None
        self._read_own: _Read = unreadable
        self._read_local: _Read = unreadable
        self._read_above: _Read = unreadable
        self._read_pressure: _Read = unreadable
        # Most samples differ from the last only in their time, and share its reading.
        self._last: _Reading | None = None
        self._readings: list[_Reading] = []
        self._times = array("d")

    def open(self) -> None:
        own, above = self._own, self._above
        self._read_own = own.reader("counters", self._parse_counters)
        if self._may_wait:
            self._read_pressure = own.reader("pressure", parse.pressure_seconds)
        if above:
            self._read_local = own.reader("local", parse.local_throttled_seconds)
            self._read_above = above.reader("counters", self._parse_counters)

    def read_quotas(self) -> None:
        own, above, self._last = self._own, self._above, None
        own.read_quota()
        if above:
            above.read_quota()
        quotas = own.quota, above.quota if above else None
        # A cgroup that has gone has no quota, and gives no more samples either.
        if self.quotas[-1:] == [quotas] or not self._still_exists():
            return
        self.quotas.append(quotas)
        period = self._period_usec = next((each.period_usec for each in quotas if each), self._period_usec)
        pod_quota = round(quotas[1].cores * period) if quotas[1] else None
        self._quota_figures = own.quota.quota_usec if own.quota else None, period, pod_quota

    def _still_exists(self) -> bool:
        self.open()
        return self._read_own is not unreadable

    def sample(self, before: float, now: Callable[[], float]) -> float:
        """Takes the time, and returns it. Adds nothing if the cgroup is gone or the moment is in doubt."""
        last = self._last
        try:
            own, pressure = self._read_own(), self._read_pressure()
            # A stall that ends lets it run, or else wait for a CPU, so no other file can have changed.
            if not (last and own == last[1] and pressure == last[4] and self._lean and last[2]):
                local = self._read_local()
                # Without cpu.stat.local, only the cgroup above shows the stalls that its quota causes.
                above = last[3] if last and self._lean and local and local == last[2] else self._read_above()
                last = self._last = self._quota_figures, own, local, above, pressure
        except OSError:
            self.open()
            return now()
        after = now()
        if after - before <= _SLOWEST_READ_SECONDS:
            self._times.append((before + after) / 2)
            self._readings.append(last)
        return after

    def take(self) -> list[Sample]:
        """The samples since the last call."""
        samples, last, row = [], None, None
        # Ctrl-C can come between the two appends.
        for at, reading in zip(self._times, self._readings, strict=False):
            if reading is not last:
                last, row = reading, self._row(reading)
            if row:
                samples.append(Sample._make((round(at * 1e6), *row)))
        del self._times[:], self._readings[:]
        return samples

    def _row(self, reading: _Reading) -> _Row | None:
        (quota, period, pod_quota), own, local, above, pressure = reading
        if own is None or (self._above and above is None):
            return None
        try:
            return (
                quota,
                period,
                *self._counters_in_usec(own),
                _usec(parse.local_throttled_seconds(local)) if local else None,
                pod_quota,
                *(self._counters_in_usec(above) if above is not None else (None,) * 4),
                self._cpus,
                _usec(parse.pressure_seconds(pressure)) if pressure else None,
            )
        except ValueError as error:
            self._on_error(self._own.folder, error)
            return None

    def close(self) -> None:
        for cgroup in (self._own, self._above):
            if cgroup:
                cgroup.close()


def _in_usec(parse_counters: Callable[..., Counters], texts: bytes) -> _Row:
    usage, periods, throttled_periods, throttled = parse_counters(*texts.split(BETWEEN_FILES))
    return round(usage * 1e6), periods, throttled_periods, round(throttled * 1e6)


def _usec(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1e6)


def watch(
    probes: Sequence[Probe], seconds: float, host: Host, each_second: Callable[[], object] | None = None
) -> None:
    """Waking up costs more than reading, so each wake-up serves all the probes."""
    now = host.now
    start, announced = now(), 0
    try:
        for probe in probes:
            probe.open()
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
