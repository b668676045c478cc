"""A change in a few sentences, with the means to apply it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from exporter import words
from exporter.advice.change import Action, Change, Resize, Sizing
from exporter.api.explain import Explanation, Fix
from exporter.render import commands, unmeasured
from exporter.render.autoscalers import planned
from exporter.render.checks import checks
from exporter.units import format_cores
from exporter.words import cores, percent
from exporter.workload.facts import Facts

_WITHOUT_SAMPLES = {
    "off": "Sampling is off (--sampler-budget 0), so there is no recommendation. "
    "`throttlescope explain` on the node takes its own samples.",
    "due": "Still measuring: there are too few samples for a recommendation. Ask again in a minute.",
    "not_due": "The agent has not sampled it, as it meets the agent's own target. "
    "`kubectl throttlescope explain --sample` asks for samples.",
    "over": "There are too few samples of its stalls for a recommendation. "
    "Sample it for longer while it is busy.",
}


def with_change(
    document: Explanation,
    facts: Facts,
    change: Change,
    unread: Mapping[str, str],
    kubectl: Sequence[str] = ("kubectl",),
    *,
    is_about_all: bool = False,
) -> Explanation:
    """Unless the question `is_about_all` containers, a change that leaves this one alone is not its fix."""
    name, action = facts.container_name, change.actions[facts.container_name]
    own = change.workload.binding(name), name
    resizes = sorted(change.resizes, key=lambda each: (each.container != own[0], each.container != own[1]))
    is_shown = bool(resizes) and (is_about_all or resizes[0].container in own)
    # An agent knows best why it has no samples yet.
    said = document.advice if action == document.action == "measure" else _lead(facts, change, action)
    has_fix = is_shown or action not in ("none", "measure")
    if not (has_fix or change.workload.policy.mistake or (is_about_all and change.obstacles)):
        return replace(document, action=action, advice=said, fix=None, checks=[])

    found = checks(change, unread)
    sentences = [said, *(_others(facts, change, resizes, action) if is_shown else ())]
    sentences += [each.text for each in found if each.result in ("blocked", "caution") and has_fix]
    fix = Fix(summary=" ".join(sentences))
    if is_shown:
        fix = replace(
            fix,
            manifest=commands.snippet(change) if facts.pod.workload_kind else None,
            commands=list(commands.commands(change, facts.names, kubectl)),
            changes=[Resize(each.container, each.today, each.proposed) for each in resizes],
            autoscalers=list(planned(change)),
        )
    return replace(document, action=action, advice=fix.summary, fix=fix if has_fix else None, checks=found)


def _lead(facts: Facts, change: Change, action: Action) -> str:
    """What its lost time calls for, or why there is nothing to change."""
    match action:
        case "none":
            return _no_change(facts)
        case "measure":
            return _not_yet(facts)
        case "move" if facts.names.pod:
            return "Move it to a less busy node, or raise its pod's request."
        case "move":
            return "Give it a higher CPU weight, or take load off the machine."
        case "raise_request" if (own := change.sizings[facts.container_name]).moves_request:
            request = format_cores(own.proposed.request_cores or 0)
            return (
                f"Raise the request to {request}, which covers what it uses, or move it to a less busy node."
            )
        case "raise_request":
            return "It needs a higher request, but that change is withheld. Move it to a less busy node."
    return _new_limit(facts, change, action)


def _no_change(facts: Facts) -> str:
    target = facts.assessment.target
    if facts.assessment.cause:
        return f"Today's limit already meets the target, which is {words.goal(*target)}."
    return "No change is needed." if facts.has_agent else "No limit needs to change."


def _not_yet(facts: Facts) -> str:
    if not facts.running:
        return "Nothing can be measured until it runs. `kubectl describe pod` shows why it does not."
    if facts.assessment.may_be_stalled and not facts.has_agent:
        return f"The agent would measure the time lost, and size the limit. {unmeasured.INSTALL}"
    if facts.starting and facts.assessment.rates:
        return "Still measuring: a limit is not sized from a start-up. Ask again once it has started."
    if facts.assessment.status == "measuring" and facts.sampling in ("off", "due"):
        return "Still measuring: ask again in 20 seconds."
    return _WITHOUT_SAMPLES[facts.sampling]


def _new_limit(facts: Facts, change: Change, action: Action) -> str:
    binding = change.workload.binding(facts.container_name)
    sizing, load = change.sizings.get(binding), change.workload.load_on(binding)
    assert load
    shared = "the shared limit" if facts.names.cgroup and not facts.names.pod else "the pod's limit"
    (state, needed, low, high), whose = load.assessment.recommendation, "the limit" if binding else shared
    bound = "at least " * (state == "at_least")
    enough = f"{bound}{format_cores(needed)}" if needed else f"all of its {facts.cpus} CPUs"
    if sizing is None:
        text = f"Raise {whose} from {cores(load.assessment.limit_cores)} to {enough}."
        return f"{text} That limit is the sum of its containers' limits: change those."
    today, limit = sizing.today.limit_cores, sizing.proposed.limit_cores
    if action == "could_lower_limit" and (limit is None or limit > (today or 0)):
        return f"It meets the target. To follow its policy, {whose} goes {_span(today, limit)}."
    if action == "could_lower_limit":
        text = f"No change is needed. For the load that was seen, {whose} could drop from {cores(today)} to"
        return (
            f"{text} {cores(limit)}." if limit != today else f"{text} about {enough}, but it is not lowered."
        )
    if limit == today:
        why = "its policy keeps limits" if sizing.limit_reason == "policy" else "that change is withheld"
        return f"To meet the target, {whose} must rise from {cores(today)} to {enough}, but {why}."
    if limit is None:
        why = f": no limit under its {facts.cpus} CPUs would meet the target" * (needed is None)
        return f"Remove {whose}{why}."

    span = f"from {format_cores(today or 0)} to {bound * (limit >= (needed or 0))}{format_cores(limit)}"
    text = f"Raise {whose} {span}."
    if facts.starting and not facts.suspect_restarts:
        text = f"Wait: this may be only its start-up. If it lasts, raise {whose} {span}."
    if limit < (needed or facts.cpus or 0):
        text += f" It needs {enough}, but this is as far as it can go."
    if state == "at_least":
        return f"{text} Its full demand was never seen, so measure again after the change."
    if outcome := load.predicted(limit):
        text += f" It would then be stalled about {percent(outcome.stall_ratio)} of the time."
    if low and high and low < high:
        text += (
            f" The smallest limit that meets the target is probably between {cores(low)} and {cores(high)}."
        )
    return text


def _others(facts: Facts, change: Change, resizes: Sequence[Sizing], action: Action) -> Iterator[str]:
    """The rest of the workload's change, and what follows from it."""
    workload, name = change.workload, facts.container_name
    said = [workload.binding(name)] if action.endswith("_limit") else []
    for each in resizes:
        who = f"container {each.container}" if each.container else "the pod"
        if each.proposed.limit_cores != each.today.limit_cores and each.container not in said:
            yield f"The limit of {who} goes {_span(each.today.limit_cores, each.proposed.limit_cores)}."
        span = _span(each.today.request_cores, each.proposed.request_cores)
        if each.request_reason == "follows_limit":
            yield "The pod is Guaranteed, so its request moves too."
        elif each.moves_request and (each.container, action) != (name, "raise_request"):
            yield f"The request of {who} goes {span}, to match its usage."
    for sharer in change.binds_next:
        yield f"Container {sharer.name}'s own limit of {cores(sharer.limit_cores)} would throttle it next."
    before, after = workload.pod.autoscaler_request_cores, change.pod.autoscaler_request_cores
    if before and after and before != after and not workload.surroundings.is_read:
        yield (
            f"An HPA on CPU would then see {before / after:.0%} of today's percentage: "
            "multiply its target by that to keep the same number of replicas."
        )


def _span(today: float | None, new: float | None) -> str:
    return "from " + " to ".join("none" if each is None else format_cores(each) for each in (today, new))
