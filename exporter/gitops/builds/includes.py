"""Which files a kustomization names. Kustomize gets only those, so it has nothing to fetch or to run."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from exporter.gitops.builds.units import items_at, text_at
from exporter.gitops.documents import mappings
from exporter.gitops.files import KUSTOMIZATIONS, File, Folder, is_yaml, resolved
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import leaves
from exporter.kube.model import Json

DEEPEST = 50
MOST_INCLUDES = 10_000  # a file counts each time that it is included
MOST_PATCHES = 2_000

BASES = ("resources", "bases", "components")
PATCHES = ("patchesstrategicmerge", "patches", "patchesjson6902")
_REMOTE = re.compile(r"[\w+]+://|git::|[\w.-]+@[\w.-]+:|(github|gitlab)\.com[/:]|/", re.IGNORECASE)
_STARTS_WITH_A_HOST = re.compile(r"[\w-]+(\.[\w-]+)+[:/]")
_KEY = re.compile(r"^[\w.-]+=")
_NAMES_A_FILE = ("path", "paths", "files", "envs", "env", "targetfilepath", "crds", "configurations")


@dataclass(eq=False)
class Includes:
    """Of one folder, with everything that it includes."""

    folder: Path
    kustomization: File | None  # Flux makes one up for a folder that has none
    kustomizations: dict[Path, File] = field(default_factory=dict)  # the innermost first
    others: dict[Path, File] = field(default_factory=dict)
    bases: set[File] = field(default_factory=set)  # those of the others that hold whole objects
    resources: list[str] = field(default_factory=list)  # for the one that is made up
    is_partial: bool = False  # it has a remote base or a chart
    problem: LeaveAlone | None = None
    count: int = 0
    patches: int = 0
    depth: int = 0

    @property
    def files(self) -> frozenset[File]:
        return frozenset((*self.kustomizations.values(), *self.others.values()))

    def add(self, other: "Includes") -> None:
        self.kustomizations |= other.kustomizations
        self.others |= other.others
        self.bases |= other.bases
        self.problem, self.is_partial = self.problem or other.problem, self.is_partial or other.is_partial
        self.count, self.patches = self.count + other.count + 1, self.patches + other.patches
        self.depth = max(self.depth, other.depth + 1)


class IncludeReader:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: dict[Path, Includes] = {}
        self._open: list[Path] = []

    def kustomization_in(self, folder: Path) -> File | None:
        return next(filter(None, (self._folder.read(folder / name) for name in KUSTOMIZATIONS)), None)

    def of(self, folder: Path) -> Includes:
        name, step = self._folder.name(folder), "make it simpler"
        too_deep = LeaveAlone(f"the includes around {name} are more than {DEEPEST} levels deep", step)
        if folder in self._open:
            return Includes(folder, None, problem=LeaveAlone(f"{name} includes itself", "correct that"))
        if len(self._open) > DEEPEST:
            own = self.kustomization_in(folder)
            return Includes(folder, own, others={own.path: own} if own else {}, problem=too_deep)
        if folder not in self._read:
            self._open.append(folder)
            self._read[folder] = found = self._gather(folder)
            self._open.pop()
            for count, most, what in (
                (found.count, MOST_INCLUDES, "includes"),
                (found.patches, MOST_PATCHES, "patches"),
            ):
                if count > most:
                    found.problem = LeaveAlone(f"{name} has more than {most:,} {what}", step)
            found.problem = found.problem or (too_deep if found.depth > DEEPEST else None)
        return self._read[folder]

    def as_deployed(self, folder: Path, settings: Json) -> Includes:
        """With what Flux or Argo CD add to its kustomization."""
        own = self.of(folder)
        found = Includes(folder, own.kustomization, resources=own.resources)
        found.add(own)
        self._follow(found, settings)
        return found

    def _gather(self, folder: Path) -> Includes:
        found = Includes(folder, self.kustomization_in(folder))
        if not found.kustomization:
            found.resources = [os.path.relpath(each, folder) for each in self._manifests_under(folder)]
            for each in found.resources:
                self._include(found, each, is_base=True)
            return found
        if settings := settings_of(found.kustomization.text):
            self._follow(found, settings)
        else:
            found.problem = LeaveAlone(f"{found.kustomization.name} is empty or not valid YAML", "correct it")
        found.kustomizations[folder / KUSTOMIZATIONS[0]] = found.kustomization
        return found

    def _follow(self, found: Includes, settings: Json) -> None:
        found.patches = sum(len(items_at(settings, key)) for key in PATCHES)
        for each in (str(each) for key in BASES for each in items_at(settings, key)):
            self._include(found, each, is_base=True)
        for each in map(str, items_at(settings, "patchesstrategicmerge")):
            if "\n" not in each:
                self._include(found, each)
        for each in map(str, items_at(settings, "transformers")):
            self._transformer(found, each)
        for chart in items_at(settings, "helmcharts"):
            found.is_partial = True
            for each in filter(None, values_files(chart)):
                self._include(found, each, is_base=True)
        self._named_files(found, {key: each for key, each in settings.items() if key != "secretgenerator"})

    def _manifests_under(self, folder: Path) -> Iterator[Path]:
        """As Flux finds them: a folder with a kustomization stands for all that is in it."""
        kustomized = {each.parent for each in self._folder.walk(folder) if each.name in KUSTOMIZATIONS}
        yield from sorted(each for each in kustomized if kustomized.isdisjoint(each.parents))
        for path in self._folder.walk(folder):
            if is_yaml(path) and path.suffix != ".json" and kustomized.isdisjoint(path.parents):
                file = self._folder.read(path)
                if file and "apiVersion" in file.text and "kind" in file.text:
                    yield path

    def _include(self, found: Includes, reference: str, *, is_base: bool = False) -> None:
        path = local_path(found.folder, reference)
        if path and os.path.isdir(path) and self.kustomization_in(path):
            found.add(self.of(resolved(path)))
        elif path and (file := self._folder.read(path)):
            found.others[Path(os.path.normpath(path))], found.count = file, found.count + 1
            found.bases |= {file} if is_base else set()
        elif is_base and (path is None or _STARTS_WITH_A_HOST.match(reference)):
            found.is_partial = True
        else:
            who = self._folder.name(found.folder)
            found.problem = LeaveAlone(f"{who} needs {reference[:80]}, which is not on disk", "add that file")

    def _transformer(self, found: Includes, reference: str) -> None:
        """Kustomize's own ones are configured like plugins."""
        own = Includes(found.folder, None)
        if "\n" not in reference:
            self._include(own, reference)
        found.add(own)
        for text in (reference, *(file.text for file in own.others.values())):
            for each in mappings(text):
                if text_at(each, "apiVersion") != "builtin" or "Helm" in text_at(each, "kind"):
                    who = self._folder.name(found.folder)
                    found.problem = LeaveAlone(f"{who} runs the plugin {text_at(each, 'kind')[:80]}")
                self._named_files(found, each)

    def _named_files(self, found: Includes, settings: Json) -> None:
        for path, value in leaves(settings):
            keys = [step.lower() for step in path if isinstance(step, str)]
            # A field spec's path is one in an object.
            is_of_object = {"fieldspecs", "fields", "helmcharts", "patch"}.intersection(keys[:-1])
            is_inline = "\n" in str(value)
            if keys[-1] in _NAMES_A_FILE and not (is_of_object or is_inline or _is_label(keys)):
                self._include(found, _KEY.sub("", str(value)) if keys[-1] == "files" else str(value))


def settings_of(kustomization: str) -> Json | None:
    """With its keys in lower case, as Kustomize takes them in any."""
    found = next(mappings(kustomization), None)
    return found and {key.lower(): value for key, value in found.items()}


def values_files(chart: object) -> list[str]:
    return [text_at(chart, "valuesFile"), *map(str, items_at(chart, "additionalValuesFiles"))]


def local_path(folder: Path, reference: str) -> Path | None:
    return None if _REMOTE.match(reference) or "\0" in reference else folder / reference


def _is_label(keys: list[str]) -> bool:
    """Users choose those keys, and `env` is a common one."""
    return any("label" in key or "annotation" in key or key == "pairs" for key in keys[:-1])
