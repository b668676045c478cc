"""A made-up cluster, described once: its history and its API objects, which therefore agree.

Amounts are in cores, and seconds count from the history's start. Each scene is a cluster of its own in
Prometheus, so that many can share one server.
"""

import json
import math
import time
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from exporter.analysis.counters.cause import diagnose
from exporter.analysis.counters.rates import Rates
from exporter.analysis.model import sums
from exporter.units import format_cores
from tests.support import history, objects, pods
from tests.support.history import HOUR, History
from tests.support.kubelet import Counted, Kubelet

NAMESPACE = "shop"
_APIS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet"), "apps/v1"),
    "CronJob": "batch/v1",
    "Rollout": "argoproj.io/v1alpha1",
}
_CREATED = int(time.time())
_HASH_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}


@dataclass(frozen=True)
class Container:
    uses: float | dict | list  # a dict by second, or a list with one for each replica
    request: float | None = None
    limit: float | None = None
    _: KW_ONLY
    name: str | None = "app"
    role: str = "app"  # or sidecar, init, or injected: by Istio
    bursts: float | None = None  # the cores that samples show it to want while busy; one of the model's grid
    stall: float | None = None  # as its counters show it, where that is not what follows from the bursts
    waits: float = 0  # the share of time, for a CPU
    start_up: tuple[int, float] | None = None  # its seconds, and the cores that it uses in them
    fields: dict = field(default_factory=dict)  # of its spec
    figures: dict = field(default_factory=dict)  # in place of its usual series

    def spec(self):
        """Its memory never decides the QoS class, but for that of Istio's proxy."""
        resources = _cpu_resources(self)
        for side, amounts in resources.items():
            amounts["memory"] = "1Gi" if (self.role, side) == ("injected", "limits") else "128Mi"
        restarts = {"restartPolicy": "Always"} if self.role == "sidecar" else {}
        return pods.container(self.name, resources=resources, **restarts, **self.fields)

    def series(self, replica, born):
        uses = self.uses[replica] if isinstance(self.uses, list) else self.uses
        phases = {at: self._load(cores) for at, cores in _phases(uses).items()}
        if self.start_up:
            seconds, cores = self.start_up
            starting = {"usage_seconds_total": cores, "stalled_seconds_total": 0, "starting": 1}
            phases = {born: starting, born + seconds: phases[0]}
        names = {name for figures in phases.values() for name in figures}
        absent = {"evidence": []}
        return {
            name: {at: figures.get(name, absent.get(name)) for at, figures in phases.items()}
            for name in sorted(names)
        }

    def _load(self, demand):
        limit = self.limit or math.inf
        usage, saturated = min(demand, limit), demand >= limit
        busy = 1 if saturated else usage / (self.bursts or math.inf)
        stall = busy * max(0, 1 - limit / self.bursts) if self.bursts else 0
        stall = stall if self.stall is None else self.stall
        rates = Rates(60, usage, stall, stall + self.waits, None, 1, 0)
        figures = {
            "usage_seconds_total": usage,
            "stalled_seconds_total": stall,
            "pressure_seconds_total": stall + self.waits,
            "cause": diagnose(rates, self.limit, 0.05),
        }
        if self.bursts:
            figures["evidence"] = [
                (sums.SAMPLED, None, 10),
                (sums.USAGE, None, 10 * usage),
                (sums.SATURATED, None, 10 * saturated),
                (sums.MEAN, None, 10 * usage),
                (sums.DEMAND, sums.label(self.bursts), 10 * busy),
                (sums.LATENCY, sums.label(self.bursts), 0.5 * usage),
            ]
        return figures


@dataclass(frozen=True)
class Workload:
    name: str
    containers: list[Container]
    _: KW_ONLY
    kind: str | None = "Deployment"  # of its pods' controller, if they have one
    replicas: int = 1  # a DaemonSet has one on each node
    target: int | None = None  # the percentage of its HPA
    pod_level: Container | None = None  # its `uses` is the sum of the containers'
    overhead: float = 0
    node: str | None = None  # by default, each pod goes to the one with most room
    life: tuple[int, int] | None = None  # of its pods; several workloads of one name are its releases
    template_in: str | None = None  # the Deployment that a Rollout refers to
    labels: dict | None = None
    annotations: dict = field(default_factory=dict)
    template_annotations: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)  # further fields of its pods' spec

    @property
    def lasting(self):
        return [each for each in self.containers if each.role != "init"]

    @property
    def qos(self):
        if not any(each.request or each.limit for each in self.parts):
            return "BestEffort"
        is_tied = all(each.limit and each.request == each.limit for each in self.containers)
        return "Guaranteed" if is_tied and not self.pod_level else "Burstable"

    @property
    def parts(self):
        return [*self.containers, *filter(None, [self.pod_level])]

    def cores(self, side):
        """One pod's `request` or `limit`, as the scheduler and a quota count it."""
        sidecars = peak = 0
        for each in self.containers:
            if each.role == "sidecar":
                sidecars += getattr(each, side) or 0
            elif each.role == "init":
                peak = max(peak, sidecars + (getattr(each, side) or 0))
        total = max(peak, sum(getattr(each, side) or 0 for each in self.lasting))
        return round((getattr(self.pod_level, side, None) or total) + self.overhead, 3)

    def resized(self, amounts, target):
        """`amounts` has a request and a limit by container, and under None the pod's own."""

        def new(part):
            request, limit = amounts.get(part.name, (part.request, part.limit))
            return replace(part, request=request, limit=limit)

        pod_level = self.pod_level and new(self.pod_level)
        return replace(self, containers=list(map(new, self.containers)), pod_level=pod_level, target=target)

    def template(self, *, injected=False):
        def specs(*roles):
            return [each.spec() for each in self.containers if each.role in roles]

        spec = {
            "containers": specs("app") + (specs("injected") if injected else []),
            "initContainers": specs("init", "sidecar"),
            "resources": self.pod_level and _cpu_resources(self.pod_level),
            "overhead": injected and self.overhead and {"cpu": format_cores(self.overhead)},
            "runtimeClassName": self.overhead and "sandbox",
        }
        annotations = dict(self.template_annotations)
        if injected and (proxies := [each["name"] for each in specs("injected")]):
            annotations["sidecar.istio.io/status"] = json.dumps({"containers": proxies})
        return {
            "metadata": {"labels": self.labels or {"app": self.name}, "annotations": annotations},
            "spec": {key: value for key, value in spec.items() if value} | self.spec,
        }

    def manifests(self, running):
        """Its own objects, while that many of its pods run."""
        if self.kind not in _APIS:
            return
        template = self.template()
        selector = {"selector": {"matchLabels": template["metadata"]["labels"]}}
        spec = selector | {"template": template}
        if self.kind == "CronJob":
            spec = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": template}}}
        elif self.template_in:
            yield objects.manifest("Deployment", self.template_in, spec | {"replicas": 0})
            holder = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.template_in}
            spec = selector | {"workloadRef": holder, "replicas": running}
        elif self.kind != "DaemonSet":
            spec["replicas"] = running
        own = objects.manifest(self.kind, self.name, spec) | {"apiVersion": _APIS[self.kind]}
        own["metadata"]["annotations"] = self.annotations
        yield own
        if self.target:
            status = {"currentReplicas": running}
            yield objects.hpa(self.name, objects.cpu(self.target), kind=self.kind, status=status)


@dataclass(frozen=True)
class Node:
    name: str
    allocatable: float = 64
    cpus: int = 64
    labels: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)

    def manifest(self):
        room = {"cpu": format_cores(self.allocatable), "memory": "256Gi", "pods": "110"}
        status = {"allocatable": room, "capacity": room | {"cpu": str(self.cpus)}}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": {"kubernetes.io/hostname": self.name} | self.labels},
            "spec": self.spec,
            "status": status | {"conditions": [{"type": "Ready", "status": "True"}]},
        }


class _Pod(NamedTuple):
    workload: Workload
    replica: int
    node: Node
    life: tuple[int, int]

    @property
    def revision(self):
        return f"r{self.life[0]}"

    @property
    def name(self):
        own = self.workload
        return f"{own.name}-{self.revision}-{self.replica}" if own.kind else own.name

    def manifest(self):
        own, template = self.workload, self.workload.template(injected=True)
        metadata, spec = (
            template["metadata"] | {"creationTimestamp": datetime.fromtimestamp(_CREATED, UTC).isoformat()},
            template["spec"],
        )
        owner = {"apiVersion": _APIS.get(own.kind, "v1"), "kind": own.kind, "name": own.name}
        if label := _HASH_LABELS.get(own.kind):
            metadata["labels"] = metadata["labels"] | {label: self.revision}
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{own.name}-{self.revision}"}
        elif own.kind == "CronJob":  # the Job's name has the minute at which the pod was created
            owner |= {"kind": "Job", "name": f"{own.name}-{_CREATED // 60}"}
        if own.kind:
            metadata["ownerReferences"] = [owner | {"controller": True}]
        containers, status = spec.pop("containers"), {"qosClass": own.qos}
        made = pods.pod(
            self.name, *containers, metadata=metadata, status=status, nodeName=self.node.name, **spec
        )
        for each in own.containers:
            if each.role == "init":
                pods.status_of(made, each.name)["state"] = {"terminated": {"exitCode": 0}}
        return made

    def record(self, into, cluster):
        own, born = self.workload, self.life[0]
        requests = [each.request for each in own.lasting]
        warm_at = born + max((each.start_up or (0,))[0] for each in own.lasting)
        figures = {
            "ready": {0: 0} | {warm_at: 1},
            "reserved_cores": own.cores("request"),
            "overhead_cores": own.overhead or None,
            "autoscaler_request_cores": None if None in requests else sum(requests),
        }
        shared = {}
        if own.pod_level:
            whole = own.pod_level.series(self.replica, born)
            causes = {at: cause and "shared_limit" for at, cause in whole.pop("cause").items()}
            stalls = whole["stalled_seconds_total"]
            shared = {"stalled_seconds_total": stalls, "cause": causes} if any(stalls.values()) else {}
            del whole["pressure_seconds_total"]
            figures |= whole | {"quota_cores": own.pod_level.limit}
            figures["autoscaler_request_cores"] = own.cores("request")
        containers = {each.name: self._series(each) | shared | each.figures for each in own.lasting}
        labels = {"cluster": cluster, "node": self.node.name, "workload_kind": own.kind or "Pod"}
        into.pod(own.name, containers, name=self.name, qos=own.qos, labels=labels, life=self.life, **figures)

    def record_without_agent(self, kubelet):
        own, born = self.workload, self.life[0]
        series = {each.name: each.series(self.replica, born) for each in own.lasting}
        counted = {
            name: Counted(each["usage_seconds_total"], each["stalled_seconds_total"])
            for name, each in series.items()
        }
        shared = (
            own.pod_level.series(self.replica, born)["stalled_seconds_total"] if own.pod_level else {0: 0}
        )
        warm_at = born + max((each.start_up or (0,))[0] for each in own.lasting)
        kubelet.pod(self.manifest(), counted, self.life, {0: 0} | {warm_at: 1}, max(shared.values()))

    def _series(self, container):
        pod_limit = self.workload.pod_level and self.workload.pod_level.limit
        source = "injected" if container.role == "injected" else "container"
        info = {
            "role": "app" if container.role == "app" else "sidecar",
            "request_source": source if container.request else "none",
            "limit_source": source if container.limit else "pod" if pod_limit else "none",
        }
        usual = {"info": info, "cpus": self.node.cpus, "quota_cores": container.limit or pod_limit}
        settings = history.container(None, container.request, container.limit, **usual)
        return settings | container.series(self.replica, self.life[0])


@dataclass(frozen=True, eq=False)
class Scene:
    workloads: list[Workload]
    _: KW_ONLY
    nodes: tuple[Node, ...] = (Node("a"), Node("b"))
    quota: dict = field(default_factory=dict)  # the most for `request` and `limit`
    others: tuple[dict, ...] = ()  # further API objects
    annotations: dict = field(default_factory=dict)  # of the namespace
    seconds: int = HOUR
    scrape_seconds: int = 30
    has_agents: bool = True  # else it has the series of cAdvisor and kube-state-metrics

    def workload(self, name):
        """Its last release."""
        return {each.name: each for each in self.workloads}[name]

    def used(self, side):
        return round(sum(pod.workload.cores(side) for pod in self._running), 3)

    def objects(self):
        namespace = {"name": NAMESPACE, "annotations": self.annotations}
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}
        yield from (each.manifest() for each in (*self.nodes, *self._running))
        for workload in {each.name: each for each in self.workloads}.values():
            yield from workload.manifests(sum(pod.workload is workload for pod in self._running))
        if self.quota:
            hard = {f"{side}s.cpu": format_cores(cores) for side, cores in self.quota.items()}
            used = {f"{side}s.cpu": format_cores(self.used(side)) for side in self.quota}
            yield objects.manifest("ResourceQuota", "budget", {"hard": hard}, {"hard": hard, "used": used})
        yield from self.others

    def history(self, cluster, end):
        made = History(self.seconds, self.scrape_seconds, end)
        if not self.has_agents:
            kubelet = Kubelet(made, {"cluster": cluster})
            for pod in self._pods:
                pod.record_without_agent(kubelet)
            for node in self.nodes:
                kubelet.node(node.name, node.allocatable)
            return made
        for pod in self._pods:
            pod.record(made, cluster)
        for node in self.nodes:
            reserved = _reserved(node, self._running)
            made.node(node.name, node.allocatable, reserved, reserved / 2, cluster)
        return made

    @cached_property
    def _pods(self):
        placed = []
        for workload in self.workloads:
            for replica in range(len(self.nodes) if workload.kind == "DaemonSet" else workload.replicas):
                allowed = [node for node in self.nodes if workload.node in (None, node.name)]
                roomiest = max(allowed, key=lambda node: node.allocatable - _reserved(node, placed))
                node = self.nodes[replica] if workload.kind == "DaemonSet" else roomiest
                placed.append(_Pod(workload, replica, node, workload.life or (0, self.seconds)))
        return placed

    @property
    def _running(self):
        return [pod for pod in self._pods if pod.life[1] >= self.seconds]


class Histories(History):
    """Those of several scenes, for one Prometheus."""

    def __init__(self, scenes):
        super().__init__()
        self.clusters = {scene: f"c{number}" for number, scene in enumerate(dict.fromkeys(scenes))}

    def lines(self):
        for scene, cluster in self.clusters.items():
            yield from scene.history(cluster, self.end).lines()


def _phases(value):
    return value if isinstance(value, dict) else {0: value}


def _cpu_resources(part):
    return pods.resources(*(cores and format_cores(cores) for cores in (part.request, part.limit)))


def _reserved(node, placed):
    return round(sum(pod.workload.cores("request") for pod in placed if pod.node is node), 3)
