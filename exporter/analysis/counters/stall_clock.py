"""Wall-clock stall time from the kernel's throttled time, which is a sum over CPUs."""

from typing import NamedTuple


class Level(NamedTuple):
    """What one quota did during one interval."""

    periods: int
    throttled_periods: int
    throttled_seconds: float
    quota_seconds: float
    period_seconds: float


def cpus_held(seconds: float, level: Level, unposted_periods: int = 0) -> float:
    """How many CPUs were held at once, if `seconds` of throttled time came from this quota.

    k CPUs that start with the period spend the quota Q after Q/k and wait for the rest of T,
    so each throttled period adds kT - Q.
    """
    per_period = seconds / (level.throttled_periods + unposted_periods)
    quota, period = level.quota_seconds, level.period_seconds
    cpus = (per_period + quota) / period
    if cpus < 1.15:
        return max(1.0, cpus)
    # A burst that begins in mid-period waits less. Unthrottled periods tell how often one begins;
    # the tenth is fitted, see docs/metrics.md.
    unthrottled = max(0, level.periods - level.throttled_periods)
    late = min(0.5, 0.1 * unthrottled / (level.throttled_periods + unposted_periods))
    return (per_period / (1 - late) + quota) / period


def inherited_seconds(
    ancestor: Level, usage_share: float, usage_against_busiest: float, pressure_seconds: float
) -> float:
    """A child's part of its ancestor's throttled time, on a kernel without cpu.stat.local.

    A child that ran as much as the busiest was held for as long as the ancestor was, even on a shared
    CPU. For a lighter one only its pressure tells, and without that this is a guess.
    """
    wall = ancestor.throttled_seconds
    if ancestor.throttled_periods:
        wall /= cpus_held(wall, ancestor)
    held = min(wall, max(wall * usage_against_busiest, pressure_seconds))
    return max(held, ancestor.throttled_seconds * usage_share)


class StallClock:
    """Adds up one cgroup's stall time, never faster than the clock."""

    __slots__ = ("_cpus_held", "_owed", "_room", "_unposted_periods", "seconds")

    def __init__(self) -> None:
        self.seconds = 0.0
        self._cpus_held = 1.0
        # The kernel posts a stall when it ends. These three carry a long one across readings:
        self._unposted_periods = 0  # counted as throttled, with their time still to come
        self._room = 0.0  # past time in which such a stall can have run
        self._owed = 0.0  # posted, but more than its interval could hold

    def pass_calmly(self, elapsed: float) -> bool:
        """`advance`, for an interval without throttling. It refuses while a stall is still owed."""
        if self._owed:
            return False
        self._room += elapsed
        self._unposted_periods = 0
        return True

    def advance(self, elapsed: float, throttled_seconds: float, level: Level | None, cpus: int) -> float:
        """Returns this interval's stall. `level` is the quota that throttled in the most periods."""
        if level and (level.throttled_periods or self._unposted_periods) and throttled_seconds:
            self._cpus_held = min(cpus, cpus_held(throttled_seconds, level, self._unposted_periods))
        due = self._owed + throttled_seconds / self._cpus_held
        stalled = min(due, elapsed)
        self.seconds += stalled
        self._owed = min(due - stalled, self._room)
        self._room = elapsed - stalled + (self._owed if throttled_seconds else self._room)
        self._unposted_periods = self._still_unposted(level) if level else 0
        return stalled

    def _still_unposted(self, level: Level) -> int:
        if level.throttled_periods and not level.throttled_seconds:
            return self._unposted_periods + level.throttled_periods
        explained = int(level.throttled_seconds / level.period_seconds)
        return level.throttled_periods - explained if explained < level.throttled_periods / 8 else 0
