"""A workload's change, ready to copy, in the form that its owner uses."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from exporter import patches
from exporter.advice.change import Change, Sizing
from exporter.api.plan import Snippet
from exporter.logs import printable
from exporter.render import commands


def forms(change: Change, context: str | None, helm_values: str | None = None) -> tuple[Snippet, ...]:
    """There is a command only for a cluster that was checked, and for a workload that no tool manages."""
    workload, targets = change.workload, "".join(_targets(change))
    manifest, tool = workload.surroundings.manifest, workload.pod.deployed_by
    if helm_values:
        return (Snippet("Set these keys in the release's Helm values", helm_values.rstrip()),)
    if workload.owner or (manifest and manifest.managers.is_from_chart):
        where = f"the source that {workload.owner} uses" if workload.owner else "the release's Helm values"
        return tuple(
            Snippet(
                f"Set these keys for {_who(each)} in {where}", _fields(change, each) + targets * (not index)
            )
            for index, each in enumerate(change.resizes)
        )
    where = f"the manifest that {tool} applies" if tool else "its manifest"
    source = Snippet(f"Set these keys in {where}", commands.snippet(change) + targets)
    if tool or not context or change.delivery.workload != "patch":
        return (source,)
    lines = (each.command for each in commands.for_workload(change, ["kubectl", "--context", context]))
    return source, Snippet(
        f"Or with kubectl, if your context {context} is this cluster", "\n".join(map(printable, lines))
    )


def _who(sizing: Sizing) -> str:
    return f"container {sizing.container}" if sizing.container else "the pod"


def _fields(change: Change, sizing: Sizing) -> str:
    """From `resources` or `annotations` down, as a chart or an operator chooses the keys above."""
    edits = patches.pod_edits(change, [sizing])
    own = (replace(each, path=each.path[-3 if "resources" in each.path else -2 :]) for each in edits)
    return yaml.safe_dump(patches.merge_patch(own), sort_keys=False).rstrip()


def _targets(change: Change) -> Iterator[str]:
    """As comments in the same text, so that nobody copies the request without them."""
    for each in change.scalings:
        kind, _, name = patches.autoscaler_name(each.hpa)
        for metric, percent in each.moved.items():
            whose = f" for {metric.container}" if metric.container else ""
            yield "\n" + printable(f"# Also set the CPU target of {kind} {name}{whose} to {percent}.")
