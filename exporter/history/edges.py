"""Reads where series begin or end, without the samples between.

A store decodes every sample in a range, whatever the function, so `last_over_time` of a week costs as much
as a week's rates. A series' presence tells where to look. It is only a hint: each range reaches to the
window's edge, so what it returns is right, and a series that it misses is asked for again.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import NamedTuple

from exporter.history.counters import Presence, key_of
from exporter.history.prometheus import Labels, Vector
from exporter.history.scope import Scope, span
from exporter.history.selection import any_of

# What one more query, and one more series in a reply, cost in samples. The first includes its round trip.
_QUERY_SAMPLES, _SERIES_SAMPLES = 100_000, 400
_MOST_NAMED = 100  # pods or nodes in one query, as VictoriaMetrics takes 16 kB
_SLACK_SCRAPES = 2
_NAMED_BY = {"container": ("namespace", "pod", "container"), "pod": ("namespace", "pod"), "node": ("node",)}

_Place = tuple[str, str, str]


class _Look(NamedTuple):
    seconds: float  # from the window's edge
    at: list[Presence] | None  # None is every series


class Edges:
    def __init__(self, scope: Scope, lives: Collection[Presence]) -> None:
        """`lives` are the scope's series of one metric. They stand for the others of their pods too."""
        self._scope = scope
        self._scan_samples = sum(each.counted_seconds / each.scrape_seconds for each in lives)
        self.are_cheaper = self._scan_samples > _QUERY_SAMPLES + _SERIES_SAMPLES * len(lives)

    def last(
        self, name: str, wanted: Collection[Presence], key: Callable[[Labels], Hashable] = key_of
    ) -> Vector:
        """The last values of at least those series. `key` is the same for a life and for its series."""
        return self._read("last_over_time", name, wanted, key, at_end=True)

    def first_of_counter(self, name: str, wanted: Collection[Presence]) -> Vector:
        """It holds only for counters that were not reset."""
        return self._read("min_over_time", name, wanted, key_of, at_end=False)

    def whole(self, function: str, name: str, wanted: Collection[Presence]) -> Vector:
        """The function of the whole window, for at least those series."""
        looks = list(self._grouped([(self._scope.seconds, each) for each in wanted]))
        return self._ask(function, name, looks, at_end=True)

    def _read(
        self,
        function: str,
        name: str,
        wanted: Collection[Presence],
        key: Callable[[Labels], Hashable],
        *,
        at_end: bool,
    ) -> Vector:
        scope = self._scope

        def depth(life: Presence) -> float:
            inside = scope.end - life.end if at_end else life.start - scope.start
            return min(scope.seconds, math.ceil(inside + _SLACK_SCRAPES * life.scrape_seconds))

        # Series at the edge itself are too many to name, and need not be.
        rim = min(scope.seconds, math.ceil(2 * _SLACK_SCRAPES * scope.longest_scrape_seconds))
        depths = [(depth(each), each) for each in wanted if each.is_placed]
        looks = [_Look(rim, None)] * any(seconds <= rim for seconds, _ in depths)
        looks += self._grouped([pair for pair in depths if pair[0] > rim])
        if wanted and self._is_dearer_than_a_scan(looks):
            return scope.query(scope.over(function, name))
        found = self._ask(function, name, looks, at_end=at_end)
        answered = {key(labels) for labels, _ in found}
        return found + self.whole(
            function, name, [each for each in wanted if key(each.labels) not in answered]
        )

    def _grouped(self, depths: list[tuple[float, Presence]]) -> Iterator[_Look]:
        """Series go together while looking deeper for all of them costs less than another query."""
        group: list[Presence] = []
        named: set[_Place] = set()
        reach = wasted = 0.0
        for seconds, life in sorted(depths, key=lambda pair: (pair[0], _place(pair[1]))):
            wasted += len(group) * (seconds - reach) / life.scrape_seconds
            is_one_too_many = len(named) == _MOST_NAMED and _place(life) not in named
            if group and (wasted > _QUERY_SAMPLES or is_one_too_many):
                yield _Look(reach, group)
                group, named, wasted = [], set(), 0
            group.append(life)
            named.add(_place(life))
            reach = seconds
        if group:
            yield _Look(reach, group)

    def _is_dearer_than_a_scan(self, looks: list[_Look]) -> bool:
        return not self.are_cheaper or len(looks) * _QUERY_SAMPLES > self._scan_samples

    def _ask(self, function: str, name: str, looks: list[_Look], *, at_end: bool) -> Vector:
        scope, found = self._scope, Vector()
        if looks and self._is_dearer_than_a_scan(looks):
            return scope.query(scope.over(function, name))
        for seconds, lives in looks:
            series = scope.series(name, *_naming(name, lives) if lives else ())
            at = scope.end if at_end else scope.start + seconds
            found += scope.prometheus.query(f"{function}({series}{span(seconds)})", at)
        return found


def _place(life: Presence) -> _Place:
    return *life.pod, life.labels.get("node", "")


def _naming(name: str, lives: list[Presence]) -> Iterator[str]:
    for label in _NAMED_BY[name.partition("_")[0]]:
        yield any_of(label, (each.labels.get(label, "") for each in lives))
