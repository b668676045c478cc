"""Folders of manifests, and edits of them."""

import subprocess
from contextlib import nullcontext

import yaml

from exporter.gitops import transaction
from exporter.gitops.candidates import InCluster
from exporter.gitops.rewrite import Rewriter
from exporter.kube.fields import FieldEdit, Item, ObjectEdit, ObjectName
from exporter.kube.live import parse_live
from tests.support.programs import require

WEB = ObjectName("Deployment", "shop", "web")
PLANNED = {"requests": "250m", "limits": "900m"}
TODAY = {"requests": "100m", "limits": "500m"}


def resize(request="250m", limit="900m", target=WEB, container="app", today=("100m", "500m")):
    resources = ("spec", "template", "spec", "containers", Item.named(container), "resources")
    return ObjectEdit(
        target,
        (
            FieldEdit((*resources, "requests", "cpu"), today[0], request),
            FieldEdit((*resources, "limits", "cpu"), today[1], limit),
        ),
    )


def retarget(percent=60, today=70):
    metric = Item((("resource.name", "cpu"), ("resource.container", None)))
    path = ("spec", "metrics", metric, "resource", "target", "averageUtilization")
    return ObjectEdit(WEB._replace(kind="HorizontalPodAutoscaler"), (FieldEdit(path, today, percent),))


def autoscaler(target=70, name="web"):
    return f"""\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {name}
spec:
  scaleTargetRef:
    kind: Deployment
    name: {name}
  metrics:
    - {{type: Resource, resource: {{name: memory, target: {{type: Utilization, averageUtilization: 70}}}}}}
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: {target}
"""


def deployment(resources="{requests: {cpu: 100m}, limits: {cpu: 500m}}", namespace="shop", name="web"):
    where = f"\n  namespace: {namespace}" if namespace else ""
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}{where}
spec:
  template:
    spec:
      containers:
        - name: app
          resources: {resources}
"""


def save(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes().decode(errors="replace") for path in paths}


def rewrite(path, groups, known=(), live=(), deployed_from=None):
    """`live` are the objects that the API server has."""
    objects = {each.name: each for each in (parse_live(each["kind"], each) for each in live)}
    names = {*known, *objects, *(edit.name for group in groups for edit in group)}
    cluster, silent = InCluster(names, objects), lambda *_: nullcontext(lambda _: None)
    return Rewriter(path, groups, cluster, [deployed_from] if deployed_from else [], silent).rewrite(
        group[0].name for group in groups
    )


def write(path, *group, **more):
    """Applies one group of edits, and gives its outcome."""
    result = rewrite(path, [group], **more)
    transaction.replace_all(path, result.texts)
    return result.outcomes[group[0].name]


def kustomize(folder):
    """What the real Kustomize builds, by kind, namespace and name."""
    return {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each
        for each in _objects("kubectl", "kustomize", folder)
    }


def helm(chart, *values_files, release="web", namespace="shop"):
    """What the real Helm builds, as it is in the cluster after `helm install`."""
    options = (f"--values={each}" for each in values_files)
    installed = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    objects = _objects("helm", "template", release, chart, f"--namespace={namespace}", *options)
    return [deployed(each, namespace, annotations=installed) for each in objects]


def deployed(manifest, namespace="shop", labels=None, annotations=None):
    found = yaml.safe_load(manifest) if isinstance(manifest, str) else manifest
    own = found["metadata"]
    added = {
        "labels": own.get("labels", {}) | (labels or {}),
        "annotations": own.get("annotations", {}) | (annotations or {}),
    }
    return found | {"metadata": own | {"namespace": namespace} | added}


def by_flux(manifest, kind, name):
    group = {"HelmRelease": "helm", "Kustomization": "kustomize"}[kind] + ".toolkit.fluxcd.io"
    return deployed(manifest, labels={f"{group}/name": name, f"{group}/namespace": "shop"})


def by_argo(manifest, application):
    found = deployed(manifest)
    tracked = f"{application}:apps/{found['kind']}:shop/{found['metadata']['name']}"
    return found | {
        "metadata": found["metadata"] | {"annotations": {"argocd.argoproj.io/tracking-id": tracked}}
    }


def cpu_of(workload, container="app"):
    [found] = (
        each for each in workload["spec"]["template"]["spec"]["containers"] if each["name"] == container
    )
    return {side: amounts["cpu"] for side, amounts in found["resources"].items() if "cpu" in amounts}


def changed(folder, before):
    """The files that are no longer as in `before`."""
    return {name: text for name, text in contents(folder).items() if before.get(name) != text}


def _objects(program, *arguments):
    done = subprocess.run([require(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))
