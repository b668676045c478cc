"""A workload's change, ready to copy, in the form that its owner uses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import yaml

from exporter import patches
from exporter.advice.change import Change, Sizing
from exporter.api.plan import Snippet
from exporter.logs import printable
from exporter.render import commands


def forms(change: Change, kubectl: Sequence[str], helm_values: str | None = None) -> tuple[Snippet, ...]:
    """`kubectl` is empty unless the change was checked against a cluster that it can reach."""
    workload, targets = change.workload, "".join(_targets(change))
    manifest, tool = workload.surroundings.manifest, workload.pod.deployed_by
    if helm_values:
        return (Snippet("Set these keys in the release's Helm values", helm_values.rstrip()),)
    if workload.pod.static:
        return _by_container(change, targets, "In its manifest on the node")
    if workload.owner:
        return _by_container(change, targets, f"In the object from which {workload.owner} makes it")
    if manifest and manifest.managers.is_from_chart:
        return _by_container(
            change, targets, "In its Helm values", ". `recommend --write` finds the chart's key"
        )
    where = f"the manifest that {tool} applies" if tool else "its manifest"
    source = Snippet(f"Set these keys in {where}", commands.snippet(change) + targets)
    if tool or not kubectl or change.delivery.workload != "patch":
        return (source,)
    lines = [printable(each.command) for each in commands.for_workload(change, kubectl)]
    # The request must not move without every one of its targets.
    is_whole = len(lines) == 1 + sum(len(each.moved) for each in change.scalings)
    return (source, Snippet("Or with kubectl", " &&\n".join(lines))) if is_whole else (source,)


def _by_container(change: Change, targets: str, where: str, hint: str = "") -> tuple[Snippet, ...]:
    """Without the keys above, as a chart or an operator chooses those, and a guess would do harm."""
    return tuple(
        Snippet(
            f"{where}, set this under {_key_of(change, each)}{hint}",
            _fields(change, each) + targets * (not index),
        )
        for index, each in enumerate(change.resizes)
    )


def _key_of(change: Change, sizing: Sizing) -> str:
    container = change.workload.pod.container(sizing.container)
    if container is None:
        return "the key for the pod's own resources"
    return (
        "the key for the pod's annotations"
        if container.mesh
        else f"the key for the resources of container {container.name}"
    )


def _fields(change: Change, sizing: Sizing) -> str:
    edits = patches.pod_edits(change, [sizing])
    own = (replace(each, path=each.path[-2 if "resources" in each.path else -1 :]) for each in edits)
    return yaml.safe_dump(patches.merge_patch(own), sort_keys=False).rstrip()


def _targets(change: Change) -> Iterator[str]:
    """As comments in the same text, so that nobody copies the request without them."""
    for each in change.scalings:
        kind, _, name = patches.autoscaler_name(each.hpa)
        for metric, percent in each.moved.items():
            whose = f" for {metric.container}" if metric.container else ""
            yield "\n" + printable(f"# Also set the CPU target of {kind} {name}{whose} to {percent}.")
