"""Finds the workloads that kube-state-metrics has seen, under the names that the agent would give them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from exporter.history.counters import Presence, read_presence
from exporter.history.kubelet.series import OWNER, KubeletSelection, PodName, like
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope, span
from exporter.history.selection import any_of, matcher
from exporter.kube.kinds import WorkloadName
from exporter.kube.origins import cronjob_of

_NO_OWNER = ("", "<none>", "Node")  # the second is from older versions, and the third of a static pod
# For each kind that a workload makes on its way to pods: the metric of its owner, its label, and those kinds.
_BETWEEN = {
    "ReplicaSet": ("kube_replicaset_owner", "replicaset", ("Deployment", "Rollout")),
    "Job": ("kube_job_owner", "job_name", ("CronJob",)),
    "ReplicationController": (
        "kube_replicationcontroller_owner",
        "replicationcontroller",
        ("DeploymentConfig",),
    ),
}
_OF_A_DEPLOYMENT = re.compile(r"(.+)-[bcdfghjklmnpqrstvwxz2456789]{6,10}")  # a template's hash has no vowel


class Listed(NamedTuple):
    """A pod, for as long as the API server had it. That includes the time before and after it ran."""

    workload: WorkloadName
    start: float
    end: float


class Owners:
    def __init__(self, scope: Scope, selection: KubeletSelection, known: Collection[WorkloadName]) -> None:
        """`known` are the agents' workloads. If there are any, other clusters are left out."""
        self._scope, self._selection = scope, selection
        clusters = {name.cluster for name in known}
        counts = Counter[WorkloadName]()  # by a pod's own controller
        self.other_clusters: set[str] = set()
        for labels, pods in scope.query(self._counting()):
            if (controller := self._controller(labels)).cluster in clusters or not clusters:
                counts[controller] += round(pods)
            else:
                self.other_clusters.add(controller.cluster)
        parents = self._parents(counts.keys() - known)
        self._workloads = {each: parents.get(each, each) for each in counts}
        self._controllers: dict[WorkloadName, list[str]] = defaultdict(list)
        self.pod_counts = Counter[WorkloadName]()
        for controller, name in self._workloads.items():
            if selection.has(name):
                self._controllers[name].append(controller.workload)
                self.pod_counts[name] += counts[controller]
        self._in_namespace = Counter(name.namespace for name in set(self._workloads.values()))

    def pods(self, names: Collection[WorkloadName], note: Callable[[Labels], None]) -> dict[PodName, Listed]:
        """`note` is shown the labels of each series."""
        found: dict[PodName, Listed] = {}
        # A pod has a series for each of its owners. That of its controller comes last, and so wins.
        for each in sorted(self._presence(names), key=lambda each: _is_controlled(each.labels)):
            if name := self._workloads.get(self._controller(each.labels)):
                pod = self._selection.pod_of(each.labels)
                other = found.get(pod, each)
                found[pod] = Listed(name, min(each.start, other.start), max(each.end, other.end))
                note(each.labels)
        return {pod: each for pod, each in found.items() if each.workload in names}

    def are_whole_namespaces(self, names: Collection[WorkloadName]) -> bool:
        counts = Counter(name.namespace for name in names)
        return all(count == self._in_namespace[namespace] for namespace, count in counts.items())

    def _presence(self, names: Collection[WorkloadName]) -> Iterator[Presence]:
        namespaces = any_of("namespace", (name.namespace for name in names))
        choices: list[tuple[str, ...]] = [()]
        if not self.are_whole_namespaces(names):
            bare = [[name.workload] for name in names if name.workload_kind == "Pod"]
            choices = [(like("owner_name", [self._controllers[name] for name in names]),)]
            choices += [(like("pod", bare),)] if bare else []
        for choice in choices:
            scope = replace(self._scope, matchers=(namespaces, *choice))
            every = scope.over("present_over_time", OWNER)
            narrowed = self._selection.narrow(every, scope.seconds)
            chosen = [] if narrowed == every else scope.query(f"group {self._selection.by()} ({narrowed})")
            pods = {self._selection.pod_of(labels) for labels, _ in chosen}
            for each in read_presence(scope, OWNER):
                if narrowed == every or self._selection.pod_of(each.labels) in pods:
                    yield each

    def _counting(self) -> str:
        def seen(*matchers: str) -> str:
            every = f"present_over_time({self._scope.series(OWNER, *matchers)}{span(self._scope.seconds)})"
            return self._selection.narrow(every, self._scope.seconds)

        nobody = "|".join(_NO_OWNER)
        controlled = seen(matcher("owner_kind", nobody, "!~"), 'owner_is_controller!="false"')
        bare = seen(matcher("owner_kind", nobody, "=~")), seen('owner_is_controller="false"')
        by_owner = f"by ({self._selection.cluster}, namespace, owner_kind, owner_name)"
        return f"count {by_owner} ({controlled}) or group {self._selection.by()} (({bare[0]}) or ({bare[1]}))"

    def _controller(self, labels: Labels) -> WorkloadName:
        cluster, namespace, pod = self._selection.pod_of(labels)
        if _is_controlled(labels):
            return WorkloadName(cluster, namespace, labels.get("owner_name", ""), labels["owner_kind"])
        return WorkloadName(cluster, namespace, pod, "Pod")

    def _parents(self, controllers: Collection[WorkloadName]) -> dict[WorkloadName, WorkloadName]:
        found = {
            each: each._replace(workload=cronjob, workload_kind="CronJob")
            for each in controllers
            if each.workload_kind == "Job"
            and (cronjob := cronjob_of(each.workload, self._scope.start, self._scope.end))
        }
        for kind in _BETWEEN:
            # Most still exist. Only those that are gone need a look at the whole window.
            for is_now in (True, False):
                if missing := {each for each in controllers if each.workload_kind == kind} - found.keys():
                    found |= self._read_parents(kind, missing, is_now=is_now)
        for each in controllers:  # where ReplicaSets are not exported
            if each.workload_kind == "ReplicaSet" and (match := _OF_A_DEPLOYMENT.fullmatch(each.workload)):
                found.setdefault(each, each._replace(workload=match[1], workload_kind="Deployment"))
        return found

    def _read_parents(
        self, kind: str, children: Collection[WorkloadName], *, is_now: bool
    ) -> dict[WorkloadName, WorkloadName]:
        metric, label, kinds = _BETWEEN[kind]
        scope, ordered, found = self._scope, sorted(children), dict[WorkloadName, WorkloadName]()
        for some in (ordered[first : first + 500] for first in range(0, len(ordered), 500)):
            series = scope.series(metric, any_of(label, (each.workload for each in some)))
            by = f"by ({self._selection.cluster}, namespace, {label}, owner_kind, owner_name)"
            seen = series if is_now else f"present_over_time({series}{span(scope.seconds)})"
            for labels, _ in scope.query(f"group {by} ({seen})"):
                parent = self._controller(labels)
                if (child := parent._replace(workload=labels[label], workload_kind=kind)) in children:
                    # One that was orphaned or adopted has a series for each state.
                    found[child] = parent if parent.workload_kind in kinds else found.get(child, child)
        return found


def _is_controlled(labels: Labels) -> bool:
    return labels.get("owner_kind", "") not in _NO_OWNER and labels.get("owner_is_controller") != "false"
