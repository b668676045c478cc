"""Random workloads, with loads under which requests and limits want to rise and to fall."""

from dataclasses import replace
from typing import NamedTuple

from exporter.analysis.model.curve import GRID
from tests.support.oracle.model import Load, Part, Placement, Strategy, Workload, peak

DEFAULT_REQUEST, DEFAULT_LIMIT = 200, 600  # of every LimitRange for containers
OVERHEAD = 250

_KINDS = {"Deployment": 7, "StatefulSet": 4, "DaemonSet": 3, "CronJob": 4}
_REQUESTS = {"app": [100, 250, 500, 750, 1000, 2000], "sidecar": [50, 100, 300], "init": [100, 1000, 2500]}


class Customs(NamedTuple):
    """What a namespace's rules will demand of its workloads."""

    limits_everything: bool
    has_container_rule: bool


def seeded_workload(random, number, nodes, customs):
    (kind,) = random.choices(list(_KINDS), list(_KINDS.values()))
    is_guaranteed = random.random() < 0.25
    containers = [_container(random, *each, is_guaranteed, customs) for each in _names_and_roles(random)]
    pod_level = None
    if random.random() < 0.2:
        containers, pod_level = _with_pod_level(random, containers, is_guaranteed, customs)
    placement = _placement(random, nodes)
    allowed = [node.name for node in nodes if placement.allows(node)]
    homes = allowed if kind == "DaemonSet" else random.choices(allowed, k=random.choice([1, 1, 2, 2, 3, 4]))
    return Workload(
        name=f"{kind.lower()}-{number}",
        kind=kind,
        containers=tuple(containers),
        pod_level=pod_level,
        qos="Guaranteed" if is_guaranteed else "Burstable",
        # With its memory limited, a Burstable pod turns Guaranteed once its requests reach its limits.
        limits_memory=is_guaranteed or random.random() < 0.5,
        overhead=OVERHEAD if random.random() < 0.2 else 0,
        has_priority_class=random.random() < 0.4,
        has_deadline=kind == "CronJob" and random.random() < 0.6,
        placement=placement,
        nodes=tuple(homes),
        strategy=_strategy(random, kind, len(homes)),
    )


def _names_and_roles(random):
    first = [each for each in (("proxy", "sidecar"), ("migrate", "init")) if random.random() < 0.3]
    random.shuffle(first)
    return [*first, ("app", "app"), *([("worker", "app")] if random.random() < 0.2 else [])]


def _container(random, name, role, is_guaranteed, customs):
    is_defaulted = customs.has_container_rule and not is_guaranteed and random.random() < 0.2
    request = random.choice(_REQUESTS[role])
    if is_defaulted:
        request, limit = DEFAULT_REQUEST, DEFAULT_LIMIT
    elif is_guaranteed:
        limit = request
    else:
        has_limit = customs.limits_everything or random.random() < 0.6
        limit = round(request * random.choice([1.2, 2, 2, 4])) if has_limit else None
    return Part(name, role, request, limit, _load(random, request, limit), is_defaulted)


def _with_pod_level(random, containers, is_guaranteed, customs):
    request = round(peak(containers, "request") * random.choice([1, 1.5]))
    limit = request if is_guaranteed else max(2 * request, peak(containers, "limit"))
    if customs.has_container_rule or random.random() < 0.4:
        if not all(each.limit for each in containers):  # their load was drawn without a limit in mind
            limit = max(limit, 2 * sum(max(each.load.usage, each.limit or 0) for each in containers))
        return containers, Part(None, request=request, limit=limit)
    # The containers state nothing, and share the pod's amounts and its load.
    load = _load(random, request, limit)
    share = Load(load.usage // sum(each.role != "init" for each in containers))
    sharers = [replace(each, request=None, limit=None, load=share) for each in containers]
    return sharers, Part(None, request=request, limit=limit, load=load)


def _load(random, request, limit):
    usage = request * random.choice([0.1, 0.3, 0.6, 1, 1.5, 2.5, 4])
    if limit is None:
        return Load(round(usage))
    match random.choice(["unsampled", "throttled", "throttled", "far under its limit"]):
        case "throttled":
            return Load(round(min(usage, 0.7 * limit)), _on_grid(limit * random.choice([1.6, 2.5, 4])))
        case "far under its limit":
            return Load(round(min(usage, 0.2 * limit)), _on_grid(0.4 * limit))
    return Load(round(min(usage, 0.8 * limit)))


def _on_grid(millicores):
    """Agents export evidence only at these amounts."""
    return round(1000 * next(cores for cores in GRID if cores * 1000 >= millicores))


def _placement(random, nodes):
    """One that allows some node."""
    pools = sorted({node.labels["pool"] for node in nodes})
    while True:
        pool, zone = random.choice(pools), random.choice("ab")
        affinities = [("pool", "NotIn", [pool]), ("pool", "In", [pool, "batch"]), ("zone", "In", [zone])]
        placement = Placement(
            selector={"pool": random.choice(pools)} if random.random() < 0.3 else {},
            affinity=random.choice(affinities) if random.random() < 0.4 else None,
            tolerated_pools=[each for each in pools[1:] if random.random() < 0.5],
        )
        if any(map(placement.allows, nodes)):
            return placement


def _strategy(random, kind, replicas):
    def rolling(field, surge, unavailable):
        update = {"maxSurge": surge, "maxUnavailable": unavailable}
        return Strategy({field: {"type": "RollingUpdate", "rollingUpdate": update}}, unavailable)

    choices = {
        "Deployment": [
            Strategy({}, replicas // 4),
            Strategy({}, replicas // 4),
            Strategy({"strategy": {"type": "Recreate"}}, replicas),
            rolling("strategy", 0, 1),
            rolling("strategy", 1, 1),
            rolling("strategy", "100%", 0),
        ],
        "StatefulSet": [Strategy({}, 1), Strategy({"podManagementPolicy": "Parallel"}, 1)],
        "DaemonSet": [Strategy({}, 1), Strategy({}, 1), rolling("updateStrategy", 1, 0)],
        "CronJob": [None],
    }
    return random.choice(choices[kind])
