"""How the time of `recommend --write` grows with the number of releases.

Two made-up repositories go through the judge of `benchmarks.repository`. Their releases are, in equal
parts, HelmReleases of a chart on disk, those of a remote chart, and Applications from one values file.
"""

import sys
import tempfile
from pathlib import Path

import click
import yaml

from benchmarks.repository.documents import Json
from benchmarks.repository.entries import Entry
from benchmarks.repository.judge import judge
from benchmarks.repository.result import Run
from benchmarks.targets import Targets

URL = "https://git.example.com/shop/releases"
CLUSTER = "clusters/prod"
RELEASES_IN_A_NAMESPACE = 10

_DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}
          resources: {{- toYaml .Values.server.resources | nindent 12 }}
"""
_APPLICATIONS = """\
{{- range .Values.applications }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ .name }}
spec:
  source:
    repoURL: {{ $.Values.repository }}
    path: charts/service
    helm:
      values: | {{- toYaml .values | nindent 8 }}
  destination:
    server: https://kubernetes.default.svc
    namespace: {{ .namespace }}
{{- end }}
"""


def files(releases: int) -> dict[str, str | Json]:
    made: dict[str, str | Json] = {
        "charts/service/Chart.yaml": {"apiVersion": "v2", "name": "service", "version": "1.0.0"},
        "charts/service/values.yaml": {"image": "service:1"} | _amounts(100),
        "charts/service/templates/deployment.yaml": _DEPLOYMENT,
        "charts/applications/Chart.yaml": {"apiVersion": "v2", "name": "applications", "version": "1.0.0"},
        "charts/applications/templates/applications.yaml": _APPLICATIONS,
    }
    applications = []
    for number in range(releases):
        name, namespace = f"web-{number}", f"team-{number // RELEASES_IN_A_NAMESPACE}"
        is_remote, is_application = number % 3 == 1, number % 3 == 2
        takes_the_default = not is_remote and number % 2
        values = {"image": f"{name}:1"} | ({} if takes_the_default else _amounts(100 + number % 20 * 10))
        if is_application:
            applications.append({"name": name, "namespace": namespace, "values": values})
        else:
            made[f"apps/{namespace}/{name}.yaml"] = _helm_release(
                name, namespace, values, is_remote=is_remote
            )
            made[f"{CLUSTER}/{namespace}.yaml"] = _kustomization(namespace, f"./apps/{namespace}")
    made["charts/applications/values-prod.yaml"] = {"repository": URL, "applications": applications}
    source = {"repoURL": URL, "path": "charts/applications", "helm": {"valueFiles": ["values-prod.yaml"]}}
    root = {
        "source": source,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "argocd"},
    }
    for file, api, kind, name, namespace, spec in (
        ("root", "argoproj.io/v1alpha1", "Application", "root", "argocd", root),
        ("git", "source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-system", {"url": URL}),
    ):
        made[f"{CLUSTER}/{file}.yaml"] = _manifest(api, kind, name, namespace, spec)
    return made


def _amounts(millicores: int) -> Json:
    return {"server": {"resources": {"requests": {"cpu": f"{millicores}m"}, "limits": {"cpu": "1"}}}}


def _manifest(api: str, kind: str, name: str, namespace: str, spec: Json) -> Json:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def _kustomization(name: str, path: str) -> Json:
    spec = {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    return _manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec)


def _helm_release(name: str, namespace: str, values: Json, *, is_remote: bool) -> Json:
    kind, source = ("HelmRepository", "vendor") if is_remote else ("GitRepository", "flux-system")
    reference = {"kind": kind, "name": source, "namespace": "flux-system"}
    chart = {"chart": "bought" if is_remote else "./charts/service", "sourceRef": reference}
    spec = {"chart": {"spec": chart}, "values": values}
    return _manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec)


def judged(releases: int, targets: Targets) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Path(scratch, "releases")
        for name, content in files(releases).items():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
            (checkout / name).write_text(text)
        result = judge(checkout, URL, Entry(CLUSTER))
    assert result.workloads == releases, result.not_rendered
    result.show(targets)  # a run that edits little would be quick at any size
    print()
    return result.runs[-1]


@click.command(help=__doc__)
@click.option("--releases", default=20, help="In the smaller repository. The larger has ten times as many.")
def main(releases: int) -> None:
    targets = Targets()
    few, many = (judged(count, targets) for count in (releases, 10 * releases))
    targets.beside(f"{10 * releases} releases, beside {releases}", many.seconds, few.seconds, target=12)
    sys.exit(targets.finish("releases"))


if __name__ == "__main__":
    main()
