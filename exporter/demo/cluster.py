"""A small cluster that does not exist, and two weeks of its history, for the demo's plan."""

import math
import random
from dataclasses import KW_ONLY, dataclass

from exporter.analysis.counters.cause import diagnose
from exporter.analysis.model.curve import GRID, Target
from exporter.analysis.model.sums import EvidenceSums
from exporter.history.fleet import (
    CauseCount,
    CgroupHistory,
    LimitEvidence,
    PodHistory,
    Setting,
    Spent,
    Stretch,
    WorkloadHistory,
)
from exporter.history.pooled import PooledUsage, Steps, Usage
from exporter.kube.autoscalers import Hpa
from exporter.kube.kinds import WorkloadName
from exporter.kube.manifests import parse_manifest
from exporter.kube.model import Json
from exporter.kube.quotas import LimitRange
from exporter.kube.surroundings import Node, Surroundings
from exporter.workload.load import DAY_SECONDS

NAME = "example"
_NODES, _NODE_CORES = 6, 8
_SAMPLED_SECONDS = 60  # in each hour


@dataclass(frozen=True)
class Service:
    """All amounts are in cores."""

    name: str
    replicas: int
    busy_use: float
    request: float
    limit: float | None = None
    _: KW_ONLY
    bursts: float | None = None  # the CPUs that its work wants at once, as samples show
    earlier: tuple[float, float] | None = None  # its request and limit until five days ago
    hpa_target: int | None = None
    is_from_helm: bool = False
    most_limit: float | None = None  # of its namespace's LimitRange


SERVICES = (
    Service("pay/checkout", 4, 0.22, 0.25, 0.35, bursts=2, hpa_target=70, is_from_helm=True),
    Service("pay/fraud-check", 2, 0.3, 0.3, 0.6, bursts=2.5, earlier=(0.3, 2.5)),
    Service("pay/ledger", 3, 0.35, 1, 2, is_from_helm=True),
    Service("shop/catalog", 6, 0.55, 1, 2, hpa_target=50),
    Service("shop/search", 3, 0.4, 0.4, 1.9, bursts=2, earlier=(0.4, 0.6)),
    Service("shop/cart", 3, 0.06, 0.5, 1),
    Service("shop/storefront", 4, 0.42, 0.2),
    Service("media/thumbnails", 2, 0.45, 0.5, 1, bursts=4, most_limit=1.5),
    Service("media/transcoder", 4, 0.9, 3),
    Service("platform/ingress", 3, 0.28, 0.3, earlier=(1, 0)),
    Service("platform/metrics-relay", 2, 0.09, 0.1, 0.5),
)


def nodes() -> list[Node]:
    reserved = dict.fromkeys(range(_NODES), 0.0)
    for service in SERVICES:
        for replica in range(service.replicas):
            reserved[_node_of(service, replica)] += service.request
    return [Node(f"node-{index}", _NODE_CORES, cores, cluster=NAME) for index, cores in reserved.items()]


def history_of(service: Service, steps: Steps) -> tuple[WorkloadHistory, Usage]:
    history, usage = (
        WorkloadHistory(WorkloadName(NAME, *_names(service), "Deployment")),
        PooledUsage.empty(steps),
    )
    for replica in range(service.replicas):
        cores = _usage(service, replica, steps)
        usage.add(dict(enumerate(cores)))
        pod = _pod(service, replica, steps, sum(cores) / len(cores), cores[-1])
        history.pods[pod.name] = pod
    if service.bursts:
        hours = range(steps.count - 1, 0, -3600 // steps.seconds)
        sums = {steps.time(at): _evidence(service, usage.total[at] / service.replicas) for at in hours}
        history.evidence["app"] = LimitEvidence(sums)
    return history, {"app": usage}


def surroundings_of(service: Service) -> Surroundings:
    namespace, name = _names(service)
    metadata: Json = {"namespace": namespace, "name": name}
    labels = {"app.kubernetes.io/managed-by": "Helm"} if service.is_from_helm else {}
    deployment = {"metadata": metadata | {"labels": labels}, "spec": {"replicas": service.replicas}}
    cpu = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"averageUtilization": service.hpa_target}},
    }
    hpa = {
        "metadata": metadata,
        "spec": {"scaleTargetRef": {"name": name}, "maxReplicas": 10, "metrics": [cpu]},
    }
    rule = {"type": "Container", "max": {"cpu": service.most_limit}}
    limit_range = {"metadata": metadata | {"name": "caps"}, "spec": {"limits": [rule]}}
    return Surroundings(
        is_read=True,
        manifest=parse_manifest("Deployment", deployment),
        hpas=(Hpa.model_validate(hpa),) if service.hpa_target else (),
        limit_ranges=(LimitRange.model_validate(limit_range),) if service.most_limit else (),
    )


def _names(service: Service) -> tuple[str, str]:
    namespace, _, name = service.name.partition("/")
    return namespace, name


def _node_of(service: Service, replica: int) -> int:
    return (SERVICES.index(service) + replica) % _NODES


def _usage(service: Service, replica: int, steps: Steps) -> list[float]:
    """It has quiet nights and weekends, and some noise."""
    rng = random.Random(f"{service.name}-{replica}")

    def at(step: int) -> float:
        days = step * steps.seconds / DAY_SECONDS
        level = (0.65 - 0.35 * math.cos(math.tau * days)) * (0.7 if days % 7 < 2 else 1)
        return round(service.busy_use * level * rng.lognormvariate(0, 0.05), 3)

    return list(map(at, range(steps.count)))


def _pod(service: Service, replica: int, steps: Steps, mean_cores: float, last_cores: float) -> PodHistory:
    start, changed_at = steps.end - steps.window, steps.end - 5 * DAY_SECONDS

    def stretch(request: float, limit: float | None, start: float, end: float) -> Stretch:
        curve = _evidence(service, mean_cores).curve() if service.bursts else None
        seconds, stall = end - start, curve.at(limit).stall_ratio if curve else 0
        setting = Setting(request, limit or None, limit or None)
        return Stretch(setting, start, end, seconds, stall * seconds, mean_cores * seconds)

    stretches = [stretch(*service.earlier, start, changed_at)] if service.earlier else []
    stretches.append(stretch(service.request, service.limit, changed_at if stretches else start, steps.end))
    causes = []
    for each in stretches:
        rates = Spent.over([each]).rates
        if cause := rates and diagnose(rates, each.setting.quota_cores, Target().delay_ratio):
            causes.append(CauseCount(cause, each.start + steps.seconds, each.seen_seconds))
    app = CgroupHistory(tuple(stretches), Spent(300, 0, 300 * last_cores), tuple(causes), cpus=_NODE_CORES)
    return PodHistory(
        f"{_names(service)[1]}-{replica}",
        f"node-{_node_of(service, replica)}",
        start,
        steps.end,
        alive=True,
        containers={"app": app},
        qos="Burstable",
        ready=True,
        reserved_cores=service.request,
        autoscaler_request_cores=service.request,
    )


def _evidence(service: Service, usage_cores: float) -> EvidenceSums:
    """Of work in bursts of several sizes, which overlap more when it is busy."""
    used = _SAMPLED_SECONDS * usage_cores
    largest = (service.bursts or 0) * (0.5 + 0.5 * min(1, usage_cores / service.busy_use))
    wanted = [cores for cores in GRID if largest / 4 <= cores <= largest]
    demand = {cores: used / len(wanted) / cores for cores in wanted}
    latency = {cores: 0.1 * used * seconds / sum(demand.values()) for cores, seconds in demand.items()}
    return EvidenceSums(_SAMPLED_SECONDS, used, 0, used, demand, latency)
