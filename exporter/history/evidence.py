"""Reads what samples showed about each limit, for each slice of the window and over all replicas."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, get_args

from exporter.analysis.model import sums
from exporter.analysis.model.curve import State
from exporter.history.fleet import GaugedAdvice, LimitEvidence, WorkloadHistory
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope, span
from exporter.kube.kinds import WorkloadName

_FEWEST_SLICES, _MOST_SLICES = 12, 744  # a month still has one for each hour
_SHORTEST_SLICE_SECONDS = 300
_SHORTEST_WINDOW_SECONDS = 900
_START_UP_SECONDS = 300
_STATES: dict[str, State] = {state: state for state in get_args(State) if state != "insufficient"}
_LEVELS = {"container": ("container",), "pod": ()}  # with the labels that name a limit in its workload


class _Slice(NamedTuple):
    workload: WorkloadName
    container: str | None
    end: float


def evidence_scope(scope: Scope) -> Scope:
    """The sampler takes turns, so a brief window may hold no samples of a container."""
    return replace(scope, seconds=max(scope.seconds, _SHORTEST_WINDOW_SECONDS))


def slice_count(window_seconds: float) -> int:
    """Hours, or in a short window less."""
    most = min(_MOST_SLICES, window_seconds // _SHORTEST_SLICE_SECONDS)
    return int(max(1, min(most, max(_FEWEST_SLICES, window_seconds // 3600))))


def evidence_slice_seconds(window_seconds: float) -> float:
    seconds = max(window_seconds, _SHORTEST_WINDOW_SECONDS)
    return seconds / slice_count(seconds)


def has_evidence(scope: Scope) -> str:
    """An expression with a series for each limit of which samples may tell something."""
    names = [f"{level}_{name}" for level in _LEVELS for name in (sums.SAMPLED, "recommended_limit_cores")]
    return " or ".join(
        scope.over("present_over_time", name) for name in [*names, "container_recommendation_info"]
    )


def read_evidence(scope: Scope, workloads: Mapping[WorkloadName, WorkloadHistory]) -> None:
    """Fills in their `evidence`."""

    def limit_of(piece: _Slice) -> LimitEvidence:
        return workloads[piece.workload].evidence.setdefault(piece.container, LimitEvidence())

    slices = _Slices(scope.only(workloads))
    for piece, counts in slices.counts().items():
        if piece.workload in workloads:
            limit_of(piece).sums[piece.end] = sums.EvidenceSums.of(counts)
    counted_from = {
        (name, container): min(limit.sums)
        for name, workload in workloads.items()
        for container, limit in workload.evidence.items()
    }
    # Gauges count only for the time before there were counters, and they are dear to read.
    older = {
        piece.workload
        for piece in slices.gauged()
        if piece.workload in workloads and piece.end < counted_from.get(piece[:2], math.inf)
    }
    for piece, advice in _Slices(scope.only(older)).gauges(steady=True).items() if older else ():
        if piece.workload in older:
            limit_of(piece).gauges[piece.end] = advice
    if young := {name for name in older if not workloads[name].evidence}:
        for piece, advice in _Slices(scope.only(young)).gauges(steady=False).items():
            if piece.workload in young:
                limit_of(piece).gauges[piece.end] = advice
                limit_of(piece).is_of_start_up = True


class _Slices:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._by = scope, scope.selection.by
        self._step = scope.seconds / slice_count(scope.seconds)
        self._interval = scope.longest_scrape_seconds

    def counts(self) -> dict[_Slice, list[sums.Count]]:
        found = defaultdict(list)
        for level, own in _LEVELS.items():
            for name in sums.NAMES:
                # `max`, as two jobs or two servers may scrape one agent.
                grown = self._over("increase", f"{level}_{name}")
                once = f"max {self._by('pod', 'instance', 'cores', *own)} ({grown})"
                read = list(self._read(f"sum {self._by('cores', *own)} ({self._narrow(once)}) > 0"))
                if name == sums.SAMPLED and not read:
                    break
                for piece, labels, value in read:
                    found[piece].append((name, labels.get("cores"), value))
        return found

    def gauged(self) -> Iterator[_Slice]:
        """The slices in which gauges advised."""
        for level, own in _LEVELS.items():
            names = [f"{level}_recommended_limit_cores", *["container_recommendation_info"] * bool(own)]
            present = " or ".join(self._over("present_over_time", name) for name in names)
            yield from (piece for piece, _, _ in self._read(f"group {self._by(*own)} ({present})"))

    def gauges(self, *, steady: bool) -> dict[_Slice, GaugedAdvice]:
        """They are all that older agents wrote. A slice's median passes over a moment's odd advice."""
        found: dict[_Slice, GaugedAdvice] = defaultdict(GaugedAdvice)
        mask = f" unless {self._scope.selection.same_pod} ({self._starting()})" * steady

        def neediest(expression: str, *kept: str) -> Iterator[tuple[_Slice, Labels, float]]:
            return self._read(f"max {self._by(*kept)} ({self._narrow(f'({expression}){mask}')})")

        states = self._over("count_over_time", "container_recommendation_info")
        curve = self._median("container_predicted_stall_ratio", 'limit_factor=~"[0-9]+([.][0-9]+)?"')
        shared = self._over("present_over_time", "container_cause", 'cause="shared_limit"')
        same_container = f"on ({self._scope.selection.cluster}, namespace, pod, container)"
        for level, own in _LEVELS.items():
            name = f"{level}_recommended_limit_cores"
            for piece, _, cores in neediest(self._median(name), *own):
                found[piece].limit_cores = cores
            # Where the pod's limit binds, its containers carry the state and the curve of that limit.
            join = "unless" if own else "and"
            of_level = f"{join} {same_container} {shared}"
            for piece, labels, scrapes in neediest(f"{states} {of_level}", *own, "state"):
                state = _STATES.get(labels.get("state", ""))
                if state and scrapes * self._interval > found[piece].seconds:
                    found[piece].state, found[piece].seconds = state, scrapes * self._interval
            if not any(bool(piece.container) == bool(own) for piece in found):
                continue
            for piece, _, scrapes in neediest(self._over("count_over_time", name), *own):
                found[piece].seconds = max(found[piece].seconds, scrapes * self._interval)
            for piece, labels, ratio in neediest(f"{curve} {of_level}", *own, "limit_factor"):
                found[piece].stall_by_factor[float(labels["limit_factor"])] = ratio
            advised = f"{self._median(f'{level}_quota_cores')} and {self._scope.selection.same_pod} {states}"
            for piece, _, cores in neediest(advised, *own):
                if piece in found:
                    found[piece].quota_cores = cores
        return found

    def _starting(self) -> str:
        """Pods of services whose advice in a slice stood no longer than their start-up."""
        services, by_pod = 'workload_kind!~"Job|CronJob"', self._by("pod")
        scrapes = self._over("count_over_time", "pod_ready", services)
        ready = self._over("sum_over_time", "pod_ready", services)
        unready = f"max {by_pod} ({scrapes} - {ready})"
        advised = f"max {by_pod} ({self._over('count_over_time', 'container_recommendation_info')})"
        before = f"{self._scope.series('pod_ready')} offset {round(self._step) + _START_UP_SECONDS}s"
        brief = f"{advised} <= {unready} + {_START_UP_SECONDS / self._interval:.1f}"
        return f"{brief} and ({unready} > 0 or {unready} unless max {by_pod} ({before}))"

    def _over(self, function: str, name: str, *matchers: str) -> str:
        return f"{function}({self._scope.series(name, *matchers)}{span(self._step)})"

    def _median(self, name: str, *matchers: str) -> str:
        return f"quantile_over_time(0.5, {self._scope.series(name, *matchers)}{span(self._step)})"

    def _narrow(self, expression: str) -> str:
        return self._scope.selection.narrow(expression, self._step)

    def _read(self, expression: str) -> Iterator[tuple[_Slice, Labels, float]]:
        for labels, points in self._scope.slices(expression, self._step):
            workload = self._scope.selection.workload_of(labels)
            yield from (
                (_Slice(workload, labels.get("container"), at), labels, value) for at, value in points
            )
