"""What cAdvisor's counters say about a time in which no agent measured the stall.

They count the periods in which a quota ran out, and not for how long. A period may lose all of its
length or almost none, so the count gives only the most that can have been lost.
"""

from collections.abc import Iterable
from typing import NamedTuple

from exporter.analysis.counters.rates import Rates


class Throttling(NamedTuple):
    seconds: float  # for which it ran
    used_seconds: float
    periods: float  # in which it had work, of its own quota
    throttled_periods: float
    uncounted_seconds: float  # in which it had a limit, and Prometheus no count of throttled periods
    most_stalled_seconds: float  # those included
    worst_stall_ratio: float  # the most in any one hour, or in a short window less, past its start-up

    @classmethod
    def over(cls, parts: Iterable["Throttling | None"]) -> "Throttling | None":
        if not (known := [each for each in parts if each and each.seconds]):
            return None
        *amounts, worst = zip(*known, strict=True)
        return cls._make([*map(sum, amounts), max(worst)])

    @property
    def usage_cores(self) -> float:
        return self.used_seconds / self.seconds

    @property
    def period_ratio(self) -> float | None:
        return self.throttled_periods / self.periods if self.periods else None

    @property
    def most_stall_ratio(self) -> float:
        return min(1.0, self.most_stalled_seconds / self.seconds)

    @property
    def at_worst(self) -> Rates:
        most = max(self.most_stall_ratio, self.worst_stall_ratio)
        return Rates(self.seconds, self.usage_cores, most, None, None, cpus_held=1, shared_part=0)

    @property
    def is_uncounted(self) -> bool:
        return self.uncounted_seconds > 0.999 * self.seconds
