"""Finds where deployments start: the overlays, charts and manifests that nothing else names."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path

from exporter.gitops.builds import argo
from exporter.gitops.builds.builder import Builder, Progress, Units, is_declaration
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.guesses import Guesses, Installed
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.includes import settings_of
from exporter.gitops.builds.kustomize import Overlay
from exporter.gitops.builds.programs import Failed
from exporter.gitops.builds.units import Manifests, Output, Recipe, Unit, text_at
from exporter.gitops.files import File
from exporter.kube.fields import ObjectName
from exporter.kube.live import LiveObject


class Repository:
    def __init__(
        self,
        checkout: Checkout,
        running: Collection[ObjectName],
        live: Collection[LiveObject],
        progress: Progress,
    ) -> None:
        self.checkout, self.builder = checkout, Builder(checkout, progress)
        self.units: Units = {}
        guesses = Guesses(checkout)
        tops, bases = self._tops_and_bases()
        tops += guesses.charts_of_applications()
        # To build those that a declaration names by themselves too would take twice as long.
        self._add(each for each in tops if not self._seems_declared(each))
        self._add(each for each in tops if not self._is_declared(each))
        self._add(guesses.releases(self._undeclared(live), self.readers.keys()))
        missing = set(running) - {built.name for unit in self.units.values() for built in unit.output.objects}
        self._add(each for each in bases if self._runs_by_itself(each, missing))

    def render(self, is_needed: Callable[[Unit], bool]) -> None:
        """At first no declared release is rendered, as most may be for other clusters."""
        self.builder.is_needed = is_needed
        self._take(self.builder.build(self.roots, {}))

    @property
    def roots(self) -> list[Unit]:
        return [each for each in self.units.values() if not each.parent]

    @cached_property
    def deployed(self) -> list[Unit]:
        """Without the roots that only lead to their own declaration, and the charts that need more values."""

        def is_real(unit: Unit) -> bool:
            has_only_defaults = isinstance(unit.recipe, Release) and not unit.recipe.layers
            lacks_values = has_only_defaults and isinstance(unit.output.problem, Failed)
            return bool(unit.parent) or not (self._is_declared(unit.recipe) or lacks_values)

        return list(filter(is_real, self.units.values()))

    @cached_property
    def readers(self) -> dict[File, list[Unit]]:
        found = defaultdict(list)
        for unit in self.deployed:
            for file in unit.recipe.sources:
                found[file].append(unit)
        return dict(found)

    @cached_property
    def _declared_readers(self) -> dict[Path | None, list[Unit]]:
        found: dict[Path | None, list[Unit]] = defaultdict(list)
        for unit in filter(lambda unit: unit.declaration, self.units.values()):
            for file in unit.recipe.sources:
                found[file.path].append(unit)
        return dict(found)

    def _is_declared(self, recipe: Recipe) -> bool:
        """A chart that one release declares can still be installed by hand as another."""
        is_installed = isinstance(recipe, Release) and recipe.namespace
        return recipe.entry in self._declared_readers and not is_installed

    def _add(self, recipes: Iterable[Recipe]) -> None:
        roots = {each.key: each for each in self.roots}
        new = [self._root(each) for each in recipes if (each,) not in roots]
        if not new:
            return
        self._take(self.builder.build([*roots.values(), *new], {}))
        dropped = set()
        for root in filter(lambda root: self._is_declared(root.recipe), self.roots):
            if any(
                each.key[0] not in dropped and each.key[0] != root.key[0]
                for each in self._declared_readers[root.recipe.entry]
            ):
                dropped.add(root.key[0])
        if dropped:
            self._take(self.builder.build((each for each in self.roots if each.key[0] not in dropped), {}))

    def _take(self, units: Units) -> None:
        self.units = units
        for derived in ("deployed", "readers", "_declared_readers"):
            vars(self).pop(derived, None)

    def _root(self, recipe: Recipe) -> Unit:
        assert recipe.entry
        label = self.checkout.folder.name(recipe.entry)
        return Unit((recipe,), recipe, Output(), label)

    def _tops_and_bases(self) -> tuple[list[Recipe], list[Overlay]]:
        checkout = self.checkout
        overlays = [
            Overlay.of(checkout.includes, each, {}, checkout.folder.name(each))
            for each in checkout.kustomize_folders
            if (file := checkout.includes.kustomization_in(each))
            and text_at(settings_of(file.text), "kind") != "Component"
        ]
        included = {file.path for each in overlays for file in each.files if file.path != each.entry}
        # A Component's patches are no manifests, even if no overlay names it.
        patches = {
            file.path for each in checkout.kustomize_folders for file in checkout.includes.of(each).files
        }
        plain = (
            Manifests(file.path, frozenset([file]))
            for file, objects in checkout.stated.items()
            if file.path not in patches and any(each.name.name for each in objects)
        )
        tops = (each for each in overlays if each.entry not in included)
        return [*tops, *plain], [each for each in overlays if each.entry in included]

    @cached_property
    def _declared_folders(self) -> dict[Path, set[File]]:
        """With the files that name each."""
        found = defaultdict(set)
        for file, objects in self.checkout.stated.items():
            for each in filter(is_declaration, objects):
                stated = [
                    each.text("spec", "path"),
                    *(text_at(source, "path") for _, source in argo.sources(each)),
                ]
                for folder in filter(None, map(self.checkout.path, filter(None, stated))):
                    found[folder].add(file)
        return found

    def _seems_declared(self, recipe: Recipe) -> bool:
        folders = recipe.entry.parents if recipe.entry else ()
        return any(not self._declared_folders.get(each, set()) <= recipe.files for each in folders)

    def _undeclared(self, live: Collection[LiveObject]) -> list[Installed]:
        declared = {
            (each.declaration.name.kind, each.declaration.name.name)
            for each in self.deployed
            if each.declaration
        }
        releases = {
            (unit.recipe.name, unit.recipe.namespace)
            for unit in self.deployed
            if isinstance(unit.recipe, Release)
        }
        charts: dict[tuple[str, str], set[str]] = defaultdict(set)
        for each in live:
            deployer, (_, _, namespace, chart, is_from_a_chart) = each.origin.likely_deployer, each.origin
            is_declared = deployer and (deployer.kind, deployer.name) in declared
            if (name := each.origin.likely_release) and is_from_a_chart and not is_declared:
                charts[name, namespace or each.name.namespace] |= {chart} if chart else set()
        return [
            Installed(*name, frozenset(each)) for name, each in sorted(charts.items()) if name not in releases
        ]

    def _runs_by_itself(self, base: Overlay, missing: set[ObjectName]) -> bool:
        """A base can be deployed as it is, unless an overlay that cannot be built may deploy it."""
        own = base.includes.kustomization
        namespace = text_at(settings_of(own.text), "namespace") if own else ""
        objects = (each for file in base.includes.bases for each in self.checkout.stated.get(file, ()))
        names = (each.name._replace(namespace=namespace or each.name.namespace) for each in objects)
        overlays = self.readers.get(own, []) if own else []
        is_explained = not overlays or any(each.output.problem for each in overlays)
        return not (missing.isdisjoint(names) or is_explained or self._is_declared(base))
