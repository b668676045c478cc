"""Made-up workloads for a chart that is not on disk, from the `resources` blocks in its values."""

import json
import re
from collections import defaultdict
from itertools import count
from typing import Any

from benchmarks.repository.documents import Json, Keys, dig, walk

_LISTS = {"containers": "containers", "initContainers": "initContainers"}
_LISTS |= dict.fromkeys(("sidecars", "extraContainers", "sidecarContainers"), "containers")
_NOT_IN_NAMES = {"controllers", "deployment", "statefulset", "daemonset", "spec", "template", "pod", "main"}


def stand_ins(release: str, chart: str, values: Json, prefix: str | None = None) -> list[Json]:
    """Deployments, and then an object with all other values, in which any change shows."""
    values = json.loads(json.dumps(values))  # YAML's aliases become copies
    pods: dict[tuple[str, ...], Json] = defaultdict(lambda: {"containers": []})
    for keys, block in [(keys, each) for keys, each in walk(values) if _is_block(keys, each)]:
        path, listed = tuple(each for each in _names(values, keys) if each != "resources"), None
        if len(path) > 1 and path[-2] in _LISTS:  # containers that are listed together share a pod
            listed, path = path[-2:], path[:-2]
        name = _dashed(listed[1]) if listed else (_words(path) or [_dashed(chart)])[-1]
        container = {"name": name, "image": f"{name}:1", "resources": dict(block)}
        block.clear()
        pods[path].setdefault(_LISTS[listed[0]] if listed else "containers", []).append(container)

    made: dict[str, Json] = {}
    for path, spec in pods.items():
        start = prefix or release
        usual = "-".join([start, *(word for word in _words(path) if word not in (release, start, chart))])
        name = next(each for n in count(1) if (each := f"{usual}-{n}" if n > 1 else usual) not in made)
        labels = {"app.kubernetes.io/name": chart, "app.kubernetes.io/instance": release}
        if words := _words(path):
            labels["app.kubernetes.io/component"] = words[-1]
        spec["containers"] = spec["containers"] or [{"name": "main", "image": "main:1"}]
        template = {"metadata": {"labels": labels}, "spec": spec}
        made[name] = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "labels": labels},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
    return [*made.values(), {"kind": "Values", "metadata": {"name": prefix or release}, "values": values}]


def _is_block(keys: Keys, node: object) -> bool:
    """Some charts have one for each part under `resources`. That of a volume claim has only storage."""
    amounts = (dig(node, side, name) for side in ("requests", "limits") for name in ("cpu", "memory"))
    return "resources" in keys[-2:] and any(amounts)


def _names(node: Any, keys: Keys) -> tuple[str, ...]:
    """The items of a list go by their `name`."""
    names = []
    for key in keys:
        node = node[key]
        names.append(key if isinstance(key, str) else str(dig(node, "name") or key))
    return tuple(names)


def _words(path: tuple[str, ...]) -> list[str]:
    words = (_dashed(each.removesuffix("Spec")) for each in path if each.lower() not in _NOT_IN_NAMES)
    return list(dict.fromkeys(words))


def _dashed(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^a-zA-Z0-9]+", "-", key).strip("-").lower()
