"""Names one field of a Kubernetes object, and the value that it is to get."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from exporter.units import parse_millicores


class Item(NamedTuple):
    """A step into a list: the item whose dotted keys have these values. None is a key that is absent."""

    where: tuple[tuple[str, str | None], ...]

    @classmethod
    def named(cls, name: str) -> "Item":
        return cls((("name", name),))

    def matches(self, item: object) -> bool:
        return all((value_at(item, tuple(key.split("."))) or None) == value for key, value in self.where)

    def __str__(self) -> str:
        return " ".join(value for _, value in self.where if value)


Step = str | int | Item
FieldPath = tuple[Step, ...]
Value = str | int | None  # None is no value


class ObjectName(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class FieldEdit:
    path: FieldPath
    today: Value  # in the cluster
    value: Value
    optional: bool = False  # a manifest that leaves the field out gets this value anyway
    api_version: str | None = None  # for a field that only this version has

    @property
    def side(self) -> str | None:
        """`requests` or `limits`, if it is one of those."""
        return str(self.path[-2]) if self.path[-1] == "cpu" else None

    @property
    def is_target(self) -> bool:
        return not self.side and "annotations" not in self.path

    @property
    def container(self) -> str | None:
        return str(self.path[-4]) if self.side and isinstance(self.path[-4], Item) else None


@dataclass(frozen=True)
class ObjectEdit:
    name: ObjectName
    fields: tuple[FieldEdit, ...]


def amount(value: object) -> int | None:
    """A quantity or a percentage in thousandths. None if it is neither."""
    try:
        return parse_millicores(str(value))
    except ValueError:
        return None


def is_same(one: object, other: object) -> bool:
    return one == other or (amount(one) is not None and amount(one) == amount(other))


def positions(data: object, path: FieldPath) -> FieldPath | None:
    """The same path with an index for each item. None if an item is missing, or is there twice."""
    found = list(path)
    for depth, step in enumerate(path):
        if isinstance(step, Item):
            items = enumerate(data) if isinstance(data, list) else ()
            if len(indexes := [index for index, each in items if step.matches(each)]) != 1:
                return None
            found[depth] = indexes[0]
        data = value_at(data, (found[depth],))
    return tuple(found)


def value_at(data: object, path: FieldPath) -> Any:
    """None where the path leads nowhere, as files may hold anything."""
    for step in path:
        if isinstance(data, list) and isinstance(step, Item):
            data = next(filter(step.matches, data), None)
        elif isinstance(data, list) and isinstance(step, int):
            data = data[step] if step < len(data) else None
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data


def with_value(data: object, path: FieldPath, value: object) -> Any:
    """A copy that shares whatever it does not change. The path has no `Item`."""
    if not path:
        return value
    inner = with_value(value_at(data, path[:1]), path[1:], value)
    if isinstance(index := path[0], int):
        items = data if isinstance(data, list) else []
        return [*items[:index], *[None] * (index - len(items)), inner, *items[index + 1 :]]
    return (data if isinstance(data, dict) else {}) | {path[0]: inner}


def branches(data: object, path: FieldPath = (), *, by_name: bool = False) -> Iterator[tuple[FieldPath, Any]]:
    """Every value, with its path. `by_name` puts an item's name in the place of its index."""
    yield path, data
    if isinstance(data, dict):
        for key, each in data.items():
            yield from branches(each, (*path, key), by_name=by_name)
    elif isinstance(data, list):
        for index, each in enumerate(data):
            name = value_at(each, ("name",)) if by_name else None
            yield from branches(each, (*path, str(name) if name else index), by_name=by_name)


def leaves(data: object, *, by_name: bool = False) -> Iterator[tuple[FieldPath, Any]]:
    """Null and empty values say nothing, and are left out."""
    found = branches(data, by_name=by_name)
    return ((path, each) for path, each in found if not isinstance(each, dict | list | None))


def dotted(path: FieldPath) -> str:
    return "".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in path).lstrip(".")
