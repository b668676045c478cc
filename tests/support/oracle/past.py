"""What the agents would have recorded of a made-up cluster, under the names of its real pods."""

from exporter.analysis.model import sums
from tests.support.history import HOUR, History, container
from tests.support.oracle.manifests import node_name
from tests.support.oracle.model import peak, reserved_on

WINDOW_SECONDS = HOUR
_SAMPLED_SECONDS = 10  # of each minute


def history_of(live_clusters):
    history = History(WINDOW_SECONDS, scrape_seconds=60)
    for live in live_clusters:
        workloads = live.cluster.workloads
        nodes = {node_name(live.namespace, node.name): node for node in live.cluster.nodes}
        for name, node in nodes.items():
            running = [each for each in workloads if each.replicas]
            used = sum(_usage(each) * each.nodes.count(node.name) for each in running)
            history.node(name, *map(_cores, (node.allocatable, reserved_on(node, workloads), used)))
            history.add("node_cpus", {"cluster": "prod", "node": name}, node.cpus)
        for workload in workloads:
            for name, uid, node, life in _lives(live, workload):
                labels = {"namespace": live.namespace, "workload_kind": workload.kind, "node": node}
                history.pod(
                    workload.name,
                    {each.name: _container(workload, each, nodes[node]) for each in workload.long_running},
                    name=name,
                    qos=workload.qos,
                    labels=labels,
                    info={"uid": uid},
                    life=life,
                    **_pod_figures(workload),
                )
    return history


def _lives(live, workload):
    if workload.kind != "CronJob":
        return [(pod.name, pod.uid, pod.node, None) for pod in live.pods(workload)]
    # Two runs fill most of the window, and the second ended well before it does.
    half, node = WINDOW_SECONDS // 2, node_name(live.namespace, workload.nodes[0])
    runs = {f"{workload.name}-{start}": (start, start + half - 420) for start in (0, half - 300)}
    return [(name, f"{live.namespace}-{name}", node, life) for name, life in runs.items()]


def _container(workload, part, node):
    shared = workload.pod_level
    own = "limitrange" if part.is_defaulted else "container"
    info = {
        "role": part.role,
        "request_source": own if part.request else "none",
        "limit_source": own if part.limit else "pod" if shared else "none",
    }
    figures = {"info": info, "cpus": node.cpus} | _evidence(part)
    if part.is_throttled:
        figures |= {"stall": _stall(part), "cause": "bursts"}
    elif shared and shared.is_throttled:
        figures |= {"stall": _stall(shared), "cause": "shared_limit"}
    if shared and not part.limit:
        figures["quota_cores"] = _cores(shared.limit)
    return container(part.load.usage / 1000, _cores(part.request), _cores(part.limit), **figures)


def _pod_figures(workload):
    shared = workload.pod_level
    has_quota = shared or all(each.limit for each in workload.containers)
    for_autoscaler = workload.charge("request") if shared else peak(workload.long_running, "request")
    figures = {
        "usage_seconds_total": _cores(_usage(workload)),
        "stalled_seconds_total": _stall(shared) if shared and shared.is_throttled else 0,
        "quota_cores": _cores(workload.charge("limit")) if has_quota else None,
        "reserved_cores": _cores(workload.charge("request")),
        "overhead_cores": _cores(workload.overhead or None),
        "autoscaler_request_cores": _cores(for_autoscaler),
    }
    figures |= _evidence(shared) if shared else {}
    return {name: value for name, value in figures.items() if value is not None}


def _evidence(part):
    """What each minute adds."""
    if not part.load.burst:
        return {}
    usage, hinge = _cores(part.load.usage), sums.label(_cores(part.load.burst))
    counts = [
        (sums.SAMPLED, None, _SAMPLED_SECONDS),
        (sums.USAGE, None, _SAMPLED_SECONDS * usage),
        (sums.SATURATED, None, 0),
        (sums.MEAN, None, _SAMPLED_SECONDS * usage),
        (sums.DEMAND, hinge, _SAMPLED_SECONDS * _busy_share(part)),
        (sums.LATENCY, hinge, 0.5 * usage),
    ]
    return {"evidence": counts}


def _busy_share(part):
    return part.load.usage / min(part.limit, part.load.burst)


def _stall(part):
    return _busy_share(part) * (1 - part.limit / part.load.burst)


def _usage(workload):
    return sum(each.load.usage for each in workload.long_running)


def _cores(millicores):
    return None if millicores is None else millicores / 1000
