"""The document of `recommend`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from exporter.advice.change import LimitReason, RequestReason, Skipped
from exporter.advice.review import Outcome
from exporter.advice.totals import PlanTotals
from exporter.analysis.counters.cause import NOTICEABLE_STALL_RATIO, Cause
from exporter.api.document import Document
from exporter.api.report import LastChange
from exporter.workload.policy import LimitPolicy
from exporter.workload.workload import RestsOn

Proof = Literal["built", "matched", "marked"]


@dataclass(frozen=True, slots=True)
class PlannedContainer:
    """If an amount does not change, its recommended value is today's. Null means that it is not set."""

    container: str | None
    """Null for the pod-level `resources`."""
    role: str
    request_cores: float | None
    limit_cores: float | None
    recommended_request_cores: float | None
    recommended_limit_cores: float | None
    wanted_request_cores: float | None
    """The request that it would get if nothing stood in the way."""
    wanted_limit_cores: float | None
    request_reason: RequestReason
    limit_reason: LimitReason
    reason: str
    usage_cores: float | None
    """One replica's usage at --percentile. Start-up and unready time are left out."""
    median_usage_cores: float | None
    peak_usage_cores: float | None
    usage_is_lower_bound: bool
    """True if a limit held it back or it waits for a CPU, so that it may need more than it used."""
    hours: float
    """The hours from the first usage that counts to the last."""
    covered_hours: float
    """The part of `hours` that has data."""
    replica_hours: float
    most_replicas: int
    needed_limit_low_cores: float | None
    """The range in which the smallest limit that meets the target probably lies."""
    needed_limit_high_cores: float | None
    busy_hours: int
    sampled_seconds: float | None
    """The time for which it was sampled in the busy hours."""
    is_coarse: bool
    """True if the agents exported no evidence counters, only their own advice."""
    cause: Cause | Literal["none"]
    stall_ratio: float | None
    """The share of time stalled under today's limit, as far as the agents measured it."""
    misses_target: bool
    """True if today's limit stalls it by more than the target."""
    may_miss_target: bool
    """True if, by cAdvisor's counters, it may have missed the target while no agent measured it."""
    throttled_period_ratio: float | None
    """The share of its active periods in which its quota ran out while no agent measured it. This is not a
    share of time."""
    most_stall_ratio: float | None
    """An upper bound on the stall ratio while no agent measured it. Null if there was no such time."""
    lost_seconds: float
    """The time stalled that the agents measured. It may be more if `most_stall_ratio` is above 0."""
    regained_seconds: float | None
    predicted_stall_ratio: float | None
    """The predicted share of time stalled in the busy hours, under the recommended limit."""
    added_latency_p99_seconds: float | None
    """The latency that today's limit adds at p99 in the busy hours."""
    predicted_added_latency_p99_seconds: float | None
    may_starve_others: bool
    """True if its limit is removed, and it wants clearly more CPU than its request."""
    request_if_burstable_cores: float | None

    @property
    def changes(self) -> bool:
        today = self.request_cores, self.limit_cores
        return today != (self.recommended_request_cores, self.recommended_limit_cores)

    @property
    def loses_time(self) -> bool:
        """By more than a moment of the window."""
        is_stalled = (self.misses_target or self.cause != "none") and (
            self.stall_ratio or 0
        ) >= NOTICEABLE_STALL_RATIO
        return is_stalled or self.cause == "contention"

    @property
    def is_unmeasured(self) -> bool:
        return self.stall_ratio is None and self.most_stall_ratio is None

    @property
    def is_skipped(self) -> bool:
        return self.limit_reason in get_args(Skipped)


@dataclass(frozen=True, slots=True)
class PlannedAutoscaler:
    """There is one entry for each CPU utilisation target of an HPA, or one for an HPA that has none."""

    name: str
    container: str | None
    """The container that a ContainerResource metric names."""
    scaled_object: str | None
    """KEDA's object, in which the target is changed."""
    target_percent: int | None
    recommended_target_percent: int | None
    peak_replicas: int | None
    """The replicas that its CPU metrics ask for at the window's highest usage."""
    recommended_peak_replicas: int | None
    is_upper_bound: bool
    request_cores: float | None = None
    """What the target is a percentage of: the pod's request, or that of `container`."""
    recommended_request_cores: float | None = None


@dataclass(frozen=True, slots=True)
class Snippet:
    """YAML or shell commands, ready to copy."""

    purpose: str
    text: str


@dataclass(frozen=True, slots=True)
class ReviewedChange:
    """What became of a container's last change in the window."""

    container: str | None
    outcome: Outcome
    """A change is `worse` only if it lowered the amount that can cause the new trouble."""
    text: str
    change: LastChange


@dataclass(frozen=True, slots=True)
class WayBack:
    text: str
    snippets: tuple[Snippet, ...]
    """Empty if the earlier amounts no longer pass the check."""


@dataclass(frozen=True, slots=True)
class Written:
    """What --write or --format kustomize did for a workload."""

    files: tuple[str, ...] = ()
    """The files that the plan edits. No file changes if it already has the planned values."""
    left_alone: str | None = None
    """Why the change was not written, and the step that would let it be written."""
    differences: tuple[str, ...] = ()
    """Values that were in the files but not in the cluster."""
    proof: Proof | None = None
    """How the least certain edit by --write was verified. `built`: builds before and after differ only in the
    planned fields. `matched`: its chart or base is not on disk, and the key agrees with the cluster.
    `marked`: a comment named the line."""


@dataclass(frozen=True, slots=True)
class PlannedWorkload:
    name: str
    """A name for people: NAMESPACE/WORKLOAD. If there are several clusters, the cluster comes first."""
    cluster: str | None
    namespace: str
    workload: str
    workload_kind: str
    rests_on: RestsOn
    """The source of the workload's series. `cadvisor` includes kube-state-metrics."""
    qos: str | None
    replicas: int
    changed: bool
    withheld: bool
    """True if it needs a change, but an obstacle prevents all of it."""
    held_by: tuple[str, ...]
    """The kinds of its obstacles, such as ResourceQuota, Node, Annotation, Pod or History."""
    is_off: bool
    """True if the annotation throttlescope/plan is off for it."""
    reserved_cores: float
    recommended_reserved_cores: float
    monthly_saving: float | None
    """In the currency of --core-price, and negative for a cost."""
    containers: tuple[PlannedContainer, ...]
    pod_level: PlannedContainer | None
    sandbox: PlannedContainer | None
    """The figures of a whole pod whose containers its node does not show. It is never changed."""
    autoscalers: tuple[PlannedAutoscaler, ...]
    obstacles: tuple[str, ...]
    """What kept the plan from going further."""
    notes: tuple[str, ...]
    helm_values: str | None
    """A change that was not written, as Helm values of its chart. Null unless their keys were found."""
    written: Written | None
    reviews: tuple[ReviewedChange, ...]
    way_back: WayBack | None
    """How to undo a change in the window that made things worse, or may have."""

    @property
    def freed_cores(self) -> float:
        return round(self.reserved_cores - self.recommended_reserved_cores, 3)

    @property
    def running(self) -> list[PlannedContainer]:
        parts = *self.sizings, *filter(None, [self.sandbox])
        return [each for each in parts if each.limit_reason != "not_running"]

    def name_of(self, container: str | None) -> str:
        if len(self.sizings) == 1:
            return self.name
        return f"{self.name}/{container}" if container else f"{self.name} (pod)"

    @property
    def sizings(self) -> tuple[PlannedContainer, ...]:
        return (self.pod_level, *self.containers) if self.pod_level else self.containers


@dataclass(frozen=True, slots=True)
class PlanRules:
    target_delay_ratio: float | None
    target_latency_seconds: float | None
    limits: LimitPolicy
    request_percentile: float
    usage_step_seconds: int
    min_history_seconds: float
    min_change_cores: float
    min_change_ratio: float
    min_fall_cores: float
    """A request falls only by at least this and `min_fall_ratio`."""
    min_fall_ratio: float
    core_price: float | None


@dataclass(frozen=True)
class PlanDocument(Document):
    schema_version: Literal[1]
    window_seconds: int
    history_seconds: int
    """The part of the window for which Prometheus has data, counted from its end."""
    end: float
    """Unix time of the window's end."""
    clusters: tuple[str, ...]
    """As the series name them. A cluster without the label has an empty name."""
    context: str | None
    """Of the kubeconfig."""
    selection: str | None
    """What --namespace and --selector chose."""
    is_partial: bool
    """Some pods have no data. The warnings say which."""
    sees_waits: bool
    """False if a node has no agent or no PSI, so that a wait for a free CPU can go unseen."""
    rules: PlanRules
    totals: PlanTotals
    warnings: tuple[str, ...]
    workloads: tuple[PlannedWorkload, ...]
    """All of them, ranked by the time that they lose and then by the cores that they move."""

    @cached_property
    def has_one_source(self) -> bool:
        return len({each.rests_on for each in self.workloads}) < 2
