"""Pods from a saved `kubectl get pods -o json` or `-o yaml`, in place of the API."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from exporter.errors import UserError
from exporter.kube.model import Inventory, Json, Pod
from exporter.kube.pods import parse_pod
from exporter.logs import log

MAX_YAML_BYTES = 4 << 20  # YAML takes 20 times as long as JSON, and 40 times its size in memory
_NOT_SPACE = re.compile(r"\S")
_REMEDY = "Save one with `kubectl get pods -A -o json`"


class PodsFile:
    """Read again whenever it changes. While it is broken, the names learnt before stay."""

    def __init__(
        self, path: Path, node: str | None, labels: Sequence[str], on_error: Callable[[str], None]
    ) -> None:
        self._path = path
        self._labels = labels
        self._on_error = on_error
        self._stamp = self._read_stamp()
        self.node = node
        self._inventory = self._load()

    def inventory(self) -> Inventory:
        stamp = self._read_stamp()
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._inventory = self._load()
            except UserError as error:
                self._inventory = replace(self._inventory, synced=False)
                self._on_error("api")
                log.warning("%s", error)
        return self._inventory

    def _read_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size) if self._path.is_file() else (0, 0)  # a pipe is read once

    def _load(self) -> Inventory:
        pods = {}  # by uid, as joined lists can overlap
        for item in _items(self._path):
            try:
                pod = parse_pod(item, self._labels)
                pods[pod.uid] = pod
            except ValueError as error:
                self._on_error("pod")
                log.warning("%s", error)
        return Inventory(tuple(self._of_this_node([*pods.values()])), listed=True, synced=True)

    def _of_this_node(self, pods: list[Pod]) -> list[Pod]:
        nodes = sorted({pod.node for pod in pods if pod.node})
        if len(nodes) > 1 and self.node not in nodes:
            raise UserError(
                f"{self._path} lists pods of {len(nodes)} nodes, such as {nodes[0]} and {nodes[1]}",
                "Choose the node with --node-name",
            )
        here = nodes[0] if len(nodes) == 1 else self.node
        self.node = self.node or here
        if here != self.node:
            log.warning("%s lists the pods of node %s, not of %s", self._path, here, self.node)
        return [pod for pod in pods if pod.node == here or (not pod.node and pod.phase != "Pending")]


class _Loader(yaml.CSafeLoader):
    """kubectl leaves a lone `=` unquoted, which YAML 1.1 gives a type of its own."""


_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


def _json_documents(text: str) -> Iterator[object]:
    """Several follow one another after `>>` or `jq .items[]`."""
    decoder, at = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, at):
        document, at = decoder.raw_decode(text, start.start())
        yield document


def _yaml_documents(text: str) -> Iterator[object]:
    """`>>` leaves no `---` between two documents, so a key that comes again starts the next one."""
    loader = _Loader(text)
    while loader.check_node():
        top = loader.get_node()
        if not isinstance(top, yaml.MappingNode):
            yield loader.construct_document(top)
            continue
        parts: list[dict[str, tuple[yaml.Node, yaml.Node]]] = [{}]
        for key, value in top.value:
            if str(key.value) in parts[-1]:
                parts.append({})
            parts[-1][str(key.value)] = key, value
        yield from (loader.construct_document(yaml.MappingNode(top.tag, [*part.values()])) for part in parts)


def _documents(path: Path) -> list[object]:
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
        if text.lstrip().startswith(("{", "[")):
            return list(_json_documents(text))
        if len(text) > MAX_YAML_BYTES:
            cause = f"The pods file {path} is YAML of over {MAX_YAML_BYTES >> 20} MiB, the limit for YAML"
            raise UserError(cause, "Save it as JSON with `kubectl get pods -A -o json`")
        return list(_yaml_documents(text))
    except OSError as error:
        raise UserError(f"Cannot read the pods file {path}: {error.strerror}", _REMEDY) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the file
        line = mark.line + 1 if mark else getattr(error, "lineno", None)
        where = f" at line {line}" if line else ""
        raise UserError(f"The pods file {path} is neither JSON nor YAML{where}", _REMEDY) from None


def _items(path: Path) -> list[Json]:
    documents = _documents(path)
    items: list[Json] = []
    for document in [document for document in documents if document is not None] or [None]:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            items += document["items"]
        elif isinstance(document, list) and all(isinstance(item, dict) for item in document):
            items += document  # from `jq .items`
        elif isinstance(document, dict) and document.get("kind") == "Pod":
            items.append(document)
        else:
            raise UserError(f"The pods file {path} holds no list of pods", _REMEDY)
    pods = [item for item in items if not isinstance(item, dict) or item.get("kind", "Pod") == "Pod"]
    if items and not pods:
        raise UserError(f"The pods file {path} lists other objects than pods", _REMEDY)
    return pods
