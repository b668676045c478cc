"""What pods reserve and do not use, and who asked for it."""

from collections import defaultdict
from typing import NamedTuple

from exporter.history.fleet import PodHistory
from exporter.kube.surroundings import Node

# As in the alert NodeCPUReservedButIdle.
FULL_SHARE, IDLE_SHARE = 0.9, 0.3


class Reservation(NamedTuple):
    """One pod's reservation, in cores."""

    total: float
    app: float
    sidecar: float
    limitrange: float
    overhead: float
    other: float  # a pod-level request, an init container, a pending resize or a stopped container


def reservation(pod: PodHistory) -> Reservation:
    asked: dict[str, float] = defaultdict(float)
    for container in pod.long_running.values():
        source = "limitrange" if container.request_source == "limitrange" else container.role
        asked[source] += container.setting.request_cores or 0
    total = pod.reserved_cores or 0
    named = asked["app"], asked["sidecar"], asked["limitrange"], pod.overhead_cores or 0
    return Reservation(total, *named, max(0.0, total - sum(named)))


def usage_cores(pod: PodHistory) -> float | None:
    known = [cores for each in pod.long_running.values() if (cores := each.spent.usage_cores) is not None]
    return sum(known) if known else None


def unused_cores(pod: PodHistory) -> float | None:
    """A pod that uses more than it reserves frees nothing for another."""
    usage = usage_cores(pod)
    return None if usage is None else max(0.0, (pod.reserved_cores or 0) - usage)


def is_full_but_idle(node: Node) -> bool | None:
    room, reserved, used = node.allocatable_cores, node.reserved_cores, node.used_cores
    if not room or reserved is None or used is None:
        return None
    return round(reserved / room, 6) >= FULL_SHARE and used / room < IDLE_SHARE
