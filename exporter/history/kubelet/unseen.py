"""Finds the pods that ran, and that only one of cAdvisor and kube-state-metrics has seen."""

from collections.abc import Mapping

from exporter.history.kubelet.owners import Listed
from exporter.history.kubelet.series import (
    IS_TRUE,
    OF_CONTAINERS,
    OWNER,
    READY,
    USAGE,
    KubeletSelection,
    PodName,
    of_pods,
)
from exporter.history.pods import RECENT_SECONDS
from exporter.history.scope import Scope

_LINGERING_SECONDS = 120  # cAdvisor still has a pod for a while after the API server has deleted it


def due_seconds(scope: Scope) -> float:
    """A pod that was ready for longer should have been scraped."""
    return min(RECENT_SECONDS, scope.seconds / 2)


def unnamed(scope: Scope, selection: KubeletSelection, agents_pods: str, *, is_down: bool) -> list[PodName]:
    """Those that run now. While kube-state-metrics `is_down`, that is all of them."""
    narrowing = selection.labels.keys() - selection.of_cluster.keys() - {"namespace"}
    if selection.of_pods or narrowing:  # nothing says whether they would be chosen
        return []
    counted, same = scope.series(USAGE, *OF_CONTAINERS, 'pod!=""'), selection.same_pod
    running = f"last_over_time({counted}[{_LINGERING_SECONDS}s]) and {counted} offset {RECENT_SECONDS}s"
    named = f"present_over_time({scope.series(OWNER)}[{RECENT_SECONDS + _LINGERING_SECONDS}s])"
    known = f"unless {same} {agents_pods}" + f" unless {same} {named}" * (not is_down)
    return [
        selection.pod_of(labels) for labels, _ in scope.query(f"group {selection.by()} ({running}) {known}")
    ]


def were_ready(scope: Scope, selection: KubeletSelection, ended: Mapping[PodName, Listed]) -> list[PodName]:
    """Of pods without usage. Most of those never started, or had finished before the window."""
    long = {
        pod: each.end - each.start
        for pod, each in ended.items()
        if each.end - each.start > due_seconds(scope)
    }
    if not long:
        return []
    own = of_pods(scope, {pod: ended[pod].workload for pod in long})
    ready = own.matching(IS_TRUE).over("avg_over_time", READY)
    shares = {
        selection.pod_of(labels): share for labels, share in scope.query(f"max {selection.by()} ({ready})")
    }
    return [pod for pod, seconds in long.items() if shares.get(pod, 0) * seconds > due_seconds(scope)]
