"""A new limit or request as a manifest snippet, and as commands that the API server accepts."""

import json
import math
import shlex
from dataclasses import dataclass, field

import yaml

from exporter.agent.snapshot import Identity
from exporter.cgroup.paths import classify
from exporter.kube.model import Container, Json, Pod
from exporter.units import format_cores

# The way from each kind's top to its pod template. Other kinds have one that is fixed, or unknown to us.
_TEMPLATES = {
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "DeploymentConfig"),
        ("spec", "template"),
    ),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
}
_MESH_ANNOTATIONS = {
    "istio": {"requests": "sidecar.istio.io/proxyCPU", "limits": "sidecar.istio.io/proxyCPULimit"},
    "linkerd": {
        "requests": "config.linkerd.io/proxy-cpu-request",
        "limits": "config.linkerd.io/proxy-cpu-limit",
    },
}

Amounts = dict[str, float | None]  # by "requests" and "limits"; None removes one


@dataclass(frozen=True)
class Command:
    purpose: str
    command: str


@dataclass
class Change:
    manifest: str | None = None
    commands: list[Command] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def of_limit(identity: Identity, today: float, limit: float | None, *, pod_level: bool) -> Change:
    _, pod, container = identity
    if pod is None:
        on_a_node = identity.path.startswith("/")
        return _of_cgroup(identity.path, limit, pod_level) if on_a_node else _of_trace(limit, pod_level)
    guaranteed = pod.qos == "Guaranteed"
    if pod_level or container is None:
        if pod.limit_cores is None:
            return Change(caveats=["That limit is the sum of its containers': change theirs."])
        change = _in_pod(pod, None, {}, _amounts(pod.request_cores, limit, guaranteed))
    else:
        own, of_pod = _amounts(container.request_cores, limit, guaranteed), Amounts()
        if pod.limit_cores and limit and limit > today:  # a container may not outgrow its pod
            of_pod = _amounts(pod.request_cores, pod.limit_cores + limit - today, guaranteed)
        change = _in_pod(pod, container, own, of_pod)
    if guaranteed:
        moves = "The pod is Guaranteed, so its request moves too, and with it an HPA's percentage."
        change.caveats.append(moves if limit else "The pod then stops being Guaranteed.")
    return change


def of_request(pod: Pod, container: Container, request: float) -> Change:
    return _in_pod(pod, container, {"requests": request}, {})


def _amounts(request: float | None, limit: float | None, guaranteed: bool) -> Amounts:
    """The request is always stated: left out of a manifest, it would follow the limit."""
    if request is None:
        return {"limits": limit}
    if limit and guaranteed:
        request = limit
    elif limit and request >= limit:
        request = limit - 0.001  # equal amounts could change the pod's class, which a resize refuses
    return {"requests": request, "limits": limit}


def _resources(amounts: Amounts) -> Json:
    return {side: {"cpu": None if cores is None else format_cores(cores)} for side, cores in amounts.items()}


def _in_pod(pod: Pod, container: Container | None, own: Amounts, of_pod: Amounts) -> Change:
    spec: Json = {"resources": _resources(of_pod)} if of_pod else {}
    if container:
        spec[container.listed_in] = [{"name": container.name, "resources": _resources(own)}]
    template: Json = {"spec": spec}
    change = Change()
    if container and container.mesh:  # the injector would overwrite anything else
        names = _MESH_ANNOTATIONS[container.mesh]
        template = {"metadata": {"annotations": {names[s]: format_cores(c) for s, c in own.items() if c}}}
        template |= {"spec": {"resources": spec["resources"]}} if of_pod else {}
        if container.mesh == "istio":
            change.caveats.append(
                "Istio can drop its other defaults with these: set proxyMemory and proxyMemoryLimit too."
            )
    change.manifest = _yaml(template)
    if pod.static:
        change.caveats.append("It is a static pod: edit its manifest on the node.")
        return change

    kubectl, removes = ["kubectl", "-n", pod.namespace], None in (*own.values(), *of_pod.values())
    resizable = container and container.role in ("app", "sidecar") and pod.qos != "BestEffort"
    if resizable and not (removes or pod.limit_cores or pod.request_cores):
        resize = [*kubectl, "patch", "pod", pod.name, "--subresource=resize", "-p", _json({"spec": spec})]
        change.commands.append(Command("This pod, in place (Kubernetes 1.33 or later)", shlex.join(resize)))
    if path := _TEMPLATES.get(pod.workload_kind):
        workload = f"{pod.workload_kind.lower()}/{pod.workload}"
        for key in reversed(path):
            template = {key: template}
        edit = [*kubectl, "patch", workload, "-p", _json(template)]
        change.commands.append(Command(f"Every new pod of the {pod.workload_kind}", shlex.join(edit)))
    elif pod.workload_kind != "Pod":
        change.caveats.append(f"To keep it, change the pod template of {pod.workload_kind} {pod.workload}.")
    elif not change.commands:
        patched = [
            *kubectl,
            "patch",
            "pod",
            pod.name,
            "--dry-run=client",
            "-o",
            "json",
            "-p",
            _json({"spec": spec}),
        ]
        replace = f"{shlex.join(patched)} | kubectl replace --force -f -"
        change.commands.append(Command("This deletes the pod and creates it again", replace))
    return change


def _of_trace(limit: float | None, pod_level: bool) -> Change:
    """A trace holds no pod, so the names are left for the user."""
    resources = {"resources": _resources({"limits": limit})}
    spec = resources if pod_level else {"containers": [{"name": "CONTAINER", **resources}]}
    edit = ["kubectl", "patch", "deployment/NAME", "-p", _json({"spec": {"template": {"spec": spec}}})]
    return Change(_yaml({"spec": spec}), [Command("With your names filled in", shlex.join(edit))])


def _of_cgroup(path: str, limit: float | None, of_parent: bool) -> Change:
    place, name = classify(path), path.rpartition("/")[2]
    if of_parent or place.pod_uid:
        return Change()
    if place.container_id and limit:
        engine = next(
            (e for key, e in (("libpod", "podman"), ("nerdctl", "nerdctl")) if key in name), "docker"
        )
        command = [engine, "update", "--cpus", f"{limit:g}", place.container_id[:12]]
    elif name.endswith((".service", ".scope", ".slice")):
        command = [
            "systemctl",
            "set-property",
            "--",
            name,
            f"CPUQuota={f'{math.ceil(limit * 100 - 1e-6)}%' if limit else ''}",
        ]
    else:
        return Change()
    return Change(commands=[Command("On the machine", shlex.join(command))])


def _json(patch: Json) -> str:
    return json.dumps(patch, separators=(",", ":"))


def _yaml(snippet: Json) -> str:
    text = yaml.safe_dump(
        snippet, sort_keys=False, default_flow_style=False if "metadata" in snippet else None
    )
    return text.replace("{cpu: null}", "{}  # no cpu").rstrip()
