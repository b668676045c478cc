"""The ways to write one value that are worth a build, the likeliest first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from exporter.gitops import drafts
from exporter.gitops.builds.helm import Holder
from exporter.gitops.builds.units import Built, Unit
from exporter.gitops.drafts import Draft, Marked
from exporter.gitops.markers import Markers
from exporter.gitops.places import Found, Places
from exporter.gitops.proof import Difference
from exporter.gitops.splices import LeaveAlone
from exporter.gitops.tracing import Source, Use
from exporter.kube.fields import FieldEdit, FieldPath, Value, value_at


class Attempt(NamedTuple):
    drafts: tuple[Draft, ...]
    values: Mapping[FieldPath, Value] = {}  # that it sets in a release's values

    def objection(self, difference: Difference) -> LeaveAlone:
        first = self.drafts[0]
        nodes = () if isinstance(first, Marked) else first.spot.nodes
        if any(node.is_shared or node.get("<<") for node in nodes):
            why = f"its value in {first.file.name} has a YAML anchor, and {difference}"
            return LeaveAlone(why, "replace the alias with the values")
        return LeaveAlone(f"it has its value in {first.file.name}, but {difference}", difference.step)


class Attempts:
    def __init__(self, places: Places, markers: Markers) -> None:
        self._places, self._markers = places, markers

    def in_object(
        self, unit: Unit, built: Built, source: Source | LeaveAlone | None, edit: FieldEdit
    ) -> Iterator[Attempt | LeaveAlone]:
        places = self._places.of_object(Holder(unit, built, ()), edit.path)
        return self._writable(source, places, edit, {edit.path: edit.value}, may_remove=not built.is_stub)

    def in_values(
        self, unit: Unit, key: FieldPath, edit: FieldEdit, ways: Sequence[Mapping[FieldPath, Value]]
    ) -> Iterator[Attempt | LeaveAlone]:
        value = _spelled_like(value_at(unit.output.values, key), edit.value)
        for way in ways:
            source = self._places.source(unit, Use(unit.key, None, key)) if len(way) == 1 else None
            values = {path: value if path == key else each for path, each in way.items()}
            places = self._places.of_values(unit, key)
            for each in self._writable(source, places, replace(edit, value=value), values, may_remove=True):
                yield each._replace(values={key: value} | values) if isinstance(each, Attempt) else each

    def _writable(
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
                    self._markers.check_free(draft.file, draft.spot)
                    drafts.splices_of(draft.file, [draft])
            except LeaveAlone as objection:
                yield objection
                continue
            if each not in tried:
                tried.add(each)
                yield Attempt(each)


def _spelled_like(today: object, value: Value) -> Value:
    """A chart's schema may ask for the type that the value has today."""
    if value is None:
        return None
    return int(value) if isinstance(today, int | float) and str(value).isdecimal() else str(value)
