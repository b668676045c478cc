"""The fix, as text and as commands that a real API server accepts."""

import json
import shlex
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from exporter.advice.decide import decide
from exporter.kube.model import Container, Pod
from exporter.kube.pods import parse_pod
from exporter.kube.surroundings import Surroundings
from exporter.render import commands
from exporter.render.checks import checks
from exporter.workload.facts import Facts, Names, workload_of
from exporter.workload.policy import Policy
from tests.support.lab import run
from tests.support.pods import container, pod, resources
from tests.support.waiting import eventually
from tests.support.workloads import load

ISTIO = {"sidecar.istio.io/status": '{"containers":["istio-proxy"]}'}
APP = container("app", "100m", "200m")
PROXY = container("istio-proxy", "100m", "200m")


def instructions(made, name="app", limit=0.6, *, pod_level=False, cpus=8):
    """For samples that ask for that limit, or for none."""
    parsed = parse_pod(made)
    return for_pod(parsed, Names("", pod=parsed.name, workload=parsed.workload), name, limit, pod_level, cpus)


def for_pod(pod, names, name, limit, pod_level=False, cpus=8):
    container = pod.container(name)
    today = pod.limit_cores if pod_level else container.limit_cores
    needs = {"state": "remove"} if limit is None else {"needs": limit if limit > today else limit / 1.2}
    found = load(0.01, today, cause="shared_limit" if pod_level else None, **needs).assessment
    found = replace(found, rates=found.rates._replace(seconds=60))
    facts = Facts(names=names, assessment=found, pod=pod, container=container, cpus=cpus)
    (change,) = decide([workload_of([facts], Policy(), Surroundings())])
    return SimpleNamespace(
        manifest=commands.snippet(change),
        commands=list(commands.commands(change, names, ["kubectl"])),
        caveats=[each.text for each in checks(change, {})],
    )


def patched(found):
    """What each command patches."""
    return [shlex.split(each.command)[4] for each in found.commands]


def owned_by(kind, api="apps/v1", **metadata):
    owner = {"apiVersion": api, "kind": kind, "name": "web", "controller": True}
    return {"ownerReferences": [owner], **metadata}


def guaranteed(name="app", cpu="200m", **fields):
    amounts = {"cpu": cpu, "memory": "32Mi"}
    return container(name, **fields) | {"resources": {"requests": amounts, "limits": amounts}}


def test_a_guaranteed_pods_request_rises_with_its_limit():
    manifest = instructions(pod("db", guaranteed(), status={"qosClass": "Guaranteed"})).manifest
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
    assert yaml.safe_load(instructions(made, name).manifest)["metadata"]["annotations"][key] == "600m"


@pytest.mark.parametrize(
    ("annotation", "role"),
    [
        ({"inject.istio.io/templates": "gateway"}, "app"),
        ({"inject.istio.io/templates": "gateway, custom"}, "app"),
        ({"proxy.istio.io/overrides": '{"containers":[{"name":"istio-proxy"}]}'}, "sidecar"),
    ],
)
def test_a_gateway_or_a_hand_written_proxy_is_patched_itself(annotation, role):
    made = pod("web", PROXY, metadata=owned_by("StatefulSet", annotations=ISTIO | annotation))
    template = yaml.safe_load(instructions(made, "istio-proxy").manifest)["spec"]["template"]
    assert template == {
        "spec": {"containers": [{"name": "istio-proxy", "resources": resources("100m", "600m")}]}
    }
    assert parse_pod(made).containers[0].role == role


def test_a_proxy_that_istio_made_a_native_sidecar_is_patched_where_it_was_written():
    annotations = {
        "sidecar.istio.io/status": '{"initContainers":["istio-proxy"]}',
        "proxy.istio.io/overrides": '{"containers":[{"name":"istio-proxy"}]}',
    }
    metadata = owned_by("StatefulSet", annotations=annotations)
    made = pod("web", APP, metadata=metadata, initContainers=[PROXY | {"restartPolicy": "Always"}])
    in_place, workload = instructions(made, "istio-proxy").commands
    assert '"initContainers"' in in_place.command
    assert '"containers"' in workload.command


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        (owned_by("StatefulSet", "apps.kruise.io/v1beta1"), "StatefulSet web (apps.kruise.io) owns this pod"),
        (owned_by("CloneSet", "apps.kruise.io/v1alpha1"), "CloneSet web (apps.kruise.io) owns this pod"),
        (
            owned_by("StatefulSet", labels={"managed-by": "prometheus-operator"}),
            "prometheus-operator manages",
        ),
        (owned_by("DaemonSet", labels={"app.kubernetes.io/managed-by": "x-operator"}), "x-operator manages"),
    ],
)
def test_no_command_for_the_wrong_object(metadata, said):
    found = instructions(pod("web-0", APP, metadata=metadata))
    assert patched(found) == ["pod"]
    assert "kind" not in yaml.safe_load(found.manifest)
    assert found.caveats[0].startswith(said)


@pytest.mark.parametrize(
    ("markers", "tool"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"labels": {"helm.sh/chart": "web-1", "argocd.argoproj.io/instance": "shop"}}, "Argo CD"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/StatefulSet:shop/web"}}, "Argo CD"),
    ],
)
def test_a_patch_that_will_be_undone_says_so_and_its_snippet_is_of_the_workloads_kind(markers, tool):
    found = instructions(pod("web-0", APP, metadata=owned_by("StatefulSet", **markers)))
    assert found.caveats[0].startswith(f"{tool} manages this workload, so a patch will be undone")
    manifest = yaml.safe_load(found.manifest)
    assert (manifest["kind"], manifest["metadata"]) == ("StatefulSet", {"name": "web"})
    assert manifest["spec"]["template"]["spec"]["containers"][0]["resources"] == resources("100m", "600m")


@pytest.mark.parametrize(("resource", "restarts"), [("cpu", True), ("memory", False)])
def test_a_resize_that_restarts_says_so(resource, restarts):
    policy = [{"resourceName": resource, "restartPolicy": "RestartContainer"}]
    (resize,) = instructions(pod("web", APP | {"resizePolicy": policy})).commands
    assert ("restarts" in resize.purpose, "in place" in resize.purpose) == (restarts, not restarts)


def test_no_resize_on_exclusive_cpus():
    made = pod("db", guaranteed(cpu="2"), metadata=owned_by("StatefulSet"), status={"qosClass": "Guaranteed"})
    assert patched(instructions(made, limit=3, cpus=2)) == ["statefulset/web"]
    assert patched(instructions(made, limit=3, cpus=8)) == ["pod", "statefulset/web"]


def test_a_static_pod_gets_no_command():
    static = instructions(pod("etcd", APP, metadata={"annotations": {"kubernetes.io/config.mirror": "1"}}))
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
    made_up = Pod("", "", "", "", (Container(path, limit_cores=0.2),))
    (command,) = for_pod(made_up, Names(path, cgroup=path), path, 0.6).commands
    assert shlex.split(command.command) == arguments


def deployment(spec, annotations=None):
    template = {"metadata": {"labels": {"app": "web"}, "annotations": annotations}, "spec": spec}
    return "apps/v1", "Deployment", {"selector": {"matchLabels": {"app": "web"}}, "template": template}


def cron_job(spec):
    job = {"spec": {"template": {"spec": spec | {"restartPolicy": "Never"}}}}
    return "batch/v1", "CronJob", {"schedule": "0 0 1 1 *", "jobTemplate": job}


LIMITED = {"containers": [APP, container("other", "10m", "70m")]}
SIDECAR = {
    "containers": [container()],
    "initContainers": [container("s", "100m", "200m", restartPolicy="Always")],
}
SHARED = {"containers": [container(), container("b")], "resources": resources("100m", "200m")}
POD_MEMORY = {"containers": [APP], "resources": {"limits": {"memory": "64Mi"}}}
INSIDE_A_POD_LIMIT = {"containers": [APP, container("b")], "resources": resources("150m", "300m")}
MESHED = {"containers": [container(), PROXY]}


def stored_limit(stored, name):
    """Of the container, or without a name of the pod."""
    holder = stored["spec"].get("jobTemplate", stored)
    holder = holder["spec"].get("template", holder)
    if annotated := holder.get("metadata", {}).get("annotations", {}).get("sidecar.istio.io/proxyCPULimit"):
        return annotated
    spec = holder["spec"]
    containers = {each["name"]: each for each in (*spec["containers"], *spec.get("initContainers", ()))}
    return (containers[name] if name else spec)["resources"].get("limits", {}).get("cpu")


@pytest.mark.lab
@pytest.mark.parametrize(
    ("workload", "name", "limit", "count"),
    [
        pytest.param(deployment(LIMITED), "app", 0.6, 2, id="burstable"),
        pytest.param(deployment(LIMITED), "app", 0.15, 2, id="lowered"),
        pytest.param(deployment(LIMITED), "app", None, 1, id="removed"),
        pytest.param(deployment({"containers": [guaranteed()]}), "app", 0.6, 2, id="guaranteed"),
        pytest.param(deployment(SIDECAR), "s", 0.6, 2, id="sidecar"),
        pytest.param(deployment(SHARED), None, 0.6, 1, id="pod-level"),
        pytest.param(deployment(POD_MEMORY), "app", 0.6, 1, id="pod-level memory only"),
        pytest.param(deployment(INSIDE_A_POD_LIMIT), "app", 0.6, 1, id="past its pod's limit"),
        pytest.param(deployment(MESHED, ISTIO), "istio-proxy", 0.6, 2, id="meshed"),
        pytest.param(cron_job(LIMITED), "app", 0.6, 2, id="cron job"),
        pytest.param(("v1", "Pod", SHARED), None, 0.6, 1, id="bare, pod-level"),
    ],
)
def test_each_command_sets_the_limit(lab_api, lab_namespace, monkeypatch, workload, name, limit, count):
    monkeypatch.setenv("KUBECONFIG", str(lab_api.kubeconfig))
    api, kind, spec = workload
    # No node takes these pods, so that none is started beside other tests.
    spec = json.loads(json.dumps(spec).replace('"containers"', '"schedulerName": "none", "containers"'))
    lab_namespace.create({"apiVersion": api, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
    if kind == "CronJob":  # named as the controller would, without waiting for its minute
        lab_namespace.kubectl("create", "job", f"web-{int(time.time() / 60)}", "--from=cronjob/web")
    made = eventually(lambda: lab_namespace.get("pods")["items"], 120)[0]
    found = instructions(made, name or "app", limit, pod_level=name is None)
    assert len(found.commands) == count

    for command in found.commands:
        run("bash", "-o", "pipefail", "-c", command.command)
        changed = f"pod/{made['metadata']['name']}" if "resize" in command.command else f"{kind}/web"
        assert stored_limit(lab_namespace.get(changed), name) == (limit and f"{limit * 1000:.0f}m")
