"""Facts as the document of `explain`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from exporter.analysis.samples.timeline import Span, Strip
from exporter.api import listing
from exporter.api.document import rounded
from exporter.api.explain import AtLimit, Explanation, Periods, StartUpTime
from exporter.render import notes, verdict
from exporter.workload.facts import Facts

Limits = Sequence[float | None]  # None is no limit

_COARSE = "These agents export predictions at a few limits only, and no added latency."


def explanation(facts: Facts, what_if: Limits = (), *, dense: bool = False) -> Explanation:
    """Without the change. `dense` gives enough predictions to draw."""
    assessment, found, restarts = facts.assessment, facts.assessment.forecast, facts.suspect_restarts
    start_up = facts.stalled_start_up
    return Explanation(
        **vars(listing.entry(facts)),
        replay=facts.replay,
        node=facts.names.node,
        period_seconds=facts.period_seconds,
        cpus=facts.cpus,
        sampled_seconds=round(found.curve.seconds, 4) if found else 0,
        parallelism=rounded(found.parallelism) if found else None,
        target_delay_ratio=assessment.target.delay_ratio,
        target_latency_seconds=assessment.target.latency_seconds,
        verdict=verdict.headline(facts),
        evidence=verdict.evidence(facts),
        latency=None if facts.is_coarse else verdict.latency(facts),
        start_up=start_up
        and StartUpTime(
            phase=start_up.phase,
            seconds=round(start_up.seconds, 1),
            stalled_seconds=round(start_up.stalled_seconds, 1),
        ),
        restarts=facts.container.restarts if facts.container and facts.is_from_kubernetes else None,
        restarts_after_stalls=restarts.runs if restarts else None,
        strip=_periods(found.strip, facts.cpus) if found and found.strip else None,
        predictions=_predictions(facts, what_if, dense),
        fix=None,
        notes=notes.notes(facts),
        warnings=[_COARSE] * facts.is_coarse,
    )


def _predictions(facts: Facts, what_if: Limits, dense: bool) -> list[AtLimit]:
    """Limits that were asked for are answered from whatever evidence there is."""
    assessment, limits = facts.assessment, what_if
    state, recommended, *_ = assessment.recommendation
    if facts.is_coarse and assessment.forecast:  # such a curve says nothing beyond its few points
        known = [point.limit_cores for point in assessment.forecast.curve.points]
        limits = [limit for limit in what_if if limit is None or known[0] <= limit <= known[-1]] or known
    elif (dense or not what_if) and state != "insufficient":
        limits = [*what_if, *_telling_limits(assessment.limit_cores, recommended, facts.cpus, dense)]
    points = []
    for limit in sorted(set(limits), key=lambda limit: limit or math.inf):
        predicted, start_up = assessment.predicted(limit), facts.stalled_start_up
        if predicted or start_up:
            points.append(
                AtLimit(
                    limit_cores=rounded(limit),
                    stall_ratio=rounded(predicted and predicted.stall_ratio),
                    highest_stall_ratio=rounded(predicted and predicted.highest_stall_ratio),
                    delay_ratio=rounded(predicted and predicted.delay_ratio),
                    added_latency_mean_seconds=rounded(predicted and predicted.added_latency_mean_seconds),
                    added_latency_p99_seconds=rounded(predicted and predicted.added_latency_p99_seconds),
                    start_up_seconds=start_up and round(start_up.seconds_at(limit), 1),
                )
            )
    return points


def _telling_limits(
    today: float | None, recommended: float | None, cpus: int | None, dense: bool
) -> list[float]:
    """Today's, the recommended one, and a few that lie clear of both."""
    limits = [limit for limit in (today, recommended) if limit]
    if not limits:
        return [(cpus or 1) * share for share in (0.25, 0.5, 0.75, 1)]
    low, high = min(limits), max(limits) if recommended else cpus or 4 * max(limits)
    others = [*_steps(low, high, 3), high * 1.5, *([low / 1.5] if low == recommended else [])]
    if dense:
        others = _steps(low / 1.6, min(high * 1.5, max(high, cpus or high * 1.5)), 16)
    for limit in (max(0.01, round(limit, 2)) for limit in others):
        is_clear = all(abs(limit / other - 1) > (0.03 if dense else 0.1) for other in limits)
        if is_clear and limit <= (cpus or limit):
            limits.append(limit)
    return limits


def _steps(low: float, high: float, count: int) -> list[float]:
    return [low * (high / low) ** (step / count) for step in range(count + 1)]


def _periods(strip: Strip, cpus: int | None) -> Periods:
    def shown(span: Span) -> Span:
        start, end = round(span.start_seconds, 4), round(span.end_seconds, 4)
        at_once = round(min(span.cpus, cpus or span.cpus), 2)  # the kernel posts usage in lumps
        return replace(span, start_seconds=start, end_seconds=end, cpus=at_once)

    return Periods(
        seconds=round(strip.seconds, 4),
        period_starts_seconds=[round(start, 4) for start in strip.period_starts],
        spans=list(map(shown, strip.spans)),
    )
