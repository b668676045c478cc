"""Why the plan does what it does, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from exporter import words
from exporter.advice.change import Change, Sizing
from exporter.render import obstacles, unmeasured
from exporter.render.plan.figures import total_cores, usage
from exporter.units import millicores
from exporter.workload.policy import Policy
from exporter.workload.workload import Workload

_SKIPPED = {
    "not_running": "No pod of it runs now.",
    "changing": "Its amounts in the cluster are no longer those of its history.",
    "too_little_history": "It has too little history while ready and past its start-up.",
    "init_container": "It runs only while the pod starts.",
    "injected": "A webhook adds it, so the workload's manifest cannot safely set its CPU.",
    "best_effort": "The pod is BestEffort, and a request would change its QoS class.",
    "vpa": "A VerticalPodAutoscaler sets its CPU.",
}
SANDBOX = "Its containers are not visible on the node, as in a sandbox, so they are not sized."
_CAUSES = {
    "bursts": "Its work comes in bursts that are longer than the quota of one period.",
    "parallel_bursts": "It runs on several CPUs at once, and so spends its quota early in each period.",
    "saturated": "It wants more CPU than its limit allows.",
    "shared_limit": "Its containers share the pod's limit, and all stop once that is spent.",
}
_FAR_ABOVE_USE = 2  # times


class Why(NamedTuple):
    skipped: str = ""
    limit: str = ""
    request: str = ""


def why(sizing: Sizing, workload: Workload) -> Why:
    primary, policy = workload.primary, workload.policy
    if workload.is_canary and workload.surroundings.manifest:
        return Why(f"It is Flagger's canary, so its manifest is sized from the use of {primary}.")
    if workload.is_canary:
        return Why(f"It may be Flagger's canary of {primary}, so it is not sized from its own use.")
    if skipped := _SKIPPED.get(sizing.limit_reason):
        return Why(skipped)
    of_limit = filter(None, (_of_limit(sizing, policy), _cause(sizing), _headroom(sizing)))
    return Why(limit=" ".join(of_limit), request=_of_request(sizing, policy))


def _cause(sizing: Sizing) -> str | None:
    load = sizing.load
    return (
        _CAUSES.get(load.assessment.cause or "")
        if load and load.misses_target and not load.is_of_start_up
        else None
    )


def _headroom(sizing: Sizing) -> str | None:
    use, limit = sizing.load and sizing.load.use, sizing.proposed.limit_cores
    is_sized = sizing.limit_reason == "raised" and limit != sizing.today.limit_cores
    if not (is_sized and limit and use and use.sized and limit >= _FAR_ABOVE_USE * use.sized):
        return None
    free = "" if sizing.request_reason == "follows_limit" else " A limit reserves no CPU."
    return (
        f"The new limit is {limit / use.sized:.0f} times its busy use because a limit must fit the bursts "
        f"within each period, not the average.{free}"
    )


def _of_limit(sizing: Sizing, policy: Policy) -> str | None:
    if (load := sizing.load) is None:
        return None
    (_, needed, low, high), limit = load.assessment.recommendation, sizing.proposed.limit_cores
    goal, stalled = (
        words.goal(*policy.target),
        f"Its limit stalled it {words.percent(load.stall_ratio)} of the time",
    )
    only = f", but can get only {millicores(limit)}" if limit and needed and limit < needed else ""
    enough = millicores(needed)
    likely = f" (probably {usage(low)} to {usage(high)})" if low and high and low < high else ""
    counted = load.assessment.throttling
    if counted and (load.is_in_doubt or (sizing.limit_reason == "removed" and not load.assessment.rates)):
        earlier = f"{stalled} that an agent saw, and cAdvisor counted the rest. " * bool(
            load.assessment.rates
        )
        stays = " The limit is not sized without samples of that time." * (
            sizing.limit_reason == "unmeasured"
        )
        return f"{earlier}{unmeasured.bound(counted)}{stays}"
    match sizing.limit_reason:
        case "raised":
            rates, is_for_delay = load.assessment.rates, policy.target.latency_seconds is None
            if rates and is_for_delay and rates.delay_ratio > 1.2 * rates.stall_ratio:
                delay = words.percent(rates.delay_ratio)
                stalled += f", or {delay} of the time that it wanted to run (its delay ratio)"
            return f"{stalled}. It needs {enough}{likely} to stay under {goal} in its busy hours{only}."
        case "raised_at_least":
            return f"{stalled}, and its full demand was never seen. It needs at least {enough}{only}."
        case "lowered" if limit != sizing.today.limit_cores:
            return f"Samples of its busy hours stay under {goal} with a limit of {millicores(limit)}."
        case "removed" if limit is None:
            return f"{stalled}." if load.stall_ratio >= 0.0005 else "Its limit did not stall it."
        case "no_limit_would_do":
            return f"{stalled}, and no limit below its number of CPUs would keep it under {goal}."
        case "unmeasured" | "meets_target" if load.has_earlier_cause:
            return "It has met the target since its limit changed, but its busiest time may be still to come."
        case "unmeasured":
            return f"{stalled}, but there are too few samples to size the limit."
        case "start_up":
            return f"{stalled}, but it was sampled only in its pods' first minutes, which size no limit."
        case "not_sampled" if sizing.request_reason == "follows_limit":
            return "It meets the target, and a limit is never lowered without samples."
        case "policy" if load.is_losing:
            return f"{stalled}, and stays because its policy is to keep limits."
        case _:
            return None


def _of_request(sizing: Sizing, policy: Policy) -> str:
    own, request, limit = sizing.own, sizing.proposed.request_cores, sizing.proposed.limit_cores
    if not (own and (use := own.use)):
        return "Too little is known of its use to size a request."
    uses = (
        f"It uses up to {usage(use.sized)} for {policy.percentile:g}% of the time "
        f"(median {usage(use.median)}, peak {usage(use.peak)})"
    )
    match sizing.request_reason:
        case "follows_limit":
            return f"{uses}, but the pod is Guaranteed, so the request equals the limit."
        case "held_back":
            why = "has waited for a CPU" if own.has_waited else "is held back by a limit"
            return f"{uses}, but {why}, so the request does not fall."
        case "too_little_history" if policy.expects_a_week:
            return f"{uses}, but the request falls no further on less than a week of data."
        case "too_little_history":
            return f"{uses}, but the window is too short to change its request."
        case "pod_level":
            return f"{uses}, and draws on the pod's own request."
        case "vpa":
            return "A VerticalPodAutoscaler sets its request."
        case "hpa_without_request":
            return f"{uses}, and has no request."
        case _ if request and limit and limit - request < 0.0015 and sizing.moves_request:
            return f"{uses}; the request is {millicores(request)} to fit under the limit."
        case _ if request != sizing.wanted.request_cores:
            return f"{uses}; the request is {millicores(request)} to fit the rules around it."
        case _ if own.waits and sizing.moves_request:
            return f"{uses} and waits for a CPU, so the request is 1.5 times its mean."
        case "from_use" if sizing.waits_for_a_week:
            return f"{uses}, but the request falls by at most half on less than a week of data."
        case _ if min(use.settled, request or 0) > 1.1 * use.sized:
            when = "in" if use.settled == use.last_week else "before"
            return f"{uses}, but up to {usage(use.settled)} {when} the last week."
        case _ if min(most := max(use.busiest_replica, use.lately), request or 0) > 1.1 * use.sized:
            when = "its busiest replica uses" if use.busiest_replica >= use.lately else "lately it uses"
            return f"{uses}, but {when} {usage(most)}, and the request does not fall below that."
        case "close_enough":
            return f"{uses}, which is close enough to its request."
        case _:
            return f"{uses}."


def notes_on(change: Change) -> Iterator[str]:
    for sizing in change.sizings.values():
        if burstable := sizing.request_if_burstable:
            who = f"container {sizing.container}" if sizing.container else "the pod"
            reserved, today = (each.request_cores or 0 for each in (sizing.proposed, sizing.today))
            adds = f"The new limit reserves {millicores(reserved - today)} more for each replica. "
            less = total_cores((reserved - burstable) * max(1, len(change.placed)))
            yield (
                f"{adds * (reserved > today)}If the pod were Burstable, {who} could request "
                f"{millicores(burstable)}, which is {less} less in all."
            )
    yield from (text for _, text in obstacles.cautions(change))
    if change.workload.is_canary and not change.workload.surroundings.is_read:
        yield f"Pass --kubeconfig to tell whether its manifest is to be sized from {change.workload.primary}."
    if not change.sizings:
        yield SANDBOX
    if change.needs_room_from:
        names = [name.workload for name in change.needs_room_from]
        others = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
        yield f"It needs quota or room that the changes to {others} free, so apply them together."
