"""The amounts in a pod's JSON, in thousandths. None is "not stated"."""

from collections.abc import Callable

from exporter.kube.model import Json, Role, Side, autoscaler_total, pod_total
from exporter.units import parse_millicores


def amount_of(amounts: Json | None, resource: str = "cpu") -> int | None:
    amount = (amounts or {}).get(resource)
    return None if amount is None else parse_millicores(str(amount))


def stated(owner: Json, side: Side, resource: str = "cpu") -> int | None:
    """Of anything with a `resources` field: a container, a pod's spec, or the status of either."""
    return amount_of((owner.get("resources") or {}).get(side), resource)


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


def scheduled(pod: Json, side: Side, resource: str = "cpu") -> float:
    """What the scheduler counts: during a resize the larger of old and new, unless the new cannot fit."""
    by_name, infeasible = statuses(pod), pending_resize(pod) == "Infeasible"

    def amount(spec: Json, status: Json) -> int | None:
        amounts = [
            stated(status, side, resource),
            amount_of(status.get("allocatedResources"), resource) if side == "requests" else None,
        ]
        if not (infeasible and status.get("resources") is not None):
            amounts.append(stated(spec, side, resource))
        return max((value for value in amounts if value is not None), default=None)

    spec = pod["spec"]
    pod_level = None if stated(spec, side, resource) is None else amount(spec, pod.get("status") or {})
    total = _total(spec, pod_level, lambda each: amount(each, by_name.get(each["name"], {})))
    return total + (amount_of(spec.get("overhead"), resource) or 0) if total or side == "requests" else 0


def autoscaler_request(spec: Json) -> float | None:
    """What an HPA divides by. It reads the spec alone."""
    if {"cpu", "memory"} & set((spec.get("resources") or {}).get("requests") or ()):
        return scheduled({"spec": spec}, "requests") or None
    running = [*spec["containers"], *filter(restartable, spec.get("initContainers") or ())]
    return autoscaler_total([stated(container, "requests") for container in running])


def _total(spec: Json, pod_level: int | None, amount: Callable[[Json], int | None]) -> float:
    roles: list[tuple[Role, Json]] = [
        ("sidecar" if restartable(each) else "init", each) for each in spec.get("initContainers") or ()
    ]
    roles += [("app", each) for each in spec["containers"]]
    return pod_total(((role, amount(each) or 0) for role, each in roles), pod_level)
