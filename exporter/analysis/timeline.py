"""A short stretch of samples as spans of running, stalled and idle: the picture that explains CFS."""

import bisect
import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

from exporter.analysis.activity import Reading, judge
from exporter.analysis.evidence import Quotas
from exporter.analysis.intervals import LONGEST_INTERVAL_USEC, growth, since_last_change, unbroken_intervals
from exporter.analysis.samples import Sample


@dataclass(frozen=True, slots=True)
class Span:
    start_seconds: float
    end_seconds: float
    state: Literal["running", "stalled", "idle"]
    cpus: float


@dataclass(frozen=True, slots=True)
class Strip:
    seconds: float
    spans: tuple[Span, ...]
    period_starts: tuple[float, ...]


def strip(samples: Sequence[Sample], seconds: float) -> Strip:
    """The most telling stretch of that length, or a shorter one where the samples hold none so long."""
    samples = since_last_change(samples)
    all_series = list(unbroken_intervals(samples))
    if not all_series:
        return Strip(0.0, (), ())
    quotas = Quotas.of(samples[-1])
    seconds = min(seconds, max(series.edges[-1] - series.edges[0] for series in all_series))
    best_score, start, spans = -1.0, 0.0, []
    for series in all_series:
        if series.edges[-1] - series.edges[0] >= seconds:
            candidates = _merged(_spans(judge(series, quotas.effective_cores)))
            score, at = _most_telling(candidates, seconds, quotas.period_seconds)
            if score > best_score:
                best_score, start, spans = score, at, candidates
    shown = tuple(
        replace(
            span,
            start_seconds=max(0.0, span.start_seconds - start),
            end_seconds=min(seconds, span.end_seconds - start),
        )
        for span in spans
        if span.end_seconds > start and span.start_seconds < start + seconds
    )
    return Strip(seconds, shown, _period_starts(samples, start, seconds))


def _spans(reading: Reading) -> Iterator[Span]:
    edges, usage, rates = reading.series.edges, reading.series.usage, reading.rates
    stalls = []
    for hold in reading.holds:
        # What ran in the release's interval ran after the release.
        end = max(edges[hold.release], edges[hold.release + 1] - usage[hold.release] / hold.cpus)
        end -= (end - edges[hold.release]) / 2 if rates[min(hold.release + 1, len(rates) - 1)] == 0 else 0
        stalls.append((end - hold.seconds, end))
    now = edges[0]
    for start, end in [*stalls, (edges[-1], edges[-1])]:
        while now < start:
            index = bisect.bisect_right(edges, now) - 1
            until = min(start, edges[index + 1])
            # Light background work would paint every interval as running.
            if rates[index] >= reading.busy_rate / 5:
                yield Span(
                    now,
                    until,
                    "running",
                    max(1.0, usage[index] / max(until - now, (edges[index + 1] - edges[index]) / 1.2)),
                )
            else:
                yield Span(now, until, "idle", 0.0)
            now = until
        if end > now:
            yield Span(now, end, "stalled", 0.0)
            now = end


def _merged(spans: Iterator[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in spans:
        if merged and merged[-1].state == span.state:
            last = merged.pop()
            work = sum(each.cpus * (each.end_seconds - each.start_seconds) for each in (last, span))
            span = Span(
                last.start_seconds,
                span.end_seconds,
                span.state,
                work / (span.end_seconds - last.start_seconds),
            )
        merged.append(span)
    return merged


def _most_telling(spans: list[Span], seconds: float, period: float) -> tuple[float, float]:
    """The score and start of the window with the most stall, counting idle time beside it as a merit."""
    starts = [span.start_seconds for span in spans]
    totals = {
        state: list(
            accumulate((span.end_seconds - span.start_seconds) * (span.state == state) for span in spans)
        )
        for state in ("stalled", "idle")
    }

    def before(state: str, time: float) -> float:
        index = bisect.bisect_right(starts, time) - 1
        return totals[state][index] - (spans[index].end_seconds - time) * (spans[index].state == state)

    def score(start: float) -> float:
        stalled, idle = (
            before(state, start + seconds) - before(state, start) for state in ("stalled", "idle")
        )
        running = seconds - stalled - idle
        return max(0.0, stalled + running / 20) * (1 + 2 * min(1.0, 4 * idle / seconds))

    # Each candidate opens a little before work does. The last period may hide a stall not yet posted.
    latest = max(starts[0], spans[-1].end_seconds - seconds - period)
    openings = {
        min(max(starts[0], span.start_seconds - seconds / 20), latest)
        for span in spans
        if span.state == "running"
    }
    return max((score(start), start) for start in openings or {starts[0]})


def _period_starts(samples: Sequence[Sample], start: float, seconds: float) -> tuple[float, ...]:
    """The grid of the timer that throttles more. It keeps its phase while it is stopped."""
    first, last = samples[0], samples[-1]
    pods = (
        growth(first.pod_throttled_usec, last.pod_throttled_usec) > last.throttled_usec - first.throttled_usec
    )
    turns = [
        ((before.time_usec + after.time_usec) / 2 - first.time_usec) / last.period_usec
        for before, after in pairwise(samples)
        if (after.pod_nr_periods != before.pod_nr_periods if pods else after.nr_periods != before.nr_periods)
        and after.time_usec - before.time_usec <= LONGEST_INTERVAL_USEC
    ]
    if not turns:
        return ()
    period = last.period_usec / 1e6
    phase = cmath.phase(sum(cmath.exp(1j * math.tau * turn) for turn in turns)) / math.tau
    offset = (phase * period - start) % period
    return tuple(offset + index * period for index in range(math.ceil((seconds - offset) / period)))
