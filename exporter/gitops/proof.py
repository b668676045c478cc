"""Builds the repository with the edits, and finds every difference that was not planned."""

from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from exporter.gitops.builds.builder import Units, end_products, input_ids
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Texts, Unit, UnitKey
from exporter.gitops.candidates import Owner
from exporter.kube.fields import FieldPath, ObjectEdit, ObjectName, Value, dotted, is_same, leaves, positions

Planned = dict[tuple[UnitKey, ObjectName | None, FieldPath], Value]  # a name of None is a release's values


class Difference(NamedTuple):
    unit: Unit
    number: int | None = None  # of an object, or of the values after them. None is the build as a whole.
    name: ObjectName | None = None
    path: FieldPath = ()
    value: Hashable = None  # the new one, or what went wrong

    @property
    def place(self) -> tuple[Unit, int | None, FieldPath]:
        return self.unit, self.number, self.path

    @property
    def step(self) -> str:
        return "correct that" if self.number is None else "set its CPU in a place that nothing else reads"

    def __str__(self) -> str:
        if self.number is None:
            return str(self.value)
        whose = f"{self.name.kind} {self.name.name}".strip() if self.name else "the values"
        return f"an edit would also change `{dotted(self.path)}` of {whose} in {self.unit.label}"


def planned(owned: Iterable[tuple[ObjectEdit, Owner]]) -> Planned:
    return {
        (unit.key, built.name, path): each.value
        for edit, (unit, built, _) in owned
        for each in edit.fields
        if built and (path := positions(built.data, each.path))
    }


def unplanned(repository: Repository, texts: Texts, after: Units, expected: Planned) -> list[Difference]:
    def is_planned(each: Difference) -> bool:
        key = each.unit.key, each.name, each.path
        return key in expected and is_same(expected[key], each.value)

    found = [each for each in _differences(repository, after, texts) if not is_planned(each)]
    if doubted := {each.unit for each in found if each.path[-1:] != ("cpu",) and each.number is not None}:
        # What differs between two builds of the same files is random, or follows the clock.
        again = repository.builder.build(
            repository.roots, {}, again={above.key for each in doubted for above in each.lineage}
        )
        noise = {each.place for each in _differences(repository, again, {})}
        found = [each for each in found if each.place not in noise]
    return found


def _differences(repository: Repository, after: Units, texts: Texts) -> Iterator[Difference]:
    inputs = input_ids((*repository.units.values(), *after.values()))

    def edited(unit: Unit) -> list[Path]:
        return [file.path for file in texts.keys() & unit.recipe.files]

    def parts(unit: Unit) -> list[tuple[ObjectName | None, object]]:
        return [*end_products(unit.output, inputs), (None, unit.output.is_partial and unit.output.values)]

    for old in repository.deployed:
        if not (new := after.get(old.key)):
            yield Difference(old, value=f"{old.label} would no longer be deployed")
        elif (problem := new.output.problem or old.output.problem) and (
            edited(old) or old.recipe != new.recipe
        ):
            yield Difference(old, value=f"the edit cannot be verified, because {problem.why}")
        elif not old.recipe.renders and any(map(repository.checkout.is_template, edited(old))):
            yield Difference(old, value=f"{old.label} is built from the same template")
        elif new.output is not old.output:
            before, now = parts(old), parts(new)
            if len(before) != len(now):
                yield Difference(old, value=f"an edit would add or remove an object in {old.label}")
                continue
            for number, ((name, one), (_, other)) in enumerate(zip(before, now, strict=True)):
                was, has = (dict(leaves(each)) if one != other else {} for each in (one, other))
                changed = (path for path in was | has if _differs(path, was.get(path), has.get(path)))
                yield from (Difference(old, number, name, path, has.get(path)) for path in changed)
    for new in (each for key, each in after.items() if key not in repository.units):
        if new.parent and (parent := repository.units.get(new.parent.key)):
            yield Difference(parent, value=f"an edit would also deploy {new.label}")


def _differs(path: FieldPath, one: object, other: object) -> bool:
    return not is_same(one, other) if "resources" in path else one != other
