"""A small chart, and the declarations by which Flux and Argo CD install one."""

import textwrap

from tests.support.manifests import autoscaler

AMOUNTS = "{requests: {cpu: 100m}, limits: {cpu: 500m}}"
WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  template:
    spec:
      containers:
        - name: app
          env: [{name: STAGE, value: {{ .Values.stage | quote }}}]
          resources: {{ toJson .Values.server.resources }}
        - name: logs
          resources: {{ toJson .Values.resources }}
"""
_HPA = autoscaler("{{ .Values.scaling.cpuTarget }}", "{{ .Release.Name }}")
# The top-level `resources` are the sidecar's.
DEFAULTS = f"""\
stage: dev
server:
  resources: {AMOUNTS}
resources: {AMOUNTS}
scaling: {{enabled: false, cpuTarget: 70}}
"""
OWN = "server:\n  resources:\n    requests:\n      cpu: 100m # why\n    limits:\n      cpu: 500m\n"


def chart(folder="chart", defaults=DEFAULTS, workload=WORKLOAD, name="service", manifest=""):
    return {
        f"{folder}/Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{manifest}",
        f"{folder}/values.yaml": defaults,
        f"{folder}/templates/workload.yaml": workload,
        f"{folder}/templates/hpa.yaml": "{{ if (.Values.scaling).enabled }}\n" + _HPA + "{{ end }}\n",
    }


def as_planned(text):
    return text.replace("100m", "250m").replace("500m", "900m")


def under(key, text, indent=0):
    """`text` as the value of `key`."""
    return textwrap.indent(f"{key}\n{textwrap.indent(text, '  ')}", " " * indent)


def helm_release(spec="", name="web", source="GitRepository"):
    return f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {name}
  namespace: shop
spec:
  chart:
    spec: {{chart: chart, sourceRef: {{kind: {source}, name: own}}}}
{textwrap.indent(spec, "  ")}"""


def flux_kustomization(path, spec="", name="apps"):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: shop}}
spec:
  path: {path}
  sourceRef: {{kind: GitRepository, name: own}}
{textwrap.indent(spec, "  ")}"""


def application(source, name="web", key="source:"):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {name}
spec:
  destination: {{namespace: shop}}
{under(key, source, 2)}"""
