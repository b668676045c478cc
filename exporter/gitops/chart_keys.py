"""The key of a chart on disk that sets one field and nothing else."""

from collections import defaultdict
from collections.abc import Sequence

from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.candidates import Owner
from exporter.gitops.probing import Probe, probe
from exporter.gitops.proof import planned
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import (
    FieldEdit,
    FieldPath,
    ObjectEdit,
    Value,
    dotted,
    is_same,
    leaves,
    value_at,
)


class ChartKeys:
    def __init__(self, repository: Repository, owned: Sequence[tuple[ObjectEdit, Owner]]) -> None:
        edits = defaultdict(list)
        for edit, owner in owned:
            if owner.built and isinstance(owner.unit.recipe, Release):
                edits[owner.unit].append(edit)
        probes = repository.builder.map(lambda unit: probe(unit, edits[unit]), edits)
        self._probes = dict(zip(edits, probes, strict=True))
        self._wanted = planned(owned)

    def key(self, owner: Owner, path: FieldPath, edit: FieldEdit) -> FieldPath:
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

    def ways(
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
