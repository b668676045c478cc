"""When a series was there.

`rate` divides by the whole window, and so hides a job that is stalled for most of its short life. The
times of the samples would give the right divisor, but `timestamp` needs a subquery, which is very slow.
So the samples are counted in a few slices of the window, and each stands for one scrape interval.
"""

from typing import NamedTuple

from exporter.history.prometheus import Labels, Point, Vector
from exporter.history.scope import Scope, span

_MOST_SLICES = 24
_SHORTEST_SLICE_SECONDS = 150

SeriesKey = tuple[tuple[str, str], ...]


class Presence(NamedTuple):
    labels: Labels
    start: float  # Unix time
    end: float
    counted_seconds: float  # from its first sample to its last, if it missed no scrape
    scrape_seconds: float
    is_placed: bool = True  # else it lived within one slice, and is put at that slice's end

    @property
    def pod(self) -> tuple[str, str]:
        return self.labels.get("namespace", ""), self.labels.get("pod", "")


def key_of(labels: Labels) -> SeriesKey:
    """The same for the series of different metrics that one agent wrote about one thing."""
    return tuple(sorted(pair for pair in labels.items() if pair[0] != "__name__"))


def by_key(found: Vector) -> dict[SeriesKey, float]:
    return {key_of(labels): value for labels, value in found}


def slice_seconds(scope: Scope) -> float:
    return scope.seconds / max(1, min(_MOST_SLICES, scope.seconds // _SHORTEST_SLICE_SECONDS))


def read_presence(scope: Scope, name: str) -> list[Presence]:
    step = slice_seconds(scope)
    counted = scope.slices(f"count_over_time({scope.series(name)}{span(step)})", step)
    found = []
    # The fullest series comes first, as the scrape interval is read off it.
    for labels, counts in sorted(
        counted, key=lambda each: -max((point.value for point in each[1]), default=0)
    ):
        if counts:
            fullest = max(counts, key=lambda point: point.value)
            interval = scope.scrape_seconds(name, labels, fullest.at, 2 * step)
            found.append(_presence(labels, counts, step, interval))
    return found


def _presence(labels: Labels, counts: list[Point], step: float, interval: float) -> Presence:
    first, last = counts[0], counts[-1]
    counted = (sum(point.value for point in counts) - 1) * interval
    if first is last:
        return Presence(labels, last.at - min(step, counted), last.at, counted, interval, is_placed=False)
    start = first.at - min(step, (first.value - 0.5) * interval)
    end = last.at - step + min(step, (last.value - 0.5) * interval)
    return Presence(labels, start, end, counted, interval)
