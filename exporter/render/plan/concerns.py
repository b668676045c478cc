"""What is wrong with a workload, or left open, in one or two sentences."""

from exporter import words
from exporter.api.plan import PlanDocument, PlannedContainer, PlannedWorkload
from exporter.render import unmeasured
from exporter.render.plan.figures import usage
from exporter.units import millicores

_WANTS_MORE = ("raised", "raised_at_least", "no_limit_would_do")
_REQUEST_IS_STUCK = ("held_back", "hpa_without_request", "changing")


def hurts(workload: PlannedWorkload) -> bool:
    return any(part.loses_time for part in workload.running)


def may_hurt(workload: PlannedWorkload) -> bool:
    return not hurts(workload) and any(part.may_miss_target for part in workload.running)


def harm(workload: PlannedWorkload) -> str:
    """Of one that loses time, or may."""

    def weight(part: PlannedContainer) -> tuple[bool, float, bool, float]:
        return (
            part.loses_time,
            part.lost_seconds * part.loses_time,
            part.may_miss_target,
            part.most_stall_ratio or 0,
        )

    part = max(workload.running, key=weight)
    if part.cause == "contention":
        return "It waits for a free CPU."
    if not part.loses_time:
        return f"It may be stalled for up to {unmeasured.at_most(part.most_stall_ratio or 0)} of the time."
    when = ", while it starts" * (part.limit_reason == "start_up")
    stalled = f"It is stalled {words.percent(part.stall_ratio)} of the time{when}"
    if added := part.added_latency_p99_seconds:
        return f"{stalled}. That adds {words.about(added)} at p99 in its busy hours."
    return f"{stalled}."


def why_a_person(workload: PlannedWorkload) -> str | None:
    """What the plan cannot settle by itself."""
    if workload.way_back:
        is_sure = any(each.outcome == "worse" for each in workload.reviews)
        return f"An earlier change {'made' if is_sure else 'may have made'} things worse."
    if workload.written and workload.written.left_alone:
        return "Its change could not be written, and must be made by hand."
    if workload.is_off:
        return None
    if workload.obstacles:
        return workload.obstacles[0]
    is_open = _stays_in_trouble if workload.changed else _is_stuck
    part = next(
        (each for each in workload.running if is_open(each) and not _is_held_by_its_pod(workload, each)), None
    )
    if part is None:
        return None
    if part.cause == "contention":
        return "It waits for a free CPU, and its request cannot rise. Move it to a less busy node."
    if part.may_miss_target and not part.misses_target:
        return "A limit may stall it. Only the agent can tell."
    return part.reason if part is workload.sandbox else _first_sentence(part.reason)


def in_brief(workload: PlannedWorkload) -> str:
    """The one thing to know about it."""
    if hurts(workload):
        return " ".join([harm(workload), *workload.obstacles[:1]])
    if why := why_a_person(workload):
        return why
    if workload.is_off:
        return "An annotation turns the plan off for it."
    part = next(iter(shown(workload) or workload.sizings), None)
    if part and part.usage_cores is not None and not part.is_skipped:
        whose = f"Container {part.container}" if part.container and len(workload.sizings) > 1 else "It"
        return f"{whose} usually uses up to {usage(part.usage_cores)}."
    return _first_sentence(part.reason if part else " ".join(workload.notes))


def risk(workload: PlannedWorkload, part: PlannedContainer) -> str:
    who = f"container {part.container}" if part.container and len(workload.sizings) > 1 else "it"
    takes = usage(part.peak_usage_cores) + " or more" * part.usage_is_lower_bound
    request = millicores(part.recommended_request_cores or 0)
    return (
        f"Without a limit, {who} could starve its neighbours: it requests {request}, "
        f"and takes {takes} at its peak."
    )


def why_limit_stays(workload: PlannedWorkload, part: PlannedContainer) -> str:
    if workload.is_off or part.limit_reason == "policy":
        return "An annotation keeps its limit."
    return (
        " ".join(workload.obstacles)
        if workload.obstacles and not part.is_skipped
        else _first_sentence(part.reason)
    )


def shown(workload: PlannedWorkload) -> list[PlannedContainer]:
    """The containers that change, or that would if they could."""
    wanting = [
        part
        for part in workload.sizings
        if part.changes or (_is_stuck(part) and not _is_held_by_its_pod(workload, part))
    ]
    return wanting or [part for part in workload.sizings if part.hours]


def held_back(plan: PlanDocument) -> list[PlannedWorkload]:
    """Unchanged, but not because all is well."""
    return [
        each
        for each in plan.workloads
        if not each.changed and (why_a_person(each) or (each.notes and not each.is_off))
    ]


def _is_held_by_its_pod(workload: PlannedWorkload, part: PlannedContainer) -> bool:
    """Whether the pod's own limit stalls this container, so that the pod's row tells what becomes of it."""
    return bool(workload.pod_level and part.container and part.cause == "shared_limit")


def _stays_in_trouble(part: PlannedContainer) -> bool:
    if part.cause == "contention":
        return (part.recommended_request_cores or 0) <= (part.request_cores or 0)
    return (part.loses_time or part.may_miss_target) and part.limit_cores == part.recommended_limit_cores


def _is_stuck(part: PlannedContainer) -> bool:
    is_running = part.limit_reason != "not_running"
    wants_more = part.limit_reason in _WANTS_MORE or part.request_reason in _REQUEST_IS_STUCK
    return wants_more or (is_running and _stays_in_trouble(part))


def _first_sentence(text: str) -> str:
    first, stop, _ = text.partition(". ")
    return first + stop.strip()
