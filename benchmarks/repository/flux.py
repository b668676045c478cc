"""Deploys as Flux's controllers would."""

import re
from pathlib import Path

from benchmarks.repository.builds import BuildError, Release
from benchmarks.repository.documents import Json, dig, dump, mapping, merged
from benchmarks.repository.rendering import Name, Rendering, helm_marks, name_of, repository_name

_VARIABLE = re.compile(r"\$(\$)?\{(\w+)(?::?[=-]([^}]*))?\}")
_SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute"


def labels(controller: str, namespace: str, name: str) -> Json:
    group = f"{controller}.toolkit.fluxcd.io"
    return {"labels": {f"{group}/name": name, f"{group}/namespace": namespace}}


def apply_kustomization(into: Rendering, item: Json) -> None:
    spec, own = item["spec"], name_of(item)
    if not _is_here(into, spec["sourceRef"], own.namespace):
        raise BuildError("its source is another repository")
    folder = into.path(spec.get("path", "").lstrip("/"))
    settings = {key: spec.get(key) for key in ("patches", "images", "namePrefix", "nameSuffix")}
    settings["namespace"] = spec.get("targetNamespace")
    settings["components"] = [into.path(folder, each) for each in spec.get("components") or ()]
    objects = into.build(folder, settings)
    if after := spec.get("postBuild"):
        holders = (
            Name(each["kind"], own.namespace, each["name"]) for each in after.get("substituteFrom") or ()
        )
        variables = merged(
            *(into.find(each).get("data") or {} for each in holders), after.get("substitute") or {}
        )
        objects = [_substituted(each, variables) for each in objects]
    into.add(str(own), objects, "default", labels("kustomize", own.namespace, own.name))


def install_release(into: Rendering, item: Json) -> None:
    spec, own = item["spec"], name_of(item)
    chart, target = dig(spec, "chart", "spec") or {}, spec.get("targetNamespace")
    source = chart.get("sourceRef") or spec["chartRef"]
    folder, values, parameters = None, [], {}
    if chart and _is_here(into, source, own.namespace):
        folder = into.path(chart["chart"].lstrip("/"))
        values = [into.path(each).read_text() for each in chart.get("valuesFiles") or ()]
    for each in spec.get("valuesFrom") or ():
        holder = Name(each["kind"], own.namespace, each["name"])
        text = dig(into.find(holder), "data", each.get("valuesKey", "values.yaml"))
        if text and holder.kind == "ConfigMap":
            into.holders_of_values.add(holder)
            if each.get("targetPath"):
                parameters[each["targetPath"]] = text
            else:
                values.append(text)
    values.append(dump(spec.get("values") or {}))
    url = dig(_source(into, source, own.namespace), "spec", "url")
    chart_name = Path(chart.get("chart") or url or source["name"]).name
    name = spec.get("releaseName") or (f"{target}-{own.name}" if target else own.name)
    release = Release(name, target or own.namespace, chart_name, folder, values, parameters)
    steps = spec.get("postRenderers") or ()
    patches = [patch for step in steps for patch in dig(step, "kustomize", "patches") or ()]
    marks = merged(helm_marks(release), labels("helm", own.namespace, own.name))
    into.add(str(own), into.install(release, patches), release.namespace, marks)


def _source(into: Rendering, reference: Json, namespace: str) -> Json:
    return into.find(Name(reference["kind"], reference.get("namespace", namespace), reference["name"]))


def _is_here(into: Rendering, reference: Json, namespace: str) -> bool:
    """The source that bootstrapped the cluster is often not in the repository."""
    if url := dig(_source(into, reference, namespace), "spec", "url"):
        return reference["kind"] != "HelmRepository" and repository_name(url) in into.own_names
    return reference["kind"] != "HelmRepository" and reference["name"] in {"flux-system", *into.own_names}


def _substituted(item: Json, variables: Json) -> Json:
    def value(match: re.Match[str]) -> str:
        """An unknown variable is likely in a Secret, so it is not empty in the cluster."""
        is_escaped, name, default = match.groups()
        return (
            match[0][1:]
            if is_escaped
            else str(variables.get(name, "unknown" if default is None else default))
        )

    is_off = any(
        dig(item, "metadata", where, _SUBSTITUTE) == "disabled" for where in ("labels", "annotations")
    )
    if is_off or "${" not in str(item):
        return item
    return mapping(_VARIABLE.sub(value, dump(item)))
