"""Adds to a workload's history what only cAdvisor and kube-state-metrics have seen, each moment once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from exporter.history.fleet import CgroupHistory, PodHistory, Setting, Spent, Stretch, WorkloadHistory
from exporter.history.kubelet.owners import Listed
from exporter.history.kubelet.runs import Run
from exporter.history.kubelet.specs import Spec
from exporter.history.pods import RECENT_SECONDS
from exporter.kube.model import Role, autoscaler_total, pod_total
from exporter.kube.origins import MESH_BY_PROXY

_LASTING_SECONDS = 600  # longer than a start takes
_BRIEF_SECONDS = 120  # a life that can fall between the scrapes of an agent


class Filling:
    def __init__(self, window_seconds: float, period_seconds: float) -> None:
        # Two sources never quite agree on when a container ran, and an agent takes a while to restart.
        self._slack = min(600, max(180, window_seconds / 24))
        self._period = period_seconds

    def may_lack(self, workload: WorkloadHistory, name: str, listed: Listed) -> bool:
        """Whether the agents may have missed a part of this pod's life."""
        if (known := workload.pods.get(name)) is None:
            return True
        seen = max((each.spent.seen_seconds for each in known.cgroups.values()), default=0)
        return listed.end - listed.start - seen > self._slack

    def is_missed(
        self, workload: WorkloadHistory, name: str, runs: Mapping[str, Run], *, is_alive: bool
    ) -> bool:
        """Whether they did."""
        if known := workload.pods.get(name):
            return any(self._gaps(run, known.containers.get(container)) for container, run in runs.items())
        watched = min((pod.first_seen for pod in workload.pods.values()), default=math.inf)
        return is_alive or any(run.start < watched or run.seconds > _BRIEF_SECONDS for run in runs.values())

    def fill(
        self, workload: WorkloadHistory, name: str, listed: Listed, runs: Mapping[str, Run], spec: Spec
    ) -> None:
        """For a pod that has ended, `spec` may be another's of its workload."""
        start = min((run.start for run in runs.values()), default=listed.start)
        end = max((run.end for run in runs.values()), default=listed.end)
        known = workload.pods.get(name)
        pod = workload.pods.setdefault(name, PodHistory(name, spec.node, start, end, has_agent=False))
        is_last_to_see_it = known is None or (not known.alive and end > known.last_seen + self._slack)
        pod.first_seen = min(pod.first_seen, start)

        for container, run in runs.items():
            if spec.is_alive:
                _bring_up_to_date(run, spec, container)
            measured = pod.containers.get(container)
            added = [each for gap in self._gaps(run, measured) for each in run.stretches(self._period, *gap)]
            if measured:
                added = [_like_its_neighbours(each, measured.stretches) for each in added]
                measured.stretches = tuple(sorted([*measured.stretches, *added], key=lambda each: each.end))
            elif added:
                pod.containers[container] = _container(container, added, _role(container, run, spec, end))
            if is_last_to_see_it and run.recent_cores is not None and container in pod.containers:
                pod.containers[container].recent = Spent(RECENT_SECONDS, 0, run.recent_cores * RECENT_SECONDS)
        if is_last_to_see_it:
            pod.last_seen = end
            _describe(pod, spec)

    def _gaps(self, run: Run, measured: CgroupHistory | None) -> list[tuple[float, float]]:
        """The times of the run that no agent measured."""
        if measured is None:
            return [(-math.inf, math.inf)]
        # A brief life is only placed roughly, so its length is the safer sign.
        if run.seconds - measured.spent.seen_seconds <= self._slack:
            return []
        ordered = sorted(measured.stretches, key=lambda each: each.start)
        ends = accumulate((each.end for each in ordered), max, initial=-math.inf)
        between = zip(ends, [*(each.start for each in ordered), math.inf], strict=True)
        return [(a, b) for a, b in between if min(b, run.end) - max(a, run.start) > self._slack]


def _bring_up_to_date(run: Run, spec: Spec, container: str) -> None:
    amounts = spec.amounts(container)
    today = Setting(amounts.request_cores, amounts.limit_cores, amounts.limit_cores)
    if not run.settings or run.settings[-1][1] != today:
        run.settings.append((run.end, today))


def _like_its_neighbours(stretch: Stretch, measured: Sequence[Stretch]) -> Stretch:
    """Only the agent sees a pod's own quota, and the kernel's rounding. Those are no change of a setting."""
    alike = (each.setting for each in measured if each.setting[:2] == stretch.setting[:2])
    return replace(stretch, setting=next(alike, stretch.setting))


def _role(container: str, run: Run, spec: Spec, pod_end: float) -> Role:
    role = spec.roles.get(container, "sidecar" if container in MESH_BY_PROXY else "app")
    # Older versions of kube-state-metrics do not say which init containers keep running.
    keeps_running = spec.is_ready and run.seconds > _LASTING_SECONDS > pod_end - run.end
    return "sidecar" if role == "init" and keeps_running else role


def _container(name: str, stretches: Sequence[Stretch], role: Role) -> CgroupHistory:
    source, (request, limit, _) = "injected" if name in MESH_BY_PROXY else "container", stretches[-1].setting
    return CgroupHistory(
        tuple(stretches),
        role=role,
        request_source="none" if request is None else source,
        limit_source="none" if limit is None else source,
    )


def _describe(pod: PodHistory, spec: Spec) -> None:
    is_running = any(each.recent for each in pod.containers.values())
    pod.alive, pod.has_agent, pod.node = spec.is_alive, False, spec.node or pod.node
    pod.ready = spec.is_alive and (is_running if spec.is_ready is None else spec.is_ready)
    pod.was_ready = pod.was_ready or pod.ready or pod.last_seen - pod.first_seen > _LASTING_SECONDS
    pod.qos, pod.overhead_cores = spec.qos(list(filter(None, pod.long_running))), spec.overhead_cores
    requests = sorted(_requests(pod, spec), key=lambda each: each[0] != "init")
    total = pod_total(((role, cores or 0) for role, cores in requests), None)
    pod.reserved_cores = round(total + (spec.overhead_cores or 0), 3)
    pod.autoscaler_request_cores = autoscaler_total([cores for role, cores in requests if role != "init"])


def _requests(pod: PodHistory, spec: Spec) -> Iterator[tuple[Role, float | None]]:
    """Also of the containers that cAdvisor has not seen, as they are not running."""
    seen = {name: each for name, each in pod.long_running.items() if name}
    for each in seen.values():
        yield "app", each.setting.request_cores
    for name in spec.stated.keys() - seen.keys():
        yield spec.roles.get(name, "app"), spec.amounts(name).request_cores
