"""The sentences and cells that the table, the Markdown and the page share."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from exporter import words
from exporter.api.plan import PlanDocument, PlannedAutoscaler, PlannedContainer, PlannedWorkload, Proof
from exporter.render import unmeasured
from exporter.render.plan.reasons import cores
from exporter.units import format_cores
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


def period(plan: PlanDocument) -> str:
    end = datetime.fromtimestamp(plan.end, UTC)
    is_short = plan.history_seconds < plan.window_seconds
    which = f". The window is {span(plan.window_seconds)}, but there is no earlier data" * is_short
    when = f"From the {span(plan.history_seconds)} up to {end:%Y-%m-%d %H:%M} UTC{which}."
    return " ".join([when, *unmeasured.sources(each.rests_on for each in plan.workloads)])


def name(workload: PlannedWorkload, part: PlannedContainer | None = None) -> str:
    if part is None or len(workload.sizings) == 1:
        return workload.name
    return f"{workload.name}/{part.container}" if part.container else f"{workload.name} (pod)"


def move(today: float | None, new: float | None) -> str:
    """As a manifest spells the amounts."""
    before, after = ("none" if amount is None else format_cores(amount) for amount in (today, new))
    return before if today == new else f"{before} → {after}"


def cells(part: PlannedContainer) -> tuple[str, str, str]:
    """The request, the limit and the time regained."""
    regained = part.regained_seconds
    return (
        move(part.request_cores, part.recommended_request_cores),
        move(part.limit_cores, part.recommended_limit_cores),
        "unknown" if regained is None else words.duration(regained) if regained >= 1 else "",
    )


def explanation(plan: PlanDocument, workload: PlannedWorkload, part: PlannedContainer) -> str:
    sentences = [part.reason]
    today, after = part.added_latency_p99_seconds, part.predicted_added_latency_p99_seconds
    if today and after is not None and part.limit_cores != part.recommended_limit_cores:
        then = words.about(after) if part.recommended_limit_cores else "none"
        sentences.append(f"The latency that the limit adds at p99 goes from {words.about(today)} to {then}.")
    if part.hours:
        replicas = "1 replica" if part.most_replicas == 1 else f"up to {part.most_replicas:,} replicas"
        spread = f" within {span(part.hours * 3600)}" * (part.covered_hours < 0.9 * part.hours)
        basis = f"Based on {span(part.covered_hours * 3600)} of {replicas}{spread}"
        basis += f", from {unmeasured.source(workload.rests_on)}" * (not plan.has_one_source)
        busy = counted(part.busy_hours, "busy hour")
        if part.sampled_seconds:
            basis += f", and {words.duration(part.sampled_seconds)} of samples from {busy}"
        sentences.append(basis + f", and the agents' own advice in {busy}" * part.is_coarse + ".")
    return " ".join(sentences)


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
    if hpa.peak_replicas is None:
        return text
    after = f"{'at most ' * hpa.is_upper_bound}{hpa.recommended_peak_replicas}"
    return f"{text} At the peak it asks for {counted(hpa.peak_replicas, 'replica')} today, and {after} after."


def remarks(workload: PlannedWorkload) -> list[str]:
    """About the workload as a whole."""
    return [
        *map(autoscaler, workload.autoscalers if workload.changed else ()),
        *workload.obstacles,
        *workload.notes,
    ]


def shown(workload: PlannedWorkload) -> list[PlannedContainer]:
    """The containers that change, or that would if they could."""
    wanting = [part for part in workload.sizings if part.changes or _is_stuck(part)]
    return wanting or [part for part in workload.sizings if part.hours]


def held_back(plan: PlanDocument) -> list[PlannedWorkload]:
    """Unchanged, but not because all is well."""
    return [
        each
        for each in plan.workloads
        if not (each.changed or each.is_off)
        and (each.obstacles or each.notes or any(map(_is_stuck, each.sizings)))
    ]


def _is_stuck(part: PlannedContainer) -> bool:
    wants_more = part.limit_reason in ("unmeasured", "raised", "raised_at_least", "no_limit_would_do")
    is_stalled = (part.misses_target or part.may_miss_target) and part.limit_reason != "not_running"
    return wants_more or is_stalled or part.request_reason in ("held_back", "hpa_without_request", "changing")


def starvers(plan: PlanDocument) -> Iterator[str]:
    for workload in plan.workloads:
        for part in filter(lambda part: part.may_starve_others, workload.sizings):
            wants = cores(part.peak_usage_cores) + " or more" * part.usage_is_lower_bound
            request = cores(part.recommended_request_cores or 0)
            yield f"{name(workload, part)} requests {request} and takes {wants} at its peak."


def totals(plan: PlanDocument) -> Iterator[str]:
    of = plan.totals
    today, after, freed, added = (
        f"{amount:,.3f}".rstrip("0").rstrip(".")
        for amount in (of.reserved_cores, of.recommended_reserved_cores, of.freed_cores, of.added_cores)
    )
    moved = f" → {after} ({freed} freed, {added} added)" * bool(of.freed_cores or of.added_cores)
    yield f"Reserved cores: {today}{moved}."
    if of.lost_seconds >= 1:
        unknown = sum(part.regained_seconds is None for each in plan.workloads for part in each.sizings)
        regained = f"about {words.duration(of.regained_seconds)}" if of.regained_seconds else "none"
        more = f", and an unknown part for {counted(unknown, 'container')}" * bool(unknown)
        yield f"Time regained: {regained} of the {words.duration(of.lost_seconds)} that limits stalled{more}."
    if doubted := sum(part.may_miss_target for each in plan.workloads for part in each.sizings):
        yield f"Time lost: not measured for {counted(doubted, 'container')} that a limit may stall."
    if of.monthly_saving is not None:
        verb, price = "Saving" if of.monthly_saving >= 0 else "Cost", f"{plan.rules.core_price:g} a core"
        yield f"{verb}: {abs(of.monthly_saving):,.2f} a month at {price}, once the nodes follow the requests."
    if of.nodes and of.removable_nodes is not None:
        basis = "CPU and memory requests" if of.removable_nodes_mind_memory else "CPU requests alone"
        yield (
            f"Nodes that could go: at most {of.removable_nodes} of {of.nodes} "
            f"({of.removable_nodes_today} without the plan), by {basis}."
        )
    if left := sum(bool(each.written and each.written.left_alone) for each in plan.workloads):
        yield f"These totals include {counted(left, 'workload')} whose change was not written."


def rest(plan: PlanDocument) -> Iterator[str]:
    """The workloads that are not shown, and the rules."""
    listed = {id(each) for each in held_back(plan)}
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
    rules = plan.rules
    goal = words.goal(rules.target_delay_ratio or 0, rules.target_latency_seconds)
    limits = {
        "size": f"stay under {goal}",
        "keep": "stay as they are",
        "remove": "are removed where possible",
    }
    history = "No request falls in so short a window."
    if rules.min_history_seconds:
        history = f"Nothing changes on less than {span(rules.min_history_seconds)} of history."
    yield (
        f"Requests cover {rules.request_percentile:g}% of the usage in steps of "
        f"{words.duration(rules.usage_step_seconds)}, and limits {limits[rules.limits]}. Nothing changes by "
        f"less than {cores(rules.min_change_cores)} or {rules.min_change_ratio:.0%}, "
        f"unless a limit stalls it. A request falls only by at least {cores(rules.min_fall_cores)} and "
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
        if names := [name(each) for each in plan.workloads if each.written and each.written.proof == proof]:
            which = "" if proof == "built" else f": {words.some_of(names, _MOST_NAMED)}"
            yield f"{how} for {counted(len(names), 'workload')}{which}."


def differences(plan: PlanDocument) -> Iterator[str]:
    for each in plan.workloads:
        for difference in each.written.differences if each.written else ():
            yield f"Check {name(each)}: {difference}."
