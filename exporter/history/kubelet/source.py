"""cAdvisor and kube-state-metrics as one source, for whatever the agents have not measured."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property

from exporter.history.fleet import WorkloadHistory
from exporter.history.kubelet import missing, unseen
from exporter.history.kubelet.containers import CounterReading, read_runs
from exporter.history.kubelet.filling import Filling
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
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope
from exporter.history.selection import any_of
from exporter.history.usage import UsageQueries, slope
from exporter.kube.kinds import WorkloadName, kind_of
from exporter.kube.surroundings import Node
from exporter.words import counted

_USUAL_PERIOD_SECONDS = 0.1  # the kubelet's, unless a feature gate lets it have another

_Runs = dict[PodName, dict[str, Run]]  # by container


class Kubelet:
    def __init__(self, of_agents: Scope, known: Collection[WorkloadName]) -> None:
        """`known` are the workloads that the agents have seen."""
        chosen = of_agents.selection
        self._selection = KubeletSelection(*(getattr(chosen, each.name) for each in fields(chosen)))
        self.scope = Scope(of_agents.prometheus, self._selection, of_agents.seconds)
        self._known, self._owners = known, Owners(self.scope, self._selection, known)
        is_usable = self._owners.pod_counts and missing.has_usage_and_requests(self.scope)
        self.pod_counts: Mapping[WorkloadName, int] = self._owners.pod_counts if is_usable else {}
        self._clusters = {name.cluster for name in self.pod_counts}
        self._unseen: set[PodName] = set()
        if is_usable:
            is_down, agents_pods = self._last_scrapes is None, of_agents.series("pod_info")
            self._unseen.update(unseen.unnamed(self.scope, self._selection, agents_pods, is_down=is_down))

    @property
    def unseen_pods(self) -> list[str]:
        """Those so far that ran, and of which nothing tells how, as NAMESPACE/POD."""
        return sorted({f"{pod.namespace}/{pod.pod}" for pod in self._unseen if pod.cluster in self._clusters})

    def warnings(self) -> Iterator[str]:
        if pods := self.unseen_pods:
            yield (
                f"{counted(len(pods), 'pod')}, such as {pods[0]}, could not be measured. "
                "Check that Prometheus scrapes kube-state-metrics and the kubelet of every node."
            )
        others, agents = self._owners.other_clusters, {name.cluster for name in self._known}
        if others and not self._owners.pod_counts and "" in others | agents:
            yield (
                "The series of cAdvisor and kube-state-metrics were not used, because the label "
                f"{self._selection.cluster_label} is only on them or only on the agents' series. "
                "Give both the same value for that label."
            )

    def nodes(self) -> list[Node]:
        found = read_nodes(self.scope, self._selection) if self._clusters else ()
        return [each for each in found if each.cluster in self._clusters]

    def fill(self, workloads: Mapping[WorkloadName, WorkloadHistory], note: Callable[[Labels], None]) -> None:
        """It changes them only once everything has been read. `note` is shown the labels of each pod."""
        if not (names := workloads.keys() & self.pod_counts.keys()):
            return
        listed, filling = self._owners.pods(names, note), Filling(self.scope.seconds, self._period_seconds)
        listed = {
            pod: each
            for pod, each in listed.items()
            if filling.may_lack(workloads[each.workload], pod.pod, each)
        }
        if not listed:
            return
        scope, runs = self._scope_of(listed), _Runs({pod: {} for pod in listed})
        since = (self._last_scrapes or scope.end) - 1.5 * scope.longest_scrape_seconds
        specs, found = read_alive(scope, self._selection, since), read_runs(scope, self._selection, listed)
        for (pod, container), run in found.items():
            runs[pod][container] = run
        unknown = {pod: each for pod, each in listed.items() if pod.pod not in workloads[each.workload].pods}
        listed = {
            pod: each
            for pod, each in listed.items()
            if (runs[pod] or self._holds_room(specs.get(pod)))
            and filling.is_missed(workloads[each.workload], pod.pod, runs[pod], is_alive=pod in specs)
        }
        if listed:
            CounterReading(self._scope_of(listed), self._selection, found)
        self._note_unseen(unknown, runs, specs)
        typical = self._typical(listed, runs, specs)
        for pod, each in listed.items():
            spec = specs.get(pod) or typical[each.workload]
            filling.fill(workloads[each.workload], pod.pod, each, runs[pod], spec)

    def usage(self, histories: Sequence[WorkloadHistory], step: int) -> Iterator[UsageQueries]:
        for are_jobs in (False, True):
            owners = {
                PodName(*each.name[:2], name): each.name
                for each in histories
                if kind_of(each.name.workload_kind).is_job == are_jobs
                for name, pod in each.pods.items()
                if pod.is_filled_in
            }
            if owners:
                yield self._usage(owners, step, are_jobs=are_jobs)

    @property
    def shortest_rate_seconds(self) -> float:
        """A rate needs two samples, and cAdvisor does not stamp its own evenly."""
        return 2.5 * self.scope.longest_scrape_seconds

    def _usage(self, owners: Mapping[PodName, WorkloadName], step: int, *, are_jobs: bool) -> UsageQueries:
        scope, selection = of_pods(self.scope, owners), self._selection
        counter = scope.series(USAGE, *OF_CONTAINERS)  # a restart begins a new `id`
        seconds = max(step, round(self.shortest_rate_seconds))  # the agents may be scraped more often
        rates = slope(counter, seconds) if are_jobs else f"rate({counter}[{seconds}s])"
        unready = f"max {selection.by()} (min_over_time({scope.series(READY, IS_TRUE)}[{seconds}s]) == 0)"
        return UsageQueries(
            lambda labels: owners.get(selection.pod_of(labels)),
            f"round(max {selection.by('container', 'id')} ({rates}), 0.001)",
            None if are_jobs else unready,
        )

    def _note_unseen(
        self, pods: Mapping[PodName, Listed], runs: _Runs, alive: Mapping[PodName, Spec]
    ) -> None:
        """Of those that no agent saw."""
        if "container" in self._selection.labels:  # most pods do not have it
            return
        ended = {pod: each for pod, each in pods.items() if not (runs[pod] or pod in alive)}
        self._unseen.update(unseen.were_ready(self.scope, self._selection, ended))
        self._unseen.update(
            pod
            for pod, each in pods.items()
            if pod in alive
            and alive[pod].is_ready
            and each.end - each.start > unseen.due_seconds(self.scope)
            and all(run.recent_cores is None for run in runs[pod].values())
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
        owners = {pod: each.workload for pod, each in pods.items()}
        if self._known or not self._owners.are_whole_namespaces(set(owners.values())):
            return of_pods(self.scope, owners)
        return self.scope.matching(any_of("namespace", (pod.namespace for pod in pods)))

    @cached_property
    def _last_scrapes(self) -> float | None:
        """When kube-state-metrics was last scraped, in the cluster where that is longest ago."""
        every = self._selection.with_every_pod().series(OWNER)
        found = self.scope.query(f"min(max by ({self._selection.cluster}) (timestamp({every})))")
        return next((at for _, at in found), None)

    @cached_property
    def _period_seconds(self) -> float:
        found = self.scope.query(f"max({self.scope.series('container_spec_cpu_period')})")
        return next((microseconds / 1e6 for _, microseconds in found if microseconds), _USUAL_PERIOD_SECONDS)
