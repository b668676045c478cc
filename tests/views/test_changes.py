"""The fix, as text and as commands that a real API server accepts."""

import json
import shlex

import pytest
import yaml

from exporter.agent.snapshot import Identity
from exporter.kube.pods import parse_pod
from exporter.views import changes
from tests.support.lab import run
from tests.support.pods import container, pod, resources
from tests.support.waiting import eventually

ISTIO = {"sidecar.istio.io/status": '{"containers":["istio-proxy"]}'}


def change(made, name="app", limit=0.6, *, pod_level=False):
    parsed = parse_pod(made)
    identity = Identity("/", parsed, next(each for each in parsed.containers if each.name == name))
    return changes.of_limit(identity, 0.2, limit, pod_level=pod_level)


def guaranteed(name="app", **fields):
    amounts = {"cpu": "200m", "memory": "32Mi"}
    return container(name, **fields) | {"resources": {"requests": amounts, "limits": amounts}}


def test_a_guaranteed_pods_request_rises_with_its_limit():
    manifest = change(pod("db", guaranteed(), status={"qosClass": "Guaranteed"})).manifest
    assert yaml.safe_load(manifest)["spec"]["containers"][0]["resources"] == resources("600m", "600m")


@pytest.mark.parametrize(
    ("name", "annotations", "key"),
    [
        ("istio-proxy", ISTIO, "sidecar.istio.io/proxyCPULimit"),
        ("linkerd-proxy", {"linkerd.io/proxy-version": "1"}, "config.linkerd.io/proxy-cpu-limit"),
    ],
)
def test_an_injected_sidecar_is_set_by_its_meshs_annotation(name, annotations, key):
    made = pod("web", container(name, "100m", "200m"), metadata={"annotations": annotations})
    assert yaml.safe_load(change(made, name).manifest)["metadata"]["annotations"][key] == "600m"


def test_a_static_pod_gets_no_command():
    static = change(
        pod("etcd", container(limit="200m"), metadata={"annotations": {"kubernetes.io/config.mirror": "1"}})
    )
    assert (static.commands, static.caveats) == ([], ["It is a static pod: edit its manifest on the node."])


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        (f"/system.slice/docker-{'a' * 64}.scope", ["docker", "update", "--cpus", "0.6", "a" * 12]),
        (
            "/system.slice/$(id); x.service",
            ["systemctl", "set-property", "--", "$(id); x.service", "CPUQuota=60%"],
        ),
    ],
)
def test_outside_kubernetes(path, arguments):
    (command,) = changes.of_limit(Identity(path), 0.2, 0.6, pod_level=False).commands
    assert shlex.split(command.command) == arguments


def deployment(spec, annotations=None):
    template = {"metadata": {"labels": {"app": "web"}, "annotations": annotations}, "spec": spec}
    return "apps/v1", "Deployment", {"selector": {"matchLabels": {"app": "web"}}, "template": template}


def cron_job(spec):
    job = {"spec": {"template": {"spec": spec | {"restartPolicy": "Never"}}}}
    return "batch/v1", "CronJob", {"schedule": "* * * * *", "jobTemplate": job}


LIMITED = {"containers": [container("app", "100m", "200m"), container("other", "10m", "50m")]}
SIDECAR = {
    "containers": [container()],
    "initContainers": [container("s", "100m", "200m", restartPolicy="Always")],
}
SHARED = {"containers": [container(), container("b")], "resources": resources("100m", "200m")}
MESHED = {"containers": [container(), container("istio-proxy", "100m", "200m")]}


@pytest.mark.lab
@pytest.mark.parametrize(
    ("workload", "name", "limit", "commands"),
    [
        pytest.param(deployment(LIMITED), "app", 0.6, 2, id="burstable"),
        pytest.param(deployment(LIMITED), "app", 0.05, 2, id="below its request"),
        pytest.param(deployment(LIMITED), "app", None, 1, id="removed"),
        pytest.param(deployment({"containers": [guaranteed()]}), "app", 0.6, 2, id="guaranteed"),
        pytest.param(deployment(SIDECAR), "s", 0.6, 2, id="sidecar"),
        pytest.param(deployment(SHARED), "app", 0.6, 1, id="pod-level"),
        pytest.param(deployment(MESHED, ISTIO), "istio-proxy", 0.6, 2, id="meshed"),
        pytest.param(cron_job(LIMITED), "app", 0.6, 2, id="cron job"),
        pytest.param(("v1", "Pod", SHARED), "app", 0.6, 1, id="bare, pod-level"),
    ],
)
def test_each_command_sets_the_limit(lab_api, lab_namespace, monkeypatch, workload, name, limit, commands):
    monkeypatch.setenv("KUBECONFIG", str(lab_api.kubeconfig))
    api, kind, spec = workload
    lab_namespace.create({"apiVersion": api, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
    made = eventually(lambda: lab_namespace.get("pods")["items"], 120)[0]
    found = change(made, name, limit, pod_level="resources" in made["spec"])
    assert len(found.commands) == commands

    for command in found.commands:
        run("bash", "-o", "pipefail", "-c", command.command)
        in_place = "resize" in command.command
        stored = json.dumps(
            lab_namespace.get(f"pod/{made['metadata']['name']}" if in_place else f"{kind}/web")["spec"]
        )
        assert (f'"{limit * 1000:.0f}m"' in stored) if limit else ('"200m"' not in stored)
