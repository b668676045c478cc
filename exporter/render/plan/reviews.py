"""Did it work? What became of the changes in the window, in words."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from exporter.advice.change import Change
from exporter.advice.review import Outcome, Verdict, urgency
from exporter.api.plan import PlanDocument, PlannedWorkload, ReviewedChange, WayBack
from exporter.api.report import UnderSetting
from exporter.render import obstacles, unmeasured
from exporter.render.plan import copying, figures
from exporter.render.report.limits import last_change
from exporter.render.sections import Section
from exporter.render.verdict import less_load
from exporter.units import millicores
from exporter.words import UNKNOWN, percent, span

RESULTS: dict[Outcome, str] = {
    "worse": "worse",
    "may_be_worse": "may be worse",
    "not_enough": "not enough",
    "too_early": "too early",
    "not_measured": "not measured",
    "better": "better",
    "no_harm": "no harm",
}
_LEGEND = (
    "The figures are the share of time stalled. The prediction is for the busy hours before the change, "
    "so the mean after it is usually lower."
)


def reviewed(verdicts: Mapping[str | None, Verdict], now: float) -> Iterator[ReviewedChange]:
    for container, verdict in verdicts.items():
        review = verdict.review
        text = f"In the {span(now - review.changed_at)} since {_what_changed(verdict)}, {_result(verdict)}"
        yield ReviewedChange(container, verdict.outcome, text, last_change(review, verdict.predicted))


def way_back(change: Change, kubectl: Sequence[str], *, is_changed_again: bool) -> WayBack:
    revert = "To go back, revert the commit that made that change."
    revert = (
        f"This plan changes it again, so apply only one of the two. {revert}" if is_changed_again else revert
    )
    if not change.resizes:
        refusals = " ".join(dict.fromkeys(obstacles.sentence(each, change) for each in change.obstacles))
        return WayBack(f"{revert} But first check this: {refusals}" if refusals else revert, ())
    return WayBack(f"{revert} Or restore the earlier amounts as follows.", copying.forms(change, kubectl))


def in_order(plan: PlanDocument) -> list[tuple[PlannedWorkload, ReviewedChange]]:
    """Those that made things worse come first."""
    found = ((workload, each) for workload in plan.workloads for each in workload.reviews)
    return sorted(found, key=lambda pair: urgency(pair[1].outcome))


def name(workload: PlannedWorkload, review: ReviewedChange) -> str:
    return workload.name_of(review.container)


def day(review: ReviewedChange) -> str:
    return f"{datetime.fromtimestamp(review.change.timestamp_seconds, UTC):%b %d %H:%M}"


def cells(review: ReviewedChange) -> tuple[str, ...]:
    change = review.change
    before, after = change.before, change.after
    amounts = (before.request_cores, after.request_cores), (before.limit_cores, after.limit_cores)
    predicted = percent(change.predicted_stall_ratio) + "+" * change.predicted_is_lower_bound
    moves = (figures.move(old, new) if old != new else "" for old, new in amounts)
    return RESULTS[review.outcome], *moves, _stall(before), predicted, _stall(after)


def table(plan: PlanDocument) -> Section:
    rows = [(name(workload, each), *cells(each)) for workload, each in in_order(plan)]
    headings = "Workload", "Result", "Request", "Limit", "Before", "Predicted", "After"
    return Section("Earlier changes", headings, rows, [_LEGEND], wordy=headings[1:4])


def _stall(time: UnderSetting) -> str:
    if time.stall_ratio is None and time.most_stall_ratio is not None:
        return "≤" * bool(time.most_stall_ratio) + unmeasured.at_most(time.most_stall_ratio)
    return UNKNOWN if time.stall_ratio is None else percent(time.stall_ratio)


def _what_changed(verdict: Verdict) -> str:
    pairs = zip(verdict.review.before.setting.stated, verdict.review.after.setting.stated, strict=True)
    return " and ".join(
        f"its {side} went from {millicores(old)} to {millicores(new)}"
        for side, (old, new) in zip(("request", "limit"), pairs, strict=True)
        if old != new
    )


def _result(verdict: Verdict) -> str:
    before, after = verdict.review.before, verdict.review.after
    old, new = before.spent, after.spent
    earlier = "" if old.stall_ratio is None else f", compared with {percent(old.stall_ratio)} before"
    stalled = f"it was stalled {percent(new.stall_ratio)} of the time{earlier}."
    if verdict.predicted:
        bound = "at least " * (verdict.predicted.highest_stall_ratio > verdict.predicted.stall_ratio)
        stalled += f" The prediction for its busy hours was {bound}{percent(verdict.predicted.stall_ratio)}."
    waited = f"it was short of a free CPU for {percent(after.waited_share)} of the time"
    waited += (
        f", compared with {percent(before.waited_share)} before." if old.rates else ". No agent ran before."
    )
    match verdict.outcome, verdict.symptom:
        case "too_early", _:
            return "it has not run long enough to judge the change."
        case _, "over_request":
            return f"it used {figures.usage(new.usage_cores)} on average, so a busy node would slow it down."
        case "not_measured", "wait":
            return f"{stalled} Its node has no PSI, so a wait for a free CPU cannot be seen."
        case "may_be_worse" | "not_measured", "stall" if new.throttling:
            return f"the agents did not measure all of that time. {unmeasured.bound(new.throttling)}"
        case "better", symptom:
            doubt = less_load(old.usage_cores, new.usage_cores)
            return " ".join([waited if symptom == "wait" else stalled, *doubt])
        case "no_harm", "stall" | "wait" as symptom:
            return f"{waited if symptom == 'wait' else stalled} This change is not the cause."
    return waited if verdict.symptom == "wait" else stalled
