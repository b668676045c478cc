"""Folders of manifests, and edits of them."""

import subprocess

import yaml

from exporter.gitops import transaction
from exporter.gitops.rewrite import rewrite
from exporter.kube.fields import FieldEdit, Item, ObjectEdit, ObjectName
from tests.support.programs import require

WEB = ObjectName("Deployment", "shop", "web")
RESOURCES = ("spec", "template", "spec", "containers", Item.named("app"), "resources")


def resize(request="250m", limit="900m", target=WEB):
    """Of a container that has 100m and 500m."""
    return ObjectEdit(
        target,
        (
            FieldEdit((*RESOURCES, "requests", "cpu"), "100m", request),
            FieldEdit((*RESOURCES, "limits", "cpu"), "500m", limit),
        ),
    )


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


def write(path, *group, known=()):
    """Applies one group of edits, and gives its outcome."""
    result = rewrite(path, [group], {*known, *(edit.name for edit in group)})
    transaction.replace_all(path, result.texts)
    return result.outcomes[group[0].name]


def kustomize(folder):
    """What the real Kustomize builds, by kind, namespace and name."""
    done = subprocess.run([require("kubectl"), "kustomize", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each
        for each in yaml.safe_load_all(done.stdout)
    }
