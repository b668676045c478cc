"""What Argo CD builds for an Application."""

import json
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from exporter.gitops.builds.charts import DEFAULTS, MANIFEST
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.helm import Holder, Layer, Parameter, Release
from exporter.gitops.builds.kustomize import Overlay
from exporter.gitops.builds.units import (
    Built,
    Manifests,
    Recipe,
    Unbuildable,
    Unit,
    items_at,
    mapping_at,
    text_at,
)
from exporter.gitops.files import is_yaml
from exporter.kube.fields import FieldPath, value_at
from exporter.kube.model import Json


def sources(application: Built) -> Iterator[tuple[FieldPath, Json]]:
    """Each with its place. One that only lends its files to the others is left out."""
    several: list[FieldPath] = [
        ("spec", "sources", index) for index, _ in enumerate(items_at(application.data, "spec", "sources"))
    ]
    for place in several or [("spec", "source")]:
        source = mapping_at(application.data, *place)
        if source.get("path") or source.get("chart"):
            yield place, source


def recipe(application: Built, place: FieldPath, parent: Unit, checkout: Checkout) -> Recipe:
    source = mapping_at(application.data, *place)
    namespace = application.text("spec", "destination", "namespace")
    is_here = not source.get("chart") and checkout.is_this_repository(text_at(source, "repoURL"))
    folder = checkout.path(text_at(source, "path")) if is_here else None
    label = f"Application {application.name.name}"
    if "plugin" in source:
        return Unbuildable.because(f"a plugin builds {label}", source)
    for name in (".argocd-source.yaml", f".argocd-source-{application.name.name}.yaml"):
        if folder and (overrides := checkout.folder.read(folder / name)) and "cpu" in overrides.text.lower():
            return Unbuildable.because(f"{overrides.name} may set its CPU", source)
    has_chart = folder and checkout.folder.read(folder / MANIFEST)
    is_a_remote_chart = source.get("chart") or (not folder and "helm" in source)
    if is_a_remote_chart or (has_chart and "kustomize" not in source):
        return _release(
            Holder(parent, application, (*place, "helm")), folder if has_chart else None, checkout
        )
    if not folder or (checkout.includes.kustomization_in(folder) and "directory" not in source):
        stated = mapping_at(source, "kustomize")
        settings = {
            key: stated.get(key) for key in ("patches", "components", "namePrefix", "nameSuffix", "namespace")
        }
        return replace(Overlay.of(checkout.includes, folder, settings, label), namespace=namespace)
    is_deep = value_at(source, ("directory", "recurse"))
    paths = (
        each for each in checkout.folder.walk(folder) if is_yaml(each) and (is_deep or each.parent == folder)
    )
    chosen = (
        each for each in paths if _is_included(each.relative_to(folder), mapping_at(source, "directory"))
    )
    return Manifests(folder, frozenset(filter(None, map(checkout.folder.read, chosen))), namespace)


def _release(at: Holder, folder: Path | None, checkout: Checkout) -> Release:
    application, helm = at.built, mapping_at(at.built.data, *at.path)
    references = {
        f"${text_at(each, 'ref')}"
        for each in items_at(application.data, "spec", "sources")
        if checkout.is_this_repository(text_at(each, "repoURL"))
    }
    layers, is_unsure = list[Layer](), bool(helm.get("fileParameters"))
    for stated in map(str, items_at(helm, "valueFiles")):
        first, _, rest = stated.partition("/")
        path = checkout.path(rest) if first in references else folder and checkout.path(stated, folder)
        if not (file := path and checkout.folder.read(path)):
            is_unsure |= not (helm.get("ignoreMissingValueFiles") and (folder or first in references))
        elif layers or not folder or path != folder / DEFAULTS:
            layers.append(Layer(file))
    if helm.get("valuesObject") is None and text_at(helm, "values"):
        layers.append(Layer(text=text_at(helm, "values"), holder=at._replace(path=(*at.path, "values"))))
    else:
        inline = json.dumps(mapping_at(helm, "valuesObject"), ensure_ascii=False)
        layers.append(Layer(text=inline, holder=at._replace(path=(*at.path, "valuesObject"))))
    parameters = tuple(
        Parameter(text_at(each, "name"), text_at(each, "value"), bool(value_at(each, ("forceString",))))
        for each in items_at(helm, "parameters")
    )
    name = text_at(helm, "releaseName") or application.name.name
    namespace = text_at(helm, "namespace") or application.text("spec", "destination", "namespace")
    release = Release.of(name, namespace, checkout.chart(folder) if folder else None, layers)
    options = [f"--api-versions={each}" for each in items_at(helm, "apiVersions")]
    options += [f"--kube-version={version}"] if (version := text_at(helm, "kubeVersion")) else []
    return replace(release, parameters=parameters, options=tuple(options), is_unsure=is_unsure)


def _is_included(path: Path, directory: Json) -> bool:
    def matches(key: str) -> bool:
        patterns = text_at(directory, key).strip("{}").split(",")
        return any(fnmatchcase(str(path), each.strip()) for each in patterns)

    return (matches("include") or not directory.get("include")) and not matches("exclude")
