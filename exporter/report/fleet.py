"""What Prometheus knows of the cluster. None is "no series"."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class WorkloadName(NamedTuple):
    cluster: str
    namespace: str
    workload: str
    workload_kind: str


@dataclass
class Container:
    # Over the window, or as much of it as the container was seen:
    seen_seconds: float | None = None
    lost_seconds: float | None = None
    stall_ratio: float | None = None
    usage_cores: float | None = None
    sampled_seconds: float | None = None
    causes: Counter[str] = field(default_factory=Counter)  # in how many scrapes
    # At its end:
    recent_usage_cores: float | None = None
    recent_stall_ratio: float | None = None
    request_cores: float | None = None
    limit_cores: float | None = None
    quota_cores: float | None = None
    role: str = "app"
    request_source: str = "none"
    # The last advice:
    state: str | None = None
    recommended_limit_cores: float | None = None
    predicted_stall: dict[float, float] = field(default_factory=dict)


@dataclass
class Pod:
    # By name. A pod that shows none, as under gVisor, stands in for them under the empty name.
    containers: dict[str, Container] = field(default_factory=dict)
    alive: bool = False
    qos: str | None = None
    ready: float | None = None
    reserved_cores: float | None = None
    overhead_cores: float | None = None
    autoscaler_request_cores: float | None = None
    quota_cores: float | None = None
    recommended_limit_cores: float | None = None

    @property
    def long_running(self) -> dict[str, Container]:
        return {name: each for name, each in self.containers.items() if each.role in ("app", "sidecar")}

    @property
    def usage_cores(self) -> float:
        return sum(container.usage_cores or 0 for container in self.long_running.values())


@dataclass
class Node:
    allocatable_cores: float | None = None
    reserved_cores: float | None = None
    used_cores: float | None = None


@dataclass
class Fleet:
    window_seconds: int
    at: float  # Unix time
    workloads: dict[WorkloadName, dict[str, Pod]] = field(default_factory=dict)
    nodes: dict[tuple[str, str], Node] = field(default_factory=dict)  # by cluster and name
    target_delay: float | None = None  # the agents'
    warnings: list[str] = field(default_factory=list)

    @property
    def clusters(self) -> list[str]:
        return sorted({name.cluster for name in self.workloads})
