"""The few facts kept of each pod. The object itself is dropped: it holds secrets in `env`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
Role = Literal["app", "init", "ephemeral", "sidecar"]
Source = Literal["container", "limitrange", "injected", "pod", "none"]
Mesh = Literal["istio", "linkerd"]


Side = Literal["requests", "limits"]
SIDES: tuple[Side, ...] = ("requests", "limits")


@dataclass(frozen=True, slots=True)
class Amounts:
    """CPU, as a manifest states it. Null is not set."""

    request_cores: float | None = None
    limit_cores: float | None = None

    def of(self, side: Side) -> float | None:
        return self.request_cores if side == "requests" else self.limit_cores


PodAmounts = Mapping[str | None, Amounts]  # by container; None is the pod-level `resources`


def pod_total(containers: Iterable[tuple[Role, float]], pod_level: float | None) -> float:
    """The scheduler's sum, without the overhead. The init containers come first, in their order."""
    running = peak = 0.0
    for role, amount in containers:
        if role == "init":  # it runs beside the sidecars declared before it
            peak = max(peak, running + amount)
        elif role != "ephemeral":
            running += amount
    return round(max(peak, running) if pod_level is None else pod_level, 3)


def autoscaler_total(requests: Sequence[float | None]) -> float | None:
    """An HPA's sum of the requests of apps and sidecars. It gives up if one is missing."""
    return None if None in requests else round(sum(filter(None, requests)), 3) or None


@dataclass(frozen=True, slots=True)
class HealthCheck:
    """A probe that makes the kubelet restart the container."""

    timeout_seconds: int
    patience_seconds: int  # from the container's start until a probe that never passes kills it


@dataclass(frozen=True, slots=True)
class Container:
    """The defaults are for one that is known only from series or from a trace."""

    name: str
    role: Role = "app"
    request_cores: float | None = None  # as applied
    limit_cores: float | None = None
    request_source: Source = "none"
    limit_source: Source = "none"
    listed_in: str = "containers"  # the field of the pod's spec, or initContainers or ephemeralContainers
    written_in: str | None = "containers"  # the same in its template. None if a webhook adds it.
    mesh: Mesh | None = None  # whose annotations set its amounts
    proxy_memory: tuple[tuple[Side, str], ...] | None = None  # of Istio's proxy, unless it has more than that
    id: str | None = None  # without the runtime's prefix; None until the kubelet reports it
    ended: bool = False
    restarts_on_resize: bool = False
    started_at: float | None = None  # Unix time; None while it is not running
    ready: bool = True
    restarts: int = 0
    will_restart: bool = True  # once this run has ended
    was_stopped: bool = False  # its last run ended as when the kubelet stops it, and not for lack of memory
    liveness_probe: HealthCheck | None = None
    startup_probe: HealthCheck | None = None
    gomaxprocs: int | None = None
    active_processor_count: int | None = None

    @property
    def amounts(self) -> Amounts:
        return Amounts(self.request_cores, self.limit_cores)

    @property
    def is_long_running(self) -> bool:
        return self.role in ("app", "sidecar")


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    workload: str
    workload_kind: str
    containers: tuple[Container, ...]  # init containers first
    qos: str = ""
    node: str | None = None
    uid: str = ""
    cgroup_uid: str = ""  # differs from `uid` for a static pod
    workload_group: str | None = None  # the API group, where the owner reference states it
    operator: str | None = None  # that writes the workload, and would undo a patch at once
    deployed_by: str | None = None  # the tool that would undo a patch at its next run
    phase: str = "Running"
    ready: bool = True
    annotations: Mapping[str, str] = field(default_factory=dict)  # only throttlescope's, without the prefix
    labels: Mapping[str, str] = field(default_factory=dict)  # only those asked for
    request_cores: float | None = None  # pod-level
    limit_cores: float | None = None
    has_pod_level_resources: bool = False  # memory too
    reserved_cores: float = 0
    total_limit_cores: float = 0
    overhead_cores: float | None = None
    autoscaler_request_cores: float | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def static(self) -> bool:
        return self.uid != self.cgroup_uid

    @property
    def alerts(self) -> bool:
        return self.annotations.get("alerts") != "off"

    @property
    def sample(self) -> bool | None:
        """Whether to sample it while it is not throttled. None leaves that to the agent."""
        return {"on": True, "off": False}.get(self.annotations.get("sample", ""))

    @property
    def is_bare(self) -> bool:
        """Whether nothing controls it. A controller can be another pod, as a Spark executor's is."""
        return (self.workload_kind, self.workload) == ("Pod", self.name)

    @property
    def long_running(self) -> list[Container]:
        return [each for each in self.containers if each.is_long_running]

    @property
    def amounts(self) -> dict[str | None, Amounts]:
        """It has None only if it has pod-level CPU."""
        own = Amounts(self.request_cores, self.limit_cores)
        found: dict[str | None, Amounts] = {None: own} if own != Amounts() else {}
        return found | {each.name: each.amounts for each in self.containers if each.role != "ephemeral"}

    def container(self, name: str | None) -> Container | None:
        return next((each for each in self.containers if each.name == name), None)

    def total(self, side: Side) -> float:
        """Without the overhead."""
        own = self.request_cores if side == "requests" else self.limit_cores
        return pod_total(((each.role, each.amounts.of(side) or 0) for each in self.containers), own)

    def resized(self, amounts: PodAmounts) -> "Pod":
        """The pod that would result."""
        own, overhead = amounts.get(None) or self.amounts.get(None, Amounts()), self.overhead_cores or 0
        containers = tuple(
            replace(each, request_cores=new.request_cores, limit_cores=new.limit_cores)
            if (new := amounts.get(each.name, each.amounts)) != each.amounts
            else each
            for each in self.containers
        )
        pod = replace(
            self, containers=containers, request_cores=own.request_cores, limit_cores=own.limit_cores
        )
        reserved, limit = round(pod.total("requests") + overhead, 3), pod.total("limits")
        summed = autoscaler_total([each.request_cores for each in pod.long_running])
        return replace(
            pod,
            reserved_cores=reserved,
            total_limit_cores=limit and round(limit + overhead, 3),
            autoscaler_request_cores=summed if own.request_cores is None else reserved,
        )


# As an HPA sees a pod. `failing` was ready once, and still counts. `starting` and `pending` do not count yet.
PodState = Literal["ready", "failing", "starting", "pending", "terminating"]


class Replica(NamedTuple):
    name: str
    node: str | None
    pod: Pod  # replicas that have the same amounts may share one
    state: PodState = "ready"
    usage_cores: Mapping[str, float | None] = {}  # now, by app and sidecar. None is no figure yet.


@dataclass(frozen=True, slots=True)
class Inventory:
    """All that Kubernetes has said about this node. Replaced whole, so any thread may read it."""

    pods: tuple[Pod, ...] = ()
    allocatable_cores: float | None = None
    listed: bool = False  # whether the pods were ever learnt
    synced: bool = False
