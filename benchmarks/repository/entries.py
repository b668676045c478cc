"""The places from which a cluster can be deployed, and the way from one to all that it deploys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.repository import argo, flux
from benchmarks.repository.builds import Builder, BuildError, Release
from benchmarks.repository.copies import KUSTOMIZATIONS, kustomization_in, parsed_files
from benchmarks.repository.documents import (
    Json,
    deployer_kind,
    dig,
    objects_in_file,
    template_of,
    walk,
    yaml_files,
)
from benchmarks.repository.rendering import Name, Rendering, helm_marks

# HelmReleases go last, as their sources and ConfigMaps may come from any Kustomization.
_DEPLOYERS = {
    "Kustomization": flux.apply_kustomization,
    "Application": argo.sync_application,
    "HelmRelease": flux.install_release,
}
_SAMPLES = re.compile(r"(^|/)(\.\w+|ci|docs?|examples?|tests?)/")


class Entry(NamedTuple):
    """Paths start at the repository's root."""

    path: str
    values_files: tuple[str, ...] = ()

    @property
    def deployed_from(self) -> str:
        return (self.path, *self.values_files)[-1]

    def __str__(self) -> str:
        return " ".join((self.path, *self.values_files))


@dataclass(frozen=True)
class Tree:
    """An offline copy of the repository."""

    root: Path
    own_names: set[str]
    builder: Builder

    def render(self, entry: Entry) -> Rendering:
        into, done = Rendering(self.root, self.own_names, self.builder), set[Name]()
        try:
            _start(into, entry)
        except (BuildError, yaml.YAMLError) as error:
            into.problems[str(entry)] = str(error)
        while waiting := [
            name for name in into.places if name not in done and deployer_kind(into.find(name))
        ]:
            for name in [each for each in waiting if each.kind != "HelmRelease"] or waiting:
                done.add(name)
                try:
                    _DEPLOYERS[name.kind](into, into.find(name))
                except (BuildError, yaml.YAMLError, KeyError) as error:  # a patch lacks required keys
                    into.problems[str(name)] = str(error)
        into.problems |= {str(each): "not followed" for each in into.places if each.kind == "ApplicationSet"}
        return into

    def others(self, entry: Entry | None = None) -> dict[Entry, Rendering]:
        """All that renders, and is neither a part of another nor just a way to deploy `entry`."""
        read, found = self.render(entry).read if entry else set(), {}
        is_bare_chart = entry and (self.root / entry.deployed_from / "Chart.yaml").exists()
        own = (self.root / entry.deployed_from).resolve() if entry and not is_bare_chart else None
        for each in sorted(set(self._candidates(entry)), key=lambda each: (each.path.count("/"), each)):
            if (self.root / each.deployed_from).resolve() not in read:
                rendering = self.render(each)
                # Flux deploys the manifests in a folder's subfolders too.
                manifests = rendering.read - {(self.root / each.path).resolve()}
                is_a_part = manifests and manifests <= read and not each.values_files
                if rendering.objects and own not in rendering.read and not is_a_part:
                    found[each] = rendering
                    read |= rendering.read
        return found

    def likeliest(self) -> Entry:
        """Production before the rest, and then the one with most workloads."""
        sizes = {entry: len(each.workloads) for entry, each in self.others().items() if each.workloads}
        if not sizes:
            raise BuildError("nothing in the checkout renders a workload")
        real = [each for each in sizes if not _SAMPLES.search(each.deployed_from)] or list(sizes)
        large = [each for each in real if 2 * sizes[each] >= max(sizes[each] for each in real)]
        return max(large, key=lambda each: ("prod" in each.deployed_from, sizes[each]))

    def _candidates(self, entry: Entry | None) -> Iterator[Entry]:
        def named(path: Path) -> str:
            return str(path.relative_to(self.root))

        overlays, included = dict(parsed_files(self.root, *KUSTOMIZATIONS)), set()
        charts = {file.parent: settings for file, settings in parsed_files(self.root, "Chart.yaml")}
        for file, settings in [*overlays.items(), *((each / "Chart.yaml", charts[each]) for each in charts)]:
            for text in (each for _, each in walk(settings) if isinstance(each, str) and "\n" not in each):
                with suppress(OSError):
                    included |= {(file.parent / text.removeprefix("file://")).resolve()} - {file.parent}
        for file, settings in overlays.items():
            if settings.get("kind") != "Component" and file.parent not in included:
                yield Entry(named(file.parent))
        for chart in charts.keys() - included:
            if charts.keys().isdisjoint(chart.parents):
                yield Entry(named(chart))
                files = [
                    *yaml_files(chart, "*values*"),
                    *yaml_files(chart, "ci/*"),
                    *yaml_files(chart, "values/*"),
                ]
                for file in {each.resolve() for each in files} - {chart / "values.yaml"}:
                    if not entry or entry.path != named(chart) or len(entry.values_files) < 2:
                        yield Entry(named(chart), (named(file),))
        if entry and entry.values_files:
            last = self.root / entry.deployed_from
            for file in (*yaml_files(last.parent), *yaml_files(last.parent.parent, f"*/{last.name}")):
                is_of_a_chart = file.parent in charts and (
                    file.parent != last.parent or "values-" not in file.name
                )
                if file.is_relative_to(self.root) and not is_of_a_chart:
                    yield Entry(entry.path, (*entry.values_files[:-1], named(file)))
        for file in yaml_files(self.root, "**/*"):
            is_loose = file not in included and charts.keys().isdisjoint(file.parents)
            if is_loose and any(deployer_kind(each) or template_of(each) for each in objects_in_file(file)):
                is_whole = file.parent != self.root and not kustomization_in(file.parent)
                yield Entry(
                    named(file.parent if is_whole and included.isdisjoint(file.parent.rglob("*")) else file)
                )


def _start(into: Rendering, entry: Entry) -> None:
    path = into.path(entry.path)
    if (path / "Chart.yaml").exists():
        values = [into.path(each).read_text() for each in entry.values_files]
        name = re.sub("[^a-z0-9]+", "-", path.name.lower()).strip("-")
        release = Release(name, "default", name, path, values, {})
        into.add("helm", into.install(release), release.namespace, helm_marks(release))
        return
    objects = into.build(path, {})
    if own := [each for each in objects if path in _folders_deployed_by(each, into.root)]:
        # It deploys the rest again, with its own patches and variables.
        objects = [*own[:1], *(each for each in objects if each["kind"].endswith("Repository"))]
    is_flux = any(deployer_kind(each) in ("Kustomization", "HelmRelease") for each in objects)
    marks = flux.labels("kustomize", "flux-system", "flux-system") if is_flux else {}
    into.add("kubectl", objects, "default", marks)


def _folders_deployed_by(item: Json, root: Path) -> list[Path]:
    holders = [item.get("spec"), *argo.sources_of(item)] if deployer_kind(item) else []
    return [(root / path).resolve() for each in holders if (path := dig(each, "path"))]
