"""Turns edits of objects into new texts of the files that describe them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from exporter.api.plan import Written
from exporter.gitops import placing, splices
from exporter.gitops.files import File, Folder
from exporter.gitops.manifests import Layer, Manifest, Manifests
from exporter.gitops.splices import LeaveAlone, Splice, Spot
from exporter.kube.fields import ObjectEdit, ObjectName, Value

Splices = dict[File, list[Splice]]


@dataclass
class Rewrite:
    texts: dict[File, str] = field(default_factory=dict)
    outcomes: dict[ObjectName, Written] = field(default_factory=dict)  # by workload
    unread: dict[str, str] = field(default_factory=dict)  # why, by the file's name


def rewrite(path: Path, groups: Iterable[Sequence[ObjectEdit]], known: Collection[ObjectName]) -> Rewrite:
    """Writes nothing yet.

    A group is a workload and then its autoscalers. It is edited whole or not at all: a new request with
    the old target would change the number of replicas. `known` is every object that the plan looked at.
    """
    folder = Folder(path)
    editor, result = _Editor(Manifests(folder, known), known), Rewrite(unread=folder.unread)
    everything: Splices = defaultdict(list)
    for group in groups:
        own: Splices = defaultdict(list)
        differences = []
        try:
            for edit in group:
                differences += editor.splice(edit, own)
        except LeaveAlone as reason:
            whose = "" if edit is group[0] else f"{edit.name.kind} {edit.name.name} must change too, but "
            result.outcomes[group[0].name] = Written(left_alone=f"{whose}{reason}")
            continue
        result.outcomes[group[0].name] = Written(tuple(file.name for file in own), None, tuple(differences))
        for file, found in own.items():
            everything[file] += found
    result.texts = {file: splices.apply(file.text, found) for file, found in everything.items()}
    return result


class _Editor:
    def __init__(self, manifests: Manifests, known: Collection[ObjectName]) -> None:
        self._unparsed = manifests.unparsed
        self._by_name: dict[ObjectName, list[Manifest]] = defaultdict(list)
        self._by_layer: dict[Layer, list[Manifest]] = defaultdict(list)
        for manifest in manifests.found:
            self._by_name[manifest.name].append(manifest)
            for layer in manifest.layers:
                self._by_layer[layer].append(manifest)
        # The objects that a manifest without a namespace could stand for.
        self._unplaced: dict[ObjectName, list[ObjectName]] = defaultdict(list)
        for name in sorted(set(known) - set(self._by_name)):
            self._unplaced[name._replace(namespace="")].append(name)
        # Autoscalers that the plan did not see in the cluster, by their workload's kind and name.
        self._unplanned: dict[tuple[str, str], list[Manifest]] = defaultdict(list)
        planned = {*known, *(name._replace(namespace="") for name in known)}
        for manifest in manifests.found:
            if manifest.name not in planned and (workload := manifest.scales_by_request):
                self._unplanned[workload].append(manifest)

    def splice(self, edit: ObjectEdit, into: Splices) -> list[str]:
        """Returns the values in the files that the cluster does not have."""
        manifest = self._find(edit.name)
        others = [each for layer in manifest.layers for each in self._by_layer[layer] if each is not manifest]
        fields = [each for each in edit.fields if each.api_version in (None, manifest.api_version)]
        if not fields:
            raise LeaveAlone(f"its apiVersion, {manifest.api_version}, is not supported")
        if any("requests" in each.path and each.value != each.today for each in fields):
            self._check_autoscalers(manifest, edit.name.namespace)

        values: dict[File, list[tuple[Spot, Value]]] = defaultdict(list)
        differences = []
        for each in fields:
            places = placing.places(manifest, each.path)
            today = places[-1]
            if today.has(each.value) or (today.stated is None and each.optional):
                continue
            if today.stated is not None and not today.has(each.today):
                difference = f"{today.layer.file.name} has {today.stated} where the cluster has"
                differences.append(f"{difference} {each.today or 'no value'}")
            place = placing.choose(places, each, others)
            file = place.layer.file
            if each.value is None and not place.merges:
                into[file] += splices.remove(file.text, place.spot)
            else:
                values[file].append((place.spot, each.value))
        if differences and not manifest.name.namespace:
            raise LeaveAlone(f"{differences[0]} and names no namespace, so it may describe another copy")
        for file, found in values.items():
            into[file] += splices.set_values(file.text, found)
        return differences

    def _check_autoscalers(self, workload: Manifest, namespace: str) -> None:
        for kind, _, name in workload.names:
            for each in self._unplanned.get((kind, name), ()):
                if each.name.namespace in ("", namespace):
                    raise LeaveAlone(
                        f"{each.layers[0].file.name} scales it by its request, and the plan did not see that "
                        "autoscaler in the cluster; pass --kubeconfig"
                    )

    def _find(self, name: ObjectName) -> Manifest:
        anywhere = name._replace(namespace="")
        found = self._by_name.get(name) or self._by_name.get(anywhere)
        if not found:
            raise LeaveAlone(next(self._suspects(name), "no manifest for it was found"))
        files = [manifest.layers[-1].file.name for manifest in found]
        if len(found) > 1:
            raise LeaveAlone(f"both {files[0]} and {files[1]} describe it; pass --write a narrower path")
        if found[0].name == anywhere and len(self._unplaced[anywhere]) > 1:
            first, second, *_ = (each.namespace for each in self._unplaced[anywhere])
            raise LeaveAlone(f"{files[0]} names no namespace, and it runs in both {first} and {second}")
        return found[0]

    def _suspects(self, name: ObjectName) -> Iterator[str]:
        mention = re.compile(rf"(?<![\w.-]){re.escape(name.name)}(?![\w-])")
        for each in self._unparsed:
            if name.kind in each.text and mention.search(f"{each.file.name} {each.text}"):
                yield f"{each.file.name} may describe it, but {each.why}"
