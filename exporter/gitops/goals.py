"""Each field that must change in the files, with the ways to change it that are worth a build."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from exporter.api.plan import Proof
from exporter.gitops import drafts, markers
from exporter.gitops.builds.builder import Units
from exporter.gitops.builds.helm import Holder, Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Unit, UnitKey, mapping_at
from exporter.gitops.candidates import InCluster, Owner
from exporter.gitops.drafts import Draft, Marked
from exporter.gitops.files import File
from exporter.gitops.markers import MarkedLine, Markers
from exporter.gitops.owners import WHICH, Owners
from exporter.gitops.places import Found, Places
from exporter.gitops.probing import Probe, probe
from exporter.gitops.proof import Difference
from exporter.gitops.splices import LeaveAlone
from exporter.gitops.tracing import Source, Trace, Use
from exporter.kube.fields import (
    FieldEdit,
    FieldPath,
    Item,
    ObjectEdit,
    ObjectName,
    Value,
    amount,
    dotted,
    is_same,
    leaves,
    positions,
    value_at,
)
from exporter.kube.kinds import KINDS

_USUAL_VERSIONS = (None, "autoscaling/v2")


class Attempt(NamedTuple):
    drafts: tuple[Draft, ...]
    values: Mapping[FieldPath, Value] = {}  # that it sets in a release's values

    def objection(self, difference: Difference) -> LeaveAlone:
        first = self.drafts[0]
        if not isinstance(first, Marked) and any(
            node.is_shared or node.get("<<") for node in first.spot.nodes
        ):
            why = f"its value in {first.file.name} has a YAML anchor, and {difference}"
            return LeaveAlone(why, "write the values out in the place of the alias")
        return LeaveAlone(f"it has its value in {first.file.name}, but {difference}", difference.step)


@dataclass(eq=False)
class Goal:
    name: ObjectName
    edit: FieldEdit
    marker: str | None
    proof: Proof
    owner: Owner | None  # None if no build can show it
    attempts: Iterator[Attempt | LeaveAlone]
    key: FieldPath | None = None  # in a release's values
    values: Mapping[FieldPath, Value] = field(default_factory=dict)  # the likeliest way to set it there
    line: MarkedLine | None = None
    attempt: Attempt = field(default=Attempt(()))
    objections: list[LeaveAlone] = field(default_factory=list)

    def advance(self, objection: LeaveAlone | None = None) -> None:
        """To its next attempt. Raises LeaveAlone when there is none."""
        self.objections += [objection] if objection else []
        for each in self.attempts:
            if isinstance(each, Attempt):
                self.attempt = each
                return
            self.objections.append(each)
        first = next(iter(self.objections), LeaveAlone("there is no file of its own to add the value to"))
        raise with_step(first, None if self.line else self.marker)

    def is_met(self, after: Units) -> bool:
        """A build that fails is no fault of this goal until that is shown."""
        unit = self.owner and after.get(self.owner.unit.key)
        if not (self.owner and unit) or unit.output.problem:
            return True
        data, path = unit.output.values, self.key or ()
        if built := self.owner.built:
            data, path = unit.output.named.get(built.name), self.edit.path
        # Kubernetes reads a null amount as zero.
        is_there = path[-1] in mapping_at(data, *path[:-1])
        return is_same(value_at(data, path), self.edit.value) and is_there == (self.edit.value is not None)


class Goals:
    def __init__(
        self,
        repository: Repository,
        cluster: InCluster,
        owners: Owners,
        groups: Sequence[Sequence[ObjectEdit]],
    ) -> None:
        self._repository, self._cluster, self._owners = repository, cluster, owners
        self.markers = Markers(repository.checkout.folder)
        self._edits: dict[Unit, list[tuple[ObjectEdit, Owner]]] = defaultdict(list)
        for edit in (edit for group in groups for edit in group):
            if isinstance(owner := owners.of(edit.name), Owner):
                self._edits[owner.unit].append((edit, owner))
        self._places = Places(repository, Trace(repository, self._edits))
        releases = {
            unit: [edit for edit, _ in own] for unit, own in self._edits.items() if _is_rendered(unit)
        }
        self._probes = dict(
            zip(
                releases,
                repository.builder.map(lambda unit: probe(unit, releases[unit]), releases),
                strict=True,
            )
        )
        self._wanted = {
            key: value for own in self._edits.values() for pair in own for key, value in planned(*pair)
        }

    def of(self, workload: ObjectName, edit: ObjectEdit, differences: list[str]) -> Iterator[Goal]:
        """It adds the values that the files have and the cluster has not. Raises LeaveAlone."""
        owner = self._owners.of(edit.name)
        built = owner.built if isinstance(owner, Owner) else None
        versions = (None, built.api_version) if built else _USUAL_VERSIONS
        if not (fields := [each for each in edit.fields if each.api_version in versions]):
            raise LeaveAlone(f"its apiVersion, {versions[-1]}, is not supported", "use autoscaling/v2")
        if any(each.side == "requests" and each.value != each.today for each in fields):
            self._owners.check_autoscalers(edit.name)
        named = [markers.marker_for(workload, each) for each in fields]
        for each, marker in zip(fields, named, strict=True):
            try:
                if goal := self._goal(
                    edit.name, each, owner, marker if named.count(marker) == 1 else None, differences
                ):
                    yield goal
            except LeaveAlone as reason:
                raise with_step(reason, marker) from None

    def _goal(
        self,
        name: ObjectName,
        edit: FieldEdit,
        owner: Owner | LeaveAlone,
        marker: str | None,
        differences: list[str],
    ) -> Goal | None:
        lines = [each for each in self.markers.lines.get(marker or "", ()) if self._may_set(each.file, owner)]
        if marker and lines and edit.value != edit.today:
            return self._marked(name, edit, owner, marker, markers.the_one(lines), differences)
        if isinstance(owner, Owner) and owner.built:
            return self._built(name, edit, owner, marker, differences)
        live = self._cluster.objects.get(name)
        if edit.optional and (edit.value == edit.today or (live and not live.states(edit))):
            return None
        if isinstance(owner, LeaveAlone):
            raise owner
        if isinstance(key := owner.match.keys[edit.path], LeaveAlone):
            raise key
        if is_same(value_at(owner.unit.output.values, key), edit.value):
            return None
        values = {key: edit.value}
        return Goal(
            name,
            edit,
            marker,
            "matched",
            owner,
            self._in_values(owner.unit, key, edit, [values]),
            key,
            values,
        )

    def _may_set(self, file: File, owner: Owner | LeaveAlone) -> bool:
        """A marker does not make a file this cluster's, nor a shared file its own."""
        readers = self._repository.readers.get(file, ())
        if isinstance(owner, LeaveAlone) and readers:
            return len(readers) == 1 and owner.step != WHICH
        if isinstance(owner, Owner) and readers:
            return owner.unit.reads(file) and (len(readers) == 1 or owner.built is not None)
        is_a_manual = file.path.suffix.lower() in (".md", ".rst", ".adoc") and isinstance(owner, Owner)
        return not is_a_manual and (self._owners.is_named(file.path) or not self._owners.deployed_from)

    def _marked(
        self,
        name: ObjectName,
        edit: FieldEdit,
        owner: Owner | LeaveAlone,
        marker: str,
        line: MarkedLine,
        differences: list[str],
    ) -> Goal | None:
        # A marker does not name a kind.
        for kind in KINDS.keys() - {"Pod", name.kind} if name.kind in KINDS else ():
            if name._replace(kind=kind) in self._cluster.names:
                raise LeaveAlone(
                    f"its marker could also be for the {kind} of that name", "rename one of them"
                )
        if is_same(line.amount[0], edit.value):
            return None
        attempt = Attempt((Marked(line.file, line.splice(edit)),))
        if not is_same(line.amount[0], edit.today):
            differences.append(_difference(line.file.name, line.amount[0], edit))
        # Where a build reads the line, it has the last word.
        is_built = isinstance(owner, Owner) and owner.built and owner.unit.reads(line.file)
        checked = owner if isinstance(owner, Owner) and is_built else None
        return Goal(name, edit, marker, "marked", checked, iter([attempt]), line=line)

    def _built(
        self, name: ObjectName, edit: FieldEdit, owner: Owner, marker: str | None, differences: list[str]
    ) -> Goal | None:
        unit, built, _ = owner
        assert built
        if not (path := positions(built.data, edit.path)):
            if edit.optional:
                return None
            raise LeaveAlone(
                f"`{next(each for each in edit.path if isinstance(each, Item))}` is not in {unit.label}"
            )
        stated, live = value_at(built.data, path), self._cluster.objects.get(name)
        is_unknown = built.is_stub and stated is None
        if (is_same(stated, edit.value) and not is_unknown) or (stated is None and edit.optional):
            return None
        if stated is not None and amount(stated) is None:
            raise LeaveAlone(f"its value in {unit.label} is a template, or not a number")
        source = self._places.source(unit, Use(unit.key, built.name, path))
        is_missed = stated is None and isinstance(unit.recipe, Release) and live and live.states(edit)
        if is_missed or not (stated is None or is_same(stated, edit.today)):
            difference = _difference(
                source.file.name if isinstance(source, Source) else unit.label, stated, edit
            )
            if not self._owners.is_certain(name, owner):
                raise LeaveAlone(f"{difference}, so it may describe another copy")
            differences.append(difference)
        goal = Goal(name, edit, marker, "matched" if built.is_stub else "built", owner, iter(()))
        if isinstance(unit.recipe, Release):
            goal.key = self._key(owner, path, edit)
            ways = self._ways(owner, path, goal.key, edit)
            goal.values, goal.attempts = ways[0], self._in_values(unit, goal.key, edit, ways)
        else:
            places = self._places.of_object(Holder(unit, built, ()), edit.path)
            goal.attempts = self._attempts(
                source, places, edit, {edit.path: edit.value}, may_remove=not built.is_stub
            )
        return goal

    def _key(self, owner: Owner, path: FieldPath, edit: FieldEdit) -> FieldPath:
        unit, built, _ = owner
        assert built
        if isinstance(found := self._probes[unit], LeaveAlone):
            raise found
        if not (key := found.keys.get((built.name, path))):
            whose = f"container {edit.container}" if edit.container else "it"
            raise LeaveAlone(
                f"no key of the chart of {unit.label} sets that for {whose}", "give the chart such a key"
            )
        for other, its_path in found.users[key]:
            if not is_same(self._wanted.get((unit.key, other, its_path), ""), edit.value):
                container = value_at(unit.output.named.get(other), (*its_path[:-3], "name"))
                whose = f"container {container} of " * bool(container) + f"{other.kind} {other.name}"
                raise LeaveAlone(
                    f"`{dotted(key)}` in {unit.label} also sets {whose}",
                    "give each a key of its own in the chart",
                )
        return key

    def _ways(
        self, owner: Owner, path: FieldPath, key: FieldPath, edit: FieldEdit
    ) -> list[dict[FieldPath, Value]]:
        """A chart may take a block of resources in place of its preset, and not on top of it."""
        unit, built, _ = owner
        assert built
        alone, found = {key: edit.value}, self._probes[unit]
        if not edit.side or key[-2:] != path[-2:] or not isinstance(found, Probe):
            return [alone]
        today = dict(leaves(value_at(built.data, path[:-2])))
        block = {
            each: self._wanted.get((unit.key, built.name, (*path[:-2], *each)), value)
            for each, value in today.items()
        }
        whole: dict[FieldPath, Value] = {
            (*key[:-2], *each): value if isinstance(value, int) else str(value)
            for each, value in (block | {path[-2:]: edit.value}).items()
            if value is not None
        }
        is_lost = any(value_at(found.objects.get(built.name), (*path[:-2], *each)) is None for each in today)
        return [whole, alone] if is_lost else [alone, whole]

    def _in_values(
        self, unit: Unit, key: FieldPath, edit: FieldEdit, ways: list[dict[FieldPath, Value]]
    ) -> Iterator[Attempt | LeaveAlone]:
        # A chart's schema may ask for the type that the value has today.
        is_number = isinstance(value_at(unit.output.values, key), int | float)
        value = (
            edit.value
            if edit.value is None
            else int(edit.value)
            if is_number and str(edit.value).isdecimal()
            else str(edit.value)
        )
        for way in ways:
            source = self._places.source(unit, Use(unit.key, None, key)) if len(way) == 1 else None
            values = way | ({key: value} if key in way else {})
            for each in self._attempts(
                source, self._places.of_values(unit, key), replace(edit, value=value), values, may_remove=True
            ):
                yield each._replace(values={key: value} | values) if isinstance(each, Attempt) else each

    def _attempts(
        self,
        source: Source | LeaveAlone | None,
        places: Iterator[Found],
        edit: FieldEdit,
        values: Mapping[FieldPath, Value],
        *,
        may_remove: bool,
    ) -> Iterator[Attempt | LeaveAlone]:
        tried = set()
        for each in drafts.drafts_at(source, places, edit, values, may_remove=may_remove):
            try:
                if isinstance(each, LeaveAlone):
                    raise each
                for draft in each:
                    self.markers.check_free(draft.file, draft.spot)
                    drafts.splices_of(draft.file, [draft])
            except LeaveAlone as objection:
                yield objection
                continue
            if each not in tried:
                tried.add(each)
                yield Attempt(each)


def planned(
    edit: ObjectEdit, owner: Owner
) -> Iterator[tuple[tuple[UnitKey, ObjectName | None, FieldPath], Value]]:
    for each in edit.fields:
        if owner.built and (path := positions(owner.built.data, each.path)):
            yield (owner.unit.key, owner.built.name, path), each.value


def with_step(reason: LeaveAlone, marker: str | None) -> LeaveAlone:
    return LeaveAlone(reason.why, reason.step or (markers.offer(marker) if marker else "change it by hand"))


def _is_rendered(unit: Unit) -> bool:
    return isinstance(unit.recipe, Release) and bool(unit.output.objects)


def _difference(where: str, stated: object, edit: FieldEdit) -> str:
    return f"{where} has {stated or 'no value'} where the cluster has {edit.today or 'no value'}"
