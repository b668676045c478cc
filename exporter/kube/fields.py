"""Names one field of a Kubernetes object, and the value that it is to get."""

from dataclasses import dataclass
from typing import NamedTuple


class Item(NamedTuple):
    """A step into a list: the item whose dotted keys have these values. None is a key that is absent."""

    where: tuple[tuple[str, str | None], ...]

    @classmethod
    def named(cls, name: str) -> "Item":
        return cls((("name", name),))

    def __str__(self) -> str:
        return " ".join(value for _, value in self.where if value)


FieldPath = tuple[str | Item, ...]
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


@dataclass(frozen=True)
class ObjectEdit:
    name: ObjectName
    fields: tuple[FieldEdit, ...]
