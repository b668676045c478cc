"""What a live object tells of the files that it came from: who deployed it, and what it looks like."""

import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from exporter.kube.fields import FieldEdit, FieldPath, ObjectName, amount, leaves, value_at
from exporter.kube.kinds import kind_of
from exporter.kube.model import SIDES, Json

TARGET = ("target", "cpu")  # stands beside a container's ("requests", "cpu") for an autoscaler's percentage

_FLUX = {"HelmRelease": "helm.toolkit.fluxcd.io", "Kustomization": "kustomize.toolkit.fluxcd.io"}
_CHART_VERSION = re.compile(r"-v?[0-9]+\.[0-9]+.*")

Stated = Mapping[tuple[str, str], int]  # in thousandths, by side and resource


class Origin(NamedTuple):
    deployer: ObjectName | None = None  # a HelmRelease, a Kustomization or an Application
    release: str | None = None  # as Helm's annotation or a chart's label names it
    release_namespace: str | None = None  # only if Helm installed it
    chart: str | None = None
    is_from_a_chart: bool = False

    @property
    def is_installed(self) -> bool:
        """By Helm itself, as against built with it."""
        return bool(self.release_namespace or (self.deployer and self.deployer.kind == "HelmRelease"))

    @property
    def likely_deployer(self) -> ObjectName | None:
        """Argo CD can also put an Application's name into the label that charts use for their release."""
        is_open = self.release and not self.is_installed
        return self.deployer or (ObjectName("Application", "", self.release or "") if is_open else None)

    @property
    def likely_release(self) -> str | None:
        is_named_alike = self.deployer and self.deployer.kind != "Kustomization"
        return self.release or (self.deployer.name if self.deployer and is_named_alike else self.chart)


@dataclass(frozen=True, slots=True)
class LiveObject:
    name: ObjectName
    origin: Origin
    component: str
    stated: Mapping[str | None, Stated]  # by container
    facts: "array[int]"  # only hashes, as `env` holds secrets

    def states(self, edit: FieldEdit) -> bool:
        return place_of(edit) in self.stated.get(edit.container, ())


def place_of(edit: FieldEdit) -> tuple[str, str]:
    """In what is `Stated`."""
    return TARGET if edit.is_target else (edit.side or "", "cpu")


def parse_live(kind: str, item: Json) -> LiveObject:
    metadata = item["metadata"]
    name = ObjectName(kind, metadata["namespace"], metadata["name"])
    component = str(value_at(metadata, ("labels", "app.kubernetes.io/component")) or "")
    return LiveObject(name, origin_of(item), component, dict(_stated(kind, item)), array("q", facts(item)))


def origin_of(item: Json) -> Origin:
    def label(*keys: str, among: str = "labels") -> str | None:
        return next((str(found) for key in keys if (found := value_at(item, ("metadata", among, key)))), None)

    deployers = [
        ObjectName(kind, label(f"{group}/namespace") or "", name)
        for kind, group in _FLUX.items()
        if (name := label(f"{group}/name"))
    ]
    tracked, _, what = (label("argocd.argoproj.io/tracking-id", among="annotations") or "").partition(":")
    # An operator may copy the annotation to the objects that it makes.
    is_own = what.endswith(f"/{value_at(item, ('metadata', 'name'))}")
    if application := tracked if is_own else label("argocd.argoproj.io/instance"):
        deployers.append(ObjectName("Application", "", application.rpartition("_")[2]))
    installed = label("meta.helm.sh/release-name", among="annotations")
    installed_in = label("meta.helm.sh/release-namespace", among="annotations")
    chart = label("helm.sh/chart", "chart")
    is_managed_by_helm = label("app.kubernetes.io/managed-by", "heritage") == "Helm"
    return Origin(
        deployer=next(iter(deployers), None),
        release=installed or label("app.kubernetes.io/instance", "release"),
        release_namespace=installed and (installed_in or value_at(item, ("metadata", "namespace"))),
        chart=chart and _CHART_VERSION.sub("", chart),
        is_from_a_chart=bool(installed or label("helm.sh/chart") or is_managed_by_helm),
    )


def facts(item: Json) -> dict[int, FieldPath]:
    """A hash of each value that a manifest can state and the cluster keeps, with its place."""
    kept = {part: value_at(item, ("metadata", part)) for part in ("labels", "annotations")}
    return {
        hash((path, amount(value) if "resources" in path else str(value))): path
        for path, value in leaves(kept | {"spec": item.get("spec")}, by_name=True)
        # The API server drops what is zero, false or empty, and an autoscaler changes the replicas.
        if value and path != ("spec", "replicas")
    }


def stated_in(resources: object) -> Stated:
    return {
        (str(path[0]), str(path[1])): thousandths
        for path, value in leaves(resources)
        if len(path) == 2 and path[0] in SIDES and (thousandths := amount(value)) is not None
    }


def _stated(kind: str, item: Json) -> Iterator[tuple[str | None, Stated]]:
    pod = value_at(item, (*kind_of(kind).template, "spec")) or {}
    for container in (*(pod.get("initContainers") or ()), *(pod.get("containers") or ())):
        yield container["name"], stated_in(container.get("resources"))
    if targets := cpu_targets(item):
        yield None, {TARGET: targets[0]}


def _is_average_value(trigger: object) -> bool:
    """KEDA has had two places for that."""
    return "AverageValue" in (value_at(trigger, ("metricType",)), value_at(trigger, ("metadata", "type")))


def cpu_targets(autoscaler: Json) -> list[int]:
    """The percentages of a request that an HPA or a ScaledObject states, in thousandths."""
    spec = autoscaler.get("spec")
    found = [value_at(spec, ("targetCPUUtilizationPercentage",))]
    for path, value in leaves(spec):
        if value == "cpu" and path[:1] == ("metrics",):
            found.append(value_at(spec, (*path[:-1], "target", "averageUtilization")))
        elif value == "cpu" and not _is_average_value(trigger := value_at(spec, path[:-1])):
            found.append(value_at(trigger, ("metadata", "value")))
    return [thousandths for each in found if (thousandths := amount(each))]
