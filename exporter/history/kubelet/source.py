"""cAdvisor and kube-state-metrics as one source, for whatever the agents have not measured."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property

from exporter.history.agents import PATIENCE_SECONDS
from exporter.history.fleet import WorkloadHistory
from exporter.history.kubelet import filling, missing
from exporter.history.kubelet.containers import CounterReading, read_runs
from exporter.history.kubelet.nodes import read_nodes
from exporter.history.kubelet.owners import Listed, Owners
from exporter.history.kubelet.runs import Run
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
from exporter.history.kubelet.specs import Spec, read_alive, read_ended
from exporter.history.pods import RECENT_SECONDS
from exporter.history.scope import Scope
from exporter.history.selection import any_of
from exporter.history.usage import UsageQueries, slope
from exporter.kube.kinds import WorkloadName, kind_of
from exporter.kube.surroundings import Node

_USUAL_PERIOD_SECONDS = 0.1  # the kubelet's, unless a feature gate lets it have another

_Runs = dict[PodName, dict[str, Run]]  # by container


class Kubelet:
    def __init__(self, of_agents: Scope, known: Collection[WorkloadName]) -> None:
        """`known` are the workloads that the agents have seen."""
        chosen = of_agents.selection
        self._selection = KubeletSelection(*(getattr(chosen, each.name) for each in fields(chosen)))
        self.scope = Scope(of_agents.prometheus, self._selection, of_agents.seconds)
        self._agents_pods, self._known = of_agents.series("pod_info"), known
        self._owners = Owners(self.scope, self._selection, known)
        is_usable = self._owners.pod_counts and missing.has_usage_and_requests(self.scope)
        self.pod_counts: Mapping[WorkloadName, int] = self._owners.pod_counts if is_usable else {}
        self.unseen_pods = self._unnamed() if is_usable else []  # they run, and nothing tells how

    def nodes(self) -> list[Node]:
        clusters = {name.cluster for name in self.pod_counts}
        return (
            [each for each in read_nodes(self.scope, self._selection) if each.cluster in clusters]
            if clusters
            else []
        )

    def fill(self, workloads: Mapping[WorkloadName, WorkloadHistory]) -> None:
        """It changes them only once everything has been read."""
        names = workloads.keys() & self.pod_counts.keys()
        listed = self._owners.pods(names) if names else {}
        listed = {
            pod: each
            for pod, each in listed.items()
            if filling.may_lack(workloads[each.workload], pod.pod, each)
        }
        if not listed:
            return
        scope = self._scope_of(listed)
        specs = read_alive(scope, self._selection, self._last_scrapes - 1.5 * scope.longest_scrape_seconds)
        found = read_runs(scope, self._selection, listed)
        runs: _Runs = {pod: {} for pod in listed}
        for (pod, container), run in found.items():
            runs[pod][container] = run
        listed = {
            pod: each
            for pod, each in listed.items()
            if (runs[pod] or self._holds_room(specs.get(pod)))
            and filling.is_missed(workloads[each.workload], pod.pod, runs[pod], is_alive=pod in specs)
        }
        if not listed:
            return
        CounterReading(self._scope_of(listed), self._selection, found)
        typical = self._typical(listed, runs, specs)
        for pod, each in listed.items():
            workload, spec = workloads[each.workload], specs.get(pod) or typical[each.workload]
            filling.fill(workload, pod.pod, each, runs[pod], spec, self._period_seconds)
            is_counted = any(run.recent_cores is not None for run in runs[pod].values())
            is_due = spec.is_ready and each.end - each.start > min(RECENT_SECONDS, scope.seconds / 2)
            if is_due and not (
                is_counted or workload.pods[pod.pod].has_agent or "container" in self._selection.labels
            ):
                self.unseen_pods.append(f"{pod.namespace}/{pod.pod}")

    def usage(self, histories: Sequence[WorkloadHistory], step: int) -> Iterator[UsageQueries]:
        for are_jobs in (False, True):
            groups = {
                each.name: [
                    PodName(*each.name[:2], name) for name, pod in each.pods.items() if pod.is_filled_in
                ]
                for each in histories
                if kind_of(each.name.workload_kind).is_job == are_jobs
            }
            if any(groups.values()):
                yield self._usage(groups, step, are_jobs=are_jobs)

    def _usage(
        self, groups: Mapping[WorkloadName, list[PodName]], step: int, *, are_jobs: bool
    ) -> UsageQueries:
        scope, selection = of_pods(self.scope, groups.values()), self._selection
        owners = {pod: name for name, pods in groups.items() for pod in pods}
        counter = scope.series(USAGE, *OF_CONTAINERS)  # a restart begins a new `id`
        rates = slope(counter, step) if are_jobs else f"rate({counter}[{step}s])"
        unready = f"max {selection.by()} (min_over_time({scope.series(READY, IS_TRUE)}[{step}s]) == 0)"
        return UsageQueries(
            lambda labels: owners.get(selection.pod_of(labels)),
            f"round(max {selection.by('container', 'id')} ({rates}), 0.001)",
            None if are_jobs else unready,
        )

    def _holds_room(self, spec: Spec | None) -> bool:
        """Where agents run, a pod that has not started yet is theirs to tell of."""
        return bool(spec and (spec.is_ready or (spec.node and not self._known)))

    def _typical(
        self, listed: Mapping[PodName, Listed], runs: _Runs, alive: Mapping[PodName, Spec]
    ) -> dict[WorkloadName, Spec]:
        """Of each workload's last pod. It stands in for the ended ones, of which there may be thousands."""

        def lateness(pod: PodName) -> tuple[bool, float, str]:
            return pod in alive, max((run.end for run in runs[pod].values()), default=0), pod.pod

        last = {listed[pod].workload: pod for pod in sorted(listed, key=lateness)}
        specs = {**alive, **read_ended(self.scope, self._selection, set(last.values()) - alive.keys())}
        return {
            name: replace(specs[pod], is_alive=False, is_ready=None, node="") for name, pod in last.items()
        }

    def _scope_of(self, pods: Mapping[PodName, Listed]) -> Scope:
        groups: dict[WorkloadName, list[PodName]] = defaultdict(list)
        for pod, each in pods.items():
            groups[each.workload].append(pod)
        if self._known or not self._owners.are_whole_namespaces(groups):
            return of_pods(self.scope, groups.values())
        return self.scope.matching(any_of("namespace", (name.namespace for name in groups)))

    def _unnamed(self) -> list[str]:
        """The pods that cAdvisor has counted for a while, and of which kube-state-metrics says nothing."""
        selection, scope = self._selection, self.scope
        if (
            selection.of_pods
            or selection.labels.keys() - selection.of_nodes.keys() - {"namespace"}
            or "node" in selection.labels
        ):
            return []
        counted, same = scope.series(USAGE, *OF_CONTAINERS, 'pod!=""'), selection.same_pod
        named = f"present_over_time({scope.series(OWNER)}[{PATIENCE_SECONDS}s])"
        running = f"group {selection.by()} ({counted} and {counted} offset {RECENT_SECONDS}s)"
        pods = (
            selection.pod_of(labels)
            for labels, _ in scope.query(f"{running} unless {same} {named} unless {same} {self._agents_pods}")
        )
        clusters = {name.cluster for name in self.pod_counts}
        return [f"{pod.namespace}/{pod.pod}" for pod in pods if pod.cluster in clusters]

    @cached_property
    def _last_scrapes(self) -> float:
        """When kube-state-metrics was last scraped, in the cluster where that is longest ago."""
        every = KubeletSelection(None, self._selection.of_nodes, self._selection.cluster_label).series(OWNER)
        found = self.scope.query(f"min(max by ({self._selection.cluster}) (timestamp({every})))")
        return next((at for _, at in found), self.scope.end)

    @cached_property
    def _period_seconds(self) -> float:
        found = self.scope.query(f"max({self.scope.series('container_spec_cpu_period')})")
        return next((microseconds / 1e6 for _, microseconds in found if microseconds), _USUAL_PERIOD_SECONDS)
