"""One workload as a row of the plan's table."""

from collections.abc import Iterator
from typing import Literal

from exporter.api.plan import PlannedContainer, PlannedWorkload
from exporter.render import unmeasured
from exporter.render.plan import concerns, figures
from exporter.words import percent

# The page's links hold these names, so they must stay.
Kind = Literal[
    "changed", "hurts", "person", "frees", "request-up", "request-down", "limit-up", "limit-down",
    "limit-removed", "limited", "hpa", "reviewed", "unchanged",
]  # fmt: skip
KINDS: dict[Kind, str] = {
    "changed": "Any change",
    "hurts": "Loses time, or may",
    "person": "Needs a person",
    "frees": "Frees cores",
    "request-up": "Request rises",
    "request-down": "Request falls",
    "limit-up": "Limit rises",
    "limit-down": "Limit falls",
    "limit-removed": "Limit is removed",
    "limited": "Has a limit today",
    "hpa": "HPA target changes",
    "reviewed": "Was changed in the window",
    "unchanged": "No change",
}


def kinds(workload: PlannedWorkload) -> list[Kind]:
    requests = [(each.request_cores or 0, each.recommended_request_cores or 0) for each in workload.sizings]
    limits = [(each.limit_cores, each.recommended_limit_cores) for each in workload.sizings]
    holds: dict[Kind, object] = {
        "changed": workload.changed,
        "hurts": concerns.hurts(workload) or concerns.may_hurt(workload),
        "person": concerns.why_a_person(workload),
        "frees": workload.freed_cores > 0,
        "request-up": any(new > today for today, new in requests),
        "request-down": any(new < today for today, new in requests),
        "limit-up": any(today and new and new > today for today, new in limits),
        "limit-down": any(today and new and new < today for today, new in limits),
        "limit-removed": any(today and not new for today, new in limits),
        "limited": any(part.limit_cores for part in workload.running),
        "hpa": targets(workload),
        "reviewed": workload.reviews,
        "unchanged": not workload.changed,
    }
    return [kind for kind, applies in holds.items() if applies]


def amounts(part: PlannedContainer) -> tuple[str, str]:
    return (
        figures.move(part.request_cores, part.recommended_request_cores),
        figures.move(part.limit_cores, part.recommended_limit_cores),
    )


def targets(workload: PlannedWorkload) -> str:
    return ", ".join(
        f"{each.target_percent}% → {each.recommended_target_percent}%"
        for each in workload.autoscalers
        if each.target_percent != each.recommended_target_percent
    )


def stall(workload: PlannedWorkload) -> tuple[float | None, str]:
    """Of the worst container, as a figure to sort by and as text."""

    def known() -> Iterator[tuple[float, str]]:
        for part in workload.running:
            if part.stall_ratio is not None:
                yield part.stall_ratio, percent(part.stall_ratio)
            if (most := part.most_stall_ratio) is not None and (
                part.may_miss_target or part.stall_ratio is None
            ):
                yield most, "up to " * bool(most) + unmeasured.at_most(most)

    worst, text = max(known(), default=(None, "unknown"))
    has_gaps = any(part.is_unmeasured and part.role != "init" for part in workload.running)
    return (None, "unknown") if has_gaps and not worst else (worst, text)


def regained(workload: PlannedWorkload) -> tuple[float | None, str]:
    """A gain that is unknown sorts by the time that is at stake."""
    parts = workload.sizings
    known = sum(part.regained_seconds or 0 for part in parts)
    if unknown := [part for part in parts if part.regained_seconds is None]:
        at_stake = max(1, known + sum(part.lost_seconds for part in unknown))
        return at_stake, f"over {figures.time(known)}" if known >= 1 else "unknown"
    return known, figures.time(known) if known >= 1 else ""


def cores(workload: PlannedWorkload, falls: str = "frees ", rises: str = "adds ") -> str:
    freed = workload.freed_cores
    return (falls if freed > 0 else rises) + figures.total(abs(freed)) if freed else ""


def money(workload: PlannedWorkload, falls: str = "saves ", rises: str = "costs ") -> str:
    saving = workload.monthly_saving
    return (falls if saving > 0 else rises) + figures.money(abs(saving)) if saving else ""


def table(
    workloads: list[PlannedWorkload], *, is_narrow: bool = False
) -> tuple[list[str], list[list[list[str]]]]:
    """The headings, and each workload's lines, one for each container. Empty columns are left out."""
    headings = ["Workload", "Request", "Limit", "HPA target", "Time regained", "Cores", "A month"]
    if is_narrow:
        headings[3:5] = "HPA", "Regained"
    signs = ("-", "+") if is_narrow else ()
    blocks = []
    for each in workloads:
        whole = [targets(each), regained(each)[1], cores(each, *signs), money(each, *signs)]
        lines = [[each.name_of(part.container), *amounts(part)] for part in concerns.shown(each)]
        first, *others = lines or [[each.name, "", ""]]
        blocks.append([first + whole, *(line + [""] * len(whole) for line in others)])
    used = [at for at in range(len(headings)) if at < 3 or any(block[0][at] for block in blocks)]
    return [headings[at] for at in used], [[[line[at] for at in used] for line in block] for block in blocks]
