"""The folder of a Kustomize Component. A later plan adds to it, as the cluster then runs on its patches."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

import yaml
from pydantic import JsonValue, TypeAdapter

from exporter.errors import UserError
from exporter.gitops.component_patches import Patch
from exporter.gitops.files import File, Folder
from exporter.kube.fields import ObjectName
from exporter.kube.shapes import KubeShape

_HEADER = "# Written by `throttlescope recommend`. A later run keeps these patches, and updates them.\n"
_JSON = TypeAdapter[JsonValue](JsonValue)
# Kustomize applies a Component before it sets the namespace, and takes a missing one for this.
_UNSET = "|default"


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


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def updated(folder: Path, patches: Iterable[Patch], known: Collection[ObjectName]) -> dict[File, str]:
    """The folder's one file, with its new text. `known` is every object that the plan looked at."""
    file = _file(folder)
    bodies = _earlier(file)
    for (kind, namespace, name), api_version, body in patches:
        group, _, version = api_version.rpartition("/")
        target = _Target(group=group, version=version, kind=kind, name=_literal(name), namespace=namespace)
        bodies[target] = _merged(bodies.get(target), _JSON.validate_python(body))

    namespaces: dict[tuple[str, str], set[str]] = {}
    for kind, namespace, name in (*known, *((each.kind, each.namespace, each.name) for each in bodies)):
        namespaces.setdefault((kind, _literal(name)), set()).add(namespace)
    entries = []
    for target in sorted(bodies, key=lambda each: (each.namespace, each.name, each.kind, each.version)):
        stated = target.model_dump(exclude_defaults=True)
        if namespaces[target.kind, target.name] == {target.namespace} != {"default"}:
            stated["namespace"] += _UNSET
        entries.append({"target": stated, "patch": yaml.safe_dump(bodies[target], sort_keys=False)})
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": entries}
    return {file: _HEADER + yaml.dump(component, Dumper=_Dumper, sort_keys=False)}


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


def _earlier(file: File) -> dict[_Target, JsonValue]:
    try:
        entries = _Component.model_validate(yaml.safe_load(file.text)).patches if file.text else ()
        return {
            each.target.model_copy(update={"namespace": each.target.namespace.removesuffix(_UNSET)}): (
                _JSON.validate_python(yaml.safe_load(each.patch))
            )
            for each in entries
        }
    except (yaml.YAMLError, ValueError):
        raise UserError(f"{file.name} is no longer as throttlescope wrote it", "Undo that edit") from None


def _merged(old: JsonValue, new: JsonValue) -> JsonValue:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        earlier, later = ({_identity(item): item for item in items} for items in (old, new))
        return [_merged(earlier.get(key), item) for key, item in (earlier | later).items()]
    return new


def _identity(item: JsonValue) -> str:
    """Of a container, or of an operation of a JSON patch."""
    return str(item.get("name") or item.get("path") if isinstance(item, dict) else item)


def _literal(name: str) -> str:
    """A target's name is a regular expression, and a dot is the one special character of a name."""
    return name if "[" in name else name.replace(".", "[.]")
