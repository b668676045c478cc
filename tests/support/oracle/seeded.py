"""The cluster of a seed.

Its workloads come first. Nodes, LimitRanges and quotas are then drawn around them, some tightly and some
loosely, so that today's pods always fit and a change often does not.
"""

import math
from dataclasses import replace
from random import Random

from tests.support.oracle.model import Cluster, Node, Quota, reserved_on
from tests.support.oracle.seeded_workloads import DEFAULT_LIMIT, DEFAULT_REQUEST, Customs, seeded_workload

PRIORITY_CLASS = "throttlescope-test"


def _priority_scope(operator):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": [PRIORITY_CLASS]}
    return {"scopeSelector": {"matchExpressions": [expression]}}


# Each with the workloads that it covers.
_SCOPES = [
    ({}, lambda _: True),
    ({}, lambda _: True),
    ({"scopes": ["NotBestEffort"]}, lambda _: True),
    ({"scopes": ["Terminating"]}, lambda workload: workload.has_deadline),
    ({"scopes": ["NotTerminating"]}, lambda workload: not workload.has_deadline),
    (_priority_scope("In"), lambda workload: workload.has_priority_class),
    (_priority_scope("NotIn"), lambda workload: not workload.has_priority_class),
]


def seeded_cluster(seed):
    random = Random(seed)
    has_limit_range = random.random() < 0.4
    customs = Customs(
        limits_everything=has_limit_range or random.random() < 0.5,
        has_container_rule=has_limit_range and random.random() < 0.8,
    )
    nodes = list(_nodes(random))
    workloads = [seeded_workload(random, number, nodes, customs) for number in range(random.randint(3, 5))]
    quotas = [_quota(random, workloads, customs) for _ in range(random.choice([0, 0, 1, 1, 2]))]
    return Cluster(
        seed,
        tuple(_sized(random, node, workloads) for node in nodes),
        tuple(workloads),
        tuple(_limit_rules(random, workloads, customs)) if has_limit_range else (),
        tuple(filter(None, quotas)),
    )


def _nodes(random):
    for pool in ("general", "compute", "batch")[: random.choice([1, 2, 2, 3])]:
        is_dedicated = pool != "general" and random.random() < 0.6
        for number in range(random.randint(1, 2)):
            yield Node(f"{pool}-{number}", {"pool": pool, "zone": random.choice("ab")}, is_dedicated)


def _sized(random, node, workloads):
    free = random.choice([100, 300, 700, 1500, 3000, 6000, 14_000, 30_000])
    allocatable = reserved_on(node, workloads) + free
    parts = [part for each in workloads if node.name in each.nodes for part in each.parts]
    # No burst is wider than its node.
    most = max([allocatable, *(max(part.load.burst or 0, part.limit or 0) for part in parts)])
    return replace(node, allocatable=allocatable, cpus=max(2, 2 ** math.ceil(math.log2((most + 100) / 1000))))


def _limit_rules(random, workloads, customs):
    if customs.has_container_rule:
        amounts = [(part.request, part.limit) for each in workloads for part in each.containers]
        bounds = _bounds(random, [*amounts, (DEFAULT_REQUEST, DEFAULT_LIMIT)])
        yield {"type": "Container", "default": DEFAULT_LIMIT, "defaultRequest": DEFAULT_REQUEST} | bounds
    if not customs.has_container_rule or random.random() < 0.3:
        amounts = [(each.amount("request"), each.amount("limit")) for each in workloads]
        yield {"type": "Pod"} | _bounds(random, amounts)


def _bounds(random, amounts):
    """Some of the bounds that all these requests and limits keep. The ratio is in thousandths."""
    bounds = {
        "min": min(request for request, _ in amounts) * random.choice([0.5, 1]),
        "max": max(limit for _, limit in amounts) * random.choice([1, 1.25, 2]),
        "maxLimitRequestRatio": 1000 * max(math.ceil(limit / request) for request, limit in amounts),
    }
    return {name: round(bounds[name]) for name in random.sample(list(bounds), random.randint(1, 3))}


def _quota(random, workloads, customs):
    scope, covers = random.choice(_SCOPES)
    covered = list(filter(covers, workloads))
    if not covered:
        return None
    choices = [["requests.cpu"], ["cpu"]]
    if customs.limits_everything:
        choices += [["limits.cpu"], ["requests.cpu", "limits.cpu"], ["requests.cpu", "limits.cpu"]]
    used, hard = {}, {}
    for resource in random.choice(choices):
        side = "limit" if resource == "limits.cpu" else "request"
        used[resource] = sum(each.charge(side) * each.replicas for each in covered)
        largest_pod = max(each.charge(side) for each in covered)
        hard[resource] = used[resource] + round(largest_pod * random.choice([0.3, 1, 1.2, 1.5, 2.5, 6]))
    return Quota(scope, used, hard)
