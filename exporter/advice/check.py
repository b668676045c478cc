"""Check: builds the pod that would result, and finds what speaks against it.

It knows nothing of how the amounts were reached, so it also catches a mistake in `want` or `fit`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from exporter.advice import scaling
from exporter.advice.change import Objection, Obstacle
from exporter.advice.room import Room
from exporter.advice.want import least_limit, least_request
from exporter.kube.kinds import VPA
from exporter.kube.model import Amounts, Pod, PodAmounts, Side
from exporter.workload.workload import Workload

if TYPE_CHECKING:
    from exporter.kube.quotas import LimitRule


def check(workload: Workload, amounts: PodAmounts, room: Room) -> list[Obstacle]:
    changed = [name for name, today in workload.pod.amounts.items() if amounts[name] != today]
    if not changed:
        return []
    pod = workload.pod.resized(amounts)
    admitted = workload.surroundings.with_defaults(pod)
    return [
        *(each for name in changed for each in _of_amounts(workload, name, amounts[name])),
        *(each for name in filter(None, changed) for each in _of_container(workload, name, amounts[name])),
        *(_of_pod(workload, pod, admitted) if workload.name.namespace or pod.qos else ()),
        *_from_limit_ranges(workload, pod, admitted),
        *room.obstacles(workload, admitted),
        *scaling.obstacles(workload, pod),
    ]


def _of_amounts(workload: Workload, name: str | None, new: Amounts) -> Iterator[Obstacle]:
    """What the annotations and the history ask."""
    today, load = workload.pod.amounts[name].request_cores or 0, workload.loads.get(name)
    request, limit = new.request_cores or 0, new.limit_cores or math.inf
    least, most = workload.policy.request_range(name)
    if not min(least, today) <= request <= max(most, today):
        bound = least if request < least else most
        yield Obstacle("Annotation", "", "out_of_bounds", "requests", name, request, bound)
    if name in workload.changed_since:
        yield Obstacle("Pod", "", "changed", "limits", name)
    if workload.may_have_own_cpus(name) and request % 1:
        yield Obstacle("Pod", "", "exclusive_cpus", "limits", name)
    needed = min(least_request(load.use), round(limit - 0.001, 3)) if load and load.use else 0
    if request < min(today, needed, most):  # a team may decide to give it less than it uses
        yield Obstacle("History", "", "starved", "requests", name, request, needed)
    if limit < (needed := least_limit(workload, name)):
        yield Obstacle("History", "", "too_slow", "limits", name, limit, needed)


def _of_container(workload: Workload, name: str, new: Amounts) -> Iterator[Obstacle]:
    """Whether something else sets its amounts."""
    container = workload.pod.container(name)
    assert container
    is_removed = container.limit_cores and not new.limit_cores
    if not (container.written_in or container.mesh):
        yield Obstacle("Pod", "", "injected", "limits", name)
    if container.mesh and is_removed:
        yield Obstacle("Pod", "", "mesh_limit", "limits", name)
    # With one annotation set, Istio drops its defaults for everything else.
    if container.mesh == "istio" and container.proxy_memory is None:
        yield Obstacle("Pod", "", "mesh_memory", "limits", name)
    if container.limit_source == "limitrange" and is_removed and not workload.surroundings.limit_ranges:
        yield Obstacle("LimitRange", "", "default_limit", "limits", name, None, container.limit_cores)
    for vpa in workload.surroundings.vpas:
        if moved := [side for side in vpa.controls(name) if new.of(side) != container.amounts.of(side)]:
            yield Obstacle(VPA, vpa.name, "overwritten", moved[-1], name)


def _of_pod(workload: Workload, pod: Pod, admitted: Pod) -> Iterator[Obstacle]:
    """What the API server's validation asks, and the QoS class."""
    most = pod.limit_cores or math.inf
    is_valid = (
        all((each.request_cores or 0) <= (each.limit_cores or most) for each in admitted.amounts.values())
        and all((each.limit_cores or 0) <= most for each in admitted.containers)
        and replace(admitted, request_cores=None).total("requests") <= (pod.request_cores or most)
    )
    if not is_valid:
        yield Obstacle("Pod", "", "invalid")

    def requests_equal_limits(pod: Pod) -> bool:
        deciding = [
            each for name, each in pod.amounts.items() if name is None or (name and None not in pod.amounts)
        ]
        return all(each.limit_cores and each.request_cores == each.limit_cores for each in deciding)

    # Memory may be all that makes a pod Burstable, and then its CPU amounts may stay equal.
    changes_class = requests_equal_limits(pod) != requests_equal_limits(workload.pod) and (
        pod.qos == "Guaranteed" or requests_equal_limits(pod)
    )
    if changes_class or pod.qos == "BestEffort" or set(pod.amounts.values()) == {Amounts()}:
        yield Obstacle("Pod", "", "qos", "limits")


def _from_limit_ranges(workload: Workload, pod: Pod, admitted: Pod) -> Iterator[Obstacle]:
    """One that is newer than the pods can also refuse a container that stays as it is."""
    judged: dict[str, PodAmounts] = {
        "Container": {name: each for name, each in admitted.amounts.items() if name},
        "Pod": {None: Amounts(admitted.total("requests") or None, admitted.total("limits") or None)},
    }
    for limit_range in workload.surroundings.limit_ranges:
        for rule in limit_range.rules or ():
            for name, amounts in judged.get(rule.type, {}).items():
                breach = _breach(rule, amounts)
                had_one = name and workload.pod.amounts[name].limit_cores
                if had_one and not pod.amounts[name].limit_cores and rule.default_limit_cores:
                    breach = "default_limit", "limits", rule.default_limit_cores
                if breach:
                    why, side, allowed = breach
                    yield Obstacle("LimitRange", limit_range.name, why, side, name, amounts.of(side), allowed)


def _breach(rule: LimitRule, amounts: Amounts) -> tuple[Objection, Side, float | None] | None:
    request, limit = amounts.request_cores or 0, amounts.limit_cores
    if limit is None and (rule.max_cores or rule.max_ratio):
        return "needs_limit", "limits", rule.max_cores
    if rule.max_cores and max(request, limit or 0) > rule.max_cores:
        return "over_maximum", "limits" if (limit or 0) > rule.max_cores else "requests", rule.max_cores
    if rule.min_cores and request < rule.min_cores:
        return "under_minimum", "requests", rule.min_cores
    if limit and rule.max_ratio and round(limit - request * rule.max_ratio, 6) > 0:
        return "over_ratio", "limits", rule.max_ratio
    return None
