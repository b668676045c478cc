"""A workload's pods as their series describe them. Unlike a manifest, they hold no probes or managers."""

import math
from dataclasses import replace
from typing import TypeVar, get_args

from exporter.history.fleet import SAME_TIME_SECONDS, CgroupHistory, PodHistory, WorkloadHistory
from exporter.kube.kinds import WorkloadName
from exporter.kube.model import Amounts, Container, Pod, PodState, Replica, Role, Source
from exporter.kube.origins import MESH_BY_PROXY
from exporter.kube.pods import HPA_START_UP_SECONDS
from exporter.kube.surroundings import Surroundings

Word = TypeVar("Word", bound=str)

_MILLICORE = 0.0005  # half of one, for comparing sums


def pod_of(workload: WorkloadName, history: PodHistory) -> Pod:
    current = (
        name
        for name, each in history.containers.items()
        if name in history.long_running or each.role == "init"
    )
    containers = sorted(
        (_container(name, history.containers[name]) for name in sorted(current)),
        key=lambda each: each.role != "init",
    )
    pod = Pod(
        workload.namespace,
        history.name,
        workload.workload,
        workload.workload_kind,
        tuple(containers),
        history.qos or "",
        history.node,
        ready=history.ready,
        overhead_cores=history.overhead_cores,
    )
    own = pod_level(pod, history.quota_cores, history.reserved_cores, history.autoscaler_request_cores)
    pod = pod.resized({None: own})
    # An init container that ends between two scrapes shows only in what its pod reserves.
    if containers and (history.reserved_cores or 0) > pod.reserved_cores + _MILLICORE:
        unseen = Container("", "init", round((history.reserved_cores or 0) - (pod.overhead_cores or 0), 3))
        pod = replace(pod, containers=(unseen, *containers))
    return replace(
        pod,
        has_pod_level_resources=own != Amounts(),
        reserved_cores=history.reserved_cores or pod.reserved_cores,
        total_limit_cores=pod.total_limit_cores or history.quota_cores or 0,
        autoscaler_request_cores=history.autoscaler_request_cores,
    )


def pod_level(
    pod: Pod, quota: float | None, reserved: float | None, autoscaler_request: float | None
) -> Amounts:
    """No series holds these. A limit at or above the sum of its containers' own cannot be seen."""
    containers, overhead = pod.long_running, pod.overhead_cores or 0
    if not containers:
        return Amounts()
    # A pod's quota is its own only where its containers' limits do not add up to it.
    is_own = (
        quota and quota - overhead < sum(each.limit_cores or math.inf for each in containers) - _MILLICORE
    )
    limit = round(quota - overhead, 3) if quota and is_own else None
    # An HPA divides by the containers' requests, unless the pod has its own.
    requests = sum(each.request_cores or 0 for each in containers)
    has_request = (autoscaler_request or 0) - overhead > requests + _MILLICORE
    return Amounts((round((reserved or 0) - overhead, 3) or None) if limit or has_request else None, limit)


def replicas_of(history: WorkloadHistory, newest: Pod, around: Surroundings, now: float) -> list[Replica]:
    """Those that live. The API server says exactly why a pod is not ready; without it that is inferred."""
    known = around.pod_states
    states = {
        pod.name: "ready" if pod.ready else known.get(pod.name) or _state(pod, now) for pod in history.alive
    }
    # The series show a terminating pod only as not ready. It is one too many for an HPA's count.
    # One that is as old as the ready pods may have been ready before the window.
    oldest = min((pod.first_seen for pod in history.alive if pod.ready), default=0) + SAME_TIME_SECONDS
    unready = (pod for pod in history.alive if not pod.ready and pod.name not in known)
    guessed = sorted(
        (pod for pod in unready if pod.was_ready or pod.first_seen <= oldest), key=lambda pod: pod.first_seen
    )
    counted = sum(state != "terminating" for state in states.values())
    surplus = counted - (next((hpa.current_replicas for hpa in around.hpas), None) or counted)
    for pod in guessed[: max(0, surplus)]:
        states[pod.name] = "terminating"

    replicas, variants = [], dict[object, Pod]()
    for pod in history.alive:
        # A pod that has not started shows none of its settings.
        own = (
            pod_of(history.name, pod)
            if pod.cgroups
            else replace(newest, reserved_cores=pod.reserved_cores or newest.reserved_cores)
        )
        own = variants.setdefault(
            (*own.amounts.items(), own.reserved_cores, own.autoscaler_request_cores), own
        )
        usage = {
            name or "": each.recent and each.recent.usage_cores for name, each in pod.long_running.items()
        }
        replicas.append(Replica(pod.name, pod.node, own, states[pod.name], usage))
    # No agent sees a pod that has no node yet.
    return replicas + [Replica("", None, newest, "pending")] * -surplus


def _state(pod: PodHistory, now: float) -> PodState:
    if not pod.cgroups:
        return "pending"
    return "failing" if pod.was_ready and now - pod.first_seen >= HPA_START_UP_SECONDS else "starting"


def _container(name: str, history: CgroupHistory) -> Container:
    roles: tuple[Role, ...] = get_args(Role)
    sources: tuple[Source, ...] = get_args(Source)
    role, setting = _known(history.role, roles), history.setting
    of_request, of_limit = (_known(word, sources) for word in (history.request_source, history.limit_source))
    is_injected = "injected" in (of_request, of_limit)
    listed_in = "containers" if role == "app" else "initContainers"
    return Container(
        name,
        role,
        None if of_request == "pod" else setting.request_cores,
        None if of_limit == "pod" else setting.limit_cores,
        of_request,
        of_limit,
        listed_in,
        written_in=None if is_injected else listed_in,
        mesh=MESH_BY_PROXY.get(name) if is_injected else None,
    )


def _known(word: str, words: tuple[Word, ...]) -> Word:
    """A word that a newer agent has added counts as the first."""
    return next((each for each in words if each == word), words[0])
