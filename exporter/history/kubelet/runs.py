"""One container as cAdvisor counted it, and what that says about any part of its life."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from exporter.analysis.counters.throttling import Throttling
from exporter.history.fleet import Setting, Stretch
from exporter.history.prometheus import Point


@dataclass(frozen=True, slots=True)
class Growth:
    """How much a counter grew in each slice of the window. No points is no series."""

    points: Sequence[Point] = ()  # at the ends of the slices
    slice_seconds: float = 1

    def within(self, since: float, until: float) -> list[Point]:
        """Every slice that reaches into that time."""
        return [each for each in self.points if since < each.at and each.at - self.slice_seconds < until]

    def amount(self, since: float, until: float) -> float:
        return sum(
            value * (min(at, until) - max(at - self.slice_seconds, since)) / self.slice_seconds
            for at, value in self.within(since, until)
        )


@dataclass(slots=True)
class Run:
    """Of one container in one pod, through all its restarts."""

    start: float
    end: float
    seconds: float  # for which it ran
    is_new: bool  # it started within the window
    settings: list[tuple[float, Setting]] = field(default_factory=list)  # each with the time since when
    used: Growth = Growth()
    periods: Growth = Growth()
    throttled: Growth = Growth()
    pod_throttled: Growth = Growth()  # the pod's quota stops all of its containers
    recent_cores: float | None = None

    def stretches(
        self, period: float, since: float = -math.inf, until: float = math.inf
    ) -> Iterator[Stretch]:
        """One for each setting that it had in that time."""
        settings = self.settings or [(-math.inf, Setting())]
        cuts = [-math.inf, *(min(at, self.end) for at, _ in settings[1:]), math.inf]
        for (_, setting), (first, last) in zip(settings, pairwise(cuts), strict=True):
            first, last = max(first, since), min(last, until)
            start, end = max(first, self.start), min(last, self.end)
            if first < last and start <= end:
                lived = self.end - self.start
                seconds = self.seconds * (end - start) / lived if lived else self.seconds
                throttling = self._throttling(setting, first, last, seconds, period)
                yield Stretch(setting, start, end, 0, 0, 0, throttling)

    def _throttling(
        self, setting: Setting, since: float, until: float, seconds: float, period: float
    ) -> Throttling:
        used, periods = self.used.amount(since, until), self.periods.amount(since, until)
        own, of_pod = self.throttled.within(since, until), self.pod_throttled.within(since, until)
        slice_seconds = self.throttled.slice_seconds
        if setting.limit_cores and not own:  # the counter is dropped, or the run was too short for it
            return Throttling(seconds, used, 0, 0, seconds, float(seconds > slice_seconds))

        # Each quota has periods of its own, so their stalls may add up.
        counts = dict(own)
        for at, count in of_pod:
            counts[at] = counts.get(at, 0) + count
        lasted = max(seconds, periods * period)
        most = min(1, sum(counts.values()) * period / lasted) if lasted else 0
        if self.is_new:  # its start-up
            counts.pop(min(counts, default=0), None)
        worst = min(1, max(counts.values(), default=0) * period / slice_seconds)
        throttled = min(periods, self.throttled.amount(since, until))
        return Throttling(seconds, used, periods, throttled, most * seconds, worst)
