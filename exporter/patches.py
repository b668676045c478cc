"""A change as the fields that it sets, and those as a patch. For commands, Components and `--write`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from exporter.advice.change import Change, Sizing
from exporter.kube.fields import FieldEdit, FieldPath, Item, ObjectEdit, ObjectName, Value
from exporter.kube.kinds import HPA, kind_of
from exporter.kube.model import SIDES, Container, Json
from exporter.units import format_cores

if TYPE_CHECKING:
    from exporter.kube.autoscalers import Hpa, HpaMetric

_MESH_ANNOTATIONS = {
    "istio": {"requests": "sidecar.istio.io/proxyCPU", "limits": "sidecar.istio.io/proxyCPULimit"},
    "linkerd": {
        "requests": "config.linkerd.io/proxy-cpu-request",
        "limits": "config.linkerd.io/proxy-cpu-limit",
    },
}
_ISTIO_MEMORY = {"requests": "sidecar.istio.io/proxyMemory", "limits": "sidecar.istio.io/proxyMemoryLimit"}


def edits(change: Change) -> list[ObjectEdit]:
    """The workload's, and then its autoscalers'."""
    name = change.workload.manifest_name
    found = [ObjectEdit(name, tuple(pod_edits(change, change.resizes, kind_of(name.kind).template)))]
    for each in filter(lambda each: each.moved, change.scalings):
        fields = (
            edit for metric, percent in each.moved.items() for edit in _of_target(each.hpa, metric, percent)
        )
        found.append(ObjectEdit(autoscaler_name(each.hpa), tuple(fields)))
    return found


def autoscaler_name(hpa: Hpa) -> ObjectName:
    """KEDA would undo an edit of its HPA."""
    return ObjectName(
        "ScaledObject" if hpa.scaled_object else HPA, hpa.namespace, hpa.scaled_object or hpa.name
    )


def pod_edits(
    change: Change, sizings: Iterable[Sizing], path: FieldPath = (), *, as_it_runs: bool = False
) -> Iterator[FieldEdit]:
    """Of the template at `path`, where a mesh's sidecar exists only as annotations. Or of the pod itself."""
    for sizing in sizings:
        container = change.workload.pod.container(sizing.container)
        if container and container.mesh and not as_it_runs:
            yield from _of_mesh(sizing, container, (*path, "metadata", "annotations"))
            continue
        listed_in = container and (container.listed_in if as_it_runs else container.written_in)
        owner = (listed_in, Item.named(container.name)) if container and listed_in else ()
        today, new = sizing.today, sizing.proposed
        for side in SIDES:
            before, after = today.of(side), new.of(side)
            # Under a VPA, today's request is not the manifest's.
            if (before is None and after is None) or (side == "requests" and sizing.request_reason == "vpa"):
                continue
            # A request that is left out follows the limit, unless there is none. A limit may be a default.
            stays = before == after and (side == "limits" or today.limit_cores == new.limit_cores)
            follows = side == "requests" and before == today.limit_cores and after == new.limit_cores
            is_default = bool(container and container.limit_source == "limitrange")
            field = (*path, "spec", *owner, "resources", side, "cpu")
            yield FieldEdit(
                field, _quantity(before), _quantity(after), optional=stays or (follows and not is_default)
            )


def merge_patch(fields: Iterable[FieldEdit], order: Mapping[str, Sequence[str]] | None = None) -> Json:
    """A strategic merge patch. With an `order`, it names every container of a list that it touches."""
    patch: Json = {}
    for edit in fields:
        node, steps = patch, list(edit.path)
        while len(steps) > 1:
            key = str(steps.pop(0))
            if isinstance(steps[0], Item):
                name = str(steps.pop(0))
                listed = node.setdefault(key, [{"name": each} for each in (order or {}).get(key, ())])
                if name not in (each["name"] for each in listed):
                    listed.append({"name": name})
                node = next(each for each in listed if each["name"] == name)
            else:
                node = node.setdefault(key, {})
        node[str(steps[0])] = edit.value
    return patch


def manifest(name: ObjectName, patch: Json) -> Json:
    """The patch, with what names its object."""
    metadata = {"name": name.name, **patch.get("metadata", {})}
    return (
        {"apiVersion": kind_of(name.kind).api_version, "kind": name.kind, "metadata": {}}
        | patch
        | {"metadata": metadata}
    )


def target_patch(change: Change, hpa: Hpa, metric: HpaMetric, percent: int) -> list[Json] | None:
    """A JSON patch, as these lists have no names to merge by. Its `test` fails on another metric.

    None if the HPA's owner would undo it.
    """
    scaled = change.workload.surroundings.scaled_objects.get(hpa.scaled_object or "")
    if scaled and (index := scaled.trigger_index(metric)) is not None:
        at = f"/spec/triggers/{index}"
        return [step("test", f"{at}/type", "cpu"), step("add", f"{at}/metadata/value", str(percent))]
    return None if hpa.owner else metric_patch(metric.index, metric.container, percent)


def metric_patch(index: int, container: str | None, percent: int) -> list[Json]:
    at = f"/spec/metrics/{index}/{_source(container)}"
    whose = [step("test", f"{at}/container", container)] if container else []
    return [
        step("test", f"{at}/name", "cpu"),
        *whose,
        step("add", f"{at}/target/averageUtilization", percent),
    ]


def step(operation: str, path: str, value: object) -> Json:
    return {"op": operation, "path": path, "value": value}


def _of_mesh(sizing: Sizing, proxy: Container, path: FieldPath) -> Iterator[FieldEdit]:
    """All of its amounts, because one annotation makes Istio drop its defaults for the others."""
    for side in SIDES:
        before, after = (_text(amounts.of(side)) for amounts in (sizing.today, sizing.proposed))
        if before or after:
            yield FieldEdit((*path, _MESH_ANNOTATIONS[str(proxy.mesh)][side]), before, after)
    for side, memory in proxy.proxy_memory or ():
        yield FieldEdit((*path, _ISTIO_MEMORY[side]), memory, memory)


def _of_target(hpa: Hpa, metric: HpaMetric, percent: int) -> Iterator[FieldEdit]:
    if hpa.scaled_object:
        trigger = Item((("type", "cpu"), ("metadata.containerName", metric.container)))
        yield FieldEdit(("spec", "triggers", trigger, "metadata", "value"), str(metric.target), str(percent))
        return
    source = _source(metric.container)
    item = Item(
        (
            (f"{source}.name", "cpu"),
            (f"{source}.container", metric.container),
            (f"{source}.target.type", "Utilization"),
        )
    )
    for version in ("autoscaling/v2", "autoscaling/v2beta2"):
        path = ("spec", "metrics", item, source, "target", "averageUtilization")
        yield FieldEdit(path, metric.target, percent, api_version=version)
    if not metric.container:
        short = ("spec", "targetCPUUtilizationPercentage")
        yield FieldEdit(short, metric.target, percent, api_version="autoscaling/v1")


def _source(container: str | None) -> str:
    return "containerResource" if container else "resource"


def _text(cores: float | None) -> str | None:
    return None if cores is None else format_cores(cores)


def _quantity(cores: float | None) -> Value:
    text = _text(cores)
    return int(text) if text and text.isdecimal() else text
