"""The tests' Prometheus as a pod on the lab's node, where it scrapes the agent."""

import hashlib
import io
import json
import re
import subprocess
import tarfile
from contextlib import contextmanager

from tests.support.lab import ROOT, run
from tests.support.programs import require

NAMESPACE, POD = "monitoring", "prometheus-0"
_IMAGE = "docker.io/lab/prometheus:1"


@contextmanager
def prometheus_pod(lab, agent):
    """`agent` is the agent's pod. This does not wait for Prometheus to start."""
    importing = [ROOT / "lab" / "lab", "ssh", "ctr", "-n", "k8s.io", "images", "import", "-"]
    subprocess.run(importing, input=_image_archive(), check=True, stdout=subprocess.DEVNULL, timeout=600)
    try:
        lab.kubectl("apply", "--filename=-", input=json.dumps(_manifests(agent)))
        yield
    finally:
        lab.kubectl("delete", "namespace", NAMESPACE, "--wait=false")


def _image_archive():
    """The program and its libraries, in the form that `docker save` writes."""
    program, layer = require("prometheus"), io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as files:
        files.add(program, "prometheus")
        for library in re.findall(r"(/\S+) \(0x", run("ldd", program)):
            files.add(library)
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
    members = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode(),
        "manifest.json": json.dumps(
            [{"Config": "config.json", "RepoTags": [_IMAGE], "Layers": ["layer.tar"]}]
        ).encode(),
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as files:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            files.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def _manifests(agent):
    labels = {"app.kubernetes.io/name": "prometheus"}
    target = {"targets": [f"{agent['status']['podIP']}:9737"]}
    job = {
        "job_name": "throttlescope",
        "scrape_interval": "10s",
        "honor_labels": True,
        "static_configs": [target],
    }
    container = {
        "name": "prometheus",
        "image": _IMAGE,
        "imagePullPolicy": "Never",
        "command": ["/prometheus", "--config.file=/config/prometheus.json", "--storage.tsdb.path=/data"],
        "ports": [{"name": "web", "containerPort": 9090}],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}, {"name": "data", "mountPath": "/data"}],
    }
    pod = {
        "automountServiceAccountToken": False,
        "serviceAccountName": "prometheus",
        "terminationGracePeriodSeconds": 0,
        "containers": [container],
        "volumes": [
            {"name": "config", "configMap": {"name": "prometheus"}},
            {"name": "data", "emptyDir": {}},
        ],
    }

    def manifest(kind, name="prometheus", **fields):
        metadata = {"name": name, "namespace": NAMESPACE, "labels": labels}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}

    items = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        manifest("ServiceAccount"),
        manifest("ConfigMap", data={"prometheus.json": json.dumps({"scrape_configs": [job]})}),
        manifest(
            "Service",
            spec={"clusterIP": "None", "selector": labels, "ports": [{"port": 80, "targetPort": "web"}]},
        ),
        manifest("Pod", POD, spec=pod),
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}
