"""A short stretch of samples as spans of running, stalled and idle: the picture that explains CFS."""

import bisect
import cmath
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Literal

from exporter.analysis.samples.evidence import Growth, Quotas
from exporter.analysis.samples.intervals import (
    LONGEST_INTERVAL_USEC,
    Intervals,
    ranges,
    since_last_change,
    unbroken_intervals,
)
from exporter.analysis.samples.sample import Sample
from exporter.analysis.samples.stalls import Stall, find_stalls


@dataclass(frozen=True, slots=True)
class Span:
    start_seconds: float
    end_seconds: float
    state: Literal["running", "stalled", "idle"]
    cpus: float


@dataclass(frozen=True, slots=True)
class Strip:
    """The spans follow one another without a gap, from 0 to `seconds`."""

    seconds: float
    spans: tuple[Span, ...]
    period_starts: tuple[float, ...]


def strip(samples: Sequence[Sample], seconds: float) -> Strip:
    """The most telling stretch of that length, or a shorter one where the samples hold none so long."""
    samples = since_last_change(samples)
    lengths = {series: series.edges[-1] - series.edges[0] for series in unbroken_intervals(samples)}
    if not lengths:
        return Strip(0.0, (), ())
    quotas = Quotas.of(samples[-1])
    seconds = min(seconds, max(lengths.values()))
    candidates = [
        list(_spans(series, find_stalls(series, quotas.effective_seconds)))
        for series, length in lengths.items()
        if length >= seconds
    ]
    (_, start), spans = max(
        ((_most_telling(spans, seconds, quotas.period_seconds), spans) for spans in candidates),
        key=lambda scored: scored[0],
    )
    shown = tuple(
        Span(
            max(0.0, span.start_seconds - start),
            min(seconds, span.end_seconds - start),
            span.state,
            span.cpus,
        )
        for span in spans
        if span.end_seconds > start and span.start_seconds - start < seconds
    )
    return Strip(seconds, shown, _period_starts(samples, start, seconds))


def _spans(series: Intervals, stalls: list[Stall]) -> Iterator[Span]:
    """The whole series, with idle spans between the others."""
    now = series.edges[0]
    for span in sorted(_busy_spans(series, stalls), key=lambda span: span.start_seconds):
        if span.start_seconds > now:
            yield Span(now, span.start_seconds, "idle", 0.0)
            now = span.start_seconds
        if span.end_seconds > now:
            yield Span(now, span.end_seconds, span.state, span.cpus)
            now = span.end_seconds
    if now < series.edges[-1]:
        yield Span(now, series.edges[-1], "idle", 0.0)


def _busy_spans(series: Intervals, stalls: list[Stall]) -> Iterator[Span]:
    edges, usage, rates = series.edges, series.usage, series.rates
    # Light background work would paint every interval as running.
    running = bytearray(rate >= series.usual_rate / 20 for rate in rates)
    stall_starts, stall_ends = {}, {}
    for stall in stalls:
        # What ran in the release's interval ran after the release: to its end, if the work goes on.
        spare = max(0.0, series.length(stall.release) - usage[stall.release] / stall.cpus)
        goes_on = any(running[stall.release + 1 : stall.release + 2])
        end = edges[stall.release] + (spare if goes_on else spare / 2)
        start = max(edges[0], end - stall.seconds)
        stall_starts[stall.first], stall_ends[stall.release] = start, end
        running[stall.first + 1 : stall.release] = bytes(max(0, stall.release - stall.first - 1))
        yield Span(start, end, "stalled", 0.0)

    usual_held = statistics.median(stall.cpus for stall in stalls) if stalls else 1.0
    for block_start, block_end in ranges(running):
        cuts = [index for index in range(block_start + 1, block_end) if index in stall_ends]
        for first, stop in pairwise([block_start, *cuts, block_end]):
            last, work = stop - 1, sum(usage[first:stop])
            peak = max(1.0, *rates[first:stop])
            start = stall_ends.get(first, edges[first + 1] - usage[first] / peak)
            end = stall_starts.get(last, max(start + work / peak, edges[last] + usage[last] / peak))
            if (end := min(end, edges[-1])) > start:
                cpus = min(work / (end - start), max(peak, usual_held))
                yield Span(start, end, "running", max(1.0, cpus))


def _most_telling(spans: list[Span], seconds: float, period: float) -> tuple[float, float]:
    """The score and start of the window with the most stall, counting idle time beside it as a merit."""
    starts = [span.start_seconds for span in spans]
    totals = {
        state: list(accumulate((s.end_seconds - s.start_seconds) * (s.state == state) for s in spans))
        for state in ("stalled", "idle")
    }

    def until(state: str, time: float) -> float:
        index = bisect.bisect_right(starts, time) - 1
        return totals[state][index] - (spans[index].end_seconds - time) * (spans[index].state == state)

    def score(start: float) -> float:
        stalled, idle = (until(state, start + seconds) - until(state, start) for state in totals)
        running = seconds - stalled - idle
        return (stalled + running / 20) * (1 + 2 * min(1.0, 4 * idle / seconds))

    # Each candidate opens a little before work does. The last period may hide a stall not yet posted.
    latest = max(starts[0], spans[-1].end_seconds - seconds - period)
    running = [(before.state, span) for before, span in pairwise(spans) if span.state == "running"]
    openings = [span for before, span in running if before == "idle"] or [span for _, span in running]
    wanted = [span.start_seconds - seconds / 20 for span in openings]
    return max((score(start), start) for start in {min(max(starts[0], at), latest) for at in wanted or [0.0]})


def _period_starts(samples: Sequence[Sample], start: float, seconds: float) -> tuple[float, ...]:
    """The grid of the timer that throttles more in what is shown. It keeps its phase while it is stopped."""
    first, last = samples[0], samples[-1]
    shown = Growth.of(
        [s for s in samples if 0 <= (s.time_usec - first.time_usec) / 1e6 - start <= seconds] or samples
    )
    moves_with_the_timer = attrgetter("nr_periods" if Growth.of(samples).periods else "pod_nr_periods")
    if shown.pod_throttled_usec > shown.throttled_usec:
        moves_with_the_timer = attrgetter("pod_throttled_usec")  # the sampler may read the pod only then
    turns = [
        ((before.time_usec + after.time_usec) / 2 - first.time_usec) / last.period_usec
        for before, after in pairwise(samples)
        if moves_with_the_timer(after) != moves_with_the_timer(before)
        and after.time_usec - before.time_usec <= LONGEST_INTERVAL_USEC
    ]
    if not turns:
        return ()
    period = last.period_usec / 1e6
    phase = cmath.phase(sum(cmath.exp(1j * math.tau * turn) for turn in turns)) / math.tau
    offset = (phase * period - start) % period
    return tuple(offset + index * period for index in range(math.ceil((seconds - offset) / period)))
