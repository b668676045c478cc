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
    """All that the agents saw in the window, each replica counted."""
    held_back: int
    """Those whose cause was a limit."""
    sampled: int
    lost_time_ratio: float | None
    """The sampled ones' share of all lost time."""


@dataclass(frozen=True, kw_only=True, slots=True)
class UnderSetting:
    """The time that all replicas spent under one request and limit."""

    request_cores: float | None
    limit_cores: float | None
    seconds: float
    """Summed over replicas."""
    stall_ratio: float | None
    most_stall_ratio: float | None
    """The most that it can have been stalled. Null if the agents measured all of that time."""
    usage_cores: float | None
    cause: Cause | Literal["none"]


@dataclass(frozen=True, kw_only=True, slots=True)
class LastChange:
    """The last change of a request or a limit inside the window."""

    timestamp_seconds: float
    before: UnderSetting
    predicted_stall_ratio: float | None
    """At the new limit, for the busy time before the change. Null without samples of that time."""
    predicted_is_lower_bound: bool
    """The container's full demand was never seen."""
    after: UnderSetting


@dataclass(frozen=True, kw_only=True, slots=True)
class Unmeasured:
    """The time in which only cAdvisor counted. A throttled period may lose all its length, or almost none."""

    seconds: float
    """Summed over replicas."""
    throttled_period_ratio: float | None
    """The share of its active periods in which its own quota ran out. It is no share of time."""
    most_stall_ratio: float
    """The most of that time that it can have been stalled, as the mean over replicas."""
    worst_pod: str
    worst_most_stall_ratio: float
    """The same for the worst replica, over all of its time. --max-stall passes only if this does."""
    may_miss_target: bool
    """Under today's limit."""


@dataclass(frozen=True, kw_only=True, slots=True)
class LimitEntry:
    cause: Cause | Literal["none"]
    """The most frequent since the limit last changed. Only the agents name one."""
    lost_seconds: float | None
    """Summed over replicas, in all of the window that the agents saw, like the ratios."""
    stall_ratio: float | None
    """The mean over replicas, by the time each was seen."""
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
    """For the window's busy time. Under shared_limit, the pod's."""
    is_coarse: bool
    """It comes from the gauges of agents that export no evidence counters."""
    last_change: LastChange | None
    proposed_request_cores: float | None = None
    """What `recommend` sets for the same window, after its checks. An amount that stays repeats today's."""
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
    """Those that it held back."""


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
    """That, within its minimum and maximum."""
    is_upper_bound: bool
    """A container's full demand was never seen, so it is taken to fill its new limit."""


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
    """Of its first CPU utilisation metric, like every percentage here."""
    proposed_target_percent: int | None
    """With which it scales as today after the change."""
    ceiling_percent: int | None
    """With every container at its limit."""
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
    """Whose series describe it. `cadvisor` stands for kube-state-metrics too."""
    pods: int
    """At the window's end. With 0 it was deleted, is scaled to zero or is between runs."""
    lost_seconds: float | None
    usage_cores: float | None
    """Summed over today's pods, as are the next two."""
    reserved_cores: float | None
    unused_cores: float | None
    reserved_per_pod: ReservedPerPod | None
    """Of the pod that reserves most."""
    containers: list[ContainerEntry]
    pod_limit: PodLimitEntry | None
    autoscalers: list[AutoscalerEntry] | None
    """Null without --kubeconfig, and if HPAs could not be read."""
    obstacles: list[ObstacleEntry] | None
    """To this workload's change alone. Null without --kubeconfig, and if some could not be read."""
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
    """Reserved to 90% or more, and used under 30%."""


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
    """Prometheus said that its answers may lack data."""
    unseen_pods: list[str]
    """Those that ran in the window and of which Prometheus has no usage, as NAMESPACE/POD."""
    warnings: list[str]
    unread_kinds: list[str] | None
    """The kinds of which some objects could not be read. Null without --kubeconfig."""
    unmatched_autoscalers: list[str]
    """Those of an operator's object that leads to none of the workloads, as KIND NAMESPACE/NAME."""
    sampling: Sampling
    workloads: list[WorkloadEntry]
    """By lost time."""
    nodes: list[NodeEntry]
