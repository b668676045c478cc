"""Takes a plan into a folder, in place or as a Component."""

from collections.abc import Callable, Sequence
from pathlib import Path

from exporter import patches
from exporter.advice.change import Change
from exporter.api.plan import Written
from exporter.gitops import component
from exporter.gitops.builds.builder import Progress
from exporter.gitops.candidates import LISTED_KINDS, InCluster
from exporter.gitops.component_patches import containers_of, objection, patches_of
from exporter.gitops.rewrite import Rewrite, Rewriter
from exporter.history.workloads import WorkloadReader
from exporter.kube.fields import ObjectName


def in_place(
    plan: Sequence[Change], cluster: InCluster, path: Path, deployed_from: Sequence[Path], progress: Progress
) -> Rewrite:
    """Writes nothing yet."""
    groups = [patches.edits(each) for each in plan if each.resizes and not each.workload.owner]
    if not groups:
        return _consistent(plan, lambda _: Rewrite())
    rewriter = Rewriter(path, groups, cluster, deployed_from, progress)
    result = _consistent(
        plan, lambda changes: rewriter.rewrite(each.workload.manifest_name for each in changes)
    )
    return _with_unlisted(result, cluster)


def as_component(plan: Sequence[Change], cluster: InCluster, folder: Path) -> Rewrite:
    def attempt(changes: Sequence[Change]) -> Rewrite:
        objections = {each.workload.manifest_name: objection(each) for each in changes}
        taken = (each for each in changes if not objections[each.workload.manifest_name])
        texts = component.updated(
            folder,
            (patch for each in taken for patch in patches_of(each)),
            cluster.names,
            containers_of(plan),
        )
        files = tuple(file.name for file in texts)
        return Rewrite(texts, {name: Written(() if why else files, why) for name, why in objections.items()})

    return _with_unlisted(_consistent(plan, attempt), cluster)


def _with_unlisted(result: Rewrite, cluster: InCluster) -> Rewrite:
    if result.texts and cluster.hidden_elsewhere:
        plurals = ", ".join(f"{kind.lower()}s" for kind in cluster.hidden_elsewhere)
        result.warnings.append(
            "The workloads of other namespaces could not be listed, so they may use an edited file too. "
            f"Check the diff, or grant `list` on {plurals} in the whole cluster."
        )
    return result


def _consistent(plan: Sequence[Change], attempt: Callable[[Sequence[Change]], Rewrite]) -> Rewrite:
    """A change that counts on room from another is not written without it."""
    changed = {each.workload.name: each for each in plan if each.resizes}
    left = {
        name: f"{each.workload.owner} writes it, and would undo the change; set its CPU there"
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
            name: f"it needs the quota or room that {other.workload} would free, "
            "whose change was not written; change that one first"
            for name in changed.keys() - missing
            for other in changed[name].needs_room_from
            if other in missing
        }
        if not stranded:
            return result
        left |= stranded


def in_cluster(plan: Sequence[Change], reader: WorkloadReader) -> InCluster:
    """All that may share a file with the plan's workloads, whatever the command was told to leave out."""
    names = {
        ObjectName(kind, namespace, name) for _, namespace, name, kind in reader.fleet.names_in_cluster()
    }
    names |= {each.workload.manifest_name for each in plan}
    names |= {patches.autoscaler_name(each.hpa) for change in plan for each in change.scalings}
    if not reader.cluster:
        return InCluster(names, {})
    kinds = sorted({each.kind for each in names} | set(LISTED_KINDS))
    live = {each.name: each for each in reader.cluster.live_objects(kinds)}
    return InCluster(names | live.keys(), live, reader.cluster.hidden_elsewhere)
