"""Reads the pods of some workloads, from the agents' raw series, so that no recording rule is needed."""

from collections.abc import Collection, Iterator
from typing import get_args

from exporter.analysis.counters.cause import Cause
from exporter.history.agents import PATIENCE_SECONDS, Agents
from exporter.history.counters import Presence, read_presence, slice_seconds
from exporter.history.evidence import evidence_scope, has_evidence, read_evidence
from exporter.history.fleet import CauseCount, CgroupHistory, PodHistory, Spent, WorkloadHistory
from exporter.history.prometheus import Labels, Vector
from exporter.history.resizes import Level
from exporter.history.scope import Scope, span
from exporter.history.stretches import CgroupName, name_of, read_stretches
from exporter.kube.kinds import WorkloadName

RECENT_SECONDS = 300  # what stands for "now", as in the recording rules
_CAUSES: dict[str, Cause] = {cause: cause for cause in get_args(Cause)}


class PodReading:
    def __init__(self, scope: Scope, names: Collection[WorkloadName], agents: Agents) -> None:
        self.workloads = {name: WorkloadHistory(name) for name in names}
        self._scope, self._agents = scope, agents
        self.pod_infos = read_presence(scope, "pod_info")
        self._read_pods(self.pod_infos)
        self._read_cgroups(scope, "container")
        self._read_roles()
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
        for info in sorted(infos, key=lambda info: info.end):
            name, node = name_of(scope, info.labels, "pod"), info.labels.get("node")
            if workload := self.workloads.get(name.workload):
                pod = workload.pods.setdefault(name.pod, PodHistory(name.pod, "", info.start, info.end))
                pod.first_seen, pod.last_seen = min(pod.first_seen, info.start), info.end
                if (alive := self._agents.has(info.labels, scraped.get((name, node)))) or not pod.alive:
                    pod.alive, pod.node, pod.qos = alive, node or "", info.labels.get("qos")

        for pod, value in self._latest("pod_ready"):
            pod.ready = bool(value) and pod.alive
        for pod, value in self._of_pods(scope.over("max_over_time", "pod_ready")):
            pod.was_ready = bool(value)
        for pod, value in self._latest("pod_reserved_cores"):
            pod.reserved_cores = value
        for pod, value in self._latest("pod_overhead_cores"):
            pod.overhead_cores = value
        for pod, value in self._latest("pod_autoscaler_request_cores"):
            pod.autoscaler_request_cores = value
        for pod, value in self._latest("pod_quota_cores"):
            pod.quota_cores = value

    def _read_cgroups(self, scope: Scope, level: Level, whole: Collection[WorkloadName] = ()) -> None:
        for name, stretches in read_stretches(scope, level).items():
            pod = self._pod(name)
            if pod and name.container is not None:
                pod.containers[name.container] = CgroupHistory(stretches)
            elif pod and name.workload in whole:
                pod.whole = CgroupHistory(stretches)
        # A silent agent's last five minutes lie further back.
        for seconds in [RECENT_SECONDS, *[PATIENCE_SECONDS + RECENT_SECONDS] * bool(self._agents.silent)]:
            for name, stretches in read_stretches(scope.last(seconds), level, with_settings=False).items():
                history, spent = self._cgroup(name), Spent.over(stretches)
                if history and history.recent is None and spent.seen_seconds:
                    history.recent = spent

    def _read_roles(self) -> None:
        """The labels that stand now come last, and so win."""
        info = "container_info"
        by = self._scope.selection.by("pod", "container", "role", "request_source", "limit_source")
        weighed = f"2 * {self._scope.series(info)} or {self._scope.over('present_over_time', info)}"
        found = sorted(self._scope.query(f"max {by} ({weighed})"), key=lambda each: each[1])
        for history, labels in self._of_containers(found):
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

    def _latest(self, name: str) -> Iterator[tuple[PodHistory, float]]:
        """Today's, and for a pod that is not in today's scrapes its last."""
        scope = self._scope
        scraped = f"{scope.selection.same_pod} {scope.series('pod_info')}"
        return self._of_pods(f"{scope.series(name)} or {scope.over('last_over_time', name)} unless {scraped}")

    def _of_pods(self, expression: str) -> Iterator[tuple[PodHistory, float]]:
        for labels, value in self._scope.query(f"max {self._scope.selection.by('pod')} ({expression})"):
            if pod := self._pod(name_of(self._scope, labels, "pod")):
                yield pod, value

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
