"""The questions that a plan answers first. The page, the Markdown and the terminal show the same ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from exporter import words
from exporter.api.plan import PlanDocument, PlannedContainer, PlannedWorkload
from exporter.render.plan import concerns, figures, reviews, rows, summary
from exporter.words import counted

MOST_MENTIONS = 3


class Mention(NamedTuple):
    workload: PlannedWorkload
    text: str


class Answer(NamedTuple):
    question: str
    headline: str
    details: Sequence[str]
    mentions: Sequence[Mention]  # the most important first
    kind: rows.Kind  # of the rows that it is about
    is_alarming: bool = False

    @property
    def unmentioned(self) -> str:
        more = len(self.mentions) - MOST_MENTIONS
        return f"And {more:,} more." if more > 0 else ""


def answers(plan: PlanDocument) -> list[Answer]:
    found = [_limits_removed(plan)] if plan.rules.limits == "remove" else []
    found += [_did_it_work(plan)] if any(each.reviews for each in plan.workloads) else []
    return [*found, _hurts(plan), _freed(plan), _for_a_person(plan)]


def _parts(plan: PlanDocument) -> Iterator[tuple[PlannedWorkload, PlannedContainer]]:
    return ((each, part) for each in plan.workloads for part in each.running)


def _limits_removed(plan: PlanDocument) -> Answer:
    limited = [(each, part) for each, part in _parts(plan) if part.limit_cores]
    staying = [(each, part) for each, part in limited if part.recommended_limit_cores]
    risky = [Mention(each, concerns.risk(each, part)) for each, part in limited if part.may_starve_others]
    headline = f"{len(limited) - len(staying):,} of {counted(len(limited), 'limit')} can be removed"
    details = list(_time_regained(plan))
    if risky:
        details.append(
            f"{counted(len(risky), 'container')} would then use more than the request. On a busy node "
            "that takes CPU from neighbours whose own requests are too low."
        )
    if staying:
        details.append(f"{counted(len(staying), 'limit')} must stay. Each workload says why.")
    kept = [Mention(each, concerns.why_limit_stays(each, part)) for each, part in staying]
    question = "Can the CPU limits be removed?"
    return Answer(question, headline if limited else "There are none", details, risky + kept, "limited")


def _did_it_work(plan: PlanDocument) -> Answer:
    found = reviews.in_order(plan)
    counts = Counter(each.outcome for _, each in found)
    results = ", ".join(f"{count:,} {reviews.RESULTS[outcome]}" for outcome, count in counts.items())
    worrying = [
        Mention(workload, each.text)
        for workload, each in found
        if each.outcome in ("worse", "may_be_worse", "not_enough")
    ]
    is_alarming = any(workload.way_back for workload, _ in found)
    headline = f"{counted(len(found), 'earlier change')}: {results}"
    return Answer("Did it work?", headline, (), worrying, "reviewed", is_alarming)


def _hurts(plan: PlanDocument) -> Answer:
    hurting = [Mention(each, concerns.harm(each)) for each in plan.workloads if concerns.hurts(each)]
    doubted = [Mention(each, concerns.harm(each)) for each in plan.workloads if concerns.may_hurt(each)]
    unknown = sum(part.is_unmeasured and part.role != "init" for _, part in _parts(plan))
    unknown += sum(not (each.sizings or each.sandbox) and each.replicas > 0 for each in plan.workloads)
    brief = sum(part.misses_target and not part.loses_time for _, part in _parts(plan))
    details = list(_time_regained(plan)) if plan.rules.limits != "remove" else []
    if containers := sum(part.may_miss_target for _, part in _parts(plan)):
        details.append(
            f"Time lost: not measured for {counted(containers, 'container')} that a limit may stall."
        )
    if brief:
        details.append(f"A limit also stalled {counted(brief, 'container')} for a short time.")
    if unknown:
        details.append(f"There is too little data to tell for {counted(unknown, 'container')}.")
    if plan.is_partial:
        details.append("Some pods have no data, so more may be affected.")
    if not plan.sees_waits:
        details.append("A wait for a free CPU cannot be seen where there is no agent, or no PSI.")

    if hurting:
        headline = f"{counted(len(hurting), 'workload')} {'loses' if len(hurting) == 1 else 'lose'} time"
    elif doubted:
        headline = f"Unknown for {counted(len(doubted), 'workload')}"
    elif unknown or plan.is_partial or not plan.sees_waits:
        headline = "No problem was measured, but some data is missing"
    elif brief:
        headline = "Nothing that lasts"
    else:
        headline = "No workload misses its target"
    return Answer("What hurts users now?", headline, details, hurting + doubted, "hurts", bool(hurting))


def _time_regained(plan: PlanDocument) -> Iterator[str]:
    of = plan.totals
    if of.lost_seconds >= 1:
        unknown = sum(part.regained_seconds is None for _, part in _parts(plan))
        text = f"Over all replicas, limits cost {figures.time(of.lost_seconds)} in this window."
        if of.regained_seconds:
            text += f" The plan regains about {figures.time(of.regained_seconds)}."
        elif not unknown:
            text += " The plan regains none of it."
        yield text + f" For {counted(unknown, 'container')} the gain is unknown." * bool(unknown)


def _freed(plan: PlanDocument) -> Answer:
    of = plan.totals
    net = round(of.freed_cores - of.added_cores, 3)
    details, young = list(_totals(plan)), sum(map(_is_too_young, plan.workloads))
    if young:
        details.append(
            f"For {counted(young, 'workload')} there is too little history to tell. Wait, or pass "
            "--min-history or a shorter --window."
        )
    if net > 0:
        headline = figures.total_cores(net)
    elif net:
        lead = "Not known yet. So far," if young else "Nothing:"
        headline = f"{lead} the plan adds {figures.total_cores(-net)}"
    else:
        headline = "Not known yet" if young else "Nothing"
    freeing = sorted(
        (each for each in plan.workloads if each.freed_cores > 0), key=lambda each: -each.freed_cores
    )
    mentions = [Mention(each, f"It frees {figures.total_cores(each.freed_cores)}.") for each in freeing]
    return Answer("What can be freed?", headline, details, mentions, "frees")


def _is_too_young(workload: PlannedWorkload) -> bool:
    return any(part.request_reason == "too_little_history" for part in workload.running)


def _totals(plan: PlanDocument) -> Iterator[str]:
    of = plan.totals
    moved = f" The plan frees {figures.total(of.freed_cores)} and adds {figures.total(of.added_cores)}."
    yield f"Requests reserve {figures.total_cores(of.reserved_cores)}." + moved * bool(
        of.freed_cores or of.added_cores
    )
    if of.monthly_saving:
        verb, amount = "saves" if of.monthly_saving > 0 else "costs", figures.money(abs(of.monthly_saving))
        price = f"At a monthly price of {plan.rules.core_price:g} for each core"
        yield f"{price}, it {verb} about {amount} a month, once the nodes are resized."
    if of.nodes and of.removable_nodes is not None:
        basis = "CPU and memory requests" if of.removable_nodes_mind_memory else "CPU requests alone"
        if of.removable_nodes or of.removable_nodes_today:
            yield (
                f"By {basis}, at most {of.removable_nodes} of {counted(of.nodes, 'node')} could be removed "
                f"({of.removable_nodes_today} without the plan)."
            )
        else:
            yield f"By {basis}, no node could be removed."
    if left := len(summary.left_alone(plan)):
        yield f"These totals include {counted(left, 'workload')} whose change was not written."


def _for_a_person(plan: PlanDocument) -> Answer:
    needy = [Mention(each, why) for each in plan.workloads if (why := concerns.why_a_person(each))]
    needy.sort(key=lambda each: each.workload.way_back is None)
    headline = words.counted(len(needy), "workload") if needy else "Nothing"
    if not needy and plan.warnings:
        headline = f"Only the {'warning' if len(plan.warnings) == 1 else 'warnings'}"
    return Answer("What needs a person?", headline, (), needy, "person")
