"""The pods that run in a cluster, by workload and by node. Little is kept of each, as there can be many."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from exporter.kube import resources
from exporter.kube.model import Json, Pod, PodState, Replica
from exporter.kube.origins import unix_time
from exporter.kube.placement import Placement, Selector
from exporter.kube.pods import parse_pod, state_of
from exporter.kube.surroundings import Node, Taint

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
SETTLED_SECONDS = 600  # by this age, a pod that runs has been scraped


class SettledPod(NamedTuple):
    workload: str
    node: str


@dataclass
class WorkloadPods:
    replicas: list[tuple[str, Replica]] = field(default_factory=list)  # with the time of their creation
    variants: dict[object, Pod] = field(default_factory=dict)  # the replicas with equal amounts share one
    # The rest is of the newest pod.
    created: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    placement: Placement | None = None
    memory_bytes: float = 0


class RunningPods:
    def __init__(self, now: float, namespace: str | None) -> None:
        """The pods of other namespaces count only for their nodes."""
        self._now, self._namespace = now, namespace
        self.states: dict[str, dict[str, PodState]] = defaultdict(dict)  # by namespace and name
        self.settled: dict[tuple[str, str], SettledPod] = {}  # likewise
        self._workloads: dict[str, dict[tuple[str, str], WorkloadPods]] = defaultdict(dict)
        self._on_nodes: dict[str | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, item: Json) -> None:
        """Raises ValueError."""
        metadata = item["metadata"]
        state = self.states[metadata["namespace"]][metadata["name"]] = state_of(item, self._now)
        pod, memory = parse_pod(item), resources.scheduled(item, "requests", "memory") / 1000
        if pod.finished:
            return
        self._on_nodes[pod.node]["cores"] += pod.reserved_cores
        self._on_nodes[pod.node]["of_daemons" if pod.workload_kind == "DaemonSet" else "memory"] += memory
        if self._namespace not in (None, pod.namespace):
            return
        age = self._now - (unix_time(metadata.get("creationTimestamp")) or self._now)
        if state == "ready" and age >= SETTLED_SECONDS:
            self.settled[pod.namespace, pod.name] = SettledPod(pod.workload, pod.node or "")
        own = self._workloads[pod.namespace].setdefault((pod.workload_kind, pod.workload), WorkloadPods())
        if (created := str(metadata.get("creationTimestamp"))) >= own.created:
            own.created, own.labels = created, metadata.get("labels") or {}
            own.placement, own.memory_bytes = Placement.model_validate(item["spec"]), memory
        memories = tuple(each.proxy_memory for each in pod.containers)
        variant = (*pod.amounts.items(), pod.reserved_cores, pod.is_bare, memories)
        replica = Replica(pod.name, pod.node, own.variants.setdefault(variant, pod), state)
        own.replicas.append((created, replica))

    def of(self, namespace: str, kind: str, workload: str) -> WorkloadPods:
        return self._workloads[namespace].get((kind, workload)) or WorkloadPods()

    def chosen_by(self, namespace: str, selector: Selector) -> set[tuple[str, str]]:
        """The workloads, by kind and name."""
        return {name for name, each in self._workloads[namespace].items() if selector.chooses(each.labels)}

    def filling(self, node: Node) -> Node:
        """The node with what its pods reserve."""
        taken = self._on_nodes[node.name]
        return replace(
            node,
            reserved_cores=round(taken["cores"], 3),
            memory_bytes=node.memory_bytes and node.memory_bytes - taken["of_daemons"],
            reserved_memory_bytes=taken["memory"],
        )


def parse_node(item: Json) -> Node:
    metadata, spec = item["metadata"], item.get("spec") or {}
    allocatable = (item.get("status") or {}).get("allocatable")
    cores, memory = (resources.amount_of(allocatable, name) for name in ("cpu", "memory"))
    taints = [Taint(*(each.get(key, "") for key in Taint._fields)) for each in spec.get("taints") or ()]
    taints += [Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")] * bool(spec.get("unschedulable"))
    return Node(
        metadata["name"],
        cores and cores / 1000,
        labels=metadata.get("labels") or {},
        taints=tuple(each for each in taints if each.effect != "PreferNoSchedule"),
        resources=frozenset(name for name, amount in (allocatable or {}).items() if amount != "0"),
        memory_bytes=memory and memory / 1000,
    )
