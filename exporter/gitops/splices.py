"""The smallest change of a YAML text that sets, adds or removes a value, in the style around it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import yaml

from exporter.gitops.tree import YamlNode
from exporter.kube.fields import FieldPath, Item, Value
from exporter.kube.model import Json

Content = Value | list[Json]  # a list's items are added to those that are there
Additions = dict[str, "Additions | Content"]

_REST_OF_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_NEWLINE = re.compile(r"\r\n|\r|\n")
_BY_HAND = "remove the limit by hand"
_ANCHOR = re.compile(r"(&\S+\s+)?")
_NEEDS_NO_QUOTES = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*|[0-9.]+[kmgt]i?", re.I
)


class LeaveAlone(Exception):
    """A field cannot be edited safely. `why` completes "It is left alone: …"."""

    def __init__(self, why: str, step: str | None = None) -> None:
        """`step` is what would let it be written. Without one, that is a marker."""
        super().__init__(why)
        self.why, self.step = why, step


class TextDumper(yaml.SafeDumper):
    """Writes text of several lines as a block."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


TextDumper.add_representer(str, TextDumper.represent_text)


class Splice(NamedTuple):
    start: int
    end: int
    text: str
    column: int = 0  # of added keys. Of two additions at one place, the inner one comes first.


@dataclass(frozen=True)
class Spot:
    """How far a path leads into a tree."""

    nodes: tuple[YamlNode, ...]  # from the root
    rest: FieldPath  # the steps that lead nowhere

    @property
    def node(self) -> YamlNode:
        return self.nodes[-1]

    @property
    def lacks_item(self) -> bool:
        return any(not isinstance(step, str) for step in self.rest)


def follow(root: YamlNode, path: FieldPath) -> Spot:
    nodes = [root]
    for index, step in enumerate(path):
        node = nodes[-1]
        if isinstance(step, Item):
            found = [child for child in node.items() if child.is_item(step)]
        elif isinstance(step, int):
            found = node.items()[step : step + 1]
        else:
            found = [value for key, value in node.entries if key.text == step]
        if len(found) > 1:
            raise LeaveAlone(f"`{step}` is there twice", "remove one of them")
        if not found:
            return Spot(tuple(nodes), path[index:])
        nodes += found
    return Spot(tuple(nodes), ())


def set_values(text: str, values: Iterable[tuple[Spot, Content]]) -> Iterator[Splice]:
    """None is written as `null`."""
    added: dict[YamlNode, tuple[Spot, Additions]] = {}
    for spot, value in values:
        _check(spot)
        if not spot.rest:
            yield _items(text, spot, value) if isinstance(value, list) else _replacement(text, spot, value)
            continue
        branch = added.setdefault(spot.node, (spot, {}))[1]
        for key in spot.rest[:-1]:
            inner = branch.setdefault(str(key), {})
            branch = inner if isinstance(inner, dict) else {}
        branch[str(spot.rest[-1])] = value
    for spot, additions in added.values():
        yield _addition(text, spot, additions)


def remove(text: str, spot: Spot) -> Iterator[Splice]:
    """Removes the entry and keeps its comment. A mapping that becomes empty goes too."""
    _check(spot)
    if len(spot.nodes) < 3:
        raise LeaveAlone("a JSON patch sets it", _BY_HAND)
    outer, parent, value = spot.nodes[-3:]
    key = parent.children[parent.children.index(value) - 1]
    if parent.flow:
        yield _flow_removal(text, parent, key, value)
        return
    if len(parent.entries) == 1:
        parents_key = outer.children[outer.children.index(parent) - 1]
        colon = text.index(":", parents_key.end) + 1
        yield _line_removal(text, parents_key, colon) if outer.entries[1:] else Splice(colon, colon, " {}")
    yield _line_removal(text, key, value.end)


def apply(text: str, splices: Iterable[Splice]) -> str:
    parts, done = [], 0
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end, -splice.column)):
        parts += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join([*parts, text[done:]])


def _check(spot: Spot) -> None:
    if any(node.alias or (node.is_shared and spot.rest) for node in spot.nodes):
        raise LeaveAlone("a YAML anchor shares its values", "replace the alias with the values")
    for mapping, value in pairwise(spot.nodes):
        names = [key.text for key, _ in mapping.entries]
        for key in (key for key, each in mapping.entries if each is value and names.count(key.text) > 1):
            raise LeaveAlone(f"`{key.text}` is there twice", "remove one of them")
    if spot.rest and not (spot.node.shape == "mapping" or spot.node.is_null):
        raise LeaveAlone(f"there is a template or other text where `{spot.rest[0]}` should be")


def _replacement(text: str, spot: Spot, value: Value) -> Splice:
    node, anchor = spot.node, _ANCHOR.match(text, spot.node.start, spot.node.end)
    start = anchor.end() if anchor else node.start
    if node.style in ("|", ">") or text.startswith("!", start):
        raise LeaveAlone("its value has a YAML tag or is a block of text")
    if "${" in node.text:
        raise LeaveAlone("its value is a variable", "set that variable in `postBuild.substitute`")
    quoted = node.style and value is not None
    spelled = f"{node.style}{value}{node.style}" if quoted else _flow(value, _is_json(spot))
    return Splice(start, node.end, spelled if node.end > start else f" {spelled}")


def _items(text: str, spot: Spot, items: list[Json]) -> Splice:
    node, parent = spot.node, spot.nodes[-2]
    if not (node.shape == "list" or node.is_null):
        raise LeaveAlone("its `patches` field is not a list", "correct it")
    if node.flow and node.children:
        return Splice(node.children[-1].end, node.children[-1].end, f", {json.dumps(items)[1:-1]}")
    if node.children:
        leaf = _last_leaf(node)
        ends_its_line = leaf.style in ("|", ">") and text[leaf.end - 1] in "\r\n"
        return _lines_after(text, leaf.end - ends_its_line, _listed(items, node.column), node.column)
    if parent.flow:
        return Splice(node.start, node.end, f" {json.dumps(items)}")
    key, line = parent.children[parent.children.index(node) - 1], _rest_of_line(text, node.end)
    added = _lines_after(text, node.end, _listed(items, key.column + _indentation(spot)), key.column)
    return Splice(text.index(":", key.end) + 1, added.end, line[0] + added.text)


def _addition(text: str, spot: Spot, additions: Additions) -> Splice:
    parent, in_flow = spot.node, _flow(additions, _is_json(spot))
    if parent.is_null:
        return Splice(parent.start, parent.end, in_flow if parent.text else f" {in_flow}")
    if parent.flow:
        at = parent.children[-1].end if parent.children else parent.end - 1
        return Splice(at, at, (", " if parent.children else "") + in_flow[1:-1])
    if not parent.children:  # a file that is empty, or has only comments
        return _lines_after(text, len(text.rstrip("\r\n")), _block(additions, 0, 2), 0)

    # Not after a block of text: the blank lines that follow one can be part of it.
    ends = [leaf.end for _, value in parent.entries if (leaf := _last_leaf(value)).style not in ("|", ">")]
    if not ends:
        raise LeaveAlone(f"there is no safe place to add `{spot.rest[0]}`")
    column = parent.children[0].column
    return _lines_after(text, ends[-1], _block(additions, column, _indentation(spot)), column)


def _lines_after(text: str, at: int, lines: Iterable[str], column: int) -> Splice:
    line = _rest_of_line(text, at)
    newline = first[0] if (first := _NEWLINE.search(text)) else "\n"
    added = newline.join(lines)
    return Splice(line.end(), line.end(), added + newline if line[2] or not text else newline + added, column)


def _line_removal(text: str, key: YamlNode, end: int) -> Splice:
    start, line = key.start - key.column, _rest_of_line(text, end)
    if "#" in text[key.start : end] or text[start : key.start].strip():
        raise LeaveAlone(f"`{key.text}` is not on a line of its own", _BY_HAND)
    if "#" in line[1]:
        return Splice(key.start, end + line[1].index("#"), "")
    return Splice(start, line.end(), "")


def _flow_removal(text: str, parent: YamlNode, key: YamlNode, value: YamlNode) -> Splice:
    index = parent.children.index(key)
    if following := parent.children[index + 2 :]:
        start, end = key.start, following[0].start
    elif index:
        start, end = parent.children[index - 1].end, value.end
    else:
        start, end = parent.start + 1, parent.end - 1
    if "#" in text[start:end]:
        raise LeaveAlone(f"removing `{key.text}` would remove a comment", _BY_HAND)
    return Splice(start, end, "")


def _rest_of_line(text: str, at: int) -> re.Match[str]:
    line = _REST_OF_LINE.match(text, at)
    assert line
    return line


def _last_leaf(node: YamlNode) -> YamlNode:
    return node if node.flow or node.alias or not node.children else _last_leaf(node.children[-1])


def _indentation(spot: Spot) -> int:
    """The step from a key to the keys under it, nearest to the spot."""
    for node in reversed(spot.nodes):
        for key, value in node.entries:
            if value.entries and not (value.flow or value.alias):
                return value.children[0].column - key.column
    return 2


def _is_json(spot: Spot) -> bool:
    mapping = next((node for node in reversed(spot.nodes) if node.entries), None)
    return bool(mapping and mapping.flow and mapping.children[0].style == '"')


def _flow(value: Additions | Content, is_json: bool) -> str:
    if isinstance(value, dict):
        entries = (f"{_flow(key, is_json)}: {_flow(each, is_json)}" for key, each in value.items())
        return "{" + ", ".join(entries) + "}"
    is_plain = isinstance(value, str) and not is_json and _NEEDS_NO_QUOTES.fullmatch(value)
    return str(value) if is_plain else json.dumps(value)


def _block(additions: Additions, column: int, step: int) -> Iterator[str]:
    for key, value in additions.items():
        start = f"{' ' * column}{_flow(key, is_json=False)}:"
        if isinstance(value, dict):
            yield from (start, *_block(value, column + step, step))
        elif isinstance(value, list):
            yield from (start, *_listed(value, column + step))
        else:
            yield f"{start} {_flow(value, is_json=False)}"


def _listed(items: list[Json], column: int) -> list[str]:
    return [" " * column + line for line in yaml.dump(items, Dumper=TextDumper, sort_keys=False).splitlines()]
