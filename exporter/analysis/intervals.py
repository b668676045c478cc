"""From cumulative samples to what happened between them, leaving out what cannot be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from exporter.analysis.samples import Sample

# A longer silence can hide a whole burst and its stall, so nothing is inferred across it.
LONGEST_INTERVAL_USEC = 60_000
_COUNT_WRAP = 2**32


@dataclass(slots=True)
class Intervals:
    """An unbroken series of intervals, by column and in seconds. Interval i ends at `edges[i + 1]`."""

    edges: list[float]
    usage: list[float] = field(default_factory=list)
    # Summed over CPUs, and posted by the kernel only in the interval in which a stall ends.
    throttled: list[float] = field(default_factory=list)
    throttled_periods: list[int] = field(default_factory=list)

    def rates(self) -> list[float]:
        """The CPUs in use in each interval."""
        return [
            used / (end - start) for used, (start, end) in zip(self.usage, pairwise(self.edges), strict=True)
        ]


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


def growth(before: int | None, after: int | None) -> int:
    """How far an optional counter moved."""
    return 0 if before is None or after is None or after < before else after - before


def periods_between(before: int | None, after: int | None) -> int:
    """How far a count of periods moved: the kernel keeps those in 32 signed bits."""
    if before is None or after is None:
        return 0
    periods = (after - before) % _COUNT_WRAP
    return periods if periods < _COUNT_WRAP // 2 else 0


def unbroken_intervals(samples: Sequence[Sample]) -> Iterator[Intervals]:
    """The samples' intervals, split wherever the sampler was away for too long."""
    if not samples:
        return
    before = samples[0]
    origin = before.time_usec
    share = _share_of_pod(before, samples[-1])
    series = Intervals([0.0])
    for index, after in enumerate(samples):
        elapsed = after.time_usec - before.time_usec
        if elapsed <= 0:
            continue
        now = (after.time_usec - origin) / 1e6
        if elapsed > LONGEST_INTERVAL_USEC:
            if series.usage:
                yield series
            series, before = Intervals([now]), after
            continue
        throttled: float = after.throttled_usec - before.throttled_usec
        if after.local_throttled_usec is not None and before.local_throttled_usec is not None:
            throttled = max(0, after.local_throttled_usec - before.local_throttled_usec)
        elif pods := growth(before.pod_throttled_usec, after.pod_throttled_usec):
            # Without cpu.stat.local, only running at once shows that it was among those released.
            ran = samples[min(index + 1, len(samples) - 1)].usage_usec > before.usage_usec
            throttled = max(throttled, share * pods if ran else 0)
        series.edges.append(now)
        series.usage.append((after.usage_usec - before.usage_usec) / 1e6)
        series.throttled.append(throttled / 1e6)
        series.throttled_periods.append(
            periods_between(before.nr_throttled, after.nr_throttled) if throttled else 0
        )
        before = after
    if series.usage:
        yield series


def _share_of_pod(first: Sample, last: Sample) -> float:
    pod_usage = growth(first.pod_usage_usec, last.pod_usage_usec)
    return min(1.0, (last.usage_usec - first.usage_usec) / pod_usage) if pod_usage else 1.0
