"""For a chart on disk: gives each likely key an amount of its own, and sees where that comes out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from exporter.gitops import tracing
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.units import Unit, text_at
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import FieldPath, ObjectEdit, ObjectName, branches, leaves, value_at, with_value
from exporter.kube.model import SIDES, Json

_IN_A_TEMPLATE = re.compile(r"\.Values((?:\.\w+)*?\.\w*(?:[rR]esources|[pP]odAnnotations))\b")


class Probe(NamedTuple):
    keys: dict[tuple[ObjectName, FieldPath], FieldPath]  # in the values, by object and field
    users: dict[FieldPath, list[tuple[ObjectName, FieldPath]]]  # the other way round
    objects: Mapping[ObjectName, Json]  # as they came out


def probe(unit: Unit, edits: Collection[ObjectEdit]) -> Probe:
    """Raises LeaveAlone."""
    values, release = unit.output.values or {}, unit.recipe
    assert isinstance(release, Release)
    annotations = {each.path[-1] for edit in edits for each in edit.fields if "annotations" in each.path}

    def keys(blocks: Collection[FieldPath]) -> Iterator[FieldPath]:
        yield from (path for path, value in leaves(values) if tracing.is_cpu(path, value))
        for block in blocks:
            if str(block[-1]).lower().endswith("resources"):
                yield from ((*block, side, "cpu") for side in SIDES)
            else:
                yield from ((*block, each) for each in annotations)

    known = set(_blocks(release, values))
    # A mapping that the chart loops over would take an added key for one more of its items.
    if hoped_for := set(_entries(values, edits)) - known:
        with suppress(LeaveAlone):
            return _rendered(release, values, set(keys(known | hoped_for)))
    return _rendered(release, values, set(keys(known)))


def _blocks(release: Release, values: object) -> Iterator[FieldPath]:
    stated = (
        path
        for path, _ in branches(values)
        if re.search("(resources|podannotations)$", str(path[-1:] and path[-1]).lower())
    )
    chart = release.chart
    starts = [(), *((key,) for key, _ in chart.subcharts())] if chart else []
    named = set(_IN_A_TEMPLATE.findall(chart.templates if chart else ""))
    for path in (*stated, *((*start, *each[1:].split(".")) for start in starts for each in named)):
        # To make up its parent could switch a part of the chart on.
        if isinstance(value_at(values, path[:-1]), dict) and isinstance(value_at(values, path), dict | None):
            yield path


def _entries(values: object, edits: Collection[ObjectEdit]) -> Iterator[FieldPath]:
    """Where a chart that makes a workload of each item in a list may look for that item's resources."""
    names = [
        f"-{name}-" for edit in edits for name in (edit.name.name, *(each.container for each in edit.fields))
    ]
    for path, value in branches(values):
        if path and isinstance(value, dict) and "resources" not in value:
            name = text_at(value, "name") if isinstance(path[-1], int) else str(path[-1])
            if any(f"-{name.lower()}-" in each for each in names):
                yield *path, "resources"


def _rendered(release: Release, values: Json, keys: Collection[FieldPath]) -> Probe:
    numbered = dict(enumerate(sorted(keys, key=str), tracing.FIRST))
    made_up = values
    for number, key in numbered.items():
        today = value_at(values, key)
        made_up = with_value(
            made_up,
            key,
            number if isinstance(today, int | float) else tracing.spelled(number, str(today or "m")),
        )
    output = release.with_values(made_up).build({})
    found = Probe({}, defaultdict(list), output.named)
    for each in output.objects:
        for path, number in tracing.numbers_in(each.data):
            if number in numbered:
                found.keys[each.name, path] = numbered[number]
                found.users[numbered[number]].append((each.name, path))
    return found
