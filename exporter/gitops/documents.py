"""The documents in a file. Each is parsed alone, so that a template or a typo costs only its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from exporter.gitops import tree
from exporter.gitops.files import File
from exporter.gitops.tree import YamlNode

# At the start of a line these always end a document, even inside a block of text.
_MARKER = re.compile(r"(?:(?<=[\r\n\ufeff])|\A)(?:---|\.\.\.)(?=\s|\Z)")
_YTT = re.compile(r"(?<!\S)#@[ a-z]")  # its directives are comments
_BLOCK_HEADER = re.compile(r"[^\r\n]*(\r\n|\r|\n)")


@dataclass(frozen=True)
class Unparsed:
    text: str
    why: str
    is_too_large: bool = False


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each document, after its offset."""
    markers = list(_MARKER.finditer(text))
    starts = [0, *(marker.start() if marker[0] == "---" else marker.end() for marker in markers)]
    for start, end in zip(starts, [*(marker.start() for marker in markers), None], strict=True):
        yield start, text[start:end]


@cache  # so that all edits of a file meet in the same nodes
def roots(file: File) -> list[YamlNode]:
    """Of those that can be parsed. The items of a List count as documents."""
    found = []
    for offset, text in split(file.text):
        if isinstance(root := _parsed(text, offset), YamlNode):
            found += root.items("items") if (root.string("kind") or "").endswith("List") else [root]
    return found


@cache
def inline(file: File, scalar: YamlNode) -> YamlNode | None:
    """A patch or values in a `|` block. Indented YAML is still YAML, so it is parsed where it stands."""
    header = _BLOCK_HEADER.match(file.text, scalar.start)
    if not header or scalar.style != "|" or scalar.alias:
        return None
    start = header.end()
    if first := re.compile(r"\s*---[^\r\n]*(\r\n|\r|\n)").match(file.text, start, scalar.end):
        start = first.end()
    root = _parsed(file.text[start : scalar.end], start)
    return root if isinstance(root, YamlNode) and root.shape != "scalar" else None


@lru_cache(maxsize=20_000)  # most documents are the same in each build
def load(text: str) -> Any:
    """One document as JSON, which callers must not change, or else `Unparsed`."""
    root = _parsed(text, 0)
    return root.data() if isinstance(root, YamlNode) else root


def mappings(text: str) -> Iterator[dict[str, Any]]:
    return (data for _, document in split(text) if isinstance(data := load(document), dict))


def _parsed(text: str, offset: int) -> YamlNode | Unparsed | None:
    braces = "{{" in text or "{%" in text
    try:
        root = tree.parse(text, offset)
    except tree.TooLarge as error:
        return Unparsed(text, str(error), is_too_large=True)
    except tree.NotYaml as error:
        return Unparsed(text, "it is a template" if braces else f"it is not valid YAML: {error}")
    # Braces inside quotes are common in plain manifests. Without quotes, `{{ x }}` is a mapping as a key.
    has_action = (
        root and braces and any(key.shape != "scalar" for node in root.walk() for key, _ in node.entries)
    )
    return Unparsed(text, "it is a template") if has_action or _YTT.search(text) else root
