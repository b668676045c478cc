"""A made-up cluster that runs a rendering, with a history in which every workload should change."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.repository.documents import (
    Json,
    containers_of,
    cpu_of,
    cpu_targets,
    deployer_kind,
    dig,
    merged,
    template_of,
)
from benchmarks.repository.rendering import Name, Rendering, name_of
from exporter.analysis.model.curve import GRID
from exporter.units import format_cores
from tests.support import history, objects, pods, scenes
from tests.support.cluster import Cluster

HPA = "HorizontalPodAutoscaler"
_SECONDS, _SCRAPE_SECONDS = 1800, 60
_NODE = scenes.Node("a", allocatable=10_000, cpus=256)  # room must hold back no change
_PLACEMENT = ("nodeSelector", "nodeName", "affinity", "topologySpreadConstraints")


@contextmanager
def served(rendering: Rendering, folder: Path) -> Iterator[list[str]]:
    """Yields the options with which a command reads it."""
    past, items = history.History(_SECONDS, _SCRAPE_SECONDS), [_node(rendering)]
    hpas = {
        _target(item): item
        for item in (rendering.find(each) for each in rendering.places if each.kind == HPA)
    }
    for name, item in rendering.workloads.items():
        replicas, chance_to_fall = 1, 0.5
        if name in hpas:
            hpa = _in_version_2(hpas[name])
            replicas = int(hpa["spec"].get("minReplicas") or 1)
            items.append(hpa | {"status": {"currentReplicas": replicas}})
            # A target moves against its request, and the plan keeps it from 50% to 90%.
            chance_to_fall = any(holder[key] < 65 for _, holder, key in cpu_targets(hpa))
        items += _running(_as_stored(item), replicas, chance_to_fall, past)
    items += filter(deployer_kind, map(rendering.find, rendering.places))
    for namespace in sorted({each.namespace for each in rendering.workloads}):
        items.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    reserved = sum(
        cpu_of(each)[0] or 0 for pod in items if pod["kind"] == "Pod" for each in pod["spec"]["containers"]
    )
    past.node(_NODE.name, _NODE.allocatable, reserved, reserved / 2)

    cluster = Cluster(folder)
    try:
        cluster.put(*items)
        with past.served(folder) as prometheus:
            where = f"--prometheus={prometheus.url}", f"--kubeconfig={cluster.kubeconfig}"
            yield [*where, f"--window={_SECONDS}s", f"--end={past.end}"]
    finally:
        cluster.stop()


def qos_of(item: Json) -> str:
    blocks = [each.get("resources") for each in containers_of(item)]
    amounts = [
        (dig(block, "requests", name), dig(block, "limits", name))
        for block in blocks
        for name in ("cpu", "memory")
    ]
    if not any(request or limit for request, limit in amounts):
        return "BestEffort"
    memory_is_tied = all(limit and request in (None, limit) for request, limit in amounts[1::2])
    cpu_is_tied = all(limit and request == limit for request, limit in map(cpu_of, containers_of(item)))
    return "Guaranteed" if memory_is_tied and cpu_is_tied else "Burstable"


def _node(rendering: Rendering) -> Json:
    """It has plenty of all that a container asks for, such as devices."""
    containers = (each for item in rendering.workloads.values() for each in containers_of(item))
    asked = {name for each in containers for name in dig(each, "resources", "limits") or ()}
    plenty = dict.fromkeys(asked - {"cpu"} | {"pods"}, "100000") | {"memory": "100Ti"}
    return merged(_NODE.manifest(), {"status": {"allocatable": plenty, "capacity": plenty}})


def _target(hpa: Json) -> Name:
    target = dig(hpa, "spec", "scaleTargetRef") or {}
    return Name(target.get("kind", ""), hpa["metadata"]["namespace"], target.get("name", ""))


def _in_version_2(hpa: Json) -> Json:
    spec = dict(hpa["spec"])
    spec["metrics"] = spec.get("metrics") or [objects.cpu(spec.pop("targetCPUUtilizationPercentage", 80))]
    return hpa | {"apiVersion": "autoscaling/v2", "spec": spec}


def _as_stored(item: Json) -> Json:
    """The API server drops nulls, and turns amounts into strings."""
    text = json.dumps({key: value for key, value in item.items() if key != "isMadeUp"})
    stored: Json = json.loads(
        text, object_hook=lambda pairs: {k: v for k, v in pairs.items() if v is not None}
    )
    for key in _PLACEMENT:
        template_of(stored)["spec"].pop(key, None)
    for container in containers_of(stored):
        for side, cores in zip(("requests", "limits"), cpu_of(container), strict=True):
            amounts = dig(container, "resources", side) or {}
            amounts |= {name: str(amount) for name, amount in amounts.items()}
            if amounts.pop("cpu", None) and cores is not None:
                amounts["cpu"] = format_cores(cores)
    return stored


def _running(item: Json, replicas: int, chance_to_fall: float, past: history.History) -> Iterator[Json]:
    """Yields the workload and its pods, and adds those to the history."""
    own, template, qos = name_of(item), template_of(item), qos_of(item)
    yield item if own.kind in ("DaemonSet", "CronJob") else merged(item, {"spec": {"replicas": replicas}})

    created, spec = int(time.time()), json.loads(json.dumps(template["spec"]))
    metadata = merged(
        template.get("metadata") or {},
        {"creationTimestamp": datetime.fromtimestamp(created, UTC).isoformat()},
    )
    owner = {"apiVersion": item["apiVersion"], "kind": own.kind, "name": own.name, "controller": True}
    if own.kind in ("Deployment", "Rollout"):
        label = "pod-template-hash" if own.kind == "Deployment" else "rollouts-pod-template-hash"
        metadata = merged(metadata, {"labels": {label: "7d9f"}})
        owner |= {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{own.name}-7d9f"}
    elif own.kind == "CronJob":
        owner |= {"kind": "Job", "name": f"{own.name}-{created // 60}"}
    metadata = {key: value for key, value in metadata.items() if key not in ("name", "namespace")}

    inits = spec.get("initContainers", ())
    for each in (*spec["containers"], *inits):
        block = each.setdefault("resources", {})
        block["requests"] = block.get("limits", {}) | block.get("requests", {})
    sidecars = [each for each in inits if each.get("restartPolicy") == "Always"]
    series = {each["name"]: _series(own, each, "app", chance_to_fall) for each in spec["containers"]}
    series |= {each["name"]: _series(own, each, "sidecar", chance_to_fall) for each in sidecars}
    labels = {"namespace": own.namespace, "node": _NODE.name, "workload_kind": own.kind}
    for number in range(replicas):
        name = f"{owner['name']}-{number}"
        past.pod(own.name, series, name=name, qos=qos, labels=labels)
        pod = pods.pod(
            name,
            namespace=own.namespace,
            metadata=metadata | {"ownerReferences": [owner]},
            status={"qosClass": qos},
            nodeName=_NODE.name,
            **spec,
        )
        for each in inits:
            if each not in sidecars:
                pods.status_of(pod, each["name"])["state"] = {"terminated": {"exitCode": 0}}
        yield pod


def _series(workload: Name, container: Json, role: str, chance_to_fall: float) -> Json:
    """Its use is far from its request. Half of the limits stall, as do all that leave the request no room."""
    chance, (request, limit) = random.Random(f"{workload} {container['name']}"), cpu_of(container)
    uses = (request or 0) * chance.uniform(1.4, 2) + chance.uniform(0.02, 0.2)
    if request and request >= 0.1 and chance.random() < chance_to_fall:
        uses = request * chance.uniform(0.2, 0.5)
    bursts = None
    if limit and (max(uses, request or 0) > 0.7 * limit or chance.random() < 0.5):
        uses = min(uses, limit * chance.uniform(0.5, 0.7))
        wanted = limit * chance.uniform(2, 4)
        bursts = next((each for each in GRID if each >= wanted), None)
    sources = {"request_source": request, "limit_source": limit}
    info = {"role": role} | {label: "container" if cores else "none" for label, cores in sources.items()}
    load = scenes.Container(round(uses, 4), request, limit or None, bursts=bursts).series(0, 0)
    return dict(history.container(None, request or None, limit or None, info=info, cpus=_NODE.cpus) | load)
