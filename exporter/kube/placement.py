"""Which nodes a pod may run on, and which pods a selector chooses."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

from pydantic import JsonValue

from exporter.kube.shapes import KubeShape, at
from exporter.kube.surroundings import Node, Taint

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class _Requirement(KubeShape):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def is_met_by(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("Gt", "Lt"):
            numbers = [int(each) for each in (value or "", *self.values) if each.isdecimal()]
            return len(numbers) == 2 and (
                numbers[0] > numbers[1] if self.operator == "Gt" else numbers[0] < numbers[1]
            )
        found = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return found == (self.operator in ("In", "Exists"))


class Selector(KubeShape):
    """Of pods, or one term of a node affinity. An empty one chooses nothing."""

    match_labels: dict[str, str] = {}  # noqa: RUF012
    match_expressions: tuple[_Requirement, ...] = ()
    match_fields: tuple[_Requirement, ...] = ()

    def chooses(self, labels: Mapping[str, str], name: str = "") -> bool:
        return (
            bool(self.match_labels or self.match_expressions or self.match_fields)
            and self.match_labels.items() <= labels.items()
            and all(each.is_met_by(labels) for each in self.match_expressions)
            and all(each.is_met_by({"metadata.name": name}) for each in self.match_fields)
        )


class _Toleration(KubeShape):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        is_about_it = self.effect in ("", taint.effect) and self.key in ("", taint.key)
        return is_about_it and (self.operator == "Exists" or self.value == taint.value)


class _Container(KubeShape):
    limits: Annotated[dict[str, JsonValue], at("resources", "limits")] = {}  # noqa: RUF012


class Placement(KubeShape):
    """What the scheduler and a quota's scopes read in a pod's spec."""

    node_selector: dict[str, str] = {}  # noqa: RUF012
    terms: Annotated[
        tuple[Selector, ...], at("affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    ] = ()
    anti_affinity: Annotated[JsonValue, at("affinity", "podAntiAffinity", _REQUIRED)] = None
    tolerations: tuple[_Toleration, ...] = ()
    containers: tuple[_Container, ...] = ()
    priority_class_name: str = ""
    priority: int | None = None
    active_deadline_seconds: int | None = None

    @cached_property
    def devices(self) -> list[str]:
        """The extended resources that it needs, such as nvidia.com/gpu."""
        return sorted(name for each in self.containers for name in each.limits if "/" in name)

    @cached_property
    def key(self) -> str:
        """The same for all pods that may run on the same nodes."""
        return repr((self.node_selector, self.terms, self.tolerations, self.devices))

    def allows(self, node: Node) -> bool:
        """A node whose labels are not known may be the right one."""
        if (labels := node.labels) is None:
            return True
        return (
            self.node_selector.items() <= labels.items()
            and node.resources.issuperset(self.devices)
            and (not self.terms or any(term.chooses(labels, node.name) for term in self.terms))
            and all(any(each.tolerates(taint) for each in self.tolerations) for taint in node.taints)
        )
