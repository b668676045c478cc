"""When, and for how long by the wall clock, a quota held a cgroup back.

The kernel posts throttled time at the release, summed over CPUs. The samples before it show when the
work stopped, and the two together give the number of CPUs that were held.
"""

from typing import NamedTuple

from exporter.analysis.intervals import Intervals


class Hold(NamedTuple):
    """One stall, from within interval `first` to within interval `release`."""

    first: int
    release: int
    seconds: float
    cpus: float


class _Sighting(NamedTuple):
    first: int
    release: int
    # The time for which the cgroup wanted to run around the stall, and the CPU time that it got in it.
    span: float
    usage: float
    # False when no work was seen to stop: it woke into a stall, or was in one when the samples began.
    whole: bool


def find_holds(series: Intervals, rates: list[float], quiet_rate: float) -> list[Hold]:
    """Every stall in the series. Under `quiet_rate` CPUs, the cgroup counts as not running."""
    sightings = []
    previous = -1
    for release, throttled in enumerate(series.throttled):
        if throttled:
            sightings.append(_look_back(series, rates, quiet_rate, release, previous))
            previous = release

    whole = [seen for seen in sightings if seen.whole]
    wanted = sum(series.throttled[seen.release] + seen.usage for seen in whole)
    usual_cpus = max(1.0, wanted / sum(seen.span for seen in whole)) if whole else 1.0

    holds = []
    for seen in sightings:
        throttled = series.throttled[seen.release]
        by_samples = seen.span * throttled / (throttled + seen.usage)
        # The counter is exact but for the number of CPUs, and the samples are good to half an interval.
        doubt = (series.edges[seen.release + 1] - series.edges[seen.release]) / 2
        seconds = min(
            max(throttled / usual_cpus, by_samples - doubt), by_samples + doubt, throttled, seen.span
        )
        holds.append(
            Hold(seen.first, seen.release, seconds, throttled / seconds if seen.whole else usual_cpus)
        )
    return holds


def _look_back(
    series: Intervals, rates: list[float], quiet_rate: float, release: int, previous: int
) -> _Sighting:
    edges, usage = series.edges, series.usage
    earliest = edges[release] - series.throttled[release]
    first = release - 1
    while first > previous and rates[first] < quiet_rate and edges[first] > earliest:
        first -= 1

    # An interval at either end is all running or stalled if work goes on beyond it, and else about half.
    last = release + 1 == len(rates)
    tail = 0.5 if last or rates[release + 1] < quiet_rate or series.throttled[release + 1] else 1.0
    span = edges[release] - edges[first + 1] + tail * (edges[release + 1] - edges[release])
    used = sum(usage[first + 1 : release]) + tail * usage[release]
    if first < 0:
        return _Sighting(0, release, span, used, whole=False)
    head = 1.0 if first > max(previous, 0) and rates[first - 1] >= quiet_rate else 0.5
    span += head * (edges[first + 1] - edges[first])
    return _Sighting(first, release, span, used + head * usage[first], whole=usage[first] > 0)
