"""Finds the time in which a limit was needed most, and pools what samples showed then.

The last advice is whatever the night left, and the highest of any minute is noise. So the slices of the
window are ranked by the limit that each needs, and those near the top count together.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import Curve, Prediction, Recommendation, Target
from exporter.analysis.model.sums import EvidenceSums
from exporter.history.fleet import GaugedAdvice, LimitEvidence

_AS_BUSY = 0.8  # of the neediest time's limit
# Less than this is a moment, unless it is a quarter of all that there is.
_LEAST_SAMPLED_SECONDS, _LEAST_GAUGED_SECONDS, _LEAST_SHARE = 60, 300, 0.25


@dataclass(frozen=True, slots=True)
class BusyTime:
    recommendation: Recommendation
    curve: Curve | None
    slices: tuple[float, ...]  # the Unix times at which they end
    seconds: float  # that were sampled in them, or for which the gauges' advice stood
    is_coarse: bool = False  # from the gauges of agents that export no evidence counters
    is_of_start_up: bool = False


@dataclass(frozen=True, slots=True)
class Aim:
    target: Target
    agents_target: Target  # what the gauges' advice was made for

    @property
    def is_the_agents(self) -> bool:
        if self.target.latency_seconds is None:
            return self.target == self.agents_target
        return self.target.latency_seconds == self.agents_target.latency_seconds


def busy_time(
    evidence: LimitEvidence, aim: Aim, usage_cores: float, cpus: int | None, until: float = math.inf
) -> BusyTime | None:
    """From the slices that end by `until`. Gauges count only for the time before there were counters."""
    sums = {end: each for end, each in evidence.sums.items() if end <= until}
    counted_from = min(sums, default=math.inf)
    gauges = {end: each for end, each in evidence.gauges.items() if end <= until and end < counted_from}
    fine = _of_sums(sums, aim.target, cpus)
    if fine:  # the gauges show a few minutes before the counters first grow
        gauges.pop(max(gauges, default=0), None)
    coarse = _of_gauges(gauges, aim, usage_cores, evidence.is_of_start_up)
    if fine and coarse and _AS_BUSY * _need(coarse.recommendation) > _need(fine.recommendation):
        return coarse
    return fine or coarse


def _need(recommendation: Recommendation) -> float:
    return math.inf if recommendation.state == "remove" else recommendation.limit_cores or 0


def _neediest(needs: Mapping[float, float], seconds: Mapping[float, float], least: float) -> list[float]:
    """The top of the ranking, down to where it holds enough time."""
    missing, top = min(least, _LEAST_SHARE * sum(seconds.values())), []
    for end in sorted(needs, key=lambda end: (needs[end], end), reverse=True):
        top.append(end)
        if (missing := missing - seconds[end]) <= 0:
            break
    return top


def _of_sums(slices: Mapping[float, EvidenceSums], target: Target, cpus: int | None) -> BusyTime | None:
    sampled = {end: each for end, each in slices.items() if each.seconds}
    if not sampled:
        return None
    curves = {end: each.curve() for end, each in sampled.items()}
    needs = {end: _need(curve.recommend(target)) for end, curve in curves.items()}
    top = _neediest(needs, {end: each.seconds for end, each in sampled.items()}, _LEAST_SAMPLED_SECONDS)
    busy = sorted(end for end in needs if needs[end] >= _AS_BUSY * needs[top[-1]])
    # A saturated slice gives only a lower bound. Later ones that are as busy show the whole demand.
    last_saturated = max((end for end in busy if curves[end].saturated), default=-math.inf)
    later = [end for end in busy if end > last_saturated]
    if sum(sampled[end].seconds for end in later) >= _LEAST_SAMPLED_SECONDS:
        busy = later
    curve = reduce(add, (sampled[end] for end in busy)).curve(cpus)
    return BusyTime(curve.recommend(target), curve, tuple(busy), curve.seconds)


def _of_gauges(
    slices: Mapping[float, GaugedAdvice], aim: Aim, usage_cores: float, of_start_up: bool
) -> BusyTime | None:
    advised = {end: each for end, each in slices.items() if each.limit_cores or each.state == "remove"}
    if not advised:
        return None
    needs = {end: _need(Recommendation(each.state, each.limit_cores)) for end, each in advised.items()}
    chosen = _neediest(needs, {end: each.seconds for end, each in advised.items()}, _LEAST_GAUGED_SECONDS)[-1]
    busy = sorted(end for end in needs if needs[end] >= _AS_BUSY * needs[chosen])
    curve = _coarse_curve(advised[chosen], usage_cores)
    seconds = sum(advised[end].seconds for end in busy)
    found = _for_aim(advised[chosen], curve, aim)
    if curve and found.limit_cores and found.state == "estimate" and aim.is_the_agents:
        curve = _through(curve, found.limit_cores, aim.target.delay_ratio)
    return BusyTime(found, curve, tuple(busy), seconds, True, of_start_up)


def _through(curve: Curve, limit: float, delay: float) -> Curve:
    """The gauges have four points. The advised limit is a fifth, as it just meets the agents' target."""
    below = [point for point in curve.points if point.limit_cores < limit - 0.0005]
    above = curve.points[len(below) :]
    if above and math.isclose(above[0].limit_cores, limit):
        return curve
    stall = min(delay, delay * curve.usage_cores / (1 - delay), *(point.stall_ratio for point in below))
    stall = max([stall, *(point.stall_ratio for point in above)])
    return replace(curve, points=(*below, Prediction(limit, stall, delay, stall), *above))


def _coarse_curve(advice: GaugedAdvice, usage_cores: float) -> Curve | None:
    """Through the few points that gauges hold. It says nothing about latency, nor past its last point."""
    if not (advice.quota_cores and advice.stall_by_factor):
        return None
    saturated = advice.state == "at_least"

    def point(factor: float, stall: float) -> Prediction:
        limit = round(factor * (advice.quota_cores or 0), 3)
        return Prediction(
            limit, stall, delay_ratio(stall, min(usage_cores, limit)), 1 if saturated else stall
        )

    points = tuple(point(*each) for each in sorted(advice.stall_by_factor.items()))
    return Curve(points, advice.seconds, usage_cores, saturated)


def _for_aim(advice: GaugedAdvice, curve: Curve | None, aim: Aim) -> Recommendation:
    wanted, theirs = aim.target, aim.agents_target
    if wanted.latency_seconds and not aim.is_the_agents:
        return Recommendation("insufficient")
    if advice.state == "remove" or not advice.limit_cores:
        return Recommendation("remove")
    if aim.is_the_agents or advice.state == "at_least":
        return Recommendation(advice.state, advice.limit_cores)
    points = curve.points if curve else ()
    enough = [point.limit_cores for point in points if wanted.is_met_by(point)]
    if theirs.latency_seconds is None and wanted.delay_ratio > theirs.delay_ratio:
        enough.append(advice.limit_cores)
    if enough:
        return Recommendation("estimate", min(enough))
    tried = [point.limit_cores for point in points] + [advice.limit_cores] * (theirs.latency_seconds is None)
    return Recommendation("at_least", max(tried)) if tried else Recommendation("insufficient")
