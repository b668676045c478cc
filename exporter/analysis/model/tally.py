"""What the simulation found at each limit, as sums. So each turn of the sampler is simulated only once."""

import bisect
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import Curve, Prediction, interpolate

# The simulation is scaled to match the stall observed, but little where that is small against this and so
# mostly the luck of one timer phase.
_CALIBRATION_DAMPING = 0.1
# Real programs lose a little more than their simulation. benchmarks/prediction.py fits and checks these.
STALL_CORRECTION, LATENCY_CORRECTION = 1.1, 1.15


class Outcome(NamedTuple):
    """At one limit, in seconds."""

    stalled: float = 0.0
    running: float = 0.0
    # The mean delay of a job, times all the work.
    mean_delay: float = 0.0
    # The work that ended later than without a limit: plain, times its delay, and times the delay's square.
    delayed_work: float = 0.0
    delay: float = 0.0
    squared_delay: float = 0.0


class Observed(NamedTuple):
    """At today's limit, in seconds."""

    sampled: float = 0.0
    work: float = 0.0
    # By the counters, which cover the gaps in the samples too.
    usage: float = 0.0
    stalled: float = 0.0
    waited: float = 0.0
    saturated: float = 0.0


@dataclass(frozen=True, slots=True)
class Tally:
    observed: Observed
    limits: tuple[float, ...]  # rising; from the last on, nothing stalls
    outcomes: tuple[Outcome, ...]
    today_cores: float | None
    cpus: int | None

    def plus(self, later: "Tally", kept: float = 1.0) -> "Tally":
        """`kept` is the weight that is left to this one."""
        limits = tuple(sorted({*self.limits, *later.limits}))
        outcomes = (Outcome(*_mix(self.at(limit), kept, later.at(limit))) for limit in limits)
        observed = Observed(*_mix(self.observed, kept, later.observed))
        return Tally(observed, limits, tuple(outcomes), later.today_cores, later.cpus)

    def curve(self) -> Curve:
        seen, today = self.observed, self.today_cores
        usage = seen.usage / seen.sampled
        measured = seen.stalled / seen.sampled
        points: list[Prediction] = []
        for limit, outcome in zip(self.limits, self.outcomes, strict=True):
            stall = self.stall_ratio(outcome)
            if today and limit <= today:
                stall = measured if limit == today else max(stall, measured)
            latency = _latency(outcome, seen.work) if limit > usage else (None, None)
            point = Prediction(limit, stall, delay_ratio(stall, min(usage, limit)), stall, *latency)
            points.append(_no_worse_than(points[-1], point, usage) if points else point)
        curve = Curve(tuple(points), seen.sampled, usage, saturated=False, cpus=self.cpus)
        return curve.as_saturated() if seen.saturated > seen.sampled / 2 else curve

    def stall_ratio(self, outcome: Outcome) -> float:
        """Scaling the odds leaves a ratio near 1 alone, where the simulation cannot be far off."""
        seen, simulated = self.observed, self._simulated_ratio(outcome)
        factor = STALL_CORRECTION * (seen.usage / seen.work if seen.work else 1.0)
        if self.today_cores:
            expected = self._simulated_ratio(self.at(self.today_cores))
            # The node may not stay busy, and work that waits for a CPU today may then stall.
            least, most = seen.stalled / seen.sampled, (seen.stalled + seen.waited) / seen.sampled
            lost = min(most, max(least, expected * factor))
            factor = (lost + _CALIBRATION_DAMPING * factor) / (expected + _CALIBRATION_DAMPING)
        return simulated * factor / (1 + simulated * (factor - 1))

    def _simulated_ratio(self, outcome: Outcome) -> float:
        return outcome.stalled / max(self.observed.sampled, outcome.stalled + outcome.running)

    def at(self, limit: float) -> Outcome:
        index = bisect.bisect_left(self.limits, limit)
        if index == len(self.limits):
            return self.outcomes[-1]
        above, outcome = self.limits[index], self.outcomes[index]
        if limit == above:
            return outcome
        if not index:
            # Down here all work waits for the quota, and takes longer in proportion.
            slower = above / limit
            stalled = (outcome.stalled + outcome.running) * slower - outcome.running
            return outcome._replace(
                stalled=stalled,
                mean_delay=outcome.mean_delay * slower,
                delay=outcome.delay * slower,
                squared_delay=outcome.squared_delay * slower**2,
            )
        share = (limit - self.limits[index - 1]) / (above - self.limits[index - 1])
        return Outcome(
            *(interpolate(*pair, share) for pair in zip(self.outcomes[index - 1], outcome, strict=True))
        )


def _mix(earlier: tuple[float, ...], kept: float, later: tuple[float, ...]) -> list[float]:
    return [old * kept + new for old, new in zip(earlier, later, strict=True)]


def _latency(outcome: Outcome, work: float) -> tuple[float, float]:
    """The mean and the p99. The latter is of a gamma distribution, as a few delays make a noisy tail."""
    if not outcome.delay:
        return 0.0, 0.0
    mean = LATENCY_CORRECTION * outcome.mean_delay / work
    if outcome.delayed_work <= 0.01 * work:
        return mean, mean
    typical = outcome.delay / outcome.delayed_work
    spread = max(0.0, outcome.squared_delay / outcome.delay / typical - 1) / 9
    deviations = NormalDist().inv_cdf(1 - 0.01 * work / outcome.delayed_work)
    p99 = typical * (1 - spread + deviations * math.sqrt(spread)) ** 3  # Wilson-Hilferty
    return mean, max(mean, LATENCY_CORRECTION * p99)


def _no_worse_than(lower: Prediction, point: Prediction, usage_cores: float) -> Prediction:
    """More quota never costs time, whatever the luck of the timers."""

    def least(before: float | None, now: float | None) -> float | None:
        return now if before is None or now is None else min(before, now)

    stall = min(lower.stall_ratio, point.stall_ratio)
    return Prediction(
        point.limit_cores,
        stall,
        delay_ratio(stall, min(usage_cores, point.limit_cores)),
        min(lower.highest_stall_ratio, point.highest_stall_ratio),
        least(lower.added_latency_mean_seconds, point.added_latency_mean_seconds),
        least(lower.added_latency_p99_seconds, point.added_latency_p99_seconds),
    )
