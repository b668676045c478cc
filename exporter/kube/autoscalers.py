"""HorizontalPodAutoscalers, KEDA's ScaledObjects and VerticalPodAutoscalers."""

import json
import re
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field, JsonValue, model_validator

from exporter.kube.model import SIDES, Json, Side
from exporter.kube.shapes import KubeShape, Namespaced, Reference, Thousandths, at

Unit = Literal["Utilization", "AverageValue", "Value"]

# How the condition ScalingActive names a CPU metric as the one that decided.
_FROM_CPU = re.compile(r"\bfrom cpu (container )?resource\b")


class Amount(KubeShape):
    """A metric's target, or its current value."""

    average_utilization: int | None = None
    average_value: Thousandths | None = None
    value: Thousandths | None = None

    def measured_in(self, unit: Unit) -> int | None:
        return {"Utilization": self.average_utilization, "AverageValue": self.average_value}.get(
            unit, self.value
        )


class _Source(KubeShape):
    name: Annotated[str, Field(validation_alias=AliasChoices("name", AliasPath("metric", "name")))]
    selector: Annotated[JsonValue, at("metric", "selector")] = None
    container: str | None = None
    described_object: Reference | None = None
    amount: Annotated[Amount, Field(validation_alias=AliasChoices("target", "current"))]


class _Entry(KubeShape):
    """Of the spec's metrics or the status's, which holds an empty one for each that could not be read."""

    type: Literal["Resource", "ContainerResource", "Pods", "Object", "External", ""] = ""
    source: Annotated[
        _Source | None,
        Field(validation_alias=AliasChoices("resource", "containerResource", "pods", "object", "external")),
    ] = None

    @property
    def identity(self) -> tuple[object, ...] | None:
        of = self.source
        return (self.type, of.name, of.selector, of.container, of.described_object) if of else None


class HpaMetric(KubeShape):
    index: int  # in spec.metrics
    kind: str
    name: str
    container: str | None
    unit: Unit
    target: Annotated[int, Field(gt=0)]  # a percentage, or thousandths
    current: int | None  # as the HPA last read it

    @property
    def is_cpu(self) -> bool:
        return self.name == "cpu" and self.kind in ("Resource", "ContainerResource")

    @property
    def is_cpu_percent(self) -> bool:
        return self.is_cpu and self.unit == "Utilization"


class _Condition(KubeShape):
    type: str
    status: str
    reason: str = ""
    message: str = ""


_DEFAULT_METRIC = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 80}}}


def _states_no_metric(metadata: Json) -> bool:
    """The API server fills in the default metric, so only its record of what was applied can tell."""
    try:
        applied = [
            (each["apiVersion"], "f:metrics" in each["fieldsV1"]["f:spec"])
            for each in metadata.get("managedFields") or ()
            if each["operation"] == "Apply" and "f:spec" in each["fieldsV1"]
        ]
        if not applied:
            last = json.loads(metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"])
            applied = [(last["apiVersion"], bool(last["spec"].get("metrics")))]
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        return False
    return not any(has_metrics or version == "autoscaling/v1" for version, has_metrics in applied)


class Hpa(Namespaced):
    workload: Annotated[Reference, at("spec", "scaleTargetRef")]
    min_replicas: Annotated[int, at("spec", "minReplicas")] = 1
    max_replicas: Annotated[int, at("spec", "maxReplicas")]
    tolerance_down: Annotated[Thousandths, at("spec", "behavior", "scaleDown", "tolerance")] = 100
    tolerance_up: Annotated[Thousandths, at("spec", "behavior", "scaleUp", "tolerance")] = 100
    policy_down: Annotated[str, at("spec", "behavior", "scaleDown", "selectPolicy")] = "Max"
    policy_up: Annotated[str, at("spec", "behavior", "scaleUp", "selectPolicy")] = "Max"
    current_replicas: Annotated[int | None, at("status", "currentReplicas")] = None
    desired_replicas: Annotated[int | None, at("status", "desiredReplicas")] = None
    conditions: Annotated[tuple[_Condition, ...], at("status", "conditions")] = ()
    stated: Annotated[tuple[_Entry, ...] | None, at("spec", "metrics")] = None
    readings: Annotated[tuple[_Entry, ...] | None, at("status", "currentMetrics")] = None
    # Its manifest is known to be of autoscaling/v2, and to have no list of metrics.
    states_no_metric: Annotated[bool, BeforeValidator(_states_no_metric), at("metadata")] = False

    @model_validator(mode="after")
    def _has_usable_metrics(self) -> Self:
        _ = self.metrics
        return self

    @cached_property
    def metrics(self) -> tuple[HpaMetric, ...]:
        entries = self.stated or [_Entry.model_validate(_DEFAULT_METRIC)]
        return tuple(self._metric(index, entry) for index, entry in enumerate(entries))

    @property
    def cpu_percentages(self) -> list[HpaMetric]:
        """The metrics that divide by a request."""
        return [metric for metric in self.metrics if metric.is_cpu_percent]

    @property
    def scaled_object(self) -> str | None:
        """The name of the ScaledObject from which KEDA writes this HPA, undoing any other edit."""
        return self.owner.name if self.owner and self.owner.kind == "ScaledObject" else None

    @property
    def proposed_replicas(self) -> int | None:
        """What its metrics asked for, if the status shows that: no bound or stabilisation was in the way."""
        held = any(
            (each.type, each.status) == ("ScalingLimited", "True") or each.reason.endswith("Stabilized")
            for each in self.conditions
        )
        active = any((each.type, each.status) == ("ScalingActive", "True") for each in self.conditions)
        return self.desired_replicas if active and not held else None

    @property
    def decided_by_cpu(self) -> bool:
        return any(_FROM_CPU.search(each.message) for each in self.conditions if each.type == "ScalingActive")

    def _metric(self, index: int, entry: _Entry) -> HpaMetric:
        if entry.source is None:
            raise ValueError("a metric has no source")
        amount = entry.source.amount
        # An Object metric with an average target also states a value, of 0.
        units: tuple[Unit, ...] = get_args(Unit)
        unit = next((each for each in units if amount.measured_in(each)), units[-1])
        readings = (each.source for each in self.readings or () if each.identity == entry.identity)
        currents = (reading.amount.measured_in(unit) for reading in readings if reading)
        return HpaMetric(
            index=index,
            kind=entry.type,
            name=entry.source.name,
            container=entry.source.container,
            unit=unit,
            target=amount.measured_in(unit) or 0,
            current=next((current for current in currents if current is not None), None),
        )


class _Trigger(KubeShape):
    type: str
    unit: Annotated[
        str | None, Field(validation_alias=AliasChoices("metricType", AliasPath("metadata", "type")))
    ] = None
    container: Annotated[str | None, at("metadata", "containerName")] = None


class ScaledObject(Namespaced):
    triggers: Annotated[tuple[_Trigger, ...], at("spec", "triggers")]

    def trigger_index(self, metric: HpaMetric) -> int | None:
        """Of the trigger that KEDA made this CPU metric from. The HPA lists them in another order."""
        wanted = ("cpu", metric.unit, metric.container)
        found = [(each.type, each.unit, each.container or None) for each in self.triggers]
        return found.index(wanted) if metric.is_cpu and found.count(wanted) == 1 else None


class _ContainerPolicy(KubeShape):
    container_name: str = "*"
    mode: str = "Auto"
    controlled_resources: tuple[str, ...] = ("cpu", "memory")
    controlled_values: str = "RequestsAndLimits"
    startup_boost: JsonValue = None


class Vpa(Namespaced):
    workload: Annotated[Reference, at("spec", "targetRef")]
    startup_boost: Annotated[JsonValue, at("spec", "startupBoost")] = None
    update_mode: Annotated[str, at("spec", "updatePolicy", "updateMode")] = "Auto"
    policies: Annotated[tuple[_ContainerPolicy, ...], at("spec", "resourcePolicy", "containerPolicies")] = ()

    @property
    def boosts_start_up(self) -> bool:
        """It does that in any mode."""
        return bool(self.startup_boost or any(each.startup_boost for each in self.policies))

    def controls(self, container: str) -> tuple[Side, ...]:
        """Which of the container's CPU amounts it overwrites."""
        by_name = {policy.container_name: policy for policy in self.policies}
        policy = by_name.get(container) or by_name.get("*") or _ContainerPolicy()
        if "Off" in (self.update_mode, policy.mode) or "cpu" not in policy.controlled_resources:
            return ()
        return ("requests",) if policy.controlled_values == "RequestsOnly" else SIDES
