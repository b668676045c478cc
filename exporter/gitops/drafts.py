"""The kinds of change to a file, and the texts that they make together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from exporter.gitops import overlay_patches, splices
from exporter.gitops.builds.units import Built
from exporter.gitops.files import File
from exporter.gitops.places import Found, PatchList
from exporter.gitops.splices import Content, LeaveAlone, Splice, Spot
from exporter.gitops.tracing import Source
from exporter.kube.fields import FieldEdit, FieldPath, Value


class Setting(NamedTuple):
    file: File
    spot: Spot
    value: Value


class Removal(NamedTuple):
    file: File
    spot: Spot


class NewPatch(NamedTuple):
    file: File
    spot: Spot  # of the list of patches
    built: Built
    name: str
    field: FieldEdit


class Marked(NamedTuple):
    file: File
    splice: Splice


Draft = Setting | Removal | NewPatch | Marked


def drafts_at(
    source: Source | LeaveAlone | None,
    places: Iterator[Found],
    edit: FieldEdit,
    values: Mapping[FieldPath, Value],
    *,
    may_remove: bool,
) -> Iterator[tuple[Setting | Removal | NewPatch, ...] | LeaveAlone]:
    if isinstance(source, Source):
        file, spot = source
        if edit.value is None and may_remove:
            yield (Removal(file, spot),)
        # A parameter or a variable must stay text.
        is_text = spot.node.text.endswith("m") and spot.nodes[-2:][0].get("cpu") is not spot.node
        yield (Setting(file, spot, str(edit.value) if is_text and edit.value else edit.value),)
    elif source:
        yield source
    for each in places:
        try:
            if isinstance(each, LeaveAlone):
                yield each
            elif isinstance(each, PatchList):
                place, (_, built, start), name = each
                if all(not isinstance(step, int) for path in values for step in (*start, *path)):
                    fields = (FieldEdit((*start, *path), None, value) for path, value in values.items())
                    yield tuple(NewPatch(place.file, place.reach(()), built, name, field) for field in fields)
            # Applying an Application drops a null in its `valuesObject`.
            elif not (edit.value is None and "valuesObject" in each.start):
                spots = {each.reach(path): value for path, value in values.items()}
                if not any(spot.lacks_item for spot in spots):
                    yield tuple(Setting(each.file, spot, value) for spot, value in spots.items())
                elif any(isinstance(step, int) for path in values for step in path):
                    yield LeaveAlone(
                        f"its values are in a list that is not in {each.file.name}", "copy that list there"
                    )
        except LeaveAlone as objection:
            yield objection


def texts(drafts: Iterable[Draft]) -> dict[File, str]:
    """Only those that change. Raises LeaveAlone."""
    by_file = defaultdict(list)
    for each in drafts:
        by_file[each.file].append(each)
    found = {file: splices.apply(file.text, splices_of(file, own)) for file, own in by_file.items()}
    return {file: text for file, text in found.items() if text != file.text}


def splices_of(file: File, drafts: Iterable[Draft]) -> list[Splice]:
    found: list[Splice] = []
    values: dict[Spot, Content] = {}
    patches: dict[Spot, dict[Built, list[NewPatch]]] = defaultdict(lambda: defaultdict(list))
    for each in drafts:
        if isinstance(each, Marked):
            found.append(each.splice)
        elif isinstance(each, Removal):
            found += splices.remove(file.text, each.spot)
        elif isinstance(each, Setting):
            values.setdefault(each.spot, each.value)
        else:
            patches[each.spot][each.built].append(each)
    for spot, by_object in patches.items():
        values[spot] = [
            overlay_patches.entry(built, own[0].name, [each.field for each in own])
            for built, own in by_object.items()
        ]
    return list(dict.fromkeys([*found, *splices.set_values(file.text, values.items())]))
