"""Kubernetes' arithmetic on a pod's CPU, in millicores. None is "not stated"."""

from collections.abc import Callable
from typing import Literal

from exporter.kube.model import Json
from exporter.units import parse_millicores

Side = Literal["requests", "limits"]


def cpu(amounts: Json | None) -> int | None:
    amount = (amounts or {}).get("cpu")
    return None if amount is None else parse_millicores(str(amount))


def stated(owner: Json, side: Side) -> int | None:
    """Of anything with a `resources` field: a container, a pod's spec, or the status of either."""
    return cpu((owner.get("resources") or {}).get(side))


def restartable(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def statuses(pod: Json) -> dict[str, Json]:
    """By container name, which is unique across the three lists."""
    status = pod.get("status") or {}
    lists = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
    return {entry["name"]: entry for name in lists for entry in status.get(name) or ()}


def pending_resize(pod: Json) -> str | None:
    """`Infeasible` or `Deferred` while the spec is a wish that the node has not granted."""
    status = pod.get("status") or {}
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodResizePending" and condition.get("status") != "False":
            return str(condition.get("reason"))
    before_conditions = status.get("resize")
    return before_conditions if before_conditions in ("Infeasible", "Deferred") else None


def applied(spec: Json, status: Json, side: Side, *, resizing: bool) -> int | None:
    """What is in force. After a resize the spec is only a wish."""
    reported = status.get("resources")
    return stated(status if reported or (resizing and reported is not None) else spec, side)


def scheduled(pod: Json, side: Side) -> int:
    """What the scheduler counts: during a resize the larger of old and new, unless the new cannot fit."""
    by_name, infeasible = statuses(pod), pending_resize(pod) == "Infeasible"

    def amount(spec: Json, status: Json) -> int | None:
        amounts = [
            stated(status, side),
            cpu(status.get("allocatedResources")) if side == "requests" else None,
        ]
        if not (infeasible and status.get("resources") is not None):
            amounts.append(stated(spec, side))
        return max((value for value in amounts if value is not None), default=None)

    spec = pod["spec"]
    pod_level = None if stated(spec, side) is None else amount(spec, pod.get("status") or {})
    return _total(spec, side, pod_level, lambda c: amount(c, by_name.get(c["name"], {})))


def autoscaler_request(spec: Json) -> int | None:
    """What an HPA divides by. It reads the spec alone, and gives up on one missing request."""
    if {"cpu", "memory"} & set((spec.get("resources") or {}).get("requests") or ()):
        return _total(spec, "requests", stated(spec, "requests"), lambda c: stated(c, "requests")) or None
    requests = [stated(container, "requests") for container in long_running(spec)]
    return None if None in requests else sum(filter(None, requests)) or None


def long_running(spec: Json) -> list[Json]:
    return [*spec["containers"], *filter(restartable, spec.get("initContainers") or ())]


def _total(spec: Json, side: Side, pod_level: int | None, amount: Callable[[Json], int | None]) -> int:
    sidecars = init_peak = 0
    for container in spec.get("initContainers") or ():
        if restartable(container):
            sidecars += amount(container) or 0
        else:  # it runs beside the sidecars declared before it
            init_peak = max(init_peak, sidecars + (amount(container) or 0))
    total = max(init_peak, sidecars + sum(amount(container) or 0 for container in spec["containers"]))
    if pod_level is not None:
        total = pod_level
    return total + (cpu(spec.get("overhead")) or 0) if total or side == "requests" else 0
