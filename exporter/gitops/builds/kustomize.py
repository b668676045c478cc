"""Builds a folder with Kustomize, as it stands or as Flux or Argo CD would."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from exporter.gitops.builds import includes, programs
from exporter.gitops.builds.helm import Layer, Release
from exporter.gitops.builds.includes import IncludeReader, Includes
from exporter.gitops.builds.units import Output, Recipe, Texts, items_at, mapping_at, parse, text_at
from exporter.gitops.files import KUSTOMIZATIONS, resolved
from exporter.kube.model import Json

_STUB = "throttlescope/stub"
_STUBS = "throttlescope-stubs.yaml"
_LEFT_OUT = ("helmcharts", "helmglobals", "helmchartinflationgenerator", "generators", "validators")
_NAME = re.compile(r"[a-z0-9][a-z0-9.:-]*")
_VARIABLE = re.compile(r"(?<!\$)\$\{(\w+)(?::?[=-]([^{}]*))?\}")


@dataclass(frozen=True)
class Overlay(Recipe):
    includes: Includes = field(compare=False)  # it follows from the entry and the settings
    label: str
    settings: str  # in JSON: what its deployer adds to the kustomization
    namespace: str = ""  # for objects that state none
    variables: tuple[tuple[str, str], ...] | None = None  # that Flux fills in

    @classmethod
    def of(cls, reader: IncludeReader, folder: Path | None, settings: Json, label: str) -> "Overlay":
        """Without a folder its base is in another repository, and only its deployer's patches are known."""
        if folder is None or not folder.is_dir():
            found = Includes(Path("/elsewhere"), None, is_partial=True)
            settings = settings | {"components": None}
        else:
            found = reader.as_deployed(folder, settings)
        entry = found.kustomization.path if found.kustomization else folder
        return cls(entry, found.files, found, label, json.dumps(settings))

    @property
    def added(self) -> Json:
        return {key.lower(): value for key, value in json.loads(self.settings).items() if value}

    def build(self, texts: Texts) -> Output:
        if self.includes.problem:
            raise self.includes.problem
        top = self.includes.folder / KUSTOMIZATIONS[0]
        stated = {
            path: includes.settings_of(texts.get(file, file.text)) or {}
            for path, file in self.includes.kustomizations.items()
        }
        stated[top] = self._as_deployed(stated.get(top, {"resources": self.includes.resources}))
        copy = {path: file.encoded(texts.get(file, file.text)) for path, file in self.includes.others.items()}
        stubs = self._stubs(stated) if self.includes.is_partial else {}
        for path, settings in stated.items():
            offline = self._offline(path.parent, settings)
            if path in stubs:
                offline["resources"].append(_STUBS)
                copy[path.with_name(_STUBS)] = b"\n---\n".join(map(_encoded, stubs[path]))
            copy[path] = _encoded(offline)
        text = programs.kustomize(self.includes.folder, copy, self.label)
        output = parse(
            text if self.variables is None else _substituted(text, dict(self.variables)), self.namespace
        )
        return replace(
            output,
            objects=tuple(
                replace(each, is_stub=bool(each.text("metadata", "annotations", _STUB)))
                for each in output.objects
            ),
            is_partial=self.includes.is_partial,
            releases=tuple(
                self._release(path.parent, chart)
                for path, settings in stated.items()
                for chart in items_at(settings, "helmcharts")
            ),
        )

    def _as_deployed(self, settings: Json) -> Json:
        added = self.added
        lists = {
            key: items_at(settings, key) + value for key, value in added.items() if isinstance(value, list)
        }
        return settings | added | lists

    def _offline(self, folder: Path, settings: Json) -> Json:
        """Without what Kustomize would fetch or run, and without the content of Secrets."""
        found = {key: value for key, value in settings.items() if key not in _LEFT_OUT}
        for key in includes.BASES:
            paths = (includes.local_path(folder, str(each)) for each in items_at(settings, key))
            found[key] = [
                os.path.relpath(resolved(path) if os.path.isdir(path) else path, folder)
                for path in paths
                if path and os.path.exists(path)
            ]
        found["secretgenerator"] = [
            {
                key: value
                for key, value in mapping_at(each).items()
                if key in ("name", "namespace", "behavior", "options")
            }
            for each in items_at(settings, "secretgenerator")
        ]
        return found

    def _stubs(self, stated: dict[Path, Json]) -> dict[Path, list[Json]]:
        """An empty object for each patch of one that is not on disk, so that the patch shows in the build."""
        names, found = defaultdict(set), defaultdict(list)
        for each in (each.name for file in self.includes.bases for each in parse(file.text).objects):
            names[each.kind].add(each.name)
        for path, settings in stated.items():
            for entry in (each for key in includes.PATCHES for each in items_at(settings, key)):
                text = text_at(entry, "patch") or text_at(entry, "path") or text_at(entry)
                file = self.includes.others.get(Path(os.path.normpath(path.parent / text)))
                for patch in parse(file.text if file else text).objects:
                    kind, namespace, name = patch.name
                    name = text_at(entry, "target", "name") if mapping_at(entry, "target") else name
                    # A base may have given it a prefix.
                    if _NAME.fullmatch(name) and not any(each in name for each in names[kind]):
                        names[kind].add(name)
                        metadata = {"name": name, "annotations": {_STUB: "true"}}
                        metadata |= {"namespace": namespace} if namespace else {}
                        found[path].append(
                            {"apiVersion": patch.api_version, "kind": kind, "metadata": metadata}
                        )
        return found

    def _release(self, folder: Path, chart: object) -> Release:
        paths = (Path(os.path.normpath(folder / each)) for each in includes.values_files(chart))
        layers = [Layer(file) for path in paths if (file := self.includes.others.get(path))]
        layers.append(Layer(text=json.dumps(mapping_at(chart, "valuesInline"))))
        name = text_at(chart, "releaseName") or text_at(chart, "name")
        return Release.of(name, text_at(chart, "namespace") or self.namespace, None, layers)


def _substituted(text: str, variables: dict[str, str]) -> str:
    """One that is unknown stays, as a Secret may hold it."""
    return _VARIABLE.sub(
        lambda match: variables.get(match[1], match[0] if match[2] is None else match[2]), text
    )


def _encoded(data: Json) -> bytes:
    return json.dumps(data, ensure_ascii=False).encode(errors="replace")
