"""What the whole plan regains, frees and costs."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from exporter.advice.change import Change
from exporter.kube.surroundings import Node


@dataclass(frozen=True, slots=True)
class PlanTotals:
    """The totals of the plan, over the replicas that run now."""

    workloads: int
    changed_workloads: int
    reserved_cores: float
    recommended_reserved_cores: float
    freed_cores: float
    added_cores: float
    lost_seconds: float
    """Time that the agents saw stalled in the window under today's limits, summed over the replicas."""
    regained_seconds: float
    """The part of that time which the new limits are predicted to win back."""
    monthly_saving: float | None
    """In the currency of --core-price, and negative for a cost."""
    nodes: int | None
    removable_nodes: int | None
    """The most that could be removed after the change, if pods pack without gaps and may run anywhere."""
    removable_nodes_today: int | None
    removable_nodes_mind_memory: bool


def totals(changes: Sequence[Change], nodes: Sequence[Node], core_price: float | None) -> PlanTotals:
    nodes = [node for node in nodes if node.allocatable_cores]
    growth = [each.growth_cores for each in changes]
    today = sum(each.reserved_cores for each in changes)
    return PlanTotals(
        workloads=len(changes),
        changed_workloads=sum(bool(each.resizes) for each in changes),
        reserved_cores=round(today, 3),
        recommended_reserved_cores=round(today + sum(growth), 3),
        freed_cores=round(sum(-cores for cores in growth if cores < 0), 3),
        added_cores=round(sum(cores for cores in growth if cores > 0), 3),
        lost_seconds=round(
            sum(sizing.lost_seconds for each in changes for sizing in each.sizings.values()), 1
        ),
        regained_seconds=round(sum(each.regained_seconds for each in changes), 1),
        monthly_saving=None if core_price is None else round(0 - sum(growth) * core_price, 2),
        nodes=len(nodes) or None,
        removable_nodes=_removable(changes, nodes, after=True),
        removable_nodes_today=_removable(changes, nodes, after=False),
        removable_nodes_mind_memory=bool(nodes) and all(node.memory_bytes for node in nodes),
    )


def _removable(changes: Sequence[Change], nodes: Sequence[Node], *, after: bool) -> int | None:
    if not nodes:
        return None
    count = 0
    for cluster in {node.cluster for node in nodes}:
        own = [node for node in nodes if node.cluster == cluster]
        reserved, of_daemons = sum(node.reserved_cores or 0 for node in own), 0.0
        for change in (each for each in changes if each.workload.name.cluster == cluster):
            reserved += change.growth_cores * after
            if change.workload.is_daemon_set:
                of_daemons += change.reserved_cores + change.growth_cores * after
        # A DaemonSet's pod goes with its node.
        sizes = ((node.allocatable_cores or 0) - of_daemons / len(own) for node in own)
        count += _spare(sizes, reserved - of_daemons)
    memories = [node.memory_bytes or 0 for node in nodes]
    reserved_memory = sum(node.reserved_memory_bytes for node in nodes)
    return min(count, _spare(memories, reserved_memory)) if all(memories) else count


def _spare(sizes: Iterable[float], reserved: float) -> int:
    """How many nodes are left over, if the largest are filled first."""
    filled = itertools.accumulate(sorted(sizes, reverse=True))
    return max(0, sum(round(room - reserved, 6) >= 0 for room in filled) - 1)
