"""Where a value could be written, the best place first. The build decides which of them works."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from exporter.gitops import documents
from exporter.gitops.builds.charts import DEFAULTS
from exporter.gitops.builds.guesses import word_runs
from exporter.gitops.builds.helm import Holder, Release
from exporter.gitops.builds.includes import settings_of
from exporter.gitops.builds.kustomize import Overlay
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Built, Unit, text_at
from exporter.gitops.files import KUSTOMIZATIONS, File, is_yaml
from exporter.gitops.splices import LeaveAlone, Spot, follow
from exporter.gitops.tracing import Source, Trace, Use
from exporter.gitops.tree import YamlNode
from exporter.kube.fields import FieldPath, branches, value_at

_MOST_DOCUMENTS = 3  # that are tried for one object, as each costs a build
_EMPTY = YamlNode("mapping", 0, 0, 0)
_HOLDS_VALUES = re.compile("values|helm", re.IGNORECASE)


class Protected(LeaveAlone):
    """The file must not be edited, and a patch elsewhere would only hide that."""


class Place(NamedTuple):
    """A YAML document, and the way from its top to where a path begins."""

    file: File
    root: YamlNode
    start: FieldPath = ()

    def reach(self, path: FieldPath) -> Spot:
        spot = follow(self.root, (*self.start, *path))
        if spot.rest and (inner := documents.inline(self.file, spot.node)):
            return follow(inner, spot.rest)
        return spot


class PatchList(NamedTuple):
    place: Place
    holder: Holder  # of the values or the fields that the patch is for
    name: str  # of its object, at the time of the patch


Found = Place | PatchList | LeaveAlone


class Places:
    def __init__(self, repository: Repository, trace: Trace) -> None:
        self._repository, self._trace = repository, trace
        self._documents, self._entries = cache(self._read_documents), cache(self._read_entries)

    def source(self, unit: Unit, use: Use) -> Source | LeaveAlone | None:
        """The text that sets it today, unless that is not this unit's own."""
        if not (found := self._trace.source(use)):
            return None
        source, users = found
        recipe, file = unit.recipe, source.file
        if isinstance(recipe, Release) and recipe.layers:
            is_a_default = recipe.chart and file in recipe.chart.sources
            # Which other releases use the earlier files of a guess is not known.
            is_under_a_guess = not unit.parent and file is not recipe.layers[-1].file
            if is_a_default or is_under_a_guess:
                return None
        broken = (each for each in self._repository.readers.get(file, ()) if each.output.problem)
        return _objection(file, unit, (*users, *broken)) or source

    def of_values(self, unit: Unit, key: FieldPath) -> Iterator[Found]:
        release = unit.recipe
        assert isinstance(release, Release)
        layers = release.layers[::-1] if unit.parent else release.layers[-1:]
        for layer in sorted(layers, key=lambda layer: not layer.file and layer.text == "{}"):
            holder = layer.holder
            generated = holder and next(
                (each for each in holder.unit.recipe.files if each.text == layer.text), None
            )
            if file := layer.file or generated:
                yield self._own_file(file, holder.unit if holder and generated else unit)
            elif holder:
                yield from self.of_object(holder, key)
        if not layers and release.chart and (defaults := release.chart.files.get(DEFAULTS)):
            yield self._own_file(defaults, unit, "give the release a values file of its own")

    def of_object(self, holder: Holder, path: FieldPath) -> Iterator[Found]:
        unit, built, start = holder
        if isinstance(unit.recipe, Release):
            yield from self._in_entries(unit, built)
            return
        is_protected = False
        for place in self._describing(holder, path):
            objection = self._shared(place.file, unit)
            is_protected |= isinstance(objection, Protected)
            yield objection or place
        if not (is_protected or isinstance(value_at(built.data, start), str)):
            yield from self._patch_lists(holder)

    def _patch_lists(self, holder: Holder) -> Iterator[Found]:
        unit, overlay, name = holder.unit, holder.unit.recipe, holder.built.name.name
        if not isinstance(overlay, Overlay):
            return
        own = overlay.includes.kustomization
        stated = (settings_of(own.text if own else "") or {}) | overlay.added
        name = name.removeprefix(text_at(stated, "nameprefix")).removesuffix(text_at(stated, "namesuffix"))
        if own and documents.roots(own):
            yield self._shared(own, unit) or PatchList(
                Place(own, documents.roots(own)[0], ("patches",)), holder, name
            )
        if unit.patches_at and (declaration := _written_declaration(unit, unit.patches_at)):
            for place in self._describing(declaration, ()):
                yield self._shared(place.file, declaration.unit) or PatchList(place, holder, name)

    def _describing(self, holder: Holder, path: FieldPath) -> list[Place]:
        """The manifest and the merge patches that may be for it, those with most of the path first."""
        unit, built, start = holder
        kind, _, name = built.name
        named = self._documents(unit)[kind]
        found = named.get(name) or [each for part, places in named.items() if part in name for each in places]

        def missing_steps(place: Place) -> int:
            try:
                spot = place.reach(path)
            except LeaveAlone:
                return 0
            return len(spot.rest) + 100 * spot.lacks_item

        places = sorted((each._replace(start=start) for each in found), key=missing_steps)
        return (
            sorted(places, key=lambda place: bool(self._shared(place.file, unit)))[:_MOST_DOCUMENTS]
            + [each for each in places if each.file.read_only][:1]
        )

    def _in_entries(self, unit: Unit, application: Built) -> Iterator[Found]:
        """A chart of Applications has an entry for each in its values, and passes a part of that on."""
        name = application.name.name
        for home in filter(lambda each: not isinstance(each, PatchList), self.of_values(unit, ())):
            if not isinstance(home, Place):
                yield home
                continue
            entries, ways = self._entries(home)
            runs = (run for run in sorted(word_runs(name), key=len, reverse=True) if run in entries)
            for entry in entries.get(next(runs, ""), ())[:_MOST_DOCUMENTS]:
                for way in (*islice(ways, _MOST_DOCUMENTS), ()):
                    yield home._replace(start=(*home.start, *entry, *way))

    def _read_entries(self, home: Place) -> tuple[dict[str, list[FieldPath]], list[FieldPath]]:
        """By their names. And the ways from an entry to its values, the most usual first."""
        spot, entries, ways = home.reach(()), defaultdict(list), Counter[FieldPath]()
        data = None if spot.rest else (documents.inline(home.file, spot.node) or spot.node).data()
        for path, value in branches(data):
            if 0 < len(path) <= 3 and isinstance(value, dict):
                entries[text_at(value, "name") if isinstance(path[-1], int) else str(path[-1])].append(path)
                found = (
                    way
                    for way, inner in branches(value)
                    if 0 < len(way) <= 3 and isinstance(inner, dict | str)
                )
                ways.update(way for way in found if _HOLDS_VALUES.search(str(way[-1])))
        return entries, sorted(ways, key=lambda way: (-ways[way], -len(way)))

    def _own_file(self, file: File, unit: Unit, step: str | None = None) -> Place | LeaveAlone:
        if objection := self._shared(file, unit, step):
            return objection
        roots = [each for each in documents.roots(file) if each.shape == "mapping"]
        return Place(file, roots[-1] if roots else _EMPTY)

    def _shared(self, file: File, unit: Unit, step: str | None = None) -> LeaveAlone | None:
        readers = self._repository.readers.get(file, ())
        # An inline patch stands in a file of the unit that declares this one.
        return _objection(file, unit if file in unit.recipe.files else unit.parent or unit, readers, step)

    def _read_documents(self, unit: Unit) -> dict[str, dict[str, list[Place]]]:
        """By kind and name."""
        files = sorted(unit.recipe.files, key=lambda file: file.path)
        own = [Place(file, root) for file in files if is_yaml(file.path) for root in documents.roots(file)]
        holders = [each for each in own if each.file.path.name in KUSTOMIZATIONS]
        if declaration := _written_declaration(unit, ()):
            holders += self._describing(declaration, ())
        found: dict[str, dict[str, list[Place]]] = defaultdict(lambda: defaultdict(list))
        inline = [each for holder in holders for each in _inline_patches(holder)]
        for place, target in (*((each, None) for each in own), *inline):
            name = (target or "").replace("[.]", ".") or place.root.string("metadata", "name")
            if name:
                found[place.root.string("kind") or ""][name].append(place)
        return found


def _written_declaration(unit: Unit, path: FieldPath) -> Holder | None:
    """None if nothing declares it, or if a chart does, whose templates are never edited."""
    if unit.parent and unit.declaration and not isinstance(unit.parent.recipe, Release):
        return Holder(unit.parent, unit.declaration, path)
    return None


def _inline_patches(holder: Place) -> Iterator[tuple[Place, str | None]]:
    """Each with the name of its target."""
    for node in holder.root.walk():
        text = node.get("patch")
        root = documents.inline(holder.file, text) if text else None
        if root and root.shape == "mapping":
            yield Place(holder.file, root), node.string("target", "name")


def _objection(file: File, unit: Unit, users: Sequence[Unit], step: str | None = None) -> LeaveAlone | None:
    if file.is_outside:
        return LeaveAlone(
            f"{file.name} has its values, but {file.read_only}", "pass --write a folder that holds it"
        )
    if file.read_only:
        return Protected(f"{file.name} has its values, but {file.read_only}", "set its CPU in another file")
    if other := next((each for each in users if each not in unit.lineage), None):
        return LeaveAlone(
            f"{other.label} also takes its values from {file.name}", step or "give it values of its own"
        )
    return None
