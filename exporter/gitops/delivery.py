"""Takes a plan into a folder, in place or as a Component."""

from collections.abc import Callable, Sequence
from pathlib import Path

from exporter import patches
from exporter.advice.change import Change
from exporter.api.plan import Written
from exporter.gitops import component
from exporter.gitops.component_patches import containers_of, objection, patches_of
from exporter.gitops.rewrite import Rewrite, rewrite
from exporter.kube.fields import ObjectName


def in_place(plan: Sequence[Change], path: Path) -> Rewrite:
    """Writes nothing yet."""
    return _consistent(plan, lambda changes: rewrite(path, map(patches.edits, changes), _known(plan)))


def as_component(plan: Sequence[Change], folder: Path) -> Rewrite:
    def attempt(changes: Sequence[Change]) -> Rewrite:
        objections = {each.workload.manifest_name: objection(each) for each in changes}
        taken = (each for each in changes if not objections[each.workload.manifest_name])
        texts = component.updated(
            folder, (patch for each in taken for patch in patches_of(each)), _known(plan), containers_of(plan)
        )
        files = tuple(file.name for file in texts)
        return Rewrite(texts, {name: Written(() if why else files, why) for name, why in objections.items()})

    return _consistent(plan, attempt)


def _consistent(plan: Sequence[Change], attempt: Callable[[Sequence[Change]], Rewrite]) -> Rewrite:
    """A change that counts on room from another is not written without it."""
    changed = {each.workload.name: each for each in plan if each.resizes}
    left = {
        name: f"{each.workload.owner} writes it, and would undo the change"
        for name, each in changed.items()
        if each.workload.owner
    }
    while True:
        result = attempt([each for name, each in changed.items() if name not in left])
        result.outcomes |= {
            changed[name].workload.manifest_name: Written((), why) for name, why in left.items()
        }
        missing = {
            name for name, each in changed.items() if result.outcomes[each.workload.manifest_name].left_alone
        }
        stranded = {
            name: f"it needs the quota or room that {other.workload} would free, whose change was not written"
            for name in changed.keys() - missing
            for other in changed[name].needs_room_from
            if other in missing
        }
        if not stranded:
            return result
        left |= stranded


def _known(plan: Sequence[Change]) -> set[ObjectName]:
    autoscalers = (patches.autoscaler_name(each.hpa) for change in plan for each in change.scalings)
    return {*(each.workload.manifest_name for each in plan), *autoscalers}
