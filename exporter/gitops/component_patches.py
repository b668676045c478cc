"""A change as the patches of a Kustomize Component."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from exporter import patches
from exporter.advice.change import Change
from exporter.kube.fields import ObjectName
from exporter.kube.kinds import kind_of
from exporter.kube.model import Json

# For any other kind Kustomize replaces the list of containers, in place of merging it.
_MERGED_VERSIONS = ("v1", "apps/v1", "batch/v1")
_DEFAULT_PERCENT = 80


class Patch(NamedTuple):
    name: ObjectName
    api_version: str
    body: Json | list[Json]  # a strategic merge patch, or a JSON patch


def objection(change: Change) -> str | None:
    """Why a Component cannot carry it."""
    kind, pod = change.workload.manifest_name.kind, change.workload.pod
    if kind_of(kind).api_version not in _MERGED_VERSIONS:
        return f"Kustomize cannot merge the containers of a {kind}; use --write"
    initial = {each.name for each in pod.containers if each.written_in == "initContainers"}
    if not _order(change) and len(initial) > 1 and any(each.container in initial for each in change.resizes):
        return "a patch could reorder its init containers; pass --kubeconfig, or use --write"
    for each in change.scalings:
        if (owner := each.hpa.owner) and not all(
            patches.target_patch(change, each.hpa, *pair) for pair in each.moved.items()
        ):
            return f"its HPA's target must change too, and {owner.kind} {owner.name} sets that"
    return None


def patches_of(change: Change) -> Iterator[Patch]:
    workload, *_ = patches.edits(change)
    body = patches.manifest(workload.name, patches.merge_patch(workload.fields, _order(change)))
    yield Patch(workload.name, body["apiVersion"], body)
    for each in change.scalings:
        hpa, name = each.hpa, patches.autoscaler_name(each.hpa)
        for metric, percent in each.moved.items():
            steps = patches.target_patch(change, hpa, metric, percent) or []
            if len(hpa.metrics) == 1 and not (metric.container or hpa.scaled_object):
                # The manifest may leave this metric to the default, or be of the older version.
                only = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}
                if metric.target == _DEFAULT_PERCENT:
                    steps = [patches.step("add", "/spec/metrics", [{"type": "Resource", "resource": only}])]
                yield Patch(
                    name,
                    "autoscaling/v1",
                    [patches.step("add", "/spec/targetCPUUtilizationPercentage", percent)],
                )
            yield Patch(name, "keda.sh/v1alpha1" if hpa.scaled_object else "autoscaling/v2", steps)


def _order(change: Change) -> dict[str, list[str]]:
    """Kustomize moves the containers that a patch names to the front, so the patch names them all."""
    manifest, order = change.workload.surroundings.manifest, defaultdict(list)
    for each in manifest.template.containers if manifest and manifest.template else ():
        order[each.listed_in].append(each.name)
    return order
