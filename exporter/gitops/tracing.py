"""Which text sets a field: each CPU amount becomes a number of its own, and all is built again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from exporter.gitops import documents, splices
from exporter.gitops.builds.builder import end_products, input_ids
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Unit, UnitKey
from exporter.gitops.files import File, is_yaml
from exporter.gitops.splices import LeaveAlone, Splice, Spot
from exporter.gitops.tree import YamlNode
from exporter.kube.fields import FieldPath, ObjectName, amount, leaves

FIRST = 700_001  # Helm prints a million as 1e+06

_NUMBER = re.compile(r"([7-9][0-9]{5})m?")
_ABOUT_CPU = re.compile(r"cpu|averageUtilization|/triggers/[0-9]+/metadata/value", re.IGNORECASE)


class Source(NamedTuple):
    file: File
    spot: Spot


class Use(NamedTuple):
    unit: UnitKey
    name: ObjectName | None  # None is the values of a release
    path: FieldPath


class Trace:
    def __init__(self, repository: Repository, owners: Iterable[Unit]) -> None:
        checkout, units = repository.checkout, repository.units
        above = {each for owner in owners for each in owner.lineage}
        inputs = input_ids(above)
        above |= {
            each for each in units.values() if any(id(built) in inputs for built in each.output.objects)
        }
        files = {
            file
            for each in above
            for file in each.recipe.sources
            if is_yaml(file.path) and _ABOUT_CPU.search(file.text)
        }
        self._sources: list[Source] = []
        texts = {
            file: self._numbered(file)
            for file in sorted(files, key=lambda file: file.path)
            if not checkout.is_template(file.path)
        }

        parents = {each.parent.key for each in units.values() if each.parent}
        traced = repository.builder.build(
            repository.roots, texts, lambda unit: unit.recipe.for_tracing(has_children=unit.key in parents)
        )
        self._numbers: dict[Use, int] = {}
        self._users: dict[int, list[Unit]] = defaultdict(list)
        inputs = input_ids(traced.values())
        for unit in filter(lambda unit: unit.key in traced, repository.deployed):
            output = traced[unit.key].output
            for name, data in (*end_products(output, inputs), (None, output.values)):
                for path, number in numbers_in(data):
                    self._numbers[Use(unit.key, name, path)] = number
                    # A chart of Applications only passes its values on.
                    if (name or unit.key not in parents) and unit not in self._users[number][-1:]:
                        self._users[number].append(unit)

    def source(self, use: Use) -> tuple[Source, list[Unit]] | None:
        """With all the units that take a value from it."""
        index = self._numbers.get(use, 0) - FIRST
        return (self._sources[index], self._users[index + FIRST]) if 0 <= index < len(self._sources) else None

    def _numbered(self, file: File) -> str:
        found: list[Splice] = []
        for spot in (
            spot
            for root in documents.roots(file)
            if root.string("kind") != "Secret"
            for spot in _amounts(file, (root,), ())
        ):
            number, text = FIRST + len(self._sources), spot.node.text
            try:
                found += splices.set_values(
                    file.text, [(spot, spelled(number, text) if text.endswith("m") else number)]
                )
            except LeaveAlone:
                continue
            self._sources.append(Source(file, spot))
        return splices.apply(file.text, found)


def is_cpu(path: FieldPath, value: object) -> bool:
    return amount(value) is not None and any(_ABOUT_CPU.search(str(step)) for step in path[-2:])


def spelled(number: int, like: str) -> str:
    return f"{number}m" if like.endswith("m") else str(number)


def numbers_in(data: object) -> Iterator[tuple[FieldPath, int]]:
    return ((path, int(match[1])) for path, value in leaves(data) if (match := _NUMBER.fullmatch(str(value))))


def _amounts(file: File, nodes: tuple[YamlNode, ...], path: tuple[str, ...]) -> Iterator[Spot]:
    node = nodes[-1]
    if node.alias:
        return
    if node.style == "|" and _ABOUT_CPU.search(node.text):
        if root := documents.inline(file, node):
            yield from _amounts(file, (root,), ())
    elif node.shape == "scalar" and is_cpu(path, node.text):
        yield Spot(nodes, ())
    for child in node.items():
        yield from _amounts(file, (*nodes, child), ())
    for key, value in node.entries:
        # What a `value` is for stands beside it in a parameter or a JSON patch, and above it for KEDA.
        beside = (
            (node.string("name"), node.string("path"), nodes[-2:][0].string("type"))
            if key.text == "value"
            else ()
        )
        yield from _amounts(file, (*nodes, value), (*path, " ".join(filter(None, (key.text, *beside)))))
