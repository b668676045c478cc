"""Builds all that a repository deploys, by following its declarations, with or without edits."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple, TypeVar

from exporter.errors import UserError
from exporter.gitops.builds import argo, flux
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.units import Built, Output, Recipe, Texts, Unit, UnitKey
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import FieldPath, ObjectName

MOST_UNITS = 20_000
LONGEST_MINUTES = 30
DEEPEST = 10

Item = TypeVar("Item")
Result = TypeVar("Result")
Units = dict[UnitKey, Unit]
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

_GROUPS = {
    "Kustomization": "kustomize.toolkit.fluxcd.io/",
    "HelmRelease": "helm.toolkit.fluxcd.io/",
    "Application": "argoproj.io/",
}
_NOT_BUILT = Output()
_Edits = frozenset[tuple[object, str]]


class _Declared(NamedTuple):
    parent: Unit
    built: Built


def is_declaration(built: Built) -> bool:
    return built.name.kind in _GROUPS and built.api_version.startswith(_GROUPS[built.name.kind])


def input_ids(units: Iterable[Unit]) -> set[int]:
    """Of the ConfigMaps that they take values from."""
    return {id(each) for unit in units for each in unit.inputs}


def end_products(output: Output, inputs: Collection[int]) -> list[tuple[ObjectName, object]]:
    """Without declarations and ConfigMaps of values, which are judged by what they deploy."""
    return [
        (each.name, each.data) for each in output.objects if not (is_declaration(each) or id(each) in inputs)
    ]


class Builder:
    def __init__(self, checkout: Checkout, progress: Progress) -> None:
        self._checkout, self._progress = checkout, progress
        self.is_needed: Callable[[Unit], bool] = lambda _: False  # of the others, only the values are merged
        self._deadline = time.monotonic() + 60 * LONGEST_MINUTES
        self._outputs: dict[tuple[Recipe, _Edits], Output] = {}

    def build(
        self,
        roots: Iterable[Unit],
        texts: Texts,
        adapt: Callable[[Unit], Recipe] = lambda unit: unit.recipe,
        again: Collection[UnitKey] = (),
    ) -> Units:
        """The roots and all that they declare. Only those in `again` are built twice from the same input."""
        units: Units = {}
        config_maps: dict[str, list[tuple[Unit, Built]]] = defaultdict(list)
        wave, waiting = list(roots), list[_Declared]()
        while wave:
            wave = self._build_all(
                [replace(each, recipe=adapt(self._spared(each))) for each in wave], texts, again
            )
            for unit in wave:
                units[unit.key] = unit
                for built in unit.output.objects:
                    if built.name.kind == "ConfigMap":
                        config_maps[built.name.name].append((unit, built))
                    elif is_declaration(built) and not _is_a_loop(unit, built):
                        waiting.append(_Declared(unit, built))
            wave = [
                replace(unit, key=(*unit.key, index), recipe=release, parent=unit)
                for unit in wave
                for index, release in enumerate(unit.output.releases)
            ]
            found = {each: _config_maps_of(each, config_maps) for each in waiting}
            # Another Kustomization may yet bring a ConfigMap that is missing.
            rank = {each: _readiness(each, maps) for each, maps in found.items()}
            first = min(rank.values(), default=0)
            wave += [
                unit for each in waiting if rank[each] == first for unit in self._children(each, found[each])
            ]
            waiting = [each for each in waiting if rank[each] != first]
            if len(units) + len(wave) > MOST_UNITS:
                raise UserError(
                    f"The repository has more than {MOST_UNITS:,} releases and overlays",
                    "Use a sparse checkout",
                )
        return units

    def map(self, build: Callable[[Item], Result], items: Collection[Item]) -> list[Result | LeaveAlone]:
        """Side by side, as each waits for a program."""

        def attempt(item: Item) -> Result | LeaveAlone:
            if time.monotonic() > self._deadline:
                raise UserError(
                    f"No file was edited, as the builds took over {LONGEST_MINUTES} minutes",
                    "Plan one --namespace at a time",
                )
            try:
                return build(item)
            except LeaveAlone as problem:
                return problem
            finally:
                advance(1)

        if not items:
            return []
        with self._progress("Building releases and overlays", len(items)) as advance:
            pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
            try:
                return list(pool.map(attempt, items))
            finally:
                pool.shutdown(cancel_futures=True)

    def _spared(self, unit: Unit) -> Unit:
        release = unit.recipe
        if not (unit.declaration and isinstance(release, Release) and release.chart):
            return unit
        return replace(
            unit, recipe=replace(release, renders=release.chart.declares_others or self.is_needed(unit))
        )

    def _build_all(self, units: list[Unit], texts: Texts, again: Collection[UnitKey]) -> list[Unit]:
        keys = [(each.recipe, _edits(each.recipe, texts)) for each in units]
        new = {
            key
            for unit, key in zip(units, keys, strict=True)
            if key not in self._outputs or unit.key in again
        }
        outputs = self.map(lambda key: key[0].build(texts), new)
        built = {
            key: Output(problem=each) if isinstance(each, LeaveAlone) else each
            for key, each in zip(new, outputs, strict=True)
        }
        self._outputs = built | self._outputs
        return [
            replace(unit, output=built.get(key) or self._outputs[key])
            for unit, key in zip(units, keys, strict=True)
        ]

    def _children(self, declared: _Declared, config_maps: flux.ConfigMaps) -> Iterator[Unit]:
        parent, built = declared

        def child(recipe: Recipe, place: FieldPath, patches_at: FieldPath | None) -> Unit:
            inputs = tuple(each for _, each in config_maps.values())
            label = f"{built.name.kind} {built.name.name} of {parent.root.label}"
            return Unit(
                (*parent.key, built.name, place), recipe, _NOT_BUILT, label, parent, built, patches_at, inputs
            )

        if built.name.kind == "Kustomization":
            yield child(flux.kustomization(built, self._checkout, config_maps), (), ("spec", "patches"))
        elif built.name.kind == "HelmRelease":
            yield child(flux.helm_release(built, parent, self._checkout, config_maps), (), None)
        else:
            for place, _ in argo.sources(built):
                recipe = argo.recipe(built, place, parent, self._checkout)
                yield child(recipe, place, (*place, "kustomize", "patches"))


def _edits(recipe: Recipe, texts: Texts) -> _Edits:
    return frozenset((file, texts[file]) for file in texts.keys() & recipe.files)


def _is_a_loop(unit: Unit, built: Built) -> bool:
    """Flux's first Kustomization deploys itself."""
    above = (each.declaration.name for each in unit.lineage if each.declaration)
    return built.name in above or len(unit.lineage) > DEEPEST


def _readiness(declared: _Declared, config_maps: flux.ConfigMaps) -> int:
    if config_maps.keys() >= set(flux.config_maps_named(declared.built)):
        return 0
    return 2 if declared.built.name.kind == "HelmRelease" else 1


def _config_maps_of(declared: _Declared, known: Mapping[str, list[tuple[Unit, Built]]]) -> flux.ConfigMaps:
    """Another cluster's folder may have one of the same name, so the nearest one is taken."""
    parent, namespace, found = declared.parent, declared.built.name.namespace, {}
    for name in flux.config_maps_named(declared.built):
        named = [
            each for each in known.get(name, ()) if each[1].name.namespace in ("", namespace) or not namespace
        ]
        nearest = (
            [each for each in named if each[0] is parent]
            or [each for each in named if each[0].key[0] == parent.key[0]]
            or named
        )
        if len(nearest) == 1:
            found[name] = nearest[0]
    return found
