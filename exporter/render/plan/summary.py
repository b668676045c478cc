"""The sentences that the table, the Markdown and the page share."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from exporter import words
from exporter.api.plan import PlanDocument, PlannedAutoscaler, PlannedContainer, PlannedWorkload, Proof
from exporter.render import unmeasured
from exporter.render.plan import concerns
from exporter.render.plan.figures import usage
from exporter.units import millicores
from exporter.words import counted, span

_MOST_NAMED = 30
_PROOFS: dict[Proof, str] = {
    "built": "A build before and after proved that only the planned fields change",
    "matched": "The chart or base is not on disk, so the key was matched against the cluster",
    "marked": "A marked line was edited",
}
_UNCHANGED = {
    "not_running": "with no pod running",
    "too_little_history": "with too little history",
    "best_effort": "BestEffort",
    "vpa": "left to a VPA",
}


def title(plan: PlanDocument) -> str:
    changed, workloads = plan.totals.changed_workloads, counted(plan.totals.workloads, "workload")
    return f"Resize the CPU of {changed:,} of {workloads}" if changed else f"No CPU change for {workloads}"


def place(plan: PlanDocument) -> str:
    if any(plan.clusters):
        names = [name or "without a name" for name in plan.clusters]
        where = f"Cluster{'s' * (len(names) > 1)} {words.some_of(names)}"
    else:
        where = f"Context {plan.context}" if plan.context else "A cluster without a name"
    return f"{where}, only {plan.selection}" if plan.selection else where


def period(plan: PlanDocument) -> str:
    start, end = (datetime.fromtimestamp(at, UTC) for at in (plan.end - plan.history_seconds, plan.end))
    is_short = plan.history_seconds < plan.window_seconds
    which = f" The window is {span(plan.window_seconds)}, but there is no earlier data." * is_short
    when = f"From {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC ({span(plan.history_seconds)}).{which}"
    return " ".join([when, *unmeasured.sources(each.rests_on for each in plan.workloads)])


def explanation(plan: PlanDocument, workload: PlannedWorkload, part: PlannedContainer) -> str:
    return " ".join(filter(None, (part.reason, latency(part), basis(plan, workload, part))))


def latency(part: PlannedContainer) -> str:
    today, after = part.added_latency_p99_seconds, part.predicted_added_latency_p99_seconds
    if not today or after is None or part.limit_cores == part.recommended_limit_cores:
        return ""
    then = words.about(after) if part.recommended_limit_cores else "none"
    return f"The latency that the limit adds at p99 goes from {words.about(today)} to {then}."


def basis(plan: PlanDocument, workload: PlannedWorkload, part: PlannedContainer) -> str:
    if not part.hours:
        return ""
    replicas = "1 replica" if part.most_replicas == 1 else f"up to {part.most_replicas:,} replicas"
    spread = f" within {span(part.hours * 3600)}" * (part.covered_hours < 0.9 * part.hours)
    text = f"Based on {span(part.covered_hours * 3600)} of {replicas}{spread}"
    text += f", from {unmeasured.source(workload.rests_on)}" * (not plan.has_one_source)
    busy = counted(part.busy_hours, "busy hour")
    if part.sampled_seconds:
        text += f", and {words.duration(part.sampled_seconds)} of samples from {busy}"
    return text + f", and the agents' own advice in {busy}" * part.is_coarse + "."


def autoscaler(hpa: PlannedAutoscaler) -> str:
    who = f"ScaledObject {hpa.scaled_object}" if hpa.scaled_object else f"HPA {hpa.name}"
    if hpa.target_percent is None:
        text = f"{who} has no target for CPU utilisation, so requests do not affect it."
    elif hpa.target_percent == hpa.recommended_target_percent:
        text = f"{who} keeps its target of {hpa.target_percent}%."
    else:
        moves = f"{hpa.target_percent}% → {hpa.recommended_target_percent}%"
        whose = f" for {hpa.container}" if hpa.container else ""
        text = f"{who}: target {moves}{whose}, to scale at the same usage."
        if (today := hpa.request_cores) and (new := hpa.recommended_request_cores):
            text += (
                f" {hpa.target_percent}% of {millicores(today)} and {hpa.recommended_target_percent}% of "
                f"{millicores(new)} are both about {usage(today * hpa.target_percent / 100)}."
            )
    if hpa.peak_replicas is None:
        return text
    after = f"{'at most ' * hpa.is_upper_bound}{hpa.recommended_peak_replicas}"
    return f"{text} At the peak it asks for {counted(hpa.peak_replicas, 'replica')} today, and {after} after."


def remarks(workload: PlannedWorkload) -> list[str]:
    """About the workload as a whole."""
    return [
        *map(autoscaler, workload.autoscalers if workload.changed else ()),
        *workload.obstacles,
        *(concerns.risk(workload, part) for part in workload.sizings if part.may_starve_others),
        *workload.notes,
    ]


def rest(plan: PlanDocument) -> Iterator[str]:
    """The workloads that no list has, and the rules."""
    listed = {id(each) for each in concerns.held_back(plan)}
    kinds = Counter(
        "turned off by an annotation"
        if each.is_off
        else next(
            (_UNCHANGED[part.limit_reason] for part in each.sizings if part.limit_reason in _UNCHANGED),
            "with no stall over the target and no request to change",
        )
        for each in plan.workloads
        if not each.changed and id(each) not in listed
    )
    if kinds:
        yield f"Other workloads: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}."
    yield rules(plan)


def rules(plan: PlanDocument) -> str:
    rules = plan.rules
    goal = words.goal(rules.target_delay_ratio or 0, rules.target_latency_seconds)
    limits = {
        "size": f"Limits are sized to stay under {goal}",
        "keep": "Limits stay as they are",
        "remove": "Limits are removed where possible",
    }
    history = "No request falls in so short a window."
    if rules.min_history_seconds:
        history = f"Nothing changes on less than {span(rules.min_history_seconds)} of history."
    return (
        f"Requests cover {rules.request_percentile:g}% of the usage in steps of "
        f"{words.duration(rules.usage_step_seconds)}. {limits[rules.limits]}. A change must be at least "
        f"{millicores(rules.min_change_cores)} of CPU and {rules.min_change_ratio:.0%}, unless it ends a "
        f"stall. A request falls only by at least {millicores(rules.min_fall_cores)} and "
        f"{rules.min_fall_ratio:.0%}. {history}"
    )


def left_alone(plan: PlanDocument) -> list[tuple[PlannedWorkload, str]]:
    return [
        (each, each.written.left_alone) for each in plan.workloads if each.written and each.written.left_alone
    ]


def written_files(plan: PlanDocument) -> list[str]:
    return sorted({file for each in plan.workloads if each.written for file in each.written.files})


def proofs(plan: PlanDocument) -> Iterator[str]:
    """Those that no build has proved are named, as they deserve a closer review."""
    for proof, how in _PROOFS.items():
        if names := [each.name for each in plan.workloads if each.written and each.written.proof == proof]:
            which = "" if proof == "built" else f": {words.some_of(names, _MOST_NAMED)}"
            yield f"{how} for {counted(len(names), 'workload')}{which}."


def differences(plan: PlanDocument) -> Iterator[str]:
    for each in plan.workloads:
        for difference in each.written.differences if each.written else ():
            yield f"Check {each.name}: {difference}."
