"""The objects that a folder describes, each with the documents that Kustomize would merge into it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from exporter.gitops.documents import Unparsed, YamlDocument, documents, inline
from exporter.gitops.files import KUSTOMIZATIONS, File, Folder
from exporter.gitops.tree import YamlNode
from exporter.kube.fields import ObjectName
from exporter.kube.kinds import HPA


@dataclass(frozen=True)
class Layer:
    """A manifest, a strategic merge patch, or one operation of a JSON patch."""

    file: File
    root: YamlNode
    is_operation: bool = False
    doubt: str | None = None  # why we cannot tell whether or how it applies


@dataclass(frozen=True)
class Manifest:
    names: tuple[ObjectName, ...]  # the last is in force. An empty namespace is one that no file states.
    api_version: str
    layers: tuple[Layer, ...]  # later ones win

    @property
    def name(self) -> ObjectName:
        return self.names[-1]

    @property
    def scales_by_request(self) -> tuple[str, str] | None:
        """For an autoscaler with a target for CPU utilisation: the kind and the name of its workload."""
        root = self.layers[0].root
        metrics = [metric for layer in self.layers for metric in layer.root.items("spec", "metrics")]
        triggers = [each for layer in self.layers for each in layer.root.items("spec", "triggers")]
        by_request = (
            (self.name.kind == HPA and not metrics)
            or any(
                metric.string(source, "name") == "cpu" and metric.get(source, "target", "averageUtilization")
                for metric in metrics
                for source in ("resource", "containerResource")
            )
            or any(
                each.string("type") == "cpu" and each.string("metricType") != "AverageValue"
                for each in triggers
            )
        )
        kind, name = (root.string("spec", "scaleTargetRef", key) for key in ("kind", "name"))
        return (kind or "Deployment", name) if by_request and name else None


class Manifests:
    def __init__(self, folder: Folder, known: Collection[ObjectName]) -> None:
        """Only autoscalers, and objects of the kinds in `known`, are read."""
        self.unparsed: list[Unparsed] = []
        self._folder = folder
        self._kinds = {HPA, "ScaledObject", *(name.kind for name in known)}
        self._about = re.compile("|".join(map(re.escape, self._kinds)))
        self._documents: dict[File, list[YamlDocument | Unparsed]] = {}
        self._built: dict[File, list[Manifest]] = {}
        self._included: set[File] = set()

        files = list(folder.files())
        kustomizations = [file for file in files if file.path.name in KUSTOMIZATIONS]
        for file in kustomizations:
            self._build(file)
        found = [each for file in kustomizations if file not in self._included for each in self._built[file]]
        for file in files:
            if file not in self._included and file not in self._built:
                found += self._plain(file)
        # A base can also be deployed as it is, beside its overlays.
        missing = set(known) - {each.name for each in found}
        found += [each for built in self._built.values() for each in built if each.name in missing]
        self.found = list({(each.name, each.layers): each for each in found}.values())

    def _read(self, file: File, about: re.Pattern[str] | None = None) -> list[YamlDocument | Unparsed]:
        if file not in self._documents:
            self._documents[file] = list(documents(file, about))
            self.unparsed += [each for each in self._documents[file] if isinstance(each, Unparsed)]
        return self._documents[file]

    def _plain(self, file: File) -> Iterator[Manifest]:
        for document in self._read(file, self._about):
            if isinstance(document, YamlDocument) and (name := _name(document.root)).kind in self._kinds:
                version = document.root.string("apiVersion") or ""
                yield Manifest((name,), version, (Layer(file, document.root),))

    def _include(self, kustomization: File, reference: str) -> File | None:
        """None for a URL, or a file that is missing."""
        path = kustomization.path.parent / reference.replace("\0", "")
        candidates: list[Path] = [path, *(path / name for name in KUSTOMIZATIONS)]
        if file := next(filter(None, map(self._folder.read, candidates)), None):
            self._included.add(file)
        return file

    def _build(self, file: File) -> list[Manifest]:
        if file not in self._built:
            self._built[file] = []  # ends a cycle
            self._built[file] = self._kustomize(file, [], (file,))
        return self._built[file]

    def _kustomize(self, file: File, given: list[Manifest], within: tuple[File, ...]) -> list[Manifest]:
        """Follows Kustomize's order. `given` is what a Component is applied to."""
        root = next((each.root for each in self._read(file) if isinstance(each, YamlDocument)), None)
        if root is None:
            return given
        found, has_unseen = list(given), bool(root.get("helmCharts"))
        for reference in root.items("resources") + root.items("bases"):
            if part := self._include(file, reference.text):
                found += self._build(part) if part.path.name in KUSTOMIZATIONS else self._plain(part)
            else:
                has_unseen = True
        for reference in root.items("components"):
            if (component := self._include(file, reference.text)) and component not in within:
                found = self._kustomize(component, found, (*within, component))
        patches = root.items("patchesStrategicMerge") + root.items("patches")
        if has_unseen:
            found += self._only_patched(found, file, patches)
        found = self._patched(found, file, patches)
        found = [replace(each, names=(*each.names, _renamed(each.name, root))) for each in found]
        return self._patched(found, file, root.items("patchesJson6902"))

    def _only_patched(self, found: list[Manifest], file: File, entries: list[YamlNode]) -> list[Manifest]:
        """The objects of a remote base or a chart, of which we see only what the patches say."""
        unseen = {}
        for patch in (
            patch for each in entries if not each.get("target") for patch in self._patches(file, each)
        ):
            if isinstance(patch, YamlDocument) and not any(_applies(patch, None, each) for each in found):
                name, empty = _name(patch.root), Layer(file, YamlNode("mapping", 0, 0, 0))
                unseen[name] = Manifest((name,), patch.root.string("apiVersion") or "", (empty,))
        return list(unseen.values())

    def _patched(self, found: list[Manifest], file: File, entries: list[YamlNode]) -> list[Manifest]:
        for entry in entries:
            target = entry.get("target")
            for patch in self._patches(file, entry):
                layers = tuple(_layers(patch, target))
                found = [
                    replace(each, layers=each.layers + layers) if _applies(patch, target, each) else each
                    for each in found
                ]
        return found

    def _patches(self, file: File, entry: YamlNode) -> Iterable[YamlDocument | Unparsed]:
        text = entry.get("patch") or (entry if "\n" in entry.text else None)
        if text:
            return inline(file, text)
        patch = self._include(file, entry.string("path") or entry.text)
        return self._read(patch) if patch else ()


def _name(root: YamlNode) -> ObjectName:
    namespace, name = (root.string("metadata", key) or "" for key in ("namespace", "name"))
    return ObjectName(root.string("kind") or "", namespace, name)


def _renamed(name: ObjectName, kustomization: YamlNode) -> ObjectName:
    prefix, suffix = (kustomization.string(key) or "" for key in ("namePrefix", "nameSuffix"))
    namespace = kustomization.string("namespace") or name.namespace
    return ObjectName(name.kind, namespace, prefix + name.name + suffix)


def _layers(patch: YamlDocument | Unparsed, target: YamlNode | None) -> Iterator[Layer]:
    if isinstance(patch, Unparsed):
        yield Layer(patch.file, YamlNode("scalar", 0, 0, 0), doubt=patch.why)
        return
    selects = target and (target.get("labelSelector") or target.get("annotationSelector"))
    doubt = "its patch chooses objects by a selector" if selects else None
    if patch.root.shape == "list":
        yield from (Layer(patch.file, operation, True, doubt) for operation in patch.root.children)
    elif patch.root.shape == "mapping":
        yield Layer(patch.file, patch.root, doubt=doubt)


def _applies(patch: YamlDocument | Unparsed, target: YamlNode | None, manifest: Manifest) -> bool:
    """A patch can name an object as it is called now, or as a base called it."""
    if target:
        group, _, version = manifest.api_version.rpartition("/")
        return any(
            all(
                _matches(target.string(key), value)
                for key, value in (
                    ("group", group),
                    ("version", version),
                    ("kind", name.kind),
                    ("name", name.name),
                    ("namespace", name.namespace or "default"),
                )
            )
            for name in manifest.names
        )
    if isinstance(patch, Unparsed):
        return any(name.kind in patch.text and name.name in patch.text for name in manifest.names)
    kind, namespace, own = _name(patch.root)
    return any(
        (name.kind, name.name) == (kind, own) and namespace in ("", name.namespace or "default")
        for name in manifest.names
    )


def _matches(pattern: str | None, value: str) -> bool:
    try:
        return not pattern or bool(re.fullmatch(pattern, value))
    except re.error:
        return False
