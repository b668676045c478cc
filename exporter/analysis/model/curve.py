"""The model's one result: what the same work would lose at other limits. Reading it simulates nothing."""

import bisect
import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from exporter.analysis.counters.rates import delay_ratio

State = Literal["estimate", "at_least", "remove", "insufficient"]

# The limits that are simulated and exported: preferred numbers, 12% apart.
_R20 = (100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900)
GRID = tuple(cores for scale in (10_000, 1000, 100, 10, 1) for n in _R20 if (cores := n / scale) <= 250)

DEFAULT_DELAY_RATIO = 0.05
ENOUGH_SECONDS = 8.0  # for a load with many bursts
PLENTY_SECONDS = 17.0  # for any load: four turns of the sampler. Its margin may then be wide.
_ENOUGH_USAGE_SECONDS = 0.01
_STEPS_PER_CORE = 100
# Closer to the limit than this, a little more traffic than was sampled means a backlog without end.
_FULLEST = 0.9
# In standard errors. Short samples miss a large burst more often than they overrate one.
_SAFE_DEVIATIONS = 1.8
_RANGE_DEVIATIONS = (-1.4, 2.1)
# The standard errors of the smallest sufficient limit, as logarithms. docs/prediction.md has their sources.
_ERROR_OF_ONE_BURST = 1.0
_DRIFT = 0.08  # the same requests cost more or less CPU time from one minute to the next
_MODEL_ERROR = 0.35  # of a prediction; what that means for the limit depends on the curve's slope
_MOST_MODEL_ERROR = 0.1  # of the limit: where the curve is flat, safety has no other end
_CLOSING = 10  # an error of 10% closes two thirds of the gap to the limit at which nothing stalls
_MOST_ERROR = 0.3
_SURE_ENOUGH = 0.2
_PERIOD_SECONDS = 0.1
# Advice that was given stands while it meets the target and is this close to the new one.
_HELD = math.log(1.1)


class Prediction(NamedTuple):
    limit_cores: float  # infinite for no limit
    stall_ratio: float
    delay_ratio: float
    # Where the demand was never seen in full, `stall_ratio` is the least, and this the most.
    highest_stall_ratio: float
    # How much later work ends than without a limit. None where that is unknown or grows without end.
    added_latency_mean_seconds: float | None = None
    added_latency_p99_seconds: float | None = None


class Target(NamedTuple):
    """What a recommended limit must stay under. A latency, if given, takes the delay ratio's place."""

    delay_ratio: float = DEFAULT_DELAY_RATIO
    latency_seconds: float | None = None

    def is_met_by(self, prediction: Prediction) -> bool:
        if self.latency_seconds is None:
            return prediction.delay_ratio <= self.delay_ratio
        added = prediction.added_latency_p99_seconds
        return added is not None and added <= self.latency_seconds

    def tightened(self, factor: float) -> "Target":
        odds = self.delay_ratio / factor
        return Target(
            odds / (odds + 1 - self.delay_ratio), self.latency_seconds and self.latency_seconds / factor
        )


# Bursts of random sizes put the limits for these two targets at least this far apart, as a logarithm.
_HARDLY, _CLEARLY, _UNEVEN = Target(0.005), Target(0.15), 0.2


class Recommendation(NamedTuple):
    state: State
    limit_cores: float | None = None
    # The range in which the smallest sufficient limit probably lies. None where it is unknown or open.
    low_cores: float | None = None
    high_cores: float | None = None


@dataclass(frozen=True, slots=True)
class Curve:
    points: tuple[Prediction, ...]  # by rising limit; from the last on, nothing stalls
    seconds: float  # of samples
    usage_cores: float
    saturated: bool  # more work may have been waiting than ever ran
    cpus: int | None = None
    advised_cores: float | None = None  # from earlier samples of the same load
    is_too_calm: bool = False  # the counters show stalls that the samples have not caught yet

    def at(self, limit_cores: float | None) -> Prediction:
        """None is no limit."""
        least = self.at_least(limit_cores)
        if self.saturated and least.highest_stall_ratio:
            return least._replace(added_latency_mean_seconds=None, added_latency_p99_seconds=None)
        return least

    def reaches(self, limit_cores: float | None) -> bool:
        """A curve from a few gauges can end before the stall does."""
        last = self.points[-1]
        return limit_cores is None or limit_cores <= last.limit_cores or not last.stall_ratio

    def at_least(self, limit_cores: float | None) -> Prediction:
        """For the work that got done, which in a saturated container is not all that was waiting."""
        limit = math.inf if limit_cores is None else limit_cores
        index = bisect.bisect_left(self.points, limit, key=lambda point: point.limit_cores)
        if index == len(self.points):
            return Prediction(limit, 0.0, 0.0, 0.0, 0.0, 0.0)
        above = self.points[index]
        below = self.points[index - 1] if index else Prediction(0.0, 1.0, 1.0, 1.0)
        if math.isclose(limit, above.limit_cores):
            return above
        share = (limit - below.limit_cores) / (above.limit_cores - below.limit_cores)

        def if_known(low: float | None, high: float | None) -> float | None:
            return None if low is None or high is None else interpolate(low, high, share)

        stall = interpolate(below.stall_ratio, above.stall_ratio, share)
        return Prediction(
            limit,
            stall,
            delay_ratio(stall, min(self.usage_cores, limit)),
            interpolate(below.highest_stall_ratio, above.highest_stall_ratio, share),
            if_known(below.added_latency_mean_seconds, above.added_latency_mean_seconds),
            if_known(below.added_latency_p99_seconds, above.added_latency_p99_seconds),
        )

    def as_saturated(self) -> "Curve":
        """Work that never ran may keep every CPU that it can use busy."""
        top = self.points[-1].limit_cores
        points = (
            point._replace(highest_stall_ratio=max(point.highest_stall_ratio, 1 - point.limit_cores / top))
            for point in self.points
        )
        return replace(self, points=tuple(points), saturated=True)

    def recommend(self, target: Target) -> Recommendation:
        """A multiple of 10m on the safe side of the smallest limit that is predicted to meet the target."""
        if self.seconds < ENOUGH_SECONDS or self.usage_cores * self.seconds < _ENOUGH_USAGE_SECONDS:
            return Recommendation("insufficient")
        likeliest, doubt = self.smallest_limit(target), self.doubt(target)
        is_thin = doubt > _SURE_ENOUGH and self.seconds < PLENTY_SECONDS
        if (is_thin or self.is_too_calm) and not self.saturated:
            return Recommendation("insufficient")
        low, high, limit = (
            self.smallest_limit(target, math.exp(deviations * doubt))
            for deviations in (*_RANGE_DEVIATIONS, _SAFE_DEVIATIONS)
        )
        # A lower bound gets no margin: it is to be applied and measured again.
        limit = likeliest if self.saturated else min(limit, self._short_of_the_top(likeliest, doubt))
        if (held := self.advised_cores) and likeliest <= held <= high and abs(math.log(held / limit)) < _HELD:
            limit = held
        # Parallelism is measured to a few percent, so a limit this close to the CPUs is none.
        if self.cpus and limit > 0.97 * self.cpus:
            return Recommendation("remove")
        if self.saturated:
            return Recommendation("at_least", limit, limit)
        return Recommendation("estimate", limit, low, high)

    def doubt(self, target: Target, more_seconds: float = 0.0) -> float:
        """The standard error of the smallest sufficient limit, now or after more samples of the same load.

        The rare large bursts set that limit, so it is as certain as the work seen holds many of their size.
        """
        limit = self.smallest_limit(target)
        stricter = self.smallest_limit(target.tightened(math.exp(_MODEL_ERROR)))
        # Samples that missed them make the bursts look small, but one thread can always fill a period.
        burst_seconds = _PERIOD_SECONDS * max(limit, math.sqrt(limit))
        bursts = max(1.0, self.usage_cores * (self.seconds + more_seconds) / burst_seconds)
        # The part of the limit that only covers the usage is well known.
        by_chance = _ERROR_OF_ONE_BURST * math.sqrt(max(0.0, 1 - self.usage_cores / limit) / bursts)
        # Bursts that are all alike, as a timer's are, make the stall end abruptly. A few of them say it all.
        by_chance *= min(
            1.0, math.log(self.smallest_limit(_HARDLY) / self.smallest_limit(_CLEARLY)) / _UNEVEN
        )
        of_the_model = min(_MOST_MODEL_ERROR, math.log(stricter / limit))
        return min(_MOST_ERROR, math.hypot(by_chance, _DRIFT, of_the_model))

    def _short_of_the_top(self, likeliest: float, doubt: float) -> float:
        """Larger bursts do not run on more CPUs, so near those a margin only closes a part of the gap."""
        gap = max(0.0, self.points[-1].limit_cores - likeliest)
        closed = gap * -math.expm1(-_CLOSING * doubt)
        return round(likeliest + math.ceil(closed * _STEPS_PER_CORE) / _STEPS_PER_CORE, 2)

    def smallest_limit(self, target: Target, factor: float = 1.0) -> float:
        fewest = math.floor(self.usage_cores / _FULLEST * _STEPS_PER_CORE) + 1
        most = max(fewest, math.ceil(round(self.points[-1].limit_cores * _STEPS_PER_CORE, 6)))

        def is_enough(step: int) -> bool:
            return target.is_met_by(self.at_least(step / _STEPS_PER_CORE / factor))

        return (fewest + bisect.bisect(range(fewest, most), False, key=is_enough)) / _STEPS_PER_CORE


def interpolate(first: float, last: float, share: float) -> float:
    """Curves fall by a steady factor until they near zero, and there like a square."""
    return (math.sqrt(first) + share * (math.sqrt(last) - math.sqrt(first))) ** 2
