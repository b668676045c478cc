"""Reads each container's life and counters from cAdvisor, and its amounts from kube-state-metrics."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from exporter.history.counters import Presence, read_presence
from exporter.history.fleet import Setting
from exporter.history.kubelet.runs import Growth, Run
from exporter.history.kubelet.series import (
    AMOUNTS,
    CPU,
    OF_CONTAINERS,
    OF_PODS,
    PERIODS,
    THROTTLED,
    USAGE,
    KubeletSelection,
    PodName,
    of_pods,
)
from exporter.history.pods import RECENT_SECONDS
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope, span
from exporter.history.usage import slope

_MOST_SLICES, _MOST_SLICES_OF_A_RESIZE = 24, 500
_SCRAPES_IN_A_SLICE = 4  # cAdvisor stamps its own samples, and not evenly
_HOUR = 3600

ContainerName = tuple[PodName, str]
_Settings = list[tuple[float, Setting]]


def read_runs(
    scope: Scope, selection: KubeletSelection, pods: Collection[PodName]
) -> dict[ContainerName, Run]:
    """Only their times."""
    series: dict[ContainerName, list[Presence]] = defaultdict(list)
    for each in read_presence(scope.matching(*OF_CONTAINERS), USAGE):
        if (pod := selection.pod_of(each.labels)) in pods:
            series[pod, each.labels["container"]].append(each)
    return {name: _run(each, scope) for name, each in series.items()}


def _run(series: list[Presence], scope: Scope) -> Run:
    """A restart begins a new series, and those add up. Two scrapes of one kubelet do not."""
    lives: dict[tuple[bool, str], list[Presence]] = defaultdict(list)
    for each in series:
        cgroup = each.labels.get("id") or each.labels.get("name")
        lives[bool(cgroup), cgroup or each.labels.get("node", "")].append(each)
    # The kubelet's /metrics/resource has the same counter, and no name for the cgroup.
    seconds = {True: 0.0, False: 0.0}
    for (is_named, _), scrapes in lives.items():
        starts, ends = zip(*(_life(each, scope) for each in scrapes), strict=True)
        # Without a name, the pods that follow each other in a StatefulSet may share one series.
        counted = max(each.counted_seconds + each.scrape_seconds for each in scrapes)
        seconds[is_named] += min(max(ends) - min(starts), math.inf if is_named else counted)
    starts, ends = zip(*(_life(each, scope) for each in series), strict=True)
    return Run(min(starts), max(ends), min(scope.seconds, max(seconds.values())), min(starts) > scope.start)


def _life(series: Presence, scope: Scope) -> tuple[float, float]:
    """As `increase` takes it: to the window's edge if it comes near, and else half a scrape further."""
    near, beyond = 1.5 * series.scrape_seconds, 0 if series.is_placed else series.scrape_seconds / 2
    start = scope.start if series.start <= scope.start + near else series.start - beyond
    return start, scope.end if series.end >= scope.end - near else series.end


class CounterReading:
    """Fills in the rest of each run."""

    def __init__(self, scope: Scope, selection: KubeletSelection, runs: Mapping[ContainerName, Run]) -> None:
        self._scope, self._selection, self._runs = scope, selection, runs
        coarse = self._slice(_MOST_SLICES)
        hourly = coarse / max(1, math.floor(coarse / _HOUR))  # a window's mean would hide a bad hour
        for run, growth in self._of_runs(USAGE, coarse):
            run.used = growth
        of_pod = {pod: growth for (pod, _), growth in self._growth(THROTTLED, OF_PODS, hourly).items()}
        for (pod, _), run in runs.items():
            run.throttled, run.pod_throttled = Growth((), hourly), of_pod.get(pod, Growth())
        for run, growth in self._of_runs(THROTTLED, hourly):
            run.throttled = growth
        for run, growth in self._of_runs(PERIODS, coarse):
            run.periods = growth
        self._read_settings(coarse)
        self._read_recent()

    def _slice(self, most: int) -> float:
        shortest = _SCRAPES_IN_A_SLICE * self._scope.longest_scrape_seconds
        return self._scope.seconds / max(1, min(most, self._scope.seconds // shortest))

    def _of_runs(self, metric: str, seconds: float) -> Iterator[tuple[Run, Growth]]:
        found = self._growth(metric, OF_CONTAINERS, seconds)
        return ((self._runs[name], growth) for name, growth in found.items() if name in self._runs)

    def _growth(self, metric: str, rows: Collection[str], seconds: float) -> dict[ContainerName, Growth]:
        sliced = self._scope.slices(self._grown(self._scope, metric, rows, seconds), seconds)
        found = {self._name(labels): Growth(points, seconds) for labels, points in sliced}
        if holed := {name for name, growth in found.items() if growth.has_holes}:
            scope = self._of(pod for pod, _ in holed)
            for labels, total in scope.query(self._grown(scope, metric, rows, scope.seconds)):
                if (name := self._name(labels)) in holed:
                    found[name] = found[name].bridged(total)
        return found

    def _grown(self, scope: Scope, metric: str, rows: Collection[str], seconds: float) -> str:
        """The cgroups of one container add up, and two scrapes of one cgroup do not."""
        named, unnamed = (
            f"increase({scope.series(metric, *rows, each)}{span(seconds)})" for each in ('id!=""', 'id=""')
        )
        by, by_cgroup = self._selection.by("container"), self._selection.by("container", "id")
        return f"sum {by} (max {by_cgroup} ({named})) or max {by} (sum without (name, image) ({unnamed}))"

    def _of(self, pods: Iterable[PodName]) -> Scope:
        """Pods that have the same name but for its last part are of one controller."""
        return of_pods(self._scope, {pod: pod.pod.rpartition("-")[0] for pod in pods})

    def _read_settings(self, seconds: float) -> None:
        found = self._settings(self._scope, seconds)
        if resized := {pod for (pod, _), each in found.items() if len(each) != 1}:
            found |= self._settings(self._of(resized), self._slice(_MOST_SLICES_OF_A_RESIZE))
        for name, settings in found.items():
            self._runs[name].settings = settings

    def _settings(self, scope: Scope, seconds: float) -> dict[ContainerName, _Settings]:
        """A new setting counts from the end of the slice that first shows it."""
        by_uid: dict[ContainerName, dict[str, dict[float, dict[str, float]]]] = defaultdict(dict)
        for side, metrics in AMOUNTS.items():
            last = " or ".join(
                f"last_over_time({scope.series(name, CPU)}{span(seconds)})" for name in metrics
            )
            for labels, points in scope.slices(
                f"max {self._selection.by('container', 'uid')} ({last})", seconds
            ):
                if (name := self._name(labels)) in self._runs:
                    stated = by_uid[name].setdefault(labels.get("uid", ""), defaultdict(dict))
                    for at, cores in points:
                        stated[at][side] = cores

        found: dict[ContainerName, _Settings] = defaultdict(list)
        for name, uids in by_uid.items():
            # The pods of a StatefulSet follow each other under one name.
            for stated in sorted(
                uids.values(), key=lambda each: (min(each, default=0), max(each, default=0))
            ):
                for at, amounts in sorted(stated.items()):
                    limit = amounts.get("limits") or None
                    setting = Setting(amounts.get("requests"), limit, limit)
                    if not found[name] or (setting != found[name][-1][1] and at >= found[name][-1][0]):
                        found[name].append((at, setting))
        return found

    def _read_recent(self) -> None:
        seconds = max(RECENT_SECONDS, _SCRAPES_IN_A_SLICE * self._scope.longest_scrape_seconds)
        recent = slope(self._scope.series(USAGE, *OF_CONTAINERS), seconds)
        for labels, cores in self._scope.query(f"max {self._selection.by('container')} ({recent})"):
            if run := self._runs.get(self._name(labels)):
                run.recent_cores = max(0, cores)

    def _name(self, labels: Labels) -> ContainerName:
        return self._selection.pod_of(labels), labels.get("container", "")
