"""Builds each `Workload` from its history. It keeps little of that, so that a whole fleet fits in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from exporter.analysis.model.curve import Target
from exporter.history import usage_chart
from exporter.history.busy_time import Aim
from exporter.history.coverage import Coverage
from exporter.history.described import pod_of, replicas_of
from exporter.history.fleet import WorkloadHistory
from exporter.history.limits import LimitHistory, judge
from exporter.history.pooled import Steps, Usage, peak_of
from exporter.history.rates import agents_usage
from exporter.history.reader import FleetReader
from exporter.history.scope import Scope
from exporter.history.usage import MOST_POINTS, UsageReader, points_of
from exporter.history.usage_chart import UsageCharts
from exporter.kube import flagger
from exporter.kube.cluster import Cluster
from exporter.kube.kinds import WorkloadName
from exporter.kube.model import Pod
from exporter.kube.surroundings import Node, Surroundings
from exporter.workload.policy import Policy
from exporter.workload.workload import Workload, described

_NO_CLUSTER = Surroundings()


class Judged(NamedTuple):
    workload: Workload
    history: WorkloadHistory
    limits: dict[str | None, LimitHistory]

    @classmethod
    def of(
        cls,
        history: WorkloadHistory,
        pod: Pod,
        usage: Usage,
        around: Surroundings,
        policy: Policy,
        agents_target: Target,
        steps: Steps,
    ) -> "Judged":
        policy = policy.of(pod, around)
        uses = {name: each.use(policy.percentile / 100) for name, each in usage.items()}
        limits = judge(history, pod, uses, Aim(policy.target, agents_target), steps)
        loads = {name: each.load for name, each in limits.items() if name is None or name in pod.amounts}
        replicas = replicas_of(history, pod, around, steps.end)
        workload = Workload(
            history.name, pod, loads, replicas, policy, around, peak_of(usage), history.rests_on
        )
        return cls(workload, history, limits)


class WorkloadReader:
    def __init__(self, fleet: FleetReader, cluster: Cluster | None, policy: Policy) -> None:
        if cluster:
            fleet.require_one_cluster("a kubeconfig describes one")
        self.fleet, self.cluster, self.policy = fleet, cluster, policy.over(fleet.scope.seconds)
        self.charts: UsageCharts | None = None  # filled in if a caller sets it
        self.coverage = Coverage(fleet, cluster)
        self._names = set(fleet.names)
        self._doubts: dict[WorkloadName, float] = {}  # with the most that a container can have been stalled

    @cached_property
    def steps(self) -> Steps:
        """Not before the first pods have been read, as they show how often Prometheus scrapes."""
        return Steps.of(self.fleet.scope, self.fleet.shortest_rate_seconds)

    @property
    def warnings(self) -> list[str]:
        return [
            *self.fleet.warnings,
            *self.coverage.warnings(),
            *(self.cluster.warnings if self.cluster else ()),
        ]

    @property
    def lacking_an_agent(self) -> list[str]:
        """The workloads so far that a limit may stall where no agent runs, the most throttled first."""
        ranked = sorted(self._doubts, key=lambda name: (-self._doubts[name], name))
        first = 0 if len(self.fleet.clusters) > 1 else 1
        return ["/".join(name[first:3]) for name in ranked]

    def nodes(self) -> list[Node]:
        return self.cluster.nodes(self.fleet.nodes) if self.cluster else self.fleet.nodes

    def __iter__(self) -> Iterator[Judged]:
        for scope, part in self.fleet.parts():
            histories = {each.name: each for each in part}
            points = {name: points_of(each, self.steps) for name, each in histories.items()}
            for _, names in scope.split(points, MOST_POINTS):
                yield from self._batch(scope, [histories[name] for name in names])

    def _batch(self, scope: Scope, histories: Sequence[WorkloadHistory]) -> Iterator[Judged]:
        arounds = {
            each.name: self.cluster.around(each.name) if self.cluster else _NO_CLUSTER for each in histories
        }
        pods = {
            each.name: described(pod_of(each.name, each.newest()), arounds[each.name]) for each in histories
        }
        sampled = [each.name for each in histories if each.evidence]  # only their limits can fall
        measured = [each for each in histories if each.rests_on != "cadvisor"]
        sources = [agents_usage(scope, self.steps.seconds, measured, sampled)] if measured else []
        sources += self.fleet.kubelet.usage(histories, self.steps.seconds)
        whole_pods = {name for name, pod in pods.items() if None in pod.amounts}
        usage = UsageReader(scope.prometheus, self.steps, sources).usage(histories, whole_pods)
        for each in histories:
            if self.charts is not None:
                self.charts |= usage_chart.charts(each, usage[each.name])
            yield self._judged(each, pods[each.name], usage[each.name], arounds[each.name])

    def _judged(self, history: WorkloadHistory, pod: Pod, usage: Usage, around: Surroundings) -> Judged:
        judged = Judged.of(history, pod, usage, around, self.policy, self.fleet.agents_target, self.steps)
        unseen, primary = self.coverage.count_unseen(history, around), self._primary_of(history.name)
        workload = replace(judged.workload, unseen_pods=unseen, primary=primary)
        loads = workload.loads
        counted = [each.assessment.throttling for each in loads.values() if each.assessment.may_be_stalled]
        if counted and not (workload.is_gone or _has_agents(history)):
            self._doubts[history.name] = max(each.most_stall_ratio for each in counted if each)
        return judged._replace(workload=workload)

    def _primary_of(self, name: WorkloadName) -> str | None:
        primary = flagger.primary_of(name.workload_kind, name.workload)
        return primary if primary and name._replace(workload=primary) in self._names else None


def _has_agents(history: WorkloadHistory) -> bool:
    """On the node of each pod that lives, or else of its last pod."""
    return all(each.has_agent for each in history.alive or [history.newest()])
