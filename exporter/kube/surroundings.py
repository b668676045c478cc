"""What the cluster holds that bears on a change of CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from exporter.kube.model import Amounts, Pod, PodState, Replica

if TYPE_CHECKING:  # the agent loads this module too, and pydantic would take a sixth of its memory
    from exporter.kube.autoscalers import Hpa, ScaledObject, Vpa
    from exporter.kube.manifests import Manifest
    from exporter.kube.placement import Placement
    from exporter.kube.quotas import LimitRange, LimitRule, ResourceQuota


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


@dataclass(frozen=True, slots=True)
class Node:
    """None is not known. Only the API server knows the labels, the taints and the memory."""

    name: str
    allocatable_cores: float | None = None
    reserved_cores: float | None = None
    used_cores: float | None = None
    cluster: str = ""
    labels: Mapping[str, str] | None = None
    taints: tuple[Taint, ...] = ()  # those that keep pods away
    resources: frozenset[str] = frozenset()  # of which it has some
    memory_bytes: float | None = None  # that its DaemonSets leave for other pods
    reserved_memory_bytes: float = 0  # by those other pods


class NextPod(NamedTuple):
    """One that a rollout, a schedule or an HPA will start beside those that run now."""

    workload: tuple[str, str]  # its kind and name
    pod: Pod
    placement: Placement | None


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Of one workload. The default is for a command that has no kubeconfig."""

    is_read: bool = False
    unread: frozenset[str] = frozenset()  # the kinds of which there may be more than these
    manifest: Manifest | None = None
    pods: tuple[Replica, ...] = ()  # oldest first
    pod_states: Mapping[str, PodState] = field(default_factory=dict)  # of its namespace, by name
    placement: Placement | None = None
    pod_memory_bytes: float = 0
    namespace_annotations: Mapping[str, str] = field(default_factory=dict)
    hpas: tuple[Hpa, ...] = ()
    shared_hpas: tuple[str, ...] = ()  # those that divide by its requests and by another workload's
    scaled_objects: Mapping[str, ScaledObject] = field(default_factory=dict)  # of its namespace, by name
    vpas: tuple[Vpa, ...] = ()
    limit_ranges: tuple[LimitRange, ...] = ()
    quotas: tuple[ResourceQuota, ...] = ()
    next_pods: Sequence[NextPod] = ()  # of the whole namespace, if that has a quota
    can_resize: bool = True  # whether the API server is new enough

    @property
    def container_rules(self) -> list[LimitRule]:
        return [rule for each in self.limit_ranges for rule in each.rules or () if rule.type == "Container"]

    def with_defaults(self, pod: Pod) -> Pod:
        """As admission fills in what a container does not state."""
        rules = self.container_rules
        request = next((rule.default_request_cores for rule in rules if rule.default_request_cores), None)
        limit = next((rule.default_limit_cores for rule in rules if rule.default_limit_cores), None)
        filled = {
            name: Amounts(own.request_cores or request, own.limit_cores or limit)
            for name, own in pod.amounts.items()
            if name
        }
        return pod.resized(dict(filled.items()))
