"""Reads a few series in fine steps, where it matters when exactly they began, ended or changed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from exporter.history.counters import Presence, SeriesKey, key_of, slice_seconds
from exporter.history.fleet import Setting, Stretch
from exporter.history.scope import Scope, span
from exporter.history.selection import any_of

Level = Literal["container", "pod"]

# The metrics behind a Setting. A pod has only a quota.
SETTINGS: dict[Level, tuple[str | None, ...]] = {
    "container": ("container_request_cores", "container_limit_cores", "container_quota_cores"),
    "pod": (None, None, "pod_quota_cores"),
}

# The steps are as fine as these points allow, within these numbers of steps in the window.
_POINTS, _FEWEST_STEPS, _MOST_STEPS = 50_000, 240, 10_000
_MOST_SERIES = 300  # in one query

_Values = dict[float, float]  # by Unix time


def read_pieces(
    scope: Scope, level: Level, wanted: Collection[SeriesKey], present: Mapping[SeriesKey, Presence]
) -> dict[SeriesKey, list[Stretch]]:
    """For each wanted series, one stretch for each setting that it had."""
    # A query names pods, so it also returns the other series of those.
    by_pod: dict[tuple[str, str], list[Presence]] = defaultdict(list)
    for each in present.values():
        by_pod[each.pod].append(each)
    pods = [by_pod[name] for name in sorted({present[key].pod for key in wanted})]
    affordable = sum(map(_seconds, pods)) / _POINTS
    step = min(max(affordable, scope.seconds / _MOST_STEPS), scope.seconds / _FEWEST_STEPS)
    step = round(scope.longest_scrape_seconds * math.ceil(step / scope.longest_scrape_seconds), 3)

    pieces = {}
    for batch in _batches(pods, step):
        amounts = [_read(scope, name, batch, step) if name else {} for name in SETTINGS[level]]
        stalled = _read(scope, f"{level}_stalled_seconds_total", batch, step)
        used = _read(scope, f"{level}_usage_seconds_total", batch, step)
        for key in stalled.keys() & wanted & {key_of(each.labels) for each in batch}:
            settings = {at: Setting(*(each.get(key, {}).get(at) for each in amounts)) for at in stalled[key]}
            pieces[key] = list(_pieces(settings, stalled[key], used.get(key, {}), step))
    return pieces


def _seconds(series: Sequence[Presence]) -> float:
    return sum(each.counted_seconds for each in series)


def _batches(pods: Sequence[Sequence[Presence]], step: float) -> Iterator[list[Presence]]:
    """Pods that lived at about the same time go together, so that a query covers less time."""
    batch: list[Presence] = []
    for pod in sorted(pods, key=lambda pod: pod[0].start):
        if batch and (len(batch) >= _MOST_SERIES or _seconds([*batch, *pod]) > _POINTS * step):
            yield batch
            batch = []
        batch += pod
    if batch:
        yield batch


def _read(scope: Scope, name: str, batch: Sequence[Presence], step: float) -> dict[SeriesKey, _Values]:
    namespaces, pods = zip(*(each.pod for each in batch), strict=True)
    series = replace(scope, matchers=(any_of("namespace", namespaces), any_of("pod", pods))).series(name)
    first = max(scope.start + step, min(each.start for each in batch) - slice_seconds(scope))
    last = min(scope.end, max(each.end for each in batch) + slice_seconds(scope))
    start = last - max(0, last - first) // step * step
    found = scope.prometheus.query_range(f"last_over_time({series}{span(step)})", start, last + 0.001, step)
    return {key_of(labels): dict(points) for labels, points in found}


def _pieces(
    settings: Mapping[float, Setting], stalled: _Values, used: _Values, step: float
) -> Iterator[Stretch]:
    """The step in which the setting changed belongs to neither side."""
    for setting, group in groupby(settings, key=settings.__getitem__):
        times = list(group)
        steps = [
            (after - before, stalled[after] - stalled[before], used.get(after, 0) - used.get(before, 0))
            for before, after in pairwise(times)
        ]
        unbroken = [each for each in steps if min(each) >= 0 and each[0] < 1.5 * step]
        seen, lost, usage = (sum(each[index] for each in unbroken) for index in range(3))
        yield Stretch(setting, times[0] - step / 2, times[-1], seen, lost, usage)
