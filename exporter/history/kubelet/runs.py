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

    def amount(self, since: float, until: float, life: tuple[float, float]) -> float:
        """A slice's growth is spread over the part of it in which the container lived."""
        total = 0.0
        for at, value in self.within(since, until):
            start, end = max(at - self.slice_seconds, life[0]), min(at, life[1])
            if end <= start:  # a brief life is placed only roughly
                start, end = at - self.slice_seconds, at
            total += value * max(0, min(end, until) - max(start, since)) / (end - start)
        return total

    @property
    def has_holes(self) -> bool:
        lasted = self.points[-1].at - self.points[0].at if self.points else 0
        return lasted > (len(self.points) - 0.5) * self.slice_seconds > 0

    def bridged(self, total: float) -> "Growth":
        """A counter goes on through failed scrapes, so the rest of its growth was in the holes."""
        step, gaps = self.slice_seconds, ((a.at, b.at) for a, b in pairwise(self.points))
        holes = [a + step * index for a, b in gaps for index in range(1, round((b - a) / step))]
        each = max(0, total - sum(value for _, value in self.points)) / len(holes)
        return Growth(sorted([*self.points, *(Point(at, each) for at in holes)]), step)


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
        used, periods, throttled = (
            each.amount(since, until, (self.start, self.end))
            for each in (self.used, self.periods, self.throttled)
        )
        own, of_pod = self.throttled.within(since, until), self.pod_throttled.within(since, until)
        slice_seconds = self.throttled.slice_seconds
        # Its counter was dropped then, or the run was too short for it.
        uncounted = max(0, seconds - len(own) * slice_seconds) if setting.limit_cores else 0
        if own and uncounted < slice_seconds:  # no more than an edge with a single sample
            uncounted = 0

        # Each quota has periods of its own, so their stalls may add up.
        counts = dict(own)
        for at, count in of_pod:
            counts[at] = counts.get(at, 0) + count
        lasted = max(seconds, periods * period)
        most = seconds * sum(counts.values()) * period / lasted if lasted else 0
        if self.is_new:  # its start-up
            counts.pop(min(counts, default=0), None)
        worst = min(1, max(counts.values(), default=0) * period / slice_seconds)
        worst = 1 if uncounted > slice_seconds else worst
        return Throttling(
            seconds, used, periods, min(periods, throttled), uncounted, min(seconds, most + uncounted), worst
        )
