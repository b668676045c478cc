"""One fast reading of a cgroup: a row of a trace."""

from collections.abc import Sequence
from typing import NamedTuple


class Sample(NamedTuple):
    """Cumulative counters. The fields are the trace's columns; those with a default are optional."""

    time_usec: int
    quota_usec: int | None
    period_usec: int
    usage_usec: int
    nr_periods: int
    nr_throttled: int
    throttled_usec: int
    # From cpu.stat.local: throttled by its own quota or by any ancestor's.
    local_throttled_usec: int | None = None
    # The tightest quota above it, normally its pod's, scaled to `period_usec`; and that cgroup's counters.
    pod_quota_usec: int | None = None
    pod_usage_usec: int | None = None
    pod_nr_periods: int | None = None
    pod_nr_throttled: int | None = None
    pod_throttled_usec: int | None = None
    cpus: int | None = None
    # From cpu.pressure: stalled, or waiting for a CPU.
    pressure_some_usec: int | None = None


def of_the_pod(samples: Sequence[Sample]) -> list[Sample]:
    """A container's samples, as the cgroup above it saw the same time."""
    return [seen for sample in samples if (seen := _from_above(sample))]


def _from_above(own: Sample) -> Sample | None:
    usage, periods = own.pod_usage_usec, own.pod_nr_periods
    throttled_periods, throttled = own.pod_nr_throttled, own.pod_throttled_usec
    if usage is None or periods is None or throttled_periods is None or throttled is None:
        return None
    # A container without a limit gets a copy of its pod's quota, and either timer may be the one to stop it.
    if own.quota_usec == own.pod_quota_usec:
        throttled_periods, throttled = throttled_periods + own.nr_throttled, throttled + own.throttled_usec
    return Sample(
        own.time_usec,
        own.pod_quota_usec,
        own.period_usec,
        usage,
        periods,
        throttled_periods,
        throttled,
        cpus=own.cpus,
    )
