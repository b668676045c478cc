"""What bounds or withholds a change, and what else its reader must know, in sentences."""

from collections.abc import Iterator

from exporter.advice.change import HIGHEST_TARGET, LOWEST_TARGET, Change, Obstacle
from exporter.kube.kinds import HPA
from exporter.units import millicores

_DIFFERENT = 2  # times the replicas' mean
_AFTERWARDS = "Plan again once the other changes have rolled out."

# These have the fields of the obstacle to fill in. `it` is the object in the way, and `who` the container.
_SENTENCES = {
    "off": "The annotation throttlescope/plan is off for it",
    "mistake": "{name}. The workload is left alone until that is fixed",
    "out_of_bounds": "An annotation holds the request of {who} at {allowed}",
    "bound_missed": "An annotation asks for a request of {allowed} for {who}, but it gets {asked}",
    "changed": "It has changed since these figures: {who} now has other amounts, or is about to",
    "invalid": "The API server would refuse it: a request would exceed its limit, or a container's amounts "
    "would exceed its pod's",
    "qos": "The pod must stay {qos}, so it keeps a limit that suits that class",
    "exclusive_cpus": "It may have exclusive CPUs, which it would lose with a fraction of a core",
    "injected": "A webhook adds {who}, so set its CPU where it is injected",
    "mesh_limit": "The service mesh sets the limit of {who}, so that cannot be removed",
    "mesh_memory": "Istio's CPU annotations would drop the memory request and limit of {who}, and their "
    "current values are unknown",
    "starved": "Its history shows that {who} needs a request of {allowed}",
    "too_slow": "At its busiest, or to start before a probe gives up, {who} needs a limit of {allowed}",
    "over_maximum": "{it} would refuse a {side} of {asked} for {who}: its maximum is {allowed}",
    "under_minimum": "{it} would refuse a {side} of {asked} for {who}: its minimum is {allowed}",
    "over_ratio": "{it} would refuse it for {who}: a limit may be at most {ratio:g} times the request",
    "needs_limit": "{it} would refuse {who} without a limit{scoped}",
    "default_limit": "{it} would put its default of {allowed} in place of the limit of {who}",
    "no_room": "{it} would refuse it{scoped}: it takes {asked} more of {side}s.cpu, and {left}",
    "no_room_for_rollout": "{it} would block a rollout or a later pod{scoped}: starting a new pod beside the "
    "old ones takes {asked} more of {side}s.cpu, and {left}",
    "no_node": "Its nodes lack CPU or memory for its pods and a rollout's extra one at {asked}{roomiest}",
    "no_room_on_node": "A DaemonSet must fit every node: it needs {asked}, and {name} has {allowed}",
    "crowds_out": "At {asked}, its pods could take the room on {name} that a later pod of {allowed} needs",
    "loses_its_place": "Node {name} is nearly full. While its pod there is replaced, another workload that "
    "this plan changes could take that room",
    "takes_a_place": "Node {name} is nearly full. At {asked}, a new pod could take the room of a DaemonSet's "
    "pod that this plan replaces",
    "overwritten": "{it} would overwrite the {side} of {who}",
    "target_range": "{it} bounds the request: to scale at the same usage as today, its target would have to "
    f"leave the range of {LOWEST_TARGET}% to {HIGHEST_TARGET}%",
    "never_scales_up": "{it} could not scale up under a limit of {asked} for {who}: that takes {allowed}",
    "other_replicas": "{it} has no whole percentage that gives today's replicas with the new request",
    "switches_on": "{it} lacks a request to scale on: choose that request and the target together",
    "shared": "{it} selects the pods of several workloads, so their requests stay as they are",
}


def sentence(obstacle: Obstacle, change: Change) -> str:
    kind, name, objection, side, container, *_ = obstacle
    asked, allowed = (millicores(cores or 0) for cores in (obstacle.asked, obstacle.allowed))
    text = _SENTENCES[objection].format(
        it=f"{'HPA' if kind == HPA else kind} {change.workload.name.namespace}/{name}"
        if name
        else f"A {kind}",
        name=name,
        who=f"container {container}" if container else "the pod",
        side=side.removesuffix("s"),
        asked=asked,
        allowed=allowed,
        ratio=obstacle.allowed or 0,
        left=f"{allowed} is left" + " after the other changes" * obstacle.after_others,
        scoped="" if obstacle.is_certain else ", if its scopes cover these pods",
        roomiest=f". The node with most room, {name}, has {allowed} for it" * bool(name),
        qos=change.workload.pod.qos,
    )
    return f"{text}."


def remedy(obstacle: Obstacle) -> str | None:
    """For someone who needs the whole change now."""
    asked = millicores(obstacle.asked or 0)
    lacking = millicores((obstacle.asked or 0) - (obstacle.allowed or 0))
    more = f"First raise its {obstacle.side}.cpu by {lacking}."
    return {
        "over_maximum": f"First raise that maximum to {asked}.",
        "under_minimum": f"First lower that minimum to {asked}.",
        "over_ratio": "First raise its maxLimitRequestRatio, or the request.",
        "no_room": more,
        "no_room_for_rollout": more,
        "no_node": "First make room, or add a node.",
        "loses_its_place": _AFTERWARDS,
        "takes_a_place": _AFTERWARDS,
        "overwritten": "First take this container's CPU out of that VPA, or change its policy instead.",
        "qos": "If it can be Burstable, lower its request first.",
    }.get(obstacle.objection)


def cautions(change: Change) -> Iterator[tuple[str, str]]:
    """Each with its topic."""
    workload, way = change.workload, change.delivery.workload
    pod, manifest = workload.pod, workload.surroundings.manifest
    name = f"{pod.workload_kind} {pod.workload}"
    for container, load in workload.loads.items():
        use = load.use if container else None
        if use and use.most_replicas > 1 and use.busiest_replica > max(0.1, _DIFFERENT * use.busiest_hour):
            most, mean = millicores(use.busiest_replica), millicores(use.busiest_hour)
            yield (
                "pod",
                f"Its replicas differ: container {container} uses {mean} on average, but {most} in one.",
            )
    if unseen := workload.unseen_pods:
        yield (
            "pod",
            f"Prometheus has no data for {unseen:,} of its pods, which may use more than the others.",
        )
    if not change.resizes:
        return
    if way == "node":
        yield "manager", "It is a static pod: edit its manifest on the node."
    elif pod.operator:
        yield "manager", f"{pod.operator} manages this workload and would undo a patch: change it there."
    elif way == "owner":
        owner = name + f" ({pod.workload_group})" * bool(pod.workload_group)
        yield (
            "manager",
            f"{owner} owns this pod: change its template there, or new pods will not have the change.",
        )
    elif way == "ahead":
        yield (
            "changed",
            f"{name} already states a limit that is high enough: check that its rollout finishes.",
        )
    elif way == "no_room":
        yield "room", "A rollout would wait, as no node has room for its extra pod. Free CPU, or add a node."
    elif manifest and not manifest.rolls_out and way == "patch":
        yield "manager", f"{name} is paused, or replaces a pod only when that pod is deleted."
    for vpa in filter(lambda vpa: vpa.boosts_start_up, workload.surroundings.vpas):
        yield "vpa", f"Not checked: the startupBoost of VPA {vpa.name}, with which a new pod asks for more."
