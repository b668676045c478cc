"""A made-up cluster as it runs today. Amounts are in millicores.

The sum of a pod's CPU is written here anew, so that a mistake in the planner's does not hide itself.
"""

from dataclasses import dataclass
from typing import NamedTuple


class Load(NamedTuple):
    usage: int
    burst: int | None = None  # what the work wants while it runs, if it was sampled


@dataclass(frozen=True)
class Part:
    """A container, or without a name the pod-level `resources`."""

    name: str | None
    role: str = "app"
    request: int | None = None
    limit: int | None = None
    load: Load = Load(0)  # noqa: RUF009
    is_defaulted: bool = False  # the template leaves its amounts to the LimitRange

    @property
    def is_throttled(self):
        return bool(self.limit and self.load.burst and self.load.burst > self.limit)


class Strategy(NamedTuple):
    spec: dict
    unavailable: int  # how many ready pods a rollout may do without


class Placement(NamedTuple):
    selector: dict
    affinity: tuple[str, str, list[str]] | None  # a label, `In` or `NotIn`, and values
    tolerated_pools: list[str]

    def allows(self, node):
        if self.affinity:
            label, operator, values = self.affinity
            if (node.labels[label] in values) != (operator == "In"):
                return False
        is_tolerated = not node.is_dedicated or node.labels["pool"] in self.tolerated_pools
        return is_tolerated and self.selector.items() <= node.labels.items()


@dataclass(frozen=True)
class Node:
    name: str
    labels: dict
    is_dedicated: bool  # its pool is tainted
    allocatable: int = 0
    cpus: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    containers: tuple[Part, ...]  # in the order in which they start
    pod_level: Part | None
    qos: str
    limits_memory: bool
    overhead: int
    has_priority_class: bool
    has_deadline: bool
    placement: Placement
    nodes: tuple[str, ...]  # of each pod; a CronJob's last pods ran there
    strategy: Strategy | None

    @property
    def replicas(self):
        return 0 if self.kind == "CronJob" else len(self.nodes)

    @property
    def parts(self):
        return (self.pod_level, *self.containers) if self.pod_level else self.containers

    @property
    def long_running(self):
        return [each for each in self.containers if each.role != "init"]

    @property
    def needs_a_spare_pod(self):
        """Whether its next run or rollout cannot begin without room for one more pod, on any node."""
        return self.kind == "CronJob" or (self.kind == "Deployment" and not self.strategy.unavailable)

    def amount(self, side):
        """The pod's `request` or `limit` before overhead, as a LimitRange sees it."""
        return getattr(self.pod_level, side) if self.pod_level else peak(self.containers, side)

    def charge(self, side):
        """What the scheduler and a quota count for one pod."""
        return self.amount(side) + self.overhead


class Quota(NamedTuple):
    scope: dict
    used: dict[str, int]
    hard: dict[str, int]


@dataclass(frozen=True)
class Cluster:
    seed: int
    nodes: tuple[Node, ...]
    workloads: tuple[Workload, ...]
    limit_rules: tuple[dict, ...]
    quotas: tuple[Quota, ...]


def peak(containers, side):
    """An init container runs beside the sidecars that started before it."""
    running = highest = 0
    for each in containers:
        own = getattr(each, side) or 0
        highest = max(highest, running + own)
        running += 0 if each.role == "init" else own
    return highest


def reserved_on(node, workloads):
    return sum(each.charge("request") * each.nodes.count(node.name) for each in workloads if each.replicas)
