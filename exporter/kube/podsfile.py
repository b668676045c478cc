"""Pods from a saved `kubectl get pods -o json` or `-o yaml`, in place of the API."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from exporter.errors import UserError
from exporter.kube.model import Inventory, Json, Pod
from exporter.kube.pods import parse_pod
from exporter.logs import log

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
        pods = []
        for item in _items(self._path):
            try:
                pods.append(parse_pod(item, self._labels))
            except ValueError as error:
                self._on_error("pod")
                log.warning("%s", error)
        return Inventory(tuple(self._of_this_node(pods)), listed=True, synced=True)

    def _of_this_node(self, pods: list[Pod]) -> list[Pod]:
        nodes = sorted({pod.node for pod in pods if pod.node})
        if len(nodes) > 1 and self.node not in nodes:
            raise UserError(
                f"{self._path} lists pods of {len(nodes)} nodes, such as {nodes[0]} and {nodes[1]}",
                "Name this one with --node-name",
            )
        here = nodes[0] if len(nodes) == 1 else self.node
        self.node = self.node or here
        if here != self.node:
            log.warning("%s lists the pods of node %s, not of %s", self._path, here, self.node)
        return [pod for pod in pods if pod.node == here or (not pod.node and pod.phase != "Pending")]


def _items(path: Path) -> list[Json]:
    try:
        content = path.read_bytes()
        try:
            documents = [json.loads(content)]
        except ValueError:
            documents = list(yaml.load_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except OSError as error:
        raise UserError(f"Cannot read the pods file {path}: {error.strerror}", _REMEDY) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the file
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"The pods file {path} is neither JSON nor YAML{where}", _REMEDY) from None

    items: list[Json] = []
    for document in [document for document in documents if document is not None] or [None]:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            items += document["items"]
        elif isinstance(document, dict) and document.get("kind") == "Pod":
            items.append(document)
        else:
            raise UserError(f"The pods file {path} holds no list of pods", _REMEDY)
    pods = [item for item in items if not isinstance(item, dict) or item.get("kind", "Pod") == "Pod"]
    if items and not pods:
        raise UserError(f"The pods file {path} lists other objects than pods", _REMEDY)
    return pods
