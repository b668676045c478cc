"""What the check found about one change, topic by topic."""

from collections.abc import Mapping

from exporter.advice.change import Change, Scaling
from exporter.api.explain import Check
from exporter.kube.kinds import HPA, VPA
from exporter.render import obstacles

_TOPICS = {
    "LimitRange": "limitrange",
    "ResourceQuota": "quota",
    VPA: "vpa",
    "Node": "room",
    HPA: "hpa",
    "Annotation": "policy",
}
_OF_UNREAD = _TOPICS | {"": "cluster", "Namespace": "policy", "Pod": "room", "ScaledObject": "hpa"}
_PASSED = {topic: f"No {kind} stands in the way." for kind, topic in _TOPICS.items()} | {
    "room": "It fits the nodes that it may run on.",
    "hpa": "No HPA scales it.",
    "manager": "No tool that would undo a patch is known to manage it.",
}
_ADMISSION = "Not checked: admission webhooks, volumes, rules between pods, and your right to patch."
_STATIC_POLICY = "Not checked: a node with the static CPU policy refuses to resize a Guaranteed pod in place."


def without_a_cluster(remedy: str) -> dict[str, str]:
    """In the form of `unread`."""
    what = "HPAs, VPAs, LimitRanges, quotas, the nodes that a pod may run on, and its workload's annotations"
    return {f"Not checked: {what}. {remedy}": ""}


def checks(change: Change, unread: Mapping[str, str]) -> list[Check]:
    """`unread` has a sentence for what could not be read, each with the kind that it is about."""
    pod, way = change.workload.pod, change.delivery
    found = [Check(_OF_UNREAD.get(kind, "manager"), "unchecked", text) for text, kind in unread.items()]
    for each in change.obstacles:
        topic = "changed" if each.objection == "changed" else _TOPICS.get(each.kind, "pod")
        text = " ".join(filter(None, (obstacles.sentence(each, change), obstacles.remedy(each))))
        found.append(Check(topic, "caution" if change.resizes else "blocked", text))
    found += [Check(topic, "caution", text) for topic, text in obstacles.cautions(change)]
    if pod.deployed_by and way.workload == "patch":
        undone = f"{pod.deployed_by} manages this workload, so a patch will be undone: change the source too."
        found.append(Check("manager", "caution", undone))
    if way.pod == "no_room":
        found.append(
            Check("room", "caution", f"Node {pod.node} has too little free CPU to resize the pod in place.")
        )
    if way.pod.startswith("resize") and pod.qos == "Guaranteed":
        found.append(Check("admission", "unchecked", _STATIC_POLICY))
    if not change.workload.surroundings.is_read:
        return found
    found += map(_autoscaler, change.scalings)
    said = {each.topic for each in found}
    found += [Check(topic, "passed", text) for topic, text in _PASSED.items() if topic not in said]
    return [*found, Check("admission", "unchecked", _ADMISSION)]


def _autoscaler(scaling: Scaling) -> Check:
    hpa, today, after = scaling.hpa, scaling.today, scaling.after
    name, metric = f"HPA {hpa.namespace}/{hpa.name}", next(iter(scaling.targets), None)
    if metric is None:
        return Check("hpa", "passed", f"{name} does not scale on a percentage of CPU.")
    where = f" in {hpa.owner.kind} {hpa.owner.name}" if hpa.owner else ""
    retarget = "".join(f" To scale as today, set the target{where} to {n}%." for n in scaling.moved.values())
    if today.percent is None or after.percent is None:
        unknown = f"The percentage of {name} is unknown: a request is missing, or a replica was not measured."
        return Check("hpa", "caution" if retarget else "unchecked", unknown + retarget)
    text = f"{name} sees {today.percent}% against its target of {metric.target}%"
    if retarget:
        return Check("hpa", "caution", f"{text}, and would see {after.percent}%.{retarget}")
    return Check(
        "hpa", "caution", f"{text}. That stays the same, unless the workload uses more CPU after the change."
    )
