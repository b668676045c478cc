"""What one cluster would run: each object, with what its deployer would leave on it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.repository.builds import Builder, BuildError, Release
from benchmarks.repository.copies import MISSING, kustomization_in
from benchmarks.repository.documents import (
    Json,
    containers_of,
    cpu_of,
    dig,
    is_running,
    mapping,
    merged,
    nested,
    objects_in,
    objects_in_file,
    yaml_files,
)
from benchmarks.repository.stand_ins import stand_ins


class Name(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Place(NamedTuple):
    """It stands for an object in two renderings. A name would not do, as it may be random."""

    deployer: str
    kind: str
    number: int


def name_of(item: Json) -> Name:
    return Name(item["kind"], item["metadata"]["namespace"], item["metadata"]["name"])


def repository_name(url: str) -> str:
    return re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lower()


@dataclass
class Rendering:
    root: Path
    own_names: set[str]  # by which a URL may mean this repository
    builder: Builder
    objects: dict[Place, Json] = field(default_factory=dict)
    places: dict[Name, Place] = field(default_factory=dict)  # of the first object with each name
    read: set[Path] = field(default_factory=set)  # folders, charts, values files and plain manifests
    holders_of_values: set[Name] = field(default_factory=set)
    without_cpu: set[str] = field(default_factory=set)  # releases with no chart on disk and no CPU value
    problems: dict[str, str] = field(default_factory=dict)
    _counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def workloads(self) -> dict[Name, Json]:
        return {name: self.objects[at] for name, at in self.places.items() if is_running(self.objects[at])}

    def find(self, name: Name) -> Json:
        return self.objects[self.places[name]] if name in self.places else {}

    def add(self, deployer: str, objects: list[Json], namespace: str, marks: Json) -> None:
        for each in objects:
            home = {"namespace": each["metadata"].get("namespace") or namespace}
            item = merged(each, {"metadata": marks | home})
            self._counts[deployer, item["kind"]] += 1
            place = Place(deployer, item["kind"], self._counts[deployer, item["kind"]])
            self.objects[place] = item
            self.places.setdefault(name_of(item), place)

    def path(self, *parts: str | Path) -> Path:
        """It must exist in the repository."""
        path = self.root.joinpath(*parts).resolve()
        if not (path.exists() and path.is_relative_to(self.root)):
            raise BuildError(f"{Path(*parts)} is not in the repository")
        self.read.add(path)
        return path

    def sources_in(self, path: Path, *, recurse: bool = True) -> Iterator[Path]:
        """A file or a Kustomize folder itself, or else the manifests under it."""
        if path.is_file() or kustomization_in(path):
            yield self.path(path)
            return
        yield from (self.path(each) for each in yaml_files(path) if objects_in_file(each))
        for folder in sorted(path.iterdir()) if recurse else ():
            if folder.is_dir() and not (folder / "Chart.yaml").exists():
                yield from self.sources_in(folder)

    def build(self, path: Path, settings: Json, *, recurse: bool = True) -> list[Json]:
        sources = list(self.sources_in(path, recurse=recurse))
        self.read.update(sources)
        if sources and (any(settings.values()) or any(each.is_dir() for each in sources)):
            return objects_in(self.builder.kustomize(sources, settings))
        return [item for each in sources for item in objects_in_file(each)]

    def install(self, release: Release, patches: list[Json] | None = None) -> list[Json]:
        """`patches` are those of a post-renderer."""
        layers = [*map(mapping, release.values), *(nested(*each) for each in release.parameters.items())]
        if not (chart := release.chart):
            return self._made_up(release, release.chart_name, merged(*layers))
        values = merged(_optional(chart / "values.yaml"), *layers)
        missing = _optional(chart / MISSING).get("dependencies", ())
        try:
            text = self.builder.helm(chart, release)
        except BuildError as error:
            if missing and "no template" in str(error):  # its templates are in a library that is not here
                return self._made_up(release, release.chart_name, values)
            raise
        objects = objects_in(self.builder.kustomize(text, {"patches": patches}) if patches else text)
        for each in missing:
            key = each.get("alias") or each["name"]
            switches = (
                dig(values, *path.strip().split(".")) for path in each.get("condition", "").split(",")
            )
            if next((switch for switch in switches if switch is not None), True):
                prefix = release.name if key in release.name else f"{release.name}-{key}"
                objects += self._made_up(release, key, values.get(key) or {}, prefix)
        return objects

    def _made_up(self, release: Release, chart: str, values: Json, prefix: str | None = None) -> list[Json]:
        objects = stand_ins(release.name, chart, values, prefix)
        if not any(map(states_cpu, objects)):
            self.without_cpu.add(f"{release.namespace}/{prefix or release.name}")
        return [each | {"isMadeUp": True} for each in objects]


def states_cpu(item: Json) -> bool:
    return any(cpu_of(each) != (None, None) for each in containers_of(item))


def helm_marks(release: Release) -> Json:
    whose = {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace}
    return {"annotations": whose, "labels": {"app.kubernetes.io/managed-by": "Helm"}}


def _optional(file: Path) -> Json:
    return mapping(file.read_text()) if file.exists() else {}
