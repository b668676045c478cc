"""The room that is free on a node while a DaemonSet's pod is being replaced.

If the scheduler gives it to a new pod of another workload, the DaemonSet's pod has nowhere else to go. So
where that could happen, only one of the two changes, and the other waits for the next plan.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from exporter.advice.change import Obstacle
from exporter.advice.node_room import NodeRoom
from exporter.workload.workload import Workload


class Gaps:
    def __init__(self, workloads: Sequence[Workload], nodes: NodeRoom) -> None:
        self._nodes = nodes
        self._widest = max((each.pod.reserved_cores for each in workloads if _leaves_gaps(each)), default=0)
        # By node, of the changes accepted so far: the widest gap, and the narrowest that a new pod could use.
        self._opened: dict[str | None, float] = {}
        self._wanted: dict[str | None, float] = {}

    def obstacles(self, workload: Workload, size: float) -> Iterator[Obstacle]:
        for node, gap in _gaps_of(workload):
            if node in self._wanted and self._wanted[node] <= gap:
                yield Obstacle("Node", node or "", "loses_its_place")
                return
        for node, lacking in self._lacking(workload, size) if self._opened else ():
            if lacking <= self._opened.get(node, 0):
                yield Obstacle("Node", node, "takes_a_place", asked=size)
                return

    def book(self, workload: Workload, size: float) -> None:
        """Before the nodes do."""
        for node, gap in _gaps_of(workload):
            self._opened[node] = max(gap, self._opened.get(node, 0))
        for node, lacking in self._lacking(workload, size):
            self._wanted[node] = min(lacking, self._wanted.get(node, lacking))

    def _lacking(self, workload: Workload, size: float) -> Iterator[tuple[str, float]]:
        """What each nearly full node lacks for one more of its pods."""
        if workload.is_daemon_set or not (self._widest and size and _rolls_out(workload)):
            return
        nodes, replicas = self._nodes, len(workload.pods)
        allowed = nodes.allowed_for(workload)
        roomier = (name for name in allowed if nodes.free_on(name) >= size + self._widest)
        if len(list(islice(roomier, replicas))) == replicas:
            return  # the scheduler has a better node for each pod, even if it spreads them
        own, held = Counter(each.node for each in workload.pods), nodes.held(workload.pods)
        for name in (name for name in allowed if own[name] < replicas):
            if (lacking := round((own[name] + 1) * size - nodes.free_on(name) - held[name], 3)) > 0:
                yield name, lacking


def _gaps_of(workload: Workload) -> list[tuple[str | None, float]]:
    return [(each.node, each.pod.reserved_cores) for each in workload.pods] if _leaves_gaps(workload) else []


def _leaves_gaps(workload: Workload) -> bool:
    """A pod with one of the system's priority classes would evict the intruder."""
    placement = workload.surroundings.placement
    is_critical = placement and placement.priority_class_name.startswith("system-")
    return workload.is_daemon_set and _rolls_out(workload) and not (workload.extra_pods or is_critical)


def _rolls_out(workload: Workload) -> bool:
    manifest = workload.surroundings.manifest
    return bool(manifest and manifest.rolls_out and not workload.kind.is_job)
