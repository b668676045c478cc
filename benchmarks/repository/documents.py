"""YAML and Kubernetes objects as plain data."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from exporter.units import parse_cores

Json = dict[str, Any]
Keys = tuple[str | int, ...]

_TEMPLATES: dict[str, Keys] = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "Rollout"), ("spec", "template")),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
}
_HOOKS = {"helm.sh/hook", "argocd.argoproj.io/hook"}


class _Loader(yaml.CSafeLoader):
    """Dates, `=` and `!=` are strings to Kubernetes."""


for _tag in ("tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value", "!=", "!~"):
    _Loader.add_constructor(_tag, lambda _, node: node.value)


def parse(text: str) -> list[Json]:
    return [each for each in yaml.load_all(text, _Loader) if isinstance(each, dict)]


def mapping(text: str) -> Json:
    return next(iter(parse(text)), {})


def dump(value: Json) -> str:
    return yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 20)


def objects_in(text: str) -> list[Json]:
    found = [
        item for each in parse(text) for item in (each.get("kind") == "List" and each["items"]) or [each]
    ]
    return [each for each in found if each.get("kind") and isinstance(dig(each, "metadata", "name"), str)]


def objects_in_file(file: Path) -> list[Json]:
    """None, if it is a template or no YAML."""
    with suppress(yaml.YAMLError, UnicodeError, OSError):
        return objects_in(file.read_text())
    return []


def yaml_files(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(
        each for each in folder.glob(pattern) if each.suffix in (".yaml", ".yml") and each.is_file()
    )


def dig(value: Any, *keys: str | int) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def walk(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every node, parents first."""
    yield keys, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*keys, key))


def merged(*layers: Json) -> Json:
    """As Helm merges values: the last wins, and only mappings mix."""
    result: Json = {}
    for key, value in (item for layer in layers for item in layer.items()):
        below = result.get(key)
        result[key] = (
            merged(below if isinstance(below, dict) else {}, value) if isinstance(value, dict) else value
        )
    return result


def nested(dotted: str, value: Any) -> Json:
    for key in reversed(re.split(r"(?<!\\)\.", dotted)):
        value = {key.replace("\\.", "."): value}
    return dict(value)


def deployer_kind(item: Json) -> str | None:
    """Of an object that makes Flux or Argo CD deploy others."""
    is_theirs = re.search(r"toolkit\.fluxcd\.io|argoproj\.io", str(item.get("apiVersion")))
    return (
        item["kind"]
        if is_theirs and item["kind"] in ("Kustomization", "HelmRelease", "Application")
        else None
    )


def template_of(item: Json) -> Json:
    """Empty, if the object is no workload."""
    template = dig(item, *_TEMPLATES[item["kind"]]) if item["kind"] in _TEMPLATES else None
    return dict(template) if template and dig(template, "spec", "containers") else {}


def containers_of(item: Json) -> list[Json]:
    spec = template_of(item).get("spec", {})
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def is_running(item: Json) -> bool:
    is_hook = _HOOKS & set(item["metadata"].get("annotations") or ())
    is_idle = dig(item, "spec", "replicas") == 0 or dig(item, "spec", "suspend")
    return bool(template_of(item)) and not (is_hook or is_idle)


def cpu_of(container: Json) -> tuple[float | None, float | None]:
    """The request and the limit in its pod, where a missing request takes the limit."""
    request, limit = (_cores(dig(container, "resources", side, "cpu")) for side in ("requests", "limits"))
    return limit if request is None else request, limit


def _cores(amount: object) -> float | None:
    with suppress(ValueError):
        return parse_cores(str(amount))
    return None


def cpu_targets(hpa: Json) -> Iterator[tuple[str | None, Json, str]]:
    """The container of each target for CPU utilisation, and the mapping and key that hold it."""
    if "targetCPUUtilizationPercentage" in hpa["spec"]:
        yield None, hpa["spec"], "targetCPUUtilizationPercentage"
    for metric in hpa["spec"].get("metrics") or ():
        source = metric.get("resource") or metric.get("containerResource") or {}
        if source.get("name") == "cpu" and dig(source, "target", "averageUtilization"):
            yield source.get("container"), source["target"], "averageUtilization"
