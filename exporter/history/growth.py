"""How much a counter grew, and in what time."""

from collections.abc import Mapping
from typing import NamedTuple

from exporter.history.counters import Presence, SeriesKey, by_key
from exporter.history.edges import Edges
from exporter.history.scope import Scope


class Increase(NamedTuple):
    amount: float
    resets: int = 0


def read_growth(scope: Scope, name: str, lives: Mapping[SeriesKey, Presence]) -> dict[SeriesKey, Increase]:
    """From each life's first sample to its last. `increase` extrapolates, so it is only for resets."""
    edges = Edges(scope, lives.values())
    resets = by_key(scope.query(f"{scope.over('resets', name)} > 0"))
    if edges.are_cheaper:
        unbroken = [each for key, each in lives.items() if key not in resets]
        first, last = by_key(edges.first_of_counter(name, unbroken)), by_key(edges.last(name, unbroken))
        plain = {key: last[key] - first[key] for key in last.keys() & first.keys()}
    else:
        grown = f"{scope.over('max_over_time', name)} - {scope.over('min_over_time', name)} > 0"
        plain = by_key(scope.query(grown))
    growth = {key: Increase(amount) for key, amount in plain.items() if amount > 0}
    again = by_key(edges.whole("increase", name, [lives[key] for key in resets.keys() & lives.keys()]))
    return growth | {key: Increase(max(0.0, again[key]), round(resets[key])) for key in resets.keys() & again}


def seen_seconds(presence: Presence, growth: Increase) -> float:
    """The time in which the counter grew by that amount."""
    interval, counted = presence.scrape_seconds, presence.counted_seconds
    if growth.resets:  # the time between its lives is none of it, and `increase` adds about half a scrape
        return max(interval, counted - growth.resets * interval + interval / 2)
    # A counter goes on growing through failed scrapes.
    lasted = presence.end - presence.start
    return lasted if abs(lasted - counted) > 0.99 * interval else counted
