"""YAML as a tree in which every node knows where its text is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import yaml

from exporter.kube.fields import Item

MOST_VALUES = 300_000  # in one document, with each alias counted as what it stands for

_DEEPEST = 100
_NUMBER_OR_TRUTH = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]{1,30})?|true|false", re.IGNORECASE)
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as the parser counts lines
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class NotYaml(Exception):
    pass


class TooLarge(NotYaml):
    pass


@dataclass(eq=False, slots=True)
class YamlNode:
    shape: Literal["scalar", "mapping", "list"]
    start: int  # in the file's text
    end: int
    column: int
    text: str = ""
    style: str = ""  # of a scalar: empty if plain, else its quote, `|` or `>`
    flow: bool = False
    is_shared: bool = False  # an alias stands for it
    alias: bool = False
    children: list["YamlNode"] = field(default_factory=list)  # a mapping's keys and values alternate

    @property
    def is_null(self) -> bool:
        return self.shape == "scalar" and not self.style and self.text in ("", "~", "null", "Null", "NULL")

    @property
    def entries(self) -> list[tuple["YamlNode", "YamlNode"]]:
        keys, values = self.children[::2], self.children[1::2]
        return list(zip(keys, values, strict=True)) if self.shape == "mapping" else []

    def get(self, *keys: str) -> "YamlNode | None":
        if not keys:
            return self
        found = {key.text: value for key, value in self.entries}.get(keys[0])
        return found and found.get(*keys[1:])

    def string(self, *keys: str) -> str | None:
        found = self.get(*keys)
        return found.text if found and found.shape == "scalar" and not found.is_null else None

    def items(self, *keys: str) -> list["YamlNode"]:
        found = self.get(*keys)
        return found.children if found and found.shape == "list" else []

    def is_item(self, item: Item) -> bool:
        return all((self.string(*key.split(".")) or None) == value for key, value in item.where)

    def walk(self) -> Iterator["YamlNode"]:
        yield self
        if not self.alias:
            for child in self.children:
                yield from child.walk()

    def data(self) -> Any:
        """As JSON. PyYAML's own loader refuses what Go's accepts, such as an anchor that is used twice."""
        if self.shape == "scalar":
            return self.text if self.style else None if self.is_null else _plain(self.text)
        if self.shape == "list":
            return [child.data() for child in self.children]
        own = {key.text: value.data() for key, value in self.entries}
        merged = own.pop("<<", [])
        for each in merged if isinstance(merged, list) else [merged]:
            own = each | own if isinstance(each, dict) else own
        return own


@lru_cache(maxsize=4096)
def _plain(text: str) -> object:
    return yaml.safe_load(text) if _NUMBER_OR_TRUTH.fullmatch(text) else text


def parse(text: str, offset: int = 0) -> YamlNode | None:
    """One document, which starts at `offset` in its file. None if it is empty."""
    if text.startswith("\ufeff"):
        text, offset = text[1:], offset + 1
    lines = [offset, *(offset + match.end() for match in _LINE_BREAK.finditer(text))]
    lines.append(offset + len(text))  # the parser ends an unfinished last line

    top = YamlNode("list", 0, 0, 0)
    inside = [top]
    anchors: dict[str | None, YamlNode] = {}
    sizes: dict[YamlNode, tuple[int, int]] = {}  # of what an alias stands for: its values and its levels
    count = 0
    try:
        for event in yaml.parse(_NOT_UTF8.sub("?", text), yaml.CSafeLoader):
            first, last = event.start_mark, event.end_mark
            assert first
            assert last
            count, depth = count + 1, len(inside)
            start, end = lines[first.line] + first.column, lines[last.line] + last.column
            if isinstance(event, yaml.CollectionEndEvent):
                inside.pop().end = end
            elif isinstance(event, yaml.AliasEvent):
                if (node := anchors.get(event.anchor)) is None or node in inside:
                    raise NotYaml(f"the alias *{event.anchor} has no anchor before it")
                node.is_shared = True
                inside[-1].children.append(alias := replace(node, start=start, end=end, alias=True))
                sizes[alias] = values, levels = _size(node, sizes)
                count, depth = count + values, depth + levels
            elif isinstance(event, yaml.NodeEvent):
                node = YamlNode("scalar", start, end, first.column)
                anchors[event.anchor] = node
                inside[-1].children.append(node)
                if isinstance(event, yaml.ScalarEvent):
                    node.text, node.style = event.value, event.style or ""
                elif isinstance(event, yaml.CollectionStartEvent):
                    node.shape = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
                    node.flow = bool(event.flow_style)
                    inside.append(node)
            if depth > _DEEPEST:
                raise NotYaml(f"it is nested more than {_DEEPEST} levels deep")
            if count > MOST_VALUES:
                raise TooLarge(f"one of its documents has more than {MOST_VALUES:,} keys and values")
    except yaml.MarkedYAMLError as error:
        raise NotYaml(error.problem) from None
    except yaml.YAMLError:
        raise NotYaml("it holds control characters") from None
    return top.children[0] if top.children else None


def _size(node: YamlNode, known: dict[YamlNode, tuple[int, int]]) -> tuple[int, int]:
    if node not in known:
        below = [_size(child, known) for child in node.children]
        known[node] = (
            1 + sum(values for values, _ in below),
            1 + max((levels for _, levels in below), default=0),
        )
    return known[node]
