"""A made-up cluster's objects. Its namespace's name keeps it apart from the others in one API server."""

import time

from tests.support.oracle.seeded import PRIORITY_CLASS
from tests.support.oracle.seeded_workloads import OVERHEAD

CLUSTER_LABEL = "throttlescope.test/cluster"
REVISION = "throttlescope.test/revision"
RUNTIME_CLASS = "throttlescope-test"
MANY_PODS = 110

# What all clusters share, by plural. The priority is that of other pods, so that none is preempted.
CLASSES = {
    "priorityclasses": {"metadata": {"name": PRIORITY_CLASS}, "value": 0},
    "runtimeclasses": {
        "metadata": {"name": RUNTIME_CLASS},
        "handler": "sandbox",
        "overhead": {"podFixed": {"cpu": f"{OVERHEAD}m"}},
    },
}


def node_name(namespace, name):
    return f"{namespace}-{name}"


def node(namespace, node):
    """It takes no pods yet."""
    taints = {CLUSTER_LABEL: namespace} | ({"dedicated": node.labels["pool"]} if node.is_dedicated else {})
    capacity = {"cpu": str(node.cpus), "memory": "256Gi", "pods": str(MANY_PODS)}
    name = node_name(namespace, node.name)
    labels = node.labels | {CLUSTER_LABEL: namespace, "kubernetes.io/hostname": name}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "taints": [{"key": k, "value": value, "effect": "NoSchedule"} for k, value in taints.items()]
        },
        "status": {
            "capacity": capacity,
            "allocatable": capacity | {"cpu": f"{node.allocatable}m", "pods": "0"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def limit_range(rule):
    amounts = {field: {"cpu": f"{value}m"} for field, value in rule.items() if field != "type"}
    return {"metadata": {"name": rule["type"].lower()}, "spec": {"limits": [rule | amounts]}}


def quota(number, quota):
    hard = {resource: f"{amount}m" for resource, amount in quota.hard.items()} | {"pods": str(MANY_PODS)}
    return {"metadata": {"name": f"budget-{number}"}, "spec": {"hard": hard} | quota.scope}


def workload(namespace, workload):
    spec = _template_field(namespace, workload, revision=0)
    if workload.kind == "CronJob":
        half_a_day_away = (time.gmtime().tm_hour + 12) % 24
        spec |= {"schedule": f"0 {half_a_day_away} * * *", "timeZone": "Etc/UTC"}
    else:
        spec |= {"selector": {"matchLabels": {"app": workload.name}}} | workload.strategy.spec
        spec |= {} if workload.kind == "DaemonSet" else {"replicas": workload.replicas}
    return {"metadata": {"name": workload.name}, "spec": spec}


def template_patch(namespace, workload, revision):
    """It replaces the template, as a merge would keep an amount that is to go."""
    ((field, template),) = _template_field(namespace, workload, revision).items()
    return [{"op": "replace", "path": f"/spec/{field}", "value": template}]


def spare_pod(namespace, workload):
    """One more of its pods, which no controller adopts."""
    metadata = {"generateName": f"{workload.name}-", "labels": {"app": "spare", CLUSTER_LABEL: namespace}}
    return {"metadata": metadata, "spec": _pod_spec(namespace, workload)}


def _template_field(namespace, workload, revision):
    labels = {"app": workload.name, CLUSTER_LABEL: namespace}
    metadata = {"labels": labels, "annotations": {REVISION: str(revision)}}
    field = {"template": {"metadata": metadata, "spec": _pod_spec(namespace, workload)}}
    return {"jobTemplate": {"spec": field}} if workload.kind == "CronJob" else field


def _pod_spec(namespace, workload):
    def containers(*roles):
        return [_container(workload, each) for each in workload.containers if each.role in roles]

    spec = {
        "initContainers": containers("init", "sidecar"),
        "containers": containers("app"),
        "resources": workload.pod_level and _resources(workload, workload.pod_level),
        "runtimeClassName": RUNTIME_CLASS if workload.overhead else None,
        "priorityClassName": PRIORITY_CLASS if workload.has_priority_class else None,
        "activeDeadlineSeconds": 3600 if workload.has_deadline else None,
        "restartPolicy": "Never" if workload.kind == "CronJob" else "Always",
        "automountServiceAccountToken": False,
    }
    return spec | _placement(namespace, workload.placement)


def _container(workload, container):
    return {
        "name": container.name,
        "image": "never.invalid/pulled",
        "restartPolicy": "Always" if container.role == "sidecar" else None,
        "resources": _resources(workload, container),
    }


def _resources(workload, part):
    has_memory = part is workload.pod_level or not workload.pod_level
    resources = {
        "requests": {"memory": "64Mi"} if has_memory else {},
        "limits": {"memory": "64Mi"} if has_memory and workload.limits_memory else {},
    }
    for side, amount in (("requests", part.request), ("limits", part.limit)):
        if amount and not part.is_defaulted:
            resources[side]["cpu"] = f"{amount}m"
    return resources


def _placement(namespace, placement):
    tolerated = [(CLUSTER_LABEL, namespace), *(("dedicated", pool) for pool in placement.tolerated_pools)]
    fields = {
        "nodeSelector": {CLUSTER_LABEL: namespace} | placement.selector,
        "tolerations": [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in tolerated],
    }
    if placement.affinity:
        expression = dict(zip(("key", "operator", "values"), placement.affinity, strict=True))
        required = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
        fields["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return fields
