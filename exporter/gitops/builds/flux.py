"""What Flux builds for a Kustomization or a HelmRelease."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from exporter.gitops.builds.charts import DEFAULTS, MANIFEST
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.helm import Holder, Layer, Parameter, Release
from exporter.gitops.builds.kustomize import Overlay
from exporter.gitops.builds.units import Built, Recipe, Unbuildable, Unit, items_at, mapping_at, text_at
from exporter.kube.model import Json

ConfigMaps = Mapping[str, tuple[Unit, Built]]  # those of the repository, by name


def config_maps_named(declaration: Built) -> list[str]:
    spec = declaration.data.get("spec")
    references = (*items_at(spec, "valuesFrom"), *items_at(spec, "postBuild", "substituteFrom"))
    return [text_at(each, "name") for each in references if text_at(each, "kind") == "ConfigMap"]


def kustomization(declaration: Built, checkout: Checkout, config_maps: ConfigMaps) -> Recipe:
    spec = mapping_at(declaration.data, "spec")
    kind, folder = text_at(spec, "sourceRef", "kind"), checkout.path(text_at(spec, "path"))
    # An artifact may have been pushed from this repository.
    may_be_here = kind == "OCIRepository" and folder != checkout.folder.top
    if not (may_be_here or checkout.is_this_source(kind, text_at(spec, "sourceRef", "name"))):
        folder = None
    settings = {key: spec.get(key) for key in ("components", "images", "namePrefix", "nameSuffix")}
    settings["namespace"] = spec.get("targetNamespace")
    settings["patches"] = [*items_at(spec, "patches"), *_older_patches(spec)]
    overlay = replace(
        Overlay.of(checkout.includes, folder, settings, str(declaration.name)), is_unsure=may_be_here
    )
    if "postBuild" not in spec:
        return overlay
    sources = [
        mapping_at(config_maps[name][1].data, "data")
        for name in config_maps_named(declaration)
        if name in config_maps
    ]
    sources.append(mapping_at(spec, "postBuild", "substitute"))
    variables = tuple((name, str(value)) for each in sources for name, value in each.items())
    lacks_some = len(sources) <= len(items_at(spec, "postBuild", "substituteFrom"))
    return replace(overlay, variables=variables, is_unsure=may_be_here or lacks_some)


def _older_patches(spec: Json) -> Iterator[Json]:
    yield from ({"patch": json.dumps(each)} for each in items_at(spec, "patchesStrategicMerge"))
    for each in items_at(spec, "patchesJson6902"):
        yield {"target": mapping_at(each, "target"), "patch": json.dumps(items_at(each, "patch"))}


def helm_release(declaration: Built, parent: Unit, checkout: Checkout, config_maps: ConfigMaps) -> Recipe:
    spec, (_, namespace, name) = mapping_at(declaration.data, "spec"), declaration.name
    post_renderers = json.dumps(spec.get("postRenderers"))
    if any(word in post_renderers for word in ("cpu", "resources", "Utilization")):
        return Unbuildable.because(f"a post-renderer of {declaration.name} may set its CPU", spec)
    of_chart = mapping_at(spec, "chart", "spec")
    is_here = checkout.is_this_source(
        text_at(of_chart, "sourceRef", "kind"), text_at(of_chart, "sourceRef", "name")
    )
    manifest = checkout.path(f"{text_at(of_chart, 'chart')}/{MANIFEST}") if is_here else None
    chart = checkout.chart(manifest.parent) if manifest else None

    # They take the place of the chart's defaults, which they usually begin with.
    paths = [checkout.path(str(each)) for each in items_at(of_chart, "valuesFiles") if chart]
    has_defaults = not paths or bool(chart and chart.folder / DEFAULTS in paths)
    own = (path for path in paths if path and chart and path != chart.folder / DEFAULTS)
    # By default Flux packs them into the chart, and notices an edit only with a new version of that.
    is_followed = text_at(of_chart, "reconcileStrategy") == "Revision"
    layers = [
        Layer(file) if is_followed else Layer(text=file.text)
        for file in map(checkout.folder.read, own)
        if file
    ]
    parameters, is_unsure = [], False
    for each in items_at(spec, "valuesFrom"):
        found = config_maps.get(text_at(each, "name")) if text_at(each, "kind") == "ConfigMap" else None
        path = ("data", text_at(each, "valuesKey") or "values.yaml")
        if not found:
            is_unsure = True
        elif target := text_at(each, "targetPath"):
            parameters.append(Parameter(target, found[1].text(*path)))
        else:
            layers.append(Layer(text=found[1].text(*path), holder=Holder(*found, path)))
    inline = json.dumps(mapping_at(spec, "values"), ensure_ascii=False)
    layers.append(Layer(text=inline, holder=Holder(parent, declaration, ("spec", "values"))))

    target = text_at(spec, "targetNamespace")
    release = Release.of(
        text_at(spec, "releaseName") or f"{target}-{name}".lstrip("-"), target or namespace, chart, layers
    )
    return replace(release, parameters=tuple(parameters), is_unsure=is_unsure, has_defaults=has_defaults)
