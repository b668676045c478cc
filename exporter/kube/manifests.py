"""The object behind a workload: its pod template, who manages it, and how it replaces its pods."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AliasChoices, Field

from exporter.kube import origins
from exporter.kube.kinds import kind_of
from exporter.kube.model import Json, Pod
from exporter.kube.placement import Placement, Selector
from exporter.kube.pods import own_annotations, parse_pod
from exporter.kube.shapes import KubeShape, Namespaced, Reference, at

_Count = int | Annotated[str, Field(pattern=r"^[0-9]{1,6}%$")]


class _Strategy(KubeShape):
    type: str = "RollingUpdate"
    max_surge: Annotated[_Count | None, at("rollingUpdate", "maxSurge")] = None
    max_unavailable: Annotated[_Count | None, at("rollingUpdate", "maxUnavailable")] = None
    partition: Annotated[int, at("rollingUpdate", "partition")] = 0
    blue_green: Json | None = None


class _Spec(KubeShape):
    replicas: int | None = None
    paused: bool = False
    selector: Selector | None = None
    workload_ref: Reference | None = None  # of an Argo Rollout
    strategy: Annotated[_Strategy, Field(validation_alias=AliasChoices("strategy", "updateStrategy"))] = (
        _Strategy()
    )


@dataclass(frozen=True, slots=True)
class Manifest:
    kind: str
    namespace: str
    name: str
    spec: _Spec
    owners: tuple[Reference, ...]
    annotations: dict[str, str]  # only throttlescope's
    managers: origins.Managers
    template: Pod | None = None
    placement: Placement | None = None
    template_in: Reference | None = None  # what holds the template of a Rollout, or of Flagger's primary
    is_only_a_template: bool = False  # it is such a holder

    @property
    def rolls_out(self) -> bool:
        """Whether a new template replaces all of its pods."""
        strategy = self.spec.strategy
        replaces = self.kind not in ("ReplicaSet", "ReplicationController") and strategy.type != "OnDelete"
        return replaces and not (self.spec.paused or strategy.partition)

    def extra_pods(self, replicas: int) -> int:
        """How many new pods a rollout must start before it may stop an old one."""
        strategy = self.spec.strategy
        if strategy.type != "RollingUpdate" or self.kind not in ("Deployment", "DaemonSet", "Rollout"):
            return 0
        if strategy.blue_green is not None:
            return replicas
        default: _Count = 0 if self.kind == "DaemonSet" else "25%"

        def pods(stated: _Count | None) -> float:
            count = default if stated is None else stated
            return count if isinstance(count, int) else replicas * int(count[:-1]) / 100

        # A canary's steps do not count on `maxUnavailable`.
        may_stop_one = self.kind != "Rollout" and math.floor(pods(strategy.max_unavailable)) > 0
        return int(pods(strategy.max_surge) > 0 and not may_stop_one)

    def with_template_of(self, other: "Manifest") -> "Manifest":
        return replace(
            self,
            annotations=other.annotations | self.annotations,
            template=other.template,
            placement=other.placement,
            template_in=self.spec.workload_ref,
        )

    def promoted_from(self, canary: "Manifest") -> "Manifest":
        """It keeps its own placement, as Flagger stops a DaemonSet with a selector that no node matches."""
        return replace(
            self,
            annotations=self.annotations | canary.annotations,
            managers=canary.managers,
            template=canary.template,
            template_in=Reference(kind=canary.kind, name=canary.name),
        )


def parse_manifest(kind: str, item: Json) -> Manifest:
    """Raises ValueError."""
    named, metadata, template = Namespaced.model_validate(item), item["metadata"], item
    for key in kind_of(kind).template:
        template = template.get(key) or {}
    managers, owner = origins.managers(metadata), named.owner
    if owner and owner.controller:
        managers = managers._replace(operator=f"{owner.kind} {owner.name}")
    spec = _Spec.model_validate(item.get("spec") or {})
    found = Manifest(
        kind, named.namespace, named.name, spec, named.owners, own_annotations(metadata), managers
    )
    if not (template.get("spec") or {}).get("containers"):
        return found
    as_pod = (template.get("metadata") or {}) | {"name": named.name, "uid": ""}
    pod = parse_pod({"metadata": as_pod, "spec": template["spec"]})
    return replace(found, template=pod, placement=Placement.model_validate(template["spec"]))
