"""Flagger runs a copy of a workload and of its autoscaler, each named NAME-primary.

The originals are in Git. Their workload is the canary, which runs only while a new release is tried.
"""

from collections.abc import Iterable, Mapping

from exporter.kube.autoscalers import Hpa, ScaledObject
from exporter.kube.shapes import Reference

_SUFFIX = "-primary"
_KINDS = ("Deployment", "DaemonSet")


def primary_of(kind: str, name: str) -> str | None:
    """The name that its copy would have."""
    return name + _SUFFIX if kind in _KINDS else None


def original_of(name: str, owners: Iterable[Reference]) -> str | None:
    """None if the object is not one of Flagger's copies."""
    is_flaggers = any(each.kind == "Canary" for each in owners)
    return name.removesuffix(_SUFFIX) if is_flaggers and name.endswith(_SUFFIX) else None


def as_in_git(hpa: Hpa, hpas: Iterable[Hpa], scaled_objects: Mapping[str, ScaledObject]) -> Hpa:
    """A primary's HPA keeps its status and bounds, but names the object in which its target is changed."""
    if scaled := scaled_objects.get(hpa.scaled_object or ""):
        name = original_of(scaled.name, scaled.owners)
        if name and name in scaled_objects and scaled_objects[name].triggers == scaled.triggers:
            return hpa.model_copy(update={"owners": (Reference(kind="ScaledObject", name=name),)})
    elif name := original_of(hpa.name, hpa.owners):
        original = next((each for each in hpas if each.name == name), None)
        if original and _metrics(original) == _metrics(hpa):  # they differ until the next promotion
            kept = {"name", "owners", "states_no_metric"}
            return hpa.model_copy(update={field: getattr(original, field) for field in kept})
    return hpa


def _metrics(hpa: Hpa) -> list[tuple[str, str, str | None, str]]:
    return [(each.kind, each.name, each.container, each.unit) for each in hpa.metrics]
