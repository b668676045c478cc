"""Each field that must change in the files: by a marker, by a build or by a match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from exporter.api.plan import Proof
from exporter.gitops import markers
from exporter.gitops.attempts import Attempt, Attempts
from exporter.gitops.builds.builder import Units
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import mapping_at
from exporter.gitops.candidates import InCluster, Owner
from exporter.gitops.chart_keys import ChartKeys
from exporter.gitops.drafts import Marked
from exporter.gitops.files import File
from exporter.gitops.markers import MarkedLine, Markers
from exporter.gitops.owners import WHICH_CLUSTER, Owners
from exporter.gitops.places import Places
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
    is_same,
    positions,
    value_at,
)
from exporter.kube.kinds import KINDS

_USUAL_VERSIONS = (None, "autoscaling/v2")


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
        owned = owners.owned(edit for group in groups for edit in group)
        self._places = Places(repository, Trace(repository, {owner.unit for _, owner in owned}))
        self._attempts, self._keys = Attempts(self._places, self.markers), ChartKeys(repository, owned)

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
            unique_marker = marker if named.count(marker) == 1 else None
            try:
                if goal := self._goal(edit.name, each, owner, unique_marker, differences):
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
        attempts = self._attempts.in_values(owner.unit, key, edit, [values])
        return Goal(name, edit, marker, "matched", owner, attempts, key, values)

    def _may_set(self, file: File, owner: Owner | LeaveAlone) -> bool:
        """A marker does not make a file this cluster's, nor a shared file its own."""
        readers = self._repository.readers.get(file, ())
        if isinstance(owner, LeaveAlone) and readers:
            return len(readers) == 1 and owner.step != WHICH_CLUSTER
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
            goal.key = self._keys.key(owner, path, edit)
            ways = self._keys.ways(owner, path, goal.key, edit)
            goal.values, goal.attempts = ways[0], self._attempts.in_values(unit, goal.key, edit, ways)
        else:
            goal.attempts = self._attempts.in_object(unit, built, source, edit)
        return goal


def with_step(reason: LeaveAlone, marker: str | None) -> LeaveAlone:
    return LeaveAlone(reason.why, reason.step or (markers.offer(marker) if marker else "change it by hand"))


def _difference(where: str, stated: object, edit: FieldEdit) -> str:
    return f"{where} has {stated or 'no value'} where the cluster has {edit.today or 'no value'}"
