"""Seeded situations for an HPA, each as Kubernetes objects, as metrics, and as the agents' history."""

import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from exporter.kube.autoscalers import Hpa
from tests.support.history import container
from tests.support.objects import cpu, external, hpa
from tests.support.workloads import sized, together, workload

# Phase, readiness, and the minutes since it started and since its readiness changed.
STATES = {
    "ready": ("Running", True, 60, 59),
    "unmeasured": ("Running", True, 60, 59),
    "terminating": ("Running", True, 60, 59),
    "once ready": ("Running", False, 60, 10),
    "never ready": ("Running", False, 60, 60),
    "young": ("Running", False, 0, 0),
    "pending": ("Pending", False, 0, 0),
}
MEMORY = {
    "type": "Resource",
    "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "70M"}},
}
ANY_STEP = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 999, "periodSeconds": 1}]}


@dataclass
class Case:
    name: str
    requests: dict  # in millicores, by container; `proxy` is a native sidecar
    pods: list  # of a state, and the usage by container
    metrics: list
    queues: dict = field(default_factory=dict)
    tolerances: tuple = ()

    @property
    def replicas(self):
        return sum(state != "terminating" for state, _ in self.pods)

    def named_pods(self):
        return [(f"{self.name}-{number}", *pod) for number, pod in enumerate(self.pods)]

    def template(self):
        def spec(name):
            request = self.requests[name]
            return {
                "name": name,
                "image": "none",
                "resources": {"requests": {"cpu": f"{request}m"} if request else {}},
            }

        sidecars = [spec("proxy") | {"restartPolicy": "Always"}] if "proxy" in self.requests else []
        setup = {"name": "setup", "image": "none", "resources": {"requests": {"cpu": "3"}}}
        apps = [spec(name) for name in self.requests if name != "proxy"]
        pod = {"schedulerName": "nobody", "containers": apps, "initContainers": [setup, *sidecars]}
        return {"metadata": {"labels": {"case": self.name}}, "spec": pod}

    def autoscaler(self):
        behavior = {"scaleDown": ANY_STEP, "scaleUp": ANY_STEP}
        for way, tolerance in zip(behavior, self.tolerances, strict=False):
            behavior[way] = ANY_STEP | {"tolerance": tolerance}
        return hpa(self.name, *self.metrics, kind="ReplicaSet", maxReplicas=999, behavior=behavior)

    def usage(self):
        return {
            name: {each: {"cpu": f"{used}m", "memory": "100M"} for each, used in usage.items()}
            for name, state, usage in self.named_pods()
            if state not in ("unmeasured", "pending")
        }

    def add_to(self, history, namespace):
        labels = {"namespace": namespace, "workload_kind": "ReplicaSet"}
        for name, state, usage in self.named_pods():
            if state == "pending":  # no agent sees it
                continue
            containers = {
                each: container(used / 1000, self.requests[each] and self.requests[each] / 1000)
                for each, used in usage.items()
            }
            life = (history.seconds, history.seconds) if state == "unmeasured" else None
            ready = int(state in ("ready", "unmeasured"))
            history.pod(self.name, containers, name=name, labels=labels, life=life, ready=ready)


def status_of(state):
    phase, ready, *minutes = STATES[state]
    started, changed = (
        f"{datetime.now(UTC) - timedelta(minutes=each):%Y-%m-%dT%H:%M:%SZ}" for each in minutes
    )
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": changed}
    return {"phase": phase, "startTime": started, "conditions": [condition]}


def seeded(number):
    chance, name = random.Random(number), f"case-{number}"
    requests = {"app": chance.choice([100, 250, 330, 1000])}
    for other in ("logs", "proxy"):
        if chance.random() < 0.4:
            requests[other] = chance.choice([10, 50, 100, 100, 200, None])
    target = chance.choice([35, 50, 60, 70, 80, 120])
    # Every third is at the edge of the tolerance, where the rounding decides.
    edge = number % 3 == 0
    load = chance.choice([0.89, 0.9, 1.1, 1.11]) if edge else chance.choice([0.2, 0.5, 0.8, 1.2, 1.6, 3])
    states = ["ready"] * chance.randint(1, 4) + chance.choices(
        list(STATES), k=0 if edge else chance.randint(0, 4)
    )

    def usage():
        share = load * target / 100 * (1 if edge else chance.uniform(0.7, 1.3))
        return {each: round((request or 20) * share) for each, request in requests.items()}

    average = {"type": "AverageValue", "averageValue": f"{requests['app'] * target // 100}m"}
    choices = [
        [cpu(target)],
        [cpu(target, chance.choice(list(requests)))],
        [cpu(target)],
        [{"type": "Resource", "resource": {"name": "cpu", "target": average}}],
        [cpu(target), cpu(target + 20, "app")],
        [external(f"{name}-a", averageValue="50"), external(f"{name}-b", averageValue="50")],
        [cpu(target), external(f"{name}-a", value="200")],
        [cpu(target), MEMORY],
    ]
    queues = {f"{name}-{each}": chance.choice([20, 100, 215, 350, 500]) for each in "ab"}
    tolerances = (chance.choice(["0.05", "0.3"]), chance.choice(["0", "0.25"])) if number % 5 == 0 else ()
    return Case(
        name, requests, [(state, usage()) for state in states], choices[number % 8], queues, tolerances
    )


def resized(case):
    """The same usage before and after the change that `recommend` makes, if it moves the HPA's target."""
    autoscaler = Hpa.model_validate(case.autoscaler())
    metric, *others = autoscaler.metrics
    if others or not metric.is_cpu_percent or None in case.requests.values():
        return None
    usage, replicas = case.pods[0][1], len(case.pods)
    containers = (sized(used / 1000, case.requests[name] / 1000, name=name) for name, used in usage.items())
    change = together(workload(*containers, replicas=replicas, around=[case.autoscaler()]))["web"]
    if not (moved := change.scalings[0].moved):
        return None
    requests = {name: round(1000 * each.proposed.request_cores) for name, each in change.sizings.items()}
    before = replace(case, name=f"{case.name}-before", pods=[("ready", usage)] * replicas)
    metrics = [cpu(moved[metric], metric.container)]
    return before, replace(before, name=f"{case.name}-after", requests=requests, metrics=metrics)
