"""Deploys as Argo CD would."""

from pathlib import Path

from benchmarks.repository.builds import BuildError, Release
from benchmarks.repository.documents import Json, dig, dump
from benchmarks.repository.rendering import Rendering, name_of, repository_name


def sources_of(application: Json) -> list[Json]:
    return list(dig(application, "spec", "sources") or [dig(application, "spec", "source") or {}])


def sync_application(into: Rendering, item: Json) -> None:
    own, namespace = name_of(item), dig(item, "spec", "destination", "namespace") or "default"
    for source in sources_of(item):
        for each in _objects(into, source, own.name, namespace):
            group, metadata = each.get("apiVersion", "").rpartition("/")[0], each["metadata"]
            where = f"{metadata.get('namespace') or namespace}/{metadata['name']}"
            tracking = {"argocd.argoproj.io/tracking-id": f"{own.name}:{group}/{each['kind']}:{where}"}
            into.add(str(own), [each], namespace, {"annotations": tracking})


def _objects(into: Rendering, source: Json, application: str, namespace: str) -> list[Json]:
    if not (source.get("chart") or source.get("path")):  # it only lends its files to another source
        return []
    is_here = not source.get("chart") and repository_name(source.get("repoURL") or "") in into.own_names
    folder = into.path(source["path"].lstrip("/")) if is_here else None
    if folder and not (folder / "Chart.yaml").exists():
        options = source.get("kustomize") or {}
        settings = {key: options.get(key) for key in ("patches", "namespace", "namePrefix", "nameSuffix")}
        settings["components"] = [into.path(folder, each) for each in options.get("components") or ()]
        return into.build(folder, settings, recurse=bool(dig(source, "directory", "recurse")))
    if not (folder or source.get("chart") or source.get("helm")):
        raise BuildError("its source is another repository")

    helm, values = source.get("helm") or {}, []
    for file in helm.get("valueFiles") or ():
        start = into.root if file.startswith(("$", "/")) else folder
        name = file.partition("/")[2] if file.startswith(("$", "/")) else file
        if start and ((start / name).exists() or not helm.get("ignoreMissingValueFiles")):
            values.append(into.path(start, name).read_text())
    values.append(dump(helm["valuesObject"]) if helm.get("valuesObject") else helm.get("values") or "")
    parameters = {each["name"]: str(each.get("value", "")) for each in helm.get("parameters") or ()}
    chart = Path(source.get("chart") or source["path"]).name
    release = Release(helm.get("releaseName") or application, namespace, chart, folder, values, parameters)
    return into.install(release)
