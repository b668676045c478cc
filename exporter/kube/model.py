"""The few facts kept of each pod. The object itself is dropped: it holds secrets in `env`."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["app", "init", "ephemeral", "sidecar"]
Source = Literal["container", "limitrange", "injected", "pod", "none"]
Mesh = Literal["istio", "linkerd"]


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    id: str | None  # without the runtime's prefix; None until the kubelet reports it
    ended: bool
    role: Role
    listed_in: str  # the field of the pod's spec: containers, initContainers or ephemeralContainers
    mesh: Mesh | None  # that injected it
    request_cores: float | None  # as applied
    limit_cores: float | None
    request_source: Source
    limit_source: Source
    started_at: float | None  # Unix time
    gomaxprocs: int | None
    active_processor_count: int | None


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    uid: str
    cgroup_uid: str  # differs from `uid` for a static pod
    node: str | None
    workload: str
    workload_kind: str
    qos: str
    phase: str
    ready: bool
    alerts: bool
    labels: dict[str, str]  # only those asked for
    containers: tuple[Container, ...]
    request_cores: float | None  # pod-level
    limit_cores: float | None
    reserved_cores: float
    total_limit_cores: float
    overhead_cores: float | None
    autoscaler_request_cores: float | None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def static(self) -> bool:
        return self.uid != self.cgroup_uid


@dataclass(frozen=True, slots=True)
class Inventory:
    """All that Kubernetes has said about this node. Replaced whole, so any thread may read it."""

    pods: tuple[Pod, ...] = ()
    allocatable_cores: float | None = None
    listed: bool = False  # whether the pods were ever learnt
    synced: bool = False
