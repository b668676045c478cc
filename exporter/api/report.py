"""`report --json`."""

from dataclasses import dataclass
from typing import Literal

from exporter.analysis.counters.cause import Cause
from exporter.analysis.model.curve import State
from exporter.api.document import SCHEMA_VERSION, Document
from exporter.workload.workload import RestsOn


@dataclass(frozen=True, slots=True)
class Sampling:
    containers: int
    """The number of containers that the agents saw in the window. Each replica counts."""
    held_back: int
    """The number of containers that lost time to a CPU limit."""
    sampled: int
    lost_time_ratio: float | None
    """The sampled containers' share of all lost time."""


@dataclass(frozen=True, kw_only=True, slots=True)
class UnderSetting:
    """The time that all replicas spent under one request and limit."""

    request_cores: float | None
    limit_cores: float | None
    seconds: float
    """Summed over replicas."""
    stall_ratio: float | None
    most_stall_ratio: float | None
    """An upper bound on the stall ratio. Null if the agents measured all of that time."""
    usage_cores: float | None
    cause: Cause | Literal["none"]


@dataclass(frozen=True, kw_only=True, slots=True)
class LastChange:
    """The last change of a request or a limit inside the window."""

    timestamp_seconds: float
    before: UnderSetting
    predicted_stall_ratio: float | None
    """The prediction for the new limit, from the busy time before the change. Null without samples of it."""
    predicted_is_lower_bound: bool
    """True if the container's full demand was never seen."""
    after: UnderSetting


@dataclass(frozen=True, kw_only=True, slots=True)
class Unmeasured:
    """The time that only cAdvisor measured. Its counts of periods give only an upper bound on the stall."""

    seconds: float
    """Summed over replicas."""
    throttled_period_ratio: float | None
    """The share of its active periods in which its own quota ran out. This is not a share of time."""
    most_stall_ratio: float
    """An upper bound on the stall ratio in that time, as the mean over replicas."""
    worst_pod: str
    worst_most_stall_ratio: float
    """The upper bound for the worst replica, over all of its time. --max-stall passes only if this does."""
    may_miss_target: bool
    """True if it may miss the target under today's limit."""


@dataclass(frozen=True, kw_only=True, slots=True)
class LimitEntry:
    cause: Cause | Literal["none"]
    """The most frequent cause since the limit last changed. Only the agents can name a cause."""
    lost_seconds: float | None
    """The time stalled, summed over replicas. Like the ratios, it covers all that the agents saw."""
    stall_ratio: float | None
    """The mean over replicas, weighted by the time for which each was seen."""
    worst_pod: str | None
    worst_stall_ratio: float | None
    unmeasured: Unmeasured | None
    """Null if the agents saw all of its time."""
    usage_cores: float | None
    """The mean over replicas."""
    quota_cores: float | None
    recommendation: State | None
    """How far to trust the recommended limit. Null if no higher limit is recommended."""
    recommended_limit_cores: float | None
    """The limit that the window's busy time needs. Under shared_limit, it is the pod's limit."""
    is_coarse: bool
    """True if the recommendation comes from the gauges of agents that export no evidence counters."""
    last_change: LastChange | None
    proposed_request_cores: float | None = None
    """What `recommend` sets for the same window, after its checks. Today's value if it does not change."""
    proposed_limit_cores: float | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class ContainerEntry(LimitEntry):
    container: str | None
    """Null for a pod that shows no containers."""
    request_cores: float | None
    limit_cores: float | None
    sampled: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class PodLimitEntry(LimitEntry):
    """A limit that containers share."""

    containers: list[str]
    """The containers that this limit stalled."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ReservedPerPod:
    total_cores: float | None
    app_cores: float | None
    sidecar_cores: float | None
    limitrange_cores: float | None
    overhead_cores: float | None
    other_cores: float | None
    """A pod-level request, an init container, a pending resize or a container that is not running."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Scaling:
    utilization_percent: int | None
    """Null where the HPA shows <unknown>, or has no CPU percentage."""
    wanted_replicas: int
    """The largest proposal of its metrics."""
    replicas: int
    """`wanted_replicas`, kept within the HPA's minimum and maximum."""
    is_upper_bound: bool
    """True if a container's full demand was never seen, so that it is assumed to fill its new limit."""


@dataclass(frozen=True, kw_only=True, slots=True)
class AutoscalerFinding:
    topic: str
    """Such as capped, diluted or missing_request."""
    text: str


@dataclass(frozen=True, kw_only=True, slots=True)
class AutoscalerEntry:
    name: str
    min_replicas: int
    max_replicas: int
    current_replicas: int
    target_percent: int | None
    """The target of its first CPU utilisation metric. Every percentage here is about that metric."""
    proposed_target_percent: int | None
    """The target that makes it scale after the change as it does today."""
    ceiling_percent: int | None
    """The percentage that it would see with every container at its limit."""
    today: Scaling
    after: Scaling | None
    """Null without a recommended change."""
    findings: list[AutoscalerFinding]


@dataclass(frozen=True, kw_only=True, slots=True)
class ObstacleEntry:
    kind: str
    """Such as LimitRange, ResourceQuota, Node, VerticalPodAutoscaler or HorizontalPodAutoscaler."""
    text: str


@dataclass(frozen=True, kw_only=True, slots=True)
class WorkloadEntry:
    cluster: str | None
    namespace: str
    workload: str
    workload_kind: str
    rests_on: RestsOn
    """The source of the workload's series. `cadvisor` includes kube-state-metrics."""
    pods: int
    """The number of pods at the window's end. With 0 it was deleted, is scaled to zero or is between runs."""
    lost_seconds: float | None
    usage_cores: float | None
    """Summed over today's pods, like `reserved_cores` and `unused_cores`."""
    reserved_cores: float | None
    unused_cores: float | None
    reserved_per_pod: ReservedPerPod | None
    """The parts of the reservation of the pod that reserves most."""
    containers: list[ContainerEntry]
    pod_limit: PodLimitEntry | None
    autoscalers: list[AutoscalerEntry] | None
    """Null without --kubeconfig, and if HPAs could not be read."""
    obstacles: list[ObstacleEntry] | None
    """What blocks this workload's change even without the other changes. Null without --kubeconfig, and if
    some objects could not be read."""
    obstacles_together: list[ObstacleEntry] | None
    """Quotas that have room for its change alone, but not after those of workloads that lost more."""


@dataclass(frozen=True, kw_only=True, slots=True)
class NodeEntry:
    cluster: str | None
    node: str
    allocatable_cores: float | None
    reserved_cores: float | None
    used_cores: float | None
    full_but_idle: bool | None
    """True if 90% or more of its CPU is reserved, and under 30% is used."""


@dataclass(frozen=True, kw_only=True)
class Report(Document):
    """throttlescope report --json. What is unknown is null. Later releases may add fields."""

    schema_version: Literal[1] = SCHEMA_VERSION
    timestamp_seconds: float
    """Unix time of the window's end."""
    window_seconds: int
    history_seconds: int
    """The part of the window for which Prometheus has data, counted from its end."""
    target_delay_ratio: float | None
    target_latency_seconds: float | None
    """From --target-latency, which takes the delay ratio's place."""
    max_stall_ratio: float | None
    """From --max-stall."""
    is_partial: bool
    """True if Prometheus said that its answers may lack data."""
    unseen_pods: list[str]
    """The pods that ran in the window and of which Prometheus has no usage, as NAMESPACE/POD."""
    warnings: list[str]
    unread_kinds: list[str] | None
    """The kinds of which some objects could not be read. Null without --kubeconfig."""
    unmatched_autoscalers: list[str]
    """Autoscalers of an operator's object that could not be matched to a workload, as KIND NAMESPACE/NAME."""
    sampling: Sampling
    workloads: list[WorkloadEntry]
    """Sorted by lost time, the most first."""
    nodes: list[NodeEntry]
