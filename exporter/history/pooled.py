"""What a container used in each step of the window, pooled over a workload's replicas."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from exporter.history.scope import Scope
from exporter.workload.load import DAY_SECONDS, WEEK_SECONDS, Use
from exporter.workload.workload import Peak

STEP_SECONDS = 300

_FEWEST_STEPS = 4
_LAST_STEPS = 3  # in which a higher use is more than a moment
# A start may fill any limit. More than this is a restart loop, a failing probe, or pods for a peak.
_STEPS_OF_A_START, _STARTING_SHARE = 3, 0.02
_SHORTEST_EARLIER_SECONDS = 2 * DAY_SECONDS  # the percentile of less is no week's


@dataclass(frozen=True)
class Steps:
    """The window in parts. Each is known by the time at which it ends."""

    window: int
    end: float
    seconds: int
    count: int

    @classmethod
    def of(cls, scope: Scope, shortest_seconds: float) -> "Steps":
        window = round(scope.seconds)
        seconds = max(1, round(shortest_seconds), min(STEP_SECONDS, window // _FEWEST_STEPS))
        return cls(window, scope.end, seconds, max(1, window // seconds))

    @property
    def last_week(self) -> int:
        """The index at which it begins."""
        return max(0, self.count - WEEK_SECONDS // self.seconds)

    def time(self, index: int) -> float:
        return self.end - (self.count - 1 - index) * self.seconds

    def index(self, time: float) -> int:
        return self.count - 1 - round((self.end - time) / self.seconds)


@dataclass
class PooledUsage:
    """Of one container, or of whole pods. The arrays have one entry for each step."""

    steps: Steps
    total: "array[float]"
    highest: "array[float]"  # of one replica
    replicas: "array[int]"
    occurrences: Counter[float] = field(default_factory=Counter)  # by cores, in whole millicores
    earlier: Counter[float] = field(default_factory=Counter)  # those before the last week
    start_up_peak: float = 0  # in the steps that are left out
    start_up_cpu_seconds: float = 0
    was_full: bool = False  # in more than a start, as far as only cAdvisor saw
    full_starts: int = 0  # the steps that were left out, and in which it filled its limit

    @classmethod
    def empty(cls, steps: Steps) -> "PooledUsage":
        zeros = array("d", [0]) * steps.count
        return cls(steps, zeros, zeros[:], array("l", [0]) * steps.count)

    def add(self, cores_by_step: Mapping[int, float]) -> None:
        self.occurrences.update(cores_by_step.values())
        if last_week := self.steps.last_week:
            self.earlier.update([cores for step, cores in cores_by_step.items() if step < last_week])
        total, highest, replicas = self.total, self.highest, self.replicas
        for step, cores in cores_by_step.items():
            total[step] += cores
            replicas[step] += 1
            if cores > highest[step]:
                highest[step] = cores

    def count_full(self, steady: int, left_out: int) -> None:
        """The steps in which one replica filled its limit."""
        self.was_full |= steady > 0 or left_out > _STEPS_OF_A_START
        self.full_starts += left_out

    def use(self, share: float) -> Use | None:
        """`share` is that of the steps which a request is to cover."""
        if not (seen := [step for step, replicas in enumerate(self.replicas) if replicas]):
            return None
        steps, count = self.steps, self.occurrences.total()
        hour = max(1, 3600 // steps.seconds)
        hours = (slice(first, first + hour) for first in range(seen[0], seen[-1] + 1, hour))
        highest, last_week = [self.highest[step] for step in seen], self.occurrences - self.earlier
        has_earlier_week = (steps.last_week - seen[0]) * steps.seconds >= _SHORTEST_EARLIER_SECONDS
        return Use(
            sized=_quantile(self.occurrences, share),
            median=_quantile(self.occurrences, 0.5),
            peak=max(self.occurrences),
            busiest_hour=max(sum(self.total[each]) / max(1, sum(self.replicas[each])) for each in hours),
            busiest_replica=_quantile(Counter(highest), share),
            lately=max(_quantile(Counter(highest[-24 * hour :]), share), min(highest[-_LAST_STEPS:])),
            steps=count,
            seconds=count * steps.seconds,
            covered_seconds=len(seen) * steps.seconds,
            span_seconds=(seen[-1] - seen[0] + 1) * steps.seconds,
            days=len({(steps.count - 1 - step) * steps.seconds // DAY_SECONDS for step in seen}),
            last_week=_quantile(last_week, share) if last_week else 0,
            earlier_week=_quantile(self.earlier, share) if has_earlier_week else 0,
            filled_its_limit=self.was_full or self.full_starts > _STARTING_SHARE * count,
            most_replicas=max(self.replicas),
            start_up_peak=self.start_up_peak,
            start_up_cpu_seconds=self.start_up_cpu_seconds,
        )


def _quantile(occurrences: Counter[float], share: float) -> float:
    """The smallest usage that this share of the steps stays within."""
    left = math.ceil(round(share * occurrences.total(), 6))
    return next(cores for cores in sorted(occurrences) if (left := left - occurrences[cores]) <= 0)


Usage = dict[str | None, PooledUsage]  # by container; None is the whole pod


def peak_of(usage: Usage) -> Peak | None:
    containers = {name: each for name, each in usage.items() if name and each.occurrences}
    if not containers:
        return None
    totals = list(map(sum, zip(*(each.total for each in containers.values()), strict=True)))
    step = totals.index(max(totals))
    replicas = max(each.replicas[step] for each in containers.values())
    return (
        Peak(replicas, {name: each.total[step] / replicas for name, each in containers.items()})
        if replicas
        else None
    )
