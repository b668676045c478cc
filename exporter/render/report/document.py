"""The report's entries: first from each workload's history, which is then dropped, then from its change."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from exporter.advice.change import Change, Sizing
from exporter.api.document import rounded
from exporter.api.report import LimitEntry, NodeEntry, ObstacleEntry, ReservedPerPod, Sampling, WorkloadEntry
from exporter.history import reservation
from exporter.history.fleet import PodHistory
from exporter.history.workloads import Judged
from exporter.kube.kinds import HPA, VPA
from exporter.kube.surroundings import Node
from exporter.render import autoscalers
from exporter.render.obstacles import sentence
from exporter.render.report import limits

AnyLimit = TypeVar("AnyLimit", bound=LimitEntry)


def tally(judged: Judged) -> Counter[str]:
    """What `sampling` needs of a history. Counters can be added up, so the times are whole milliseconds."""
    found = Counter[str]()
    for each in (each for pod in judged.history.pods.values() for each in pod.cgroups.values()):
        found["containers"] += not all(stretch.throttling for stretch in each.stretches)
        found["held_back"] += any(count.cause != "contention" for count in each.causes)
        found["sampled"] += each.was_sampled
        found["lost"] += (lost := round(1000 * each.spent.stalled_seconds))
        found["lost_by_sampled"] += lost * each.was_sampled
    return found


def sampling(of: Counter[str]) -> Sampling:
    share = rounded(of["lost_by_sampled"] / of["lost"]) if of["lost"] else None
    return Sampling(of["containers"], of["held_back"], of["sampled"], share)


def workload(judged: Judged) -> WorkloadEntry:
    name, pods, containers = judged.history.name, judged.history.alive, limits.containers(judged)
    return WorkloadEntry(
        cluster=name.cluster or None,
        namespace=name.namespace,
        workload=name.workload,
        workload_kind=name.workload_kind,
        rests_on=judged.workload.rests_on,
        pods=len(pods),
        lost_seconds=_total(each.lost_seconds for each in containers),
        usage_cores=_total(map(reservation.usage_cores, pods)),
        reserved_cores=_total(pod.reserved_cores for pod in pods),
        unused_cores=_total(map(reservation.unused_cores, pods)),
        reserved_per_pod=_reserved_per_pod(pods),
        containers=containers,
        pod_limit=limits.pod_limit(judged),
        autoscalers=None,
        obstacles=None,
        obstacles_together=None,
    )


def with_change(entry: WorkloadEntry, change: Change) -> WorkloadEntry:
    """A list is null where something that was not read could be in it."""
    around, sizings = change.workload.surroundings, change.sizings
    alone, together = (
        [
            ObstacleEntry(kind=each.kind, text=sentence(each, change))
            for each in change.obstacles
            if each.after_others == is_later
        ]
        for is_later in (False, True)
    )
    may_be_hidden = not around.is_read or (
        change.resizes and around.unread & {"LimitRange", "ResourceQuota", VPA}
    )
    scalings = [autoscalers.reported(each, is_changed=bool(change.resizes)) for each in change.scalings]
    return replace(
        entry,
        containers=[_with_sizing(each, sizings.get(each.container)) for each in entry.containers],
        pod_limit=entry.pod_limit and _with_sizing(entry.pod_limit, sizings.get(None)),
        autoscalers=scalings if scalings or (around.is_read and HPA not in around.unread) else None,
        obstacles=alone if change.obstacles or not may_be_hidden else None,
        obstacles_together=together if change.obstacles or not may_be_hidden else None,
    )


def _with_sizing(entry: AnyLimit, sizing: Sizing | None) -> AnyLimit:
    new = sizing and sizing.proposed
    return (
        replace(entry, proposed_request_cores=new.request_cores, proposed_limit_cores=new.limit_cores)
        if new
        else entry
    )


def _total(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return rounded(sum(known)) if known else None


def _reserved_per_pod(pods: Iterable[PodHistory]) -> ReservedPerPod | None:
    each = max((reservation.reservation(pod) for pod in pods if pod.reserved_cores is not None), default=None)
    if each is None:
        return None
    return ReservedPerPod(**{f"{source}_cores": rounded(cores) for source, cores in each._asdict().items()})


def node(node: Node) -> NodeEntry:
    return NodeEntry(
        cluster=node.cluster or None,
        node=node.name,
        allocatable_cores=node.allocatable_cores,
        reserved_cores=node.reserved_cores,
        used_cores=rounded(node.used_cores),
        full_but_idle=reservation.is_full_but_idle(node),
    )
