"""From cumulative samples to what happened between them, leaving out what cannot be trusted."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import mul

from exporter.analysis.samples.sample import Sample

# A longer silence can hide a whole burst and its stall, so nothing is inferred across it.
LONGEST_INTERVAL_USEC = 60_000
# The kernel charges a running task at its tick. Much shorter intervals would show only that rhythm.
TICK_SECONDS = 0.004
_SHORTEST_INTERVAL_USEC = 6_000
_COUNT_WRAP = 2**32


class Intervals:
    """An unbroken series of intervals, by column and in seconds. Interval i ends at `edges[i + 1]`."""

    def __init__(self, samples: list[Sample], origin_usec: int, share_of_pod: float) -> None:
        self.samples = samples
        self.edges = [(sample.time_usec - origin_usec) / 1e6 for sample in samples]
        self.usage = [(after.usage_usec - before.usage_usec) / 1e6 for before, after in pairwise(samples)]
        # Summed over CPUs, and posted by the kernel only in the interval in which a stall ends.
        self.throttled = [usec / 1e6 for usec in _throttled_usec(samples, share_of_pod)]
        self.pressure = _pressure_seconds(samples)
        # The CPUs in use in each interval, and in those where the work is done.
        self.rates = [
            used / (end - start) for used, (start, end) in zip(self.usage, pairwise(self.edges), strict=True)
        ]
        self.usual_rate = max(0.5, sum(map(mul, self.rates, self.usage)) / (sum(self.usage) or 1))

    def length(self, index: int) -> float:
        return self.edges[index + 1] - self.edges[index]

    def throttled_periods(self, index: int) -> int:
        return periods_between(self.samples[index].nr_throttled, self.samples[index + 1].nr_throttled)


def since_last_change(samples: Sequence[Sample]) -> Sequence[Sample]:
    """The samples taken of the last one's cgroup, under its quotas."""
    for index in range(len(samples) - 1, 0, -1):
        before, after = samples[index - 1], samples[index]
        if (
            after.quota_usec != before.quota_usec
            or after.pod_quota_usec != before.pod_quota_usec
            or after.period_usec != before.period_usec
            or after.usage_usec < before.usage_usec
            or after.throttled_usec < before.throttled_usec
        ):
            return samples[index:]
    return samples


def unbroken_intervals(samples: Sequence[Sample]) -> Iterator[Intervals]:
    """The samples' intervals, split wherever the sampler was away for too long."""
    if not samples:
        return
    first, share_of_pod = samples[0], _share_of_pod(samples)
    groups = [[first]]
    for sample in samples:
        elapsed = sample.time_usec - groups[-1][-1].time_usec
        if elapsed > LONGEST_INTERVAL_USEC:
            groups.append([sample])
        elif elapsed >= _SHORTEST_INTERVAL_USEC:
            groups[-1].append(sample)
    yield from (Intervals(group, first.time_usec, share_of_pod) for group in groups if len(group) > 1)


def all_throttled_usec(samples: Sequence[Sample]) -> int:
    """The time throttled by any quota, summed over CPUs, gaps included."""
    return round(sum(_throttled_usec(samples, _share_of_pod(samples))))


def growth(before: int | None, after: int | None) -> int:
    """How far an optional counter moved."""
    return 0 if before is None or after is None or after < before else after - before


def periods_between(before: int | None, after: int | None) -> int:
    """How far a count of periods moved: the kernel keeps those in 32 signed bits."""
    if before is None or after is None:
        return 0
    periods = (after - before) % _COUNT_WRAP
    return periods if periods < _COUNT_WRAP // 2 else 0


def _pressure_seconds(samples: Sequence[Sample]) -> list[float] | None:
    if samples[0].pressure_some_usec is None:
        return None
    return [
        growth(one.pressure_some_usec, other.pressure_some_usec) / 1e6 for one, other in pairwise(samples)
    ]


def _share_of_pod(samples: Sequence[Sample]) -> float:
    first, last = samples[0], samples[-1]
    pod_usage = growth(first.pod_usage_usec, last.pod_usage_usec)
    return min(1.0, (last.usage_usec - first.usage_usec) / pod_usage) if pod_usage else 1.0


def _throttled_usec(samples: Sequence[Sample], share_of_pod: float) -> list[float]:
    local = [usec for sample in samples if (usec := sample.local_throttled_usec) is not None]
    if len(local) == len(samples):
        return [after - before if after > before else 0 for before, after in pairwise(local)]
    throttled: list[float] = []
    for index, (before, after) in enumerate(pairwise(samples), start=1):
        if after.local_throttled_usec is not None and before.local_throttled_usec is not None:
            throttled.append(growth(before.local_throttled_usec, after.local_throttled_usec))
            continue
        own = after.throttled_usec - before.throttled_usec
        pods = growth(before.pod_throttled_usec, after.pod_throttled_usec)
        # Without cpu.stat.local, only running at once shows that it was among those that the pod released.
        ran = pods and samples[min(index + 1, len(samples) - 1)].usage_usec > before.usage_usec
        throttled.append(max(own, share_of_pod * pods) if ran else own)
    return throttled


def marks(count: int, marked: Iterable[tuple[int, int]]) -> bytes:
    """A yes or no for each interval, as bytes: they are searched far faster than a list."""
    row = bytearray(count)
    for start, end in marked:
        start, end = max(0, start), min(count, end)
        row[start:end] = b"\1" * (end - start)
    return bytes(row)


def ranges(row: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """The start and end of each run of ones."""
    row = row + b"\0"
    end = 0
    while (start := row.find(1, end)) >= 0:
        end = row.find(0, start)
        yield start, end
