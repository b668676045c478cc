"""A scene from a seed. Its pods are ones that its cluster would admit today."""

import random
from dataclasses import replace

from exporter.units import format_cores
from tests.support.objects import limit_range
from tests.support.scenes import Container, Node, Scene, Workload

_SHAPES = "burstable", "burstable", "burstable", "unlimited", "guaranteed", "guaranteed", "pod_level", "bare"
_BURSTS = 0.2, 0.4, 0.8, 1.25, 2, 3.15, 5
_POLICIES = [
    {"plan": "off"},
    {"limits": "keep"},
    {"limits": "remove"},
    {"target-delay": "0.15"},
    {"target-latency": "50ms"},
    {"min-request.app": "200m"},
    {"max-request": "600m"},
]


def scene_of(seed):
    rng = random.Random(seed)
    workloads = [_workload(rng, name) for name in ("web", "api", "db")[: rng.randint(1, 3)]]
    scene = Scene(workloads, annotations=_policy(rng), scrape_seconds=60)
    if rng.random() < 0.3:
        scene = replace(scene, nodes=_tight_nodes(rng, scene))
    parts = [part for each in workloads for part in each.containers]
    stated = [side for side in ("request", "limit") if all(getattr(part, side) for part in parts)]
    if stated and rng.random() < 0.5:
        side = rng.choice(stated)
        scene = replace(scene, quota={side: scene.used(side) + rng.choice([0, 0.5, 2, 8])})
    if "limit" in stated and rng.random() < 0.5:
        highest = {"cpu": format_cores(max(part.limit for part in parts) * rng.choice([1, 1.5]))}
        rules = [{"max": highest}, {"min": {"cpu": "50m"}}, {"maxLimitRequestRatio": {"cpu": "4"}}]
        scene = replace(scene, others=[limit_range(**rng.choice(rules))])
    return scene


def _workload(rng, name):
    shape, replicas = rng.choice(_SHAPES), rng.randint(1, 3)
    traits = {"kind": rng.choice(["Deployment", "Deployment", "StatefulSet"]), "replicas": replicas}
    traits[rng.choice(["annotations", "template_annotations"])] = _policy(rng)
    if shape != "bare":
        traits["target"] = rng.choice([None, None, None, 50, 60, 80])
    if shape == "pod_level":
        uses = rng.choice([0.05, 0.1, 0.2])
        own = Container(2 * uses, rng.choice([0.1, 0.4]), 0.5, name=None, bursts=rng.choice([None, 0.8, 2]))
        return Workload(name, [Container(uses), Container(uses, name="log")], pod_level=own, **traits)
    roles = {"app": "app"} | dict(rng.sample([("log", "app"), ("proxy", "sidecar"), ("setup", "init")], 2))
    containers = [
        replace(_container(rng, shape, replicas), name=name, role=role)
        for name, role in list(roles.items())[: rng.randint(1, 3)]
    ]
    return Workload(name, containers, **traits)


def _container(rng, shape, replicas):
    request = rng.choice([0.05, 0.1, 0.25, 0.5])
    limit = request if shape == "guaranteed" else request * rng.choice([2, 4])
    peak = round(limit * rng.choice([0.05, 0.2, 0.4, 0.6, 0.8, 1.3]), 3)
    low = round(peak * rng.uniform(0.1, 0.6), 3)
    changing = [{0: low, 1800: peak}, {0: peak, 1800: low}, {0: low, 1200: peak, 2400: low}]
    uses = rng.choice([peak, peak, [peak] + [low] * (replicas - 1), *changing])
    if shape == "bare":
        return Container(uses)
    if shape == "unlimited":
        return Container(uses, request, waits=rng.choice([0, 0, 0.3]))
    possible = [cores for cores in _BURSTS if cores > 1.2 * peak][:3]
    return Container(uses, request, limit, bursts=rng.choice(possible + [None] * (peak < limit)))


def _policy(rng):
    chosen = rng.choice(_POLICIES) if rng.random() < 0.2 else {}
    return {f"throttlescope/{key}": value for key, value in chosen.items()}


def _tight_nodes(rng, scene):
    largest = max(each.cores("request") for each in scene.workloads)
    least = scene.used("request") / 2 + largest
    return [Node(name, round(least + rng.choice([0.1, 0.5, 2]), 1), cpus=16) for name in "ab"]
