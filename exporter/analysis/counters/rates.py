"""Running totals of one cgroup, and the ratios between two of them."""

from typing import NamedTuple

IDLE_CORES = 0.001  # with less usage, samples show too little work to judge


class Totals(NamedTuple):
    """Since the agent first saw the cgroup."""

    at: float
    usage: float = 0.0
    stalled: float = 0.0
    throttled: float = 0.0  # summed over CPUs
    shared: float = 0.0  # the part of `stalled` owed to a quota that it shares with others
    pressure: float = 0.0
    periods: int = 0  # of whichever quota throttled most
    throttled_periods: int = 0


class Rates(NamedTuple):
    seconds: float
    usage_cores: float
    stall_ratio: float
    pressure_ratio: float | None  # None without PSI
    throttled_period_ratio: float | None
    cpus_held: float
    shared_part: float

    @property
    def delay_ratio(self) -> float:
        return delay_ratio(self.stall_ratio, self.usage_cores)

    @property
    def wait_ratio(self) -> float | None:
        """The share of time spent waiting for a free CPU. Pressure counts stalls too."""
        if self.pressure_ratio is None:
            return None
        return min(1.0, max(0.0, self.pressure_ratio - self.stall_ratio))

    @property
    def runnable_ratio(self) -> float:
        """The share of time in which it had work: running, stalled or waiting."""
        held_up = self.stall_ratio + (self.wait_ratio or 0.0)
        return min(1.0, held_up + self.usage_cores / max(1.0, self.cpus_held))


def delay_ratio(stall_ratio: float, usage_cores: float) -> float:
    """Of the time that it wanted to run, the share for which it was held."""
    return stall_ratio / min(1.0, stall_ratio + usage_cores) if stall_ratio else 0.0


def between(first: Totals, last: Totals) -> Rates | None:
    seconds, stalled = last.at - first.at, last.stalled - first.stalled
    periods = last.periods - first.periods
    if seconds <= 0:
        return None
    return Rates(
        seconds,
        (last.usage - first.usage) / seconds,
        min(1.0, stalled / seconds),
        (last.pressure - first.pressure) / seconds,
        # The kernel prints the two counts without a lock, so one may be a period ahead.
        min(1.0, (last.throttled_periods - first.throttled_periods) / periods) if periods else None,
        (last.throttled - first.throttled) / stalled if stalled else 1.0,
        (last.shared - first.shared) / stalled if stalled else 0.0,
    )
