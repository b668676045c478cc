"""A unit is one thing that gets deployed: a Helm release, a Kustomize overlay or plain manifests."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from exporter.gitops.documents import Unparsed, load, split
from exporter.gitops.files import File
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import FieldPath, ObjectName, Step, value_at
from exporter.kube.model import Json

Texts = Mapping[File, str]  # in place of what is on disk
UnitKey = tuple[Hashable, ...]  # the same before and after an edit

_NEVER_PARSED = re.compile(r"(?m)^kind: *['\"]?(CustomResourceDefinition|Secret)\b")


@dataclass(frozen=True, eq=False)
class Built:
    """One object. Its namespace is empty if nothing states one."""

    name: ObjectName
    data: Json
    is_stub: bool = False  # its base is not on disk, so it has only what patches say

    @property
    def api_version(self) -> str:
        return str(self.data.get("apiVersion"))

    def text(self, *path: Step) -> str:
        return text_at(self.data, *path)


@dataclass(frozen=True)
class Output:
    objects: tuple[Built, ...] = ()
    values: Json | None = None  # of a release, merged
    is_partial: bool = False  # some of what it deploys is not on disk
    problem: LeaveAlone | None = None  # why there are no objects
    unparsed: tuple[Unparsed, ...] = ()
    releases: tuple["Recipe", ...] = ()  # of a kustomization's `helmCharts`

    @cached_property
    def named(self) -> dict[ObjectName, Json]:
        return {each.name: each.data for each in self.objects}


@dataclass(frozen=True)
class Recipe(ABC):
    """Equal recipes build the same from the same files."""

    entry: Path | None  # the file by which a user would know it
    files: frozenset[File]
    _: KW_ONLY
    renders: bool = True
    is_unsure: bool = False  # it may have other input than this, such as a Secret's values

    @property
    def sources(self) -> frozenset[File]:
        """Those of its files that are known to have a part in the result."""
        return self.files

    @abstractmethod
    def build(self, texts: Texts) -> Output:
        """Raises LeaveAlone."""

    def for_tracing(self, *, has_children: bool) -> "Recipe":
        """One that takes made-up amounts, and does no more than show where they go."""
        return self


@dataclass(frozen=True)
class Manifests(Recipe):
    namespace: str = ""

    def build(self, texts: Texts) -> Output:
        ordered = sorted(self.files, key=lambda file: file.path)
        return parse("\n---\n".join(texts.get(file, file.text) for file in ordered), self.namespace)


@dataclass(frozen=True)
class Unbuildable(Recipe):
    why: str
    spec: str  # so that a change of it shows

    @classmethod
    def because(cls, why: str, spec: Json) -> "Unbuildable":
        return cls(None, frozenset(), why, json.dumps(spec))

    def build(self, texts: Texts) -> Output:
        raise LeaveAlone(self.why)


@dataclass(frozen=True, eq=False)
class Unit:
    key: UnitKey
    recipe: Recipe
    output: Output
    label: str  # for people
    parent: "Unit | None" = None
    declaration: Built | None = None  # in its parent's output
    patches_at: FieldPath | None = None  # in its declaration
    inputs: tuple[Built, ...] = ()  # the ConfigMaps that it takes values from

    @cached_property
    def lineage(self) -> tuple["Unit", ...]:
        """Itself first, and its root last."""
        return (self, *(self.parent.lineage if self.parent else ()))

    @property
    def root(self) -> "Unit":
        return self.lineage[-1]

    def mentions(self, word: str) -> bool:
        return any(word in file.text for file in self.recipe.sources)

    def reads(self, file: File) -> bool:
        return any(file in each.recipe.files for each in self.lineage)


def parse(text: str, namespace: str = "") -> Output:
    """`namespace` is for the objects that state none."""
    documents = [_unread(each) or load(each) for _, each in split(text)]
    objects = (Built(_name(each, namespace), each) for document in documents for each in _objects(document))
    return Output(tuple(objects), unparsed=tuple(each for each in documents if isinstance(each, Unparsed)))


def text_at(data: object, *path: Step) -> str:
    found = value_at(data, path)
    return "" if isinstance(found, dict | list | None) else str(found)


def items_at(data: object, *path: Step) -> list[object]:
    found = value_at(data, path)
    return found if isinstance(found, list) else []


def mapping_at(data: object, *path: Step) -> Json:
    found = value_at(data, path)
    return found if isinstance(found, dict) else {}


def _unread(document: str) -> Json | None:
    """It is enough to see whether these change."""
    match = _NEVER_PARSED.search(document)
    return {"kind": match[1], "content": hash(document)} if match else None


def _objects(document: object) -> Iterator[Json]:
    is_list = text_at(document, "kind").endswith("List")
    for each in items_at(document, "items") if is_list else [document]:
        if isinstance(each, dict) and text_at(each, "kind"):
            yield each


def _name(data: Json, namespace: str) -> ObjectName:
    stated, name = (text_at(data, "metadata", key) for key in ("namespace", "name"))
    return ObjectName(text_at(data, "kind"), stated or namespace, name)
