"""A change as the patches of a Kustomize Component."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from exporter import patches
from exporter.advice.change import Change
from exporter.gitops.overlay_patches import MERGED_VERSIONS
from exporter.kube.fields import ObjectName
from exporter.kube.kinds import kind_of
from exporter.kube.model import Json

# The names in `containers` and in `initContainers`. A list that is not known is left out.
Containers = Mapping[str, Collection[str]]


class Patch(NamedTuple):
    name: ObjectName
    api_version: str
    body: Json | list[Json]  # a strategic merge patch, or a JSON patch


def objection(change: Change) -> str | None:
    """Why a Component cannot carry it."""
    kind, pod = change.workload.manifest_name.kind, change.workload.pod
    if kind_of(kind).api_version not in MERGED_VERSIONS:
        return f"Kustomize cannot merge the containers of a {kind}; use --write"
    initial = {each.name for each in pod.containers if each.written_in == "initContainers"}
    if not _order(change) and len(initial) > 1 and any(each.container in initial for each in change.resizes):
        return "a patch could reorder its init containers; pass --kubeconfig, or use --write"
    for each in filter(lambda each: each.moved, change.scalings):
        owner = each.hpa.owner
        if owner and not all(patches.target_patch(change, each.hpa, *pair) for pair in each.moved.items()):
            return f"its HPA's target must change too, and {owner.kind} {owner.name} sets that"
        if each.hpa.states_no_metric and not owner:
            return (
                f"HPA {each.hpa.name} states no metric, and a patch that adds one would override any "
                "that are added later; add its CPU metric to its manifest"
            )
    return None


def patches_of(change: Change) -> Iterator[Patch]:
    workload, *_ = patches.edits(change)
    body = patches.manifest(workload.name, patches.merge_patch(workload.fields, _order(change)))
    yield Patch(workload.name, body["apiVersion"], body)
    for each in filter(lambda each: each.moved, change.scalings):
        hpa, name = each.hpa, patches.autoscaler_name(each.hpa)
        # All its targets, as this takes the place of an earlier patch, whose positions may be stale.
        steps = [
            step for pair in each.targets.items() for step in patches.target_patch(change, hpa, *pair) or ()
        ]
        yield Patch(name, "keda.sh/v1alpha1" if hpa.scaled_object else "autoscaling/v2", steps)
        if len(hpa.metrics) == 1 and not (hpa.metrics[0].container or hpa.scaled_object):
            # The manifest may be of the older version.
            step = patches.step("add", "/spec/targetCPUUtilizationPercentage", each.moved[hpa.metrics[0]])
            yield Patch(name, "autoscaling/v1", [step])


def containers_of(plan: Iterable[Change]) -> dict[ObjectName, Containers]:
    found: dict[ObjectName, Containers] = {}
    for change in plan:
        workload = change.workload
        names = [each.name for each in workload.pod.containers if each.name]
        if order := _order(change):
            found[workload.manifest_name] = {"initContainers": [], **order}
        elif names and workload.replicas and not (workload.kind.is_job or workload.is_canary):
            # Series show no init container, and in a sandbox none at all.
            found[workload.manifest_name] = {"containers": names}
    return found


def _order(change: Change) -> dict[str, list[str]]:
    """Kustomize moves the containers that a patch names to the front, so the patch names them all."""
    manifest, order = change.workload.surroundings.manifest, defaultdict(list)
    for each in manifest.template.containers if manifest and manifest.template else ():
        order[each.listed_in].append(each.name)
    return order
