"""One fast reading of a cgroup: a row of a trace."""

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
