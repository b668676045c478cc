"""Reads the pods of some workloads, from the agents' raw series, so that no recording rule is needed."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import get_args

from exporter.analysis.counters.cause import Cause
from exporter.history.agents import PATIENCE_SECONDS, Agents
from exporter.history.counters import Presence, read_presence, slice_seconds
from exporter.history.edges import Edges
from exporter.history.evidence import evidence_scope, has_evidence, read_evidence
from exporter.history.fleet import CauseCount, CgroupHistory, PodHistory, Spent, WorkloadHistory
from exporter.history.prometheus import Labels, Vector
from exporter.history.resizes import Level
from exporter.history.scope import Scope, span
from exporter.history.stretches import Cgroup, CgroupName, name_of, read_cgroups
from exporter.kube.kinds import WorkloadName

RECENT_SECONDS = 300  # what stands for "now", as in the recording rules
_CAUSES: dict[str, Cause] = {cause: cause for cause in get_args(Cause)}


class PodReading:
    def __init__(self, scope: Scope, names: Collection[WorkloadName], agents: Agents) -> None:
        self.workloads = {name: WorkloadHistory(name) for name in names}
        self._scope, self._agents = scope, agents
        self.pod_infos = read_presence(scope, "pod_info")
        self._read_pods(self.pod_infos)
        self._read_pod_gauges(self.pod_infos)
        self._read_roles(self._read_cgroups(scope, "container"))
        self._read_causes()
        if whole := [name for name, each in self.workloads.items() if _needs_whole(each)]:
            self._read_cgroups(scope.only(whole), "pod", set(whole))
        self._read_samples()

    def _read_pods(self, infos: list[Presence]) -> None:
        scope = self._scope
        stamps = scope.query(
            f"max {scope.selection.by('pod', 'node')} (timestamp({scope.series('pod_info')}))"
        )
        scraped = {(name_of(scope, labels, "pod"), labels.get("node")): at for labels, at in stamps}
        self._scraped = {name for name, _ in scraped}
        for info in sorted(infos, key=lambda info: info.end):
            name, node = name_of(scope, info.labels, "pod"), info.labels.get("node")
            if workload := self.workloads.get(name.workload):
                pod = workload.pods.setdefault(name.pod, PodHistory(name.pod, "", info.start, info.end))
                pod.first_seen, pod.last_seen = min(pod.first_seen, info.start), info.end
                if (alive := self._agents.has(info.labels, scraped.get((name, node)))) or not pod.alive:
                    pod.alive, pod.node, pod.qos = alive, node or "", info.labels.get("qos")

    def _read_pod_gauges(self, infos: list[Presence]) -> None:
        """Today's, and for a pod that is not in today's scrapes its last."""
        scope, edges = self._scope, Edges(self._scope, infos)
        gone = [each for each in infos if self._name(each.labels) not in self._scraped]

        def latest(name: str) -> Iterator[tuple[PodHistory, float]]:
            last = edges.last(name, gone, self._name)
            earlier = [each for each in last if self._name(each[0]) not in self._scraped]
            return self._highest(
                scope.query(f"max {scope.selection.by('pod')} ({scope.series(name)})") + earlier
            )

        for pod, value in latest("pod_ready"):
            pod.ready, pod.was_ready = bool(value) and pod.alive, bool(value)
        unready = [
            each for each in infos if (found := self._pod(self._name(each.labels))) and not found.was_ready
        ]
        for pod, value in self._highest(edges.whole("max_over_time", "pod_ready", unready)):
            pod.was_ready = bool(value)
        for pod, value in latest("pod_reserved_cores"):
            pod.reserved_cores = value
        for pod, value in latest("pod_overhead_cores"):
            pod.overhead_cores = value
        for pod, value in latest("pod_autoscaler_request_cores"):
            pod.autoscaler_request_cores = value
        for pod, value in latest("pod_quota_cores"):
            pod.quota_cores = value

    def _read_cgroups(
        self, scope: Scope, level: Level, whole: Collection[WorkloadName] = ()
    ) -> dict[CgroupName, Cgroup]:
        cgroups = read_cgroups(scope, level)
        for name, cgroup in cgroups.items():
            pod = self._pod(name)
            if pod and name.container is not None:
                pod.containers[name.container] = CgroupHistory(cgroup.stretches, was_reset=cgroup.was_reset)
            elif pod and name.workload in whole:
                pod.whole = CgroupHistory(cgroup.stretches)
        # A silent agent's last five minutes lie further back.
        for seconds in [RECENT_SECONDS, *[PATIENCE_SECONDS + RECENT_SECONDS] * bool(self._agents.silent)]:
            for name, cgroup in read_cgroups(scope.last(seconds), level, with_settings=False).items():
                history, spent = self._cgroup(name), Spent.over(cgroup.stretches)
                if history and history.recent is None and spent.seen_seconds:
                    history.recent = spent
        return cgroups

    def _read_roles(self, containers: Mapping[CgroupName, Cgroup]) -> None:
        """The labels that stand now come last, and so win."""
        scope, info = self._scope, "container_info"
        named = partial(name_of, scope, level="container")
        by = scope.selection.by("pod", "container", "role", "request_source", "limit_source")
        now = scope.query(f"group {by} ({scope.series(info)})")
        running = {named(labels) for labels, _ in now}
        gone = [life for name, each in containers.items() if name not in running for life in each.lives]
        edges = Edges(scope, [life for each in containers.values() for life in each.lives])
        for history, labels in self._of_containers(edges.last(info, gone, named) + now):
            history.role = labels.get("role", history.role)
            history.request_source = labels.get("request_source", history.request_source)
            history.limit_source = labels.get("limit_source", history.limit_source)

    def _read_causes(self) -> None:
        scope, step = self._scope, slice_seconds(self._scope)
        by, series = scope.selection.by("pod", "container", "cause"), scope.series("container_cause")
        for labels, points in scope.slices(f"max {by} (count_over_time({series}{span(step)}))", step):
            history = self._cgroup(name_of(scope, labels, "container"))
            cause = _CAUSES.get(labels.get("cause", ""))
            if history and cause:
                interval = scope.longest_scrape_seconds
                history.causes += tuple(
                    CauseCount(cause, at - step, count * interval) for at, count in points
                )

    def _read_samples(self) -> None:
        scope, by = self._scope, self._scope.selection.by("pod", "container")
        seconds = scope.over("max_over_time", "container_sampled_seconds_total")
        for history, _ in self._of_containers(scope.query(f"max {by} ({seconds}) > 0")):
            history.was_sampled = True
        scope = evidence_scope(scope)
        advised = scope.query(f"group {scope.selection.by()} ({has_evidence(scope)})")
        names = {scope.selection.workload_of(labels) for labels, _ in advised} & self.workloads.keys()
        if not names:
            return
        read_evidence(scope, {name: self.workloads[name] for name in names})
        cpus = scope.only(names).over("last_over_time", "container_cpus")
        for labels, count in scope.query(f"max {by} ({cpus})"):
            if found := self._cgroup(name_of(scope, labels, "container")):
                found.cpus = round(count)

    def _highest(self, found: Vector) -> Iterator[tuple[PodHistory, float]]:
        """Of each pod's series."""
        by_pod = {self._name(labels): value for labels, value in sorted(found, key=lambda each: each[1])}
        return ((pod, value) for name, value in by_pod.items() if (pod := self._pod(name)))

    def _name(self, labels: Labels) -> CgroupName:
        return name_of(self._scope, labels, "pod")

    def _of_containers(self, found: Vector) -> Iterator[tuple[CgroupHistory, Labels]]:
        for labels, _ in found:
            if history := self._cgroup(name_of(self._scope, labels, "container")):
                yield history, labels

    def _pod(self, name: CgroupName) -> PodHistory | None:
        """None for a pod that the selection leaves out."""
        workload = self.workloads.get(name.workload)
        return workload.pods.get(name.pod) if workload else None

    def _cgroup(self, name: CgroupName) -> CgroupHistory | None:
        if (pod := self._pod(name)) is None:
            return None
        return pod.whole if name.container is None else pod.containers.get(name.container)


def _needs_whole(workload: WorkloadHistory) -> bool:
    containers = [pod.containers.values() for pod in workload.pods.values()]
    causes = (count.cause for of_pod in containers for each in of_pod for count in each.causes)
    return not all(containers) or "shared_limit" in causes
