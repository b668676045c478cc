"""What samples of one cgroup, taken under one quota, say about its demand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exporter.analysis.counters.stall_clock import Level, cpus_held
from exporter.analysis.samples.activity import Activity, Times, settled, summarise
from exporter.analysis.samples.intervals import (
    all_throttled_usec,
    growth,
    periods_between,
    since_last_change,
    unbroken_intervals,
)
from exporter.analysis.samples.parallelism import Width, width_of
from exporter.analysis.samples.sample import Sample
from exporter.analysis.samples.stalls import find_stalls

# With less work than this seen in steady running, the CPUs held in stalls tell the parallelism better.
_ENOUGH_STEADY_SECONDS = 0.1


class Quotas(NamedTuple):
    """What bounds a cgroup."""

    own_cores: float | None = None
    pod_cores: float | None = None
    period_seconds: float = 0.1
    cpus: int | None = None

    @classmethod
    def of(cls, sample: Sample) -> "Quotas":
        period = sample.period_usec
        own, pod = (quota / period if quota else None for quota in (sample.quota_usec, sample.pod_quota_usec))
        return cls(own, pod, period / 1e6, sample.cpus)

    @property
    def effective_cores(self) -> float | None:
        return min((cores for cores in (self.own_cores, self.pod_cores) if cores), default=None)

    @property
    def effective_seconds(self) -> float:
        return (self.effective_cores or 0.0) * self.period_seconds


class Growth(NamedTuple):
    """How far the counters moved, across gaps too."""

    time_usec: int = 0
    usage_usec: int = 0
    # By its own quota or an ancestor's.
    all_throttled_usec: int = 0
    periods: int = 0
    throttled_periods: int = 0
    throttled_usec: int = 0
    sibling_usage_usec: int = 0
    pod_periods: int = 0
    pod_throttled_periods: int = 0
    pod_throttled_usec: int = 0

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Growth":
        first, last = samples[0], samples[-1]
        usage = last.usage_usec - first.usage_usec
        return cls(
            time_usec=growth(first.time_usec, last.time_usec),
            usage_usec=usage,
            all_throttled_usec=all_throttled_usec(samples),
            periods=periods_between(first.nr_periods, last.nr_periods),
            throttled_periods=periods_between(first.nr_throttled, last.nr_throttled),
            throttled_usec=last.throttled_usec - first.throttled_usec,
            sibling_usage_usec=max(0, growth(first.pod_usage_usec, last.pod_usage_usec) - usage),
            pod_periods=periods_between(first.pod_nr_periods, last.pod_nr_periods),
            pod_throttled_periods=periods_between(first.pod_nr_throttled, last.pod_nr_throttled),
            pod_throttled_usec=growth(first.pod_throttled_usec, last.pod_throttled_usec),
        )


@dataclass(frozen=True, slots=True)
class Evidence:
    """At most about 2 kB for each second sampled, and far less for a cgroup that is often idle."""

    quotas: Quotas = field(default_factory=Quotas)
    totals: Growth = field(default_factory=Growth)
    times: Times = field(default_factory=Times)
    activities: tuple[Activity, ...] = field(default=(), repr=False)
    # Each stall's length by the wall clock, in seconds.
    stalls: tuple[float, ...] = field(default=(), repr=False)

    @property
    def seconds(self) -> float:
        """The time sampled closely enough to judge."""
        return self.times.sampled

    @property
    def quota_cores(self) -> float | None:
        return self.quotas.effective_cores

    @property
    def period_seconds(self) -> float:
        return self.quotas.period_seconds

    @property
    def usage_cores(self) -> float:
        return self.totals.usage_usec / (self.totals.time_usec or 1)

    @property
    def sibling_usage_cores(self) -> float:
        """What the pod's other containers use."""
        return self.totals.sibling_usage_usec / (self.totals.time_usec or 1)

    @property
    def stall_ratio(self) -> float:
        """Of the whole window: the counters cover the gaps, and the samples tell how many CPUs they sum."""
        throttled = self.totals.all_throttled_usec
        return min(1.0, throttled / self._cpus_counted() / (self.totals.time_usec or 1))

    def _cpus_counted(self) -> float:
        totals = self.totals
        if self.times.stalled:
            return self.times.throttled / self.times.stalled
        throttled_periods, periods = max(self._period_counts())
        if not throttled_periods:
            return 1.0
        seconds = totals.all_throttled_usec / 1e6
        level = Level(periods, throttled_periods, seconds, self.quotas.effective_seconds, self.period_seconds)
        return cpus_held(seconds, level)

    def _period_counts(self) -> list[tuple[int, int]]:
        totals = self.totals
        return [
            (totals.throttled_periods, totals.periods),
            (totals.pod_throttled_periods, totals.pod_periods),
        ]

    @property
    def throttled_period_ratio(self) -> float | None:
        """The share of periods throttled, at whichever level is throttled more: the two never add up."""
        shares = [min(1.0, throttled / periods) for throttled, periods in self._period_counts() if periods]
        return max(shares, default=None)

    @property
    def parallelism(self) -> float:
        """The CPUs that it runs on at once while it is busy."""
        return min(self._measured_parallelism(), self.quotas.cpus or math.inf)

    @property
    def width(self) -> Width:
        readings = (reading for activity in self.activities for reading in activity.readings())
        return width_of(readings, self.parallelism, self.times.usage, self.quotas.cpus or math.inf)

    def _measured_parallelism(self) -> float:
        times = self.times
        held = times.cpus_by_stall / (times.stalled or 1)
        seen = max(1.0, times.cpus_by_usage / (times.usage or 1))
        if times.steady_usage < _ENOUGH_STEADY_SECONDS:
            return max(held, seen)
        seen = max(seen, times.cpus_by_steady_usage / times.steady_usage)
        if seen < 1.05 * (self.quota_cores or 0):
            return max(held, seen)  # its stalls cannot have come from what was seen
        # Threads that start and end apart blur what is seen running. But many that only wake in a stall,
        # or wait for one lock, are held on more CPUs than they could ever use.
        return held if 1.25 < seen < held < 1.4 * seen else seen

    @property
    def saturated(self) -> bool:
        """Whether the backlog hardly ever cleared, so that more work may have been waiting than ever ran."""
        if max((activity.unfinished_seconds for activity in self.activities), default=0) > self.seconds / 2:
            return True
        if self.quota_cores and self.usage_cores >= 0.95 * self.quota_cores:
            return True
        if self.times.waited > self.seconds / 2:  # what ran was set by the neighbours
            return True
        always_held = self.times.waited > 0 or (self.throttled_period_ratio or 0) > 0.9
        return always_held and self.times.backlogged > 0.9 * self.seconds

    @property
    def pod_binds(self) -> bool:
        """Whether the pod's quota is what holds it. Two equal quotas count as the container's."""
        own, pod = self.quotas.own_cores, self.quotas.pod_cores
        if pod is None:
            return False
        if own is None or pod < own:
            return True
        drained = pod - self.sibling_usage_cores < 0.9 * own
        return drained and self.totals.pod_throttled_usec > self.totals.throttled_usec


def observe(samples: Sequence[Sample]) -> Evidence:
    """The evidence in one window of samples. After a resize or a restart, only what follows counts."""
    samples = since_last_change(samples)
    if not samples:
        return Evidence()
    quotas = Quotas.of(samples[-1])
    activities: list[Activity] = []
    stalls: list[float] = []
    for series in unbroken_intervals(samples):
        count, found = settled(series, find_stalls(series, quotas.effective_seconds), quotas.period_seconds)
        if not count:
            continue
        activities.append(
            summarise(series, count, found, quotas.effective_cores or 0.0, quotas.period_seconds)
        )
        for stall in found:
            # A period shorter than the interval puts several stalls into one release.
            fitting = math.ceil(series.length(stall.release) / quotas.period_seconds)
            several = max(1, min(series.throttled_periods(stall.release), fitting))
            stalls += [stall.seconds / several] * several
    return _evidence(quotas, Growth.of(samples), activities, stalls)


def pool(parts: Sequence[Evidence]) -> Evidence:
    """Several windows, oldest first, as one. Those under other quotas than the last one's are left out."""
    if not parts:
        return Evidence()
    quotas = parts[-1].quotas
    parts = [part for part in parts if part.quotas == quotas]
    return _evidence(
        quotas,
        Growth(*map(sum, zip(*(part.totals for part in parts), strict=True))),
        [activity for part in parts for activity in part.activities],
        [stall for part in parts for stall in part.stalls],
    )


def _evidence(quotas: Quotas, totals: Growth, activities: list[Activity], stalls: list[float]) -> Evidence:
    times = Times(*map(sum, zip(*(activity.times for activity in activities), strict=True)))
    return Evidence(quotas, totals, times, tuple(activities), tuple(stalls))
