"""The one result of a decision. Every command and page lays out this, and nothing else."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from exporter.advice.hpa import HpaOutcome
from exporter.kube.kinds import WorkloadName
from exporter.kube.model import Amounts, Container, Pod, Replica, Side
from exporter.workload.load import Load
from exporter.workload.workload import Workload

if TYPE_CHECKING:
    from exporter.kube.autoscalers import Hpa, HpaMetric

# An amount changes only by at least both of these, unless its limit stalls it.
LEAST_CHANGE_CORES, LEAST_CHANGE_SHARE = 0.01, 0.1
# A request falls only by at least both of these, so that next week's plan does not raise it again.
LEAST_FALL_CORES, LEAST_FALL_SHARE = 0.025, 0.3
LOWEST_TARGET, HIGHEST_TARGET = 50, 90  # percentages, between which an HPA's target may be moved

# What a container's lost time calls for.
Action = Literal[
    "none",  # the only all-clear, with `could_lower_limit`
    "could_lower_limit",
    "measure",  # it loses time, or may, and too little is known
    "raise_limit",
    "remove_limit",
    "raise_container_limits",  # the pod's limit binds, and is only the sum of theirs
    "raise_request",
    "move",  # it waits for a CPU, and its own request cannot help
]
# Why a container is not sized at all.
Skipped = Literal[
    "not_running", "changing", "too_little_history", "init_container", "injected", "best_effort", "vpa"
]
RequestReason = Literal[
    Skipped,
    "from_use",
    "close_enough",
    "held_back",  # its use is only a lower bound, so the request does not fall to it
    "follows_limit",
    "pod_level",
    "hpa_without_request",
]
LimitReason = Literal[
    Skipped,
    "raised",
    "raised_at_least",
    "lowered",
    "removed",
    "no_limit_would_do",
    "meets_target",
    "not_sampled",  # it meets the target, and nothing says how much less would
    "unmeasured",  # it misses the target, or may, and nothing says how much more it needs
    "start_up",  # only its start-up is stalled
    "no_limit",
    "policy",
]
Objection = Literal[
    # Of an annotation
    "off", "mistake", "out_of_bounds", "bound_missed",
    # Of the pod
    "changed", "invalid", "qos", "exclusive_cpus", "injected", "mesh_limit", "mesh_memory",
    # Of its history
    "starved", "too_slow",
    # Of a LimitRange or a ResourceQuota
    "over_maximum", "under_minimum", "over_ratio", "needs_limit", "default_limit",
    "no_room", "no_room_for_rollout",
    # Of the nodes
    "no_node", "no_room_on_node", "crowds_out", "loses_its_place", "takes_a_place",
    # Of an autoscaler
    "overwritten", "target_range", "never_scales_up", "other_replicas", "switches_on", "shared",
]  # fmt: skip


def differs(today: float | None, new: float | None) -> bool:
    """Whether the change is worth a rollout."""
    if today is None or new is None:
        return today != new
    return round(abs(new - today), 3) >= max(LEAST_CHANGE_CORES, round(LEAST_CHANGE_SHARE * today, 3))


def is_far_below(today: float, new: float) -> bool:
    return round(today - new, 3) >= max(LEAST_FALL_CORES, round(LEAST_FALL_SHARE * today, 3))


class Obstacle(NamedTuple):
    """Why a change is bounded or withheld."""

    kind: str  # of the object in the way, or Annotation, Pod or History
    name: str
    objection: Objection
    side: Side = "requests"
    container: str | None = None  # None is the pod as a whole
    asked: float | None = None  # cores; of a quota, how many more the workload takes
    allowed: float | None = None  # cores, or a ratio; of a quota, how many are left
    after_others: bool = False  # it would fit, but for the other changes
    is_certain: bool = True  # False where a quota's scopes may not cover the pods


@dataclass(frozen=True, slots=True)
class Resize:
    """New amounts for one container, or for the pod itself."""

    container: str | None
    """Null for the pod-level `resources`."""
    today: Amounts
    proposed: Amounts

    @property
    def moves_request(self) -> bool:
        return self.proposed.request_cores != self.today.request_cores


@dataclass(frozen=True, slots=True)
class Sizing(Resize):
    """With its reasons. The proposed amounts may be today's."""

    wanted: Amounts  # if nothing stood in the way
    request_reason: RequestReason
    limit_reason: LimitReason
    own: Load | None
    load: Load | None  # on its limit. Where the pod's limit binds, that has it.
    request_if_burstable: float | None  # of a Guaranteed pod, where that is clearly less
    waits_for_a_week: bool = False  # with a week of data, its request would fall further

    @property
    def lost_seconds(self) -> float:
        return self.load.lost_seconds if self.load else 0

    @property
    def regained_seconds(self) -> float | None:
        """In a window like the last one. None where no curve says how much of the stall goes."""
        today, limit, load = self.today.limit_cores, self.proposed.limit_cores, self.load
        if today and limit is None and load and load.assessment.may_be_stalled:
            return None
        if load is None or today is None or limit is None or limit <= today:
            return self.lost_seconds if today and limit is None else 0
        before, after = load.predicted(today), load.predicted(limit)
        if not (before and after and before.stall_ratio) or (
            load.is_coarse and self.limit_reason != "raised"
        ):
            return None if load.is_losing or load.is_in_doubt else 0
        return load.lost_seconds * max(0, 1 - after.highest_stall_ratio / before.stall_ratio)

    @property
    def seconds_at_stake(self) -> float:
        """What its limit costs. Where only cAdvisor counted and the limit goes, the most that it can be."""
        load, regained = self.load, self.regained_seconds
        if load is None or self.limit_reason == "not_running":
            return 0
        counted = load.assessment.throttling if regained is None else None
        measured = self.lost_seconds if load.misses_target or regained is None else regained
        return measured + (counted.most_stalled_seconds if counted else 0)

    @property
    def may_starve_others(self) -> bool:
        """Whether it loses its limit, and is known to want clearly more than it reserves."""
        load, request = self.load, self.proposed.request_cores or 0
        if not (load and load.use and self.today.limit_cores and not self.proposed.limit_cores):
            return False
        return load.is_capped or (load.use.peak > request and differs(request, load.use.peak))


class HpaFinding(NamedTuple):
    """What keeps an HPA from working today. `capped`, and `diluted` with `never`, cannot reach the target."""

    topic: Literal["missing_request", "capped", "diluted"]
    target_percent: int
    containers: tuple[str, ...] = ()  # that lack a request, or are idle
    idle_cores: float = 0
    percent: int | None = None  # the highest that it can see, or that of the other containers
    never: bool = True


@dataclass(frozen=True, slots=True)
class Scaling:
    """What one HPA does today, and after the change."""

    hpa: Hpa
    targets: Mapping[HpaMetric, int]  # the new percentage of each metric of CPU utilisation
    current_replicas: int
    today: HpaOutcome
    after: HpaOutcome
    peak_replicas: int | None  # that its CPU metrics ask for at the window's peak
    peak_replicas_after: int | None
    is_upper_bound: bool  # after, as a container that takes all of its limit may take the new one too
    ceiling_percent: int | None  # today, with every container at its limit
    findings: tuple[HpaFinding, ...]

    @property
    def moved(self) -> dict[HpaMetric, int]:
        return {metric: percent for metric, percent in self.targets.items() if percent != metric.target}


class Delivery(NamedTuple):
    """How the change can reach the workload, so that no command is printed that would be refused."""

    # For the pod that runs now. `recreate` is for a bare pod that cannot be resized.
    pod: Literal["resize", "resize_and_restart", "recreate", "no_room", "none"]
    # For its successors. `owner`: an operator, or a kind that we cannot patch. `ahead`: it has the change.
    workload: Literal["patch", "owner", "node", "ahead", "no_room", "none"]


@dataclass(frozen=True, slots=True)
class Change:
    workload: Workload
    pod: Pod  # that would result
    sizings: Mapping[str | None, Sizing]  # by container; None is the pod-level `resources`
    actions: Mapping[str | None, Action]  # for each load
    scalings: tuple[Scaling, ...]
    obstacles: tuple[Obstacle, ...]
    delivery: Delivery
    needs_room_from: tuple[WorkloadName, ...]  # it fits only once these have shrunk

    @property
    def resizes(self) -> list[Sizing]:
        return [each for each in self.sizings.values() if each.proposed != each.today]

    @property
    def is_withheld(self) -> bool:
        return not self.resizes and any(each.wanted != each.today for each in self.sizings.values())

    @property
    def placed(self) -> list[Replica]:
        """The replicas that run now."""
        return [each for each in self.workload.replicas if each.node is not None]

    @property
    def reserved_cores(self) -> float:
        return round(sum(each.pod.reserved_cores for each in self.placed), 3)

    @property
    def growth_cores(self) -> float:
        moves = any(each.moves_request for each in self.resizes)
        return round(len(self.placed) * self.pod.reserved_cores - self.reserved_cores, 3) if moves else 0

    @property
    def regained_seconds(self) -> float:
        return sum(each.regained_seconds or 0 for each in self.sizings.values())

    @property
    def binds_next(self) -> list[Container]:
        """The containers whose share of the pod's new limit is more than their own limit."""
        workload, limit = self.workload, self.pod.limit_cores
        sharers = [each for each in self.pod.long_running if workload.binding(each.name) is None]
        used = sum(workload.mean_usage(each.name) for each in sharers)
        share = (limit or math.inf) / used if used and limit != workload.pod.limit_cores else 0
        return [
            each
            for each in sharers
            if share * workload.mean_usage(each.name) > (each.limit_cores or math.inf)
        ]
