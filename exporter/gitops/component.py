"""The folder of a Kustomize Component. A later plan adds to it, as the cluster then runs on its patches."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import JsonValue, TypeAdapter

from exporter.errors import UserError
from exporter.gitops.component_patches import Containers, Patch
from exporter.gitops.files import File, Folder
from exporter.gitops.splices import TextDumper
from exporter.kube.fields import ObjectName
from exporter.kube.shapes import KubeShape
from exporter.patches import metric_patch

_HEADER = "# Written by `throttlescope recommend`. A later run keeps these patches, and updates them.\n"
_JSON = TypeAdapter[JsonValue](JsonValue)
# Kustomize applies a Component before it sets the namespace, and takes a missing one for this.
_UNSET = "|default"
_SPECIAL = re.compile(r"[\\.+*?()|[\]{}^$]")
_ESCAPED = re.compile(r"\\(.)|\[\.\]")


class _Target(KubeShape):
    group: str = ""
    version: str
    kind: str
    name: str
    namespace: str


class _Entry(KubeShape):
    target: _Target
    patch: str


class _Component(KubeShape):
    patches: tuple[_Entry, ...]


class _Key(NamedTuple):
    object: ObjectName
    api_version: str


class _Earlier(NamedTuple):
    bodies: dict[_Key, JsonValue]
    takes_unset: dict[ObjectName, bool]  # whether its target selects a manifest with no namespace


def updated(
    folder: Path,
    patches: Iterable[Patch],
    known: Collection[ObjectName],
    containers: Mapping[ObjectName, Containers],
) -> dict[File, str]:
    """The folder's one file, with its new text. `known` is every object that the plan knows of."""
    file = _file(folder)
    bodies, took_unset = _earlier(file)
    for key in [each for each in bodies if each.object in containers]:
        if not _drop_removed(bodies[key], containers[key.object]):
            del bodies[key]
    for each in patches:
        key, new = _Key(each.name, each.api_version), _JSON.validate_python(each.body)
        bodies[key] = new if isinstance(new, list) else _merged(bodies.get(key), new)

    patched = [each.object for each in bodies]
    # An earlier target may be in force. It is narrowed only for a namesake that it would surely hit.
    rivals = _namespaces((*patched, *(each for each in known if each.namespace == "default")))
    namesakes = _namespaces((*patched, *known))
    entries = []
    for key in sorted(bodies, key=lambda each: (*each.object[1:], each.object.kind, each.api_version)):
        (kind, namespace, name), (group, _, version) = key.object, key.api_version.rpartition("/")
        others = rivals if key.object in took_unset else namesakes
        takes_unset = took_unset.get(key.object, True) and others[kind, name] == {namespace} != {"default"}
        where = _pattern(namespace) + _UNSET * takes_unset
        target = _Target(group=group, version=version, kind=kind, name=_pattern(name), namespace=where)
        patch = yaml.safe_dump(bodies[key], sort_keys=False)
        entries.append({"target": target.model_dump(exclude_defaults=True), "patch": patch})
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": entries}
    return {file: _HEADER + yaml.dump(component, Dumper=TextDumper, sort_keys=False)}


def _namespaces(objects: Iterable[ObjectName]) -> dict[tuple[str, str], set[str]]:
    found = defaultdict(set)
    for kind, namespace, name in objects:
        found[kind, name].add(namespace)
    return found


def _file(folder: Path) -> File:
    path, remedy = folder / "kustomization.yaml", "Pass --output a folder that is only for the Component"
    if not os.path.lexists(path):
        return File(str(path), path, "", "utf-8", read_only=None)
    file = Folder(folder).read(path)
    if file is None or file.read_only:
        raise UserError(f"Cannot write {path}: {file.read_only if file else 'it cannot be read'}", remedy)
    if file.text and _HEADER.strip() not in file.text:
        raise UserError(f"{path} was not written by throttlescope", remedy)
    return file


def _earlier(file: File) -> _Earlier:
    found = _Earlier({}, {})
    try:
        for entry in _Component.model_validate(yaml.safe_load(file.text)).patches if file.text else ():
            target, body = entry.target, _JSON.validate_python(yaml.safe_load(entry.patch))
            name = ObjectName(target.kind, _plain(target.namespace.removesuffix(_UNSET)), _plain(target.name))
            key = _Key(name, f"{target.group}/{target.version}".removeprefix("/"))
            found.bodies[key] = _migrated(body) if isinstance(body, list) else body
            found.takes_unset[name] = target.namespace.endswith(_UNSET)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"{file.name} is no longer as throttlescope wrote it", "Undo that edit") from None
    return found


def _migrated(steps: list[JsonValue]) -> JsonValue:
    """An earlier release replaced the whole list of metrics where that had only the default one."""
    match steps:
        case [
            {
                "path": "/spec/metrics",
                "value": [{"resource": {"target": {"averageUtilization": int(percent)}}}],
            },
            *later,
        ]:
            return later or _JSON.validate_python(metric_patch(0, None, percent))
    return steps


def _drop_removed(node: JsonValue, containers: Containers) -> bool:
    """Kustomize adds each container that a patch names. Returns whether the patch still sets anything."""
    if not isinstance(node, dict):
        return True
    for key, value in list(node.items()):
        if key in containers and isinstance(value, list):
            node[key] = kept = [each for each in value if _name(each) in containers[key]]
            if all(each == {"name": _name(each)} for each in kept):  # these only keep the order
                del node[key]
        elif key in ("spec", "jobTemplate", "template") and not _drop_removed(value, containers):
            del node[key]
    return "spec" in node if "kind" in node else bool(node)


def _merged(old: JsonValue, new: JsonValue) -> JsonValue:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        earlier, later = ({_name(item): item for item in items} for items in (old, new))
        return [_merged(earlier.get(key), item) for key, item in (earlier | later).items()]
    return new


def _name(container: JsonValue) -> str:
    return str(container.get("name") if isinstance(container, dict) else container)


def _pattern(name: str) -> str:
    """A target's name and namespace are regular expressions."""
    return _SPECIAL.sub(lambda found: "[.]" if found[0] == "." else f"\\{found[0]}", name)


def _plain(pattern: str) -> str:
    return _ESCAPED.sub(lambda found: found[1] or ".", pattern)
