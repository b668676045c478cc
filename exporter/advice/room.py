"""What is left in the quotas and on the nodes, after the changes that were accepted so far.

Growth must leave room for the pods that start from time to time: for a rollout, for a CronJob's next run
and for an HPA.
"""

from collections.abc import Sequence

from exporter.advice.change import Obstacle
from exporter.advice.gaps import Gaps
from exporter.advice.node_room import NodeRoom
from exporter.advice.quota_room import QuotaRoom
from exporter.kube.model import Pod
from exporter.kube.surroundings import Node
from exporter.workload.workload import Workload


class Room:
    def __init__(self, workloads: Sequence[Workload], nodes: Sequence[Node]) -> None:
        """For one cluster."""
        self._quotas, self.nodes = QuotaRoom(), NodeRoom(nodes)
        self._gaps = Gaps(workloads, self.nodes)
        for each in workloads:
            if not (each.pods or each.is_gone) and (each.kind.is_job or each.surroundings.hpas):
                self.book(each, each.pod, may_free=True)  # unlike its template, that pod has the overhead

    def obstacles(self, workload: Workload, pod: Pod) -> list[Obstacle]:
        """In an incident, a pod that does not grow can be resized even if its rollout has to wait."""
        may_wait = workload.policy.is_brief and pod.reserved_cores <= workload.pod.reserved_cores
        return [
            *self._quotas.obstacles(workload, pod),
            *(() if may_wait else self.nodes.obstacles(workload, pod)),
            *self._gaps.obstacles(workload, pod.reserved_cores),
        ]

    def book(self, workload: Workload, pod: Pod, *, may_free: bool) -> None:
        manifest = workload.surroundings.manifest
        may_free &= manifest is None or manifest.rolls_out
        self._quotas.book(workload, pod, may_free=may_free)
        self._gaps.book(workload, pod.reserved_cores)
        if may_free or pod.reserved_cores > workload.pod.reserved_cores:
            self.nodes.book(workload, pod)
