"""Reads what each cgroup lost and used, under each setting that it had."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from exporter.history.counters import Presence, SeriesKey, by_key, key_of, read_presence
from exporter.history.edges import Edges
from exporter.history.fleet import Setting, Stretch
from exporter.history.growth import Increase, read_growth, seen_seconds
from exporter.history.prometheus import Labels
from exporter.history.resizes import SETTINGS, Level, read_pieces
from exporter.history.scope import Scope
from exporter.kube.kinds import WorkloadName

_NONE = Increase(0.0)
_WHILE_LIMITED = ("stalled_seconds_total", "quota_cores")


class CgroupName(NamedTuple):
    workload: WorkloadName
    pod: str
    container: str | None


class Cgroup(NamedTuple):
    stretches: tuple[Stretch, ...]
    lives: list[Presence]  # of its series
    was_reset: bool  # its usage began again


class _Gauge(NamedTuple):
    last: dict[SeriesKey, float]
    changed: set[SeriesKey]


def name_of(scope: Scope, labels: Labels, level: Level) -> CgroupName:
    """A scrape can put its own `container` label on the series of a pod."""
    container = labels.get("container", "") if level == "container" else None
    return CgroupName(scope.selection.workload_of(labels), labels.get("pod", ""), container)


def read_cgroups(scope: Scope, level: Level, *, with_settings: bool = True) -> dict[CgroupName, Cgroup]:
    present = {key_of(each.labels): each for each in read_presence(scope, f"{level}_stalled_seconds_total")}
    if not present:
        return {}
    stalled, used = (
        read_growth(scope, f"{level}_{name}_seconds_total", present) for name in ("stalled", "usage")
    )
    gauges = [_read_gauge(scope, name, present) for name in SETTINGS[level] if with_settings]
    amounts = [each.last for each in gauges]
    names = {key: name_of(scope, each.labels, level) for key, each in present.items()}
    wholes = {
        key: _stretch(
            scope,
            Setting(*(values.get(key) for values in amounts)),
            each,
            stalled.get(key, _NONE),
            used.get(key, _NONE),
        )
        for key, each in present.items()
    }
    renewed = {key for key, increase in used.items() if increase.resets}
    pieces = {}
    if with_settings:
        resized = {key for each in gauges for key in each.changed}
        now = scope.last(1.5 * scope.longest_scrape_seconds)
        running, limited = (now.over("last_over_time", f"{level}_{name}") for name in _WHILE_LIMITED)
        resized |= amounts[-1].keys() & by_key(scope.query(f"{running} unless {limited}"))  # it was removed
        # A limit is added or removed with a new cgroup, whose usage starts again.
        wanted = (resized | renewed | _unplaced(names, present, wholes)) & present.keys()
        pieces = read_pieces(scope, level, wanted, present)

    found: dict[CgroupName, list[tuple[str, Stretch]]] = defaultdict(list)
    lives: dict[CgroupName, list[Presence]] = defaultdict(list)
    for key, whole in wholes.items():
        node = present[key].labels.get("node", "")
        found[names[key]] += [(node, each) for each in _shared_out(whole, pieces.get(key, []))]
        lives[names[key]].append(present[key])
    reset = {names.get(key) for key in renewed}
    return {
        name: Cgroup(_without_duplicates(each), lives[name], name in reset) for name, each in found.items()
    }


def _read_gauge(scope: Scope, name: str | None, lives: Mapping[SeriesKey, Presence]) -> _Gauge:
    if name is None:
        return _Gauge({}, set())
    edges = Edges(scope, lives.values())
    # With its zeros, the reply also tells which series there are to look for.
    changes = by_key(scope.query(scope.over("changes", name) + " > 0" * (not edges.are_cheaper)))
    wanted = [each for key, each in lives.items() if key in changes or not edges.are_cheaper]
    return _Gauge(by_key(edges.last(name, wanted)), {key for key, count in changes.items() if count})


def _stretch(
    scope: Scope, setting: Setting, presence: Presence, stalled: Increase, used: Increase
) -> Stretch:
    """A counter that stays at 0 shows no resets, so the two may have grown for different times."""
    seen, busy = seen_seconds(presence, stalled if stalled.amount else used), seen_seconds(presence, used)
    if not seen:
        return Stretch(setting, presence.start, presence.end, 0, 0, 0)
    # A series that fills the window also ran before its first sample and after its last.
    lived = scope.seconds if seen + 1.5 * presence.scrape_seconds > scope.seconds else seen
    return Stretch(
        setting,
        presence.start,
        presence.end,
        lived,
        stalled.amount * lived / seen,
        used.amount * lived / (busy or seen),
    )


def _unplaced(
    names: Mapping[SeriesKey, CgroupName],
    present: Mapping[SeriesKey, Presence],
    wholes: Mapping[SeriesKey, Stretch],
) -> set[SeriesKey]:
    """Lives within one slice, where their order matters: a name has several, or its replicas differ."""
    series = Counter(names.values())
    settings: dict[tuple[WorkloadName, str | None], set[Setting]] = defaultdict(set)
    for key, name in names.items():
        settings[name.workload, name.container].add(wholes[key].setting)
    return {
        key
        for key, name in names.items()
        if not present[key].is_placed
        and (series[name] > 1 or len(settings[name.workload, name.container]) > 1)
    }


def _shared_out(whole: Stretch, pieces: list[Stretch]) -> list[Stretch]:
    """What the pieces miss around a change goes to the first, so that the totals stay as they are."""
    if not pieces:
        return [whole]
    later = pieces[1:]
    first = replace(
        pieces[0],
        seen_seconds=max(0, whole.seen_seconds - sum(each.seen_seconds for each in later)),
        stalled_seconds=max(0, whole.stalled_seconds - sum(each.stalled_seconds for each in later)),
        used_seconds=max(0, whole.used_seconds - sum(each.used_seconds for each in later)),
    )
    return [first, *later]


def _without_duplicates(stretches: Collection[tuple[str, Stretch]]) -> tuple[Stretch, ...]:
    """One name has several series after a new agent, which add up, and with two scrapes, which do not."""
    kept, covered_until = [], dict[str, float]()
    for node, each in sorted(stretches, key=lambda pair: (pair[1].start, -pair[1].end)):
        new_seconds = each.end - max(each.start, covered_until.get(node, each.start))
        if node not in covered_until or new_seconds >= each.end - each.start:
            kept.append(each)
        elif new_seconds > 0:
            share = new_seconds / (each.end - each.start)
            figures = (share * each.seen_seconds, share * each.stalled_seconds, share * each.used_seconds)
            kept.append(Stretch(each.setting, each.end - new_seconds, each.end, *figures))
        covered_until[node] = max(each.end, covered_until.get(node, each.end))
    return tuple(sorted(kept, key=lambda each: each.end))
