"""What is left on each node, and whether a workload's new pods can be scheduled."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from exporter.advice.change import Obstacle
from exporter.kube.model import Pod, Replica
from exporter.kube.surroundings import Node
from exporter.workload.workload import Workload

# Of a node, which a larger pod leaves free. Nobody knows where the new pods of other workloads will land.
_MARGIN = 0.15


class NodeRoom:
    """Where a node's pods are not known, a pod has to fit only its size."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = {node.name: node for node in nodes if node.allocatable_cores}
        self._free = {each.name: (each.allocatable_cores or 0) - (each.reserved_cores or 0) for each in nodes}
        self._free_if_staying = dict(self._free)  # if no new pod goes to another node than the old one
        self._allowed: dict[str, dict[str, Node]] = {}  # by the key of a placement
        self._kept: dict[str, float] = defaultdict(float)  # the largest pod that starts later

    def free_on(self, node: str | None) -> float:
        """Nothing counts on a pod to leave its node, or to stay there."""
        if node not in self._nodes:
            return math.inf
        return round(min(self._free[node], self._free_if_staying[node]), 3)

    def roomiest_for(self, workload: Workload) -> list[str | None]:
        """Its own nodes, and enough others for all of its pods."""
        others = heapq.nlargest(len(workload.pods) + 1, self.allowed_for(workload), key=self.free_on)
        return [*(each.node for each in workload.pods), *others]

    def obstacles(self, workload: Workload, pod: Pod) -> Iterator[Obstacle]:
        size, extra, counts = pod.reserved_cores, workload.extra_pods, Counter(p.node for p in workload.pods)
        grows = size > workload.pod.reserved_cores
        if size and (taken := self._crowded_out(workload, size)):
            yield Obstacle("Node", taken[0], "crowds_out", asked=size, allowed=taken[1])
        if not (self._nodes and size and (grows or (extra and self.allowed_for(workload)))):
            return
        # A rollout that grows is fullest at its end, and any other at its first step.
        freed = self.held(workload.pods if grows else ())
        allowed = self.allowed_for(workload)
        needs_margin = grows and not workload.is_daemon_set and len(self._nodes) > 1

        def room(name: str) -> float:
            margin = min(size, _MARGIN * (self._nodes[name].allocatable_cores or 0)) * needs_margin
            return max(0, round(self.free_on(name) + freed[name] - margin, 3))

        if workload.is_daemon_set:
            # It may still be on its way to a node, unless today's pod does not fit there either.
            known = [name for name in allowed if workload.surroundings.placement and self._nodes[name].labels]
            own = [name for name in self._nodes if name in counts]
            nodes = own + [name for name in known if room(name) >= workload.pod.reserved_cores]
            tightest, needed = min(nodes, key=room, default=None), round(size * (grows + extra), 3)
            if tightest and room(tightest) < needed:
                yield Obstacle("Node", tightest, "no_room_on_node", asked=needed, allowed=room(tightest))
            return
        missing: float = max(1, counts.total() * grows + extra)
        for name, node in allowed.items():
            by_the_rest = counts[name] * grows + self._more_pods(workload, node, counts[name])
            if (missing := missing - min(_times(size, room(name)), by_the_rest)) <= 0:
                return
        roomiest = max(allowed, key=room, default="")
        yield Obstacle("Node", roomiest, "no_node", asked=size, allowed=room(roomiest) if roomiest else None)

    def book(self, workload: Workload, pod: Pod) -> None:
        """Like the scheduler, it spreads the new pods, and prefers the node with the largest share free."""
        placed = Counter[str]()

        def score(name: str) -> tuple[bool, int, float]:
            left = self._free[name] - pod.reserved_cores
            return left >= 0, -placed[name], left / (self._nodes[name].allocatable_cores or 1)

        allowed = {} if workload.is_daemon_set else self.allowed_for(workload)
        emptiest = heapq.nlargest(len(workload.pods), allowed, key=score)
        for replica in workload.pods:
            for name, cores in self.held([replica]).items():
                self._free[name] += cores
                emptiest.append(name)
                if (left := self._free_if_staying[name] + cores - pod.reserved_cores) > -0.0005:
                    self._free_if_staying[name] = left
            chosen = max(emptiest, key=score) if allowed else replica.node
            if chosen in self._nodes and self._nodes[chosen].reserved_cores is not None:
                self._free[chosen] -= pod.reserved_cores
                placed[chosen] += 1
        starts_one = workload.extra_pods or not workload.pods
        if starts_one and any(self.free_on(name) >= pod.reserved_cores for name in allowed):
            self._kept[_key(workload)] = max(self._kept[_key(workload)], pod.reserved_cores)

    def _crowded_out(self, workload: Workload, size: float) -> tuple[str, float] | None:
        """A node and a kept pod, if the scheduler could put the new pods wherever that pod still fits."""
        most = 1 if workload.is_daemon_set else len(workload.pods)
        freed = self.held(workload.pods)
        for key, kept in self._kept.items():
            left, last = len(workload.pods), None
            for last in (name for name in self._allowed[key] if self.free_on(name) >= kept):
                room = self.free_on(last) + freed[last]
                left -= (needed := _times(size, room - kept) + 1)
                is_allowed = last in self.allowed_for(workload)
                if left < 0 or needed > min(most, _times(size, room)) or not is_allowed:
                    break
            else:
                if last:
                    return last, kept
        return None

    def held(self, replicas: Sequence[Replica]) -> dict[str, float]:
        held: dict[str, float] = defaultdict(float)
        for each in replicas:
            if (node := self._nodes.get(each.node or "")) and node.reserved_cores is not None:
                held[node.name] += each.pod.reserved_cores
        return held

    def _more_pods(self, workload: Workload, node: Node, own: int) -> float:
        """That the node takes, by what is not CPU."""
        around = workload.surroundings
        most = int(not own) if around.placement and around.placement.anti_affinity else math.inf
        if not (node.memory_bytes and around.pod_memory_bytes):
            return most
        return min(most, max(0, node.memory_bytes - node.reserved_memory_bytes) // around.pod_memory_bytes)

    def allowed_for(self, workload: Workload) -> dict[str, Node]:
        if (key := _key(workload)) not in self._allowed:
            place = workload.surroundings.placement
            self._allowed[key] = {
                name: node for name, node in self._nodes.items() if not place or place.allows(node)
            }
        return self._allowed[key]


def _key(workload: Workload) -> str:
    return placement.key if (placement := workload.surroundings.placement) else ""


def _times(size: float, room: float) -> int:
    return math.floor(round(room / size, 6))
