"""The plan as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import NamedTuple
from urllib.parse import quote

from exporter.advice.change import Change
from exporter.advice.plan import Plan
from exporter.api.plan import PlanDocument, PlannedContainer, PlannedWorkload, Snippet
from exporter.history.usage_chart import UsageCharts
from exporter.kube.kinds import WorkloadName
from exporter.render import obstacles, pages
from exporter.render.checks import checks
from exporter.render.plan import concerns, copying, pictures, questions, reasons, reviews, rows, summary
from exporter.render.plan.pictures import OverLimits, OverTime
from exporter.words import some_of

_STYLE, _SCRIPT = (
    (resources.files("exporter.render") / "templates" / name).read_text(encoding="utf-8")
    for name in ("plan.css", "plan.js")
)
_CHECKED = {
    "limitrange": "LimitRanges",
    "quota": "quotas",
    "vpa": "VPAs",
    "room": "room on the nodes",
    "hpa": "HPAs",
    "policy": "annotations",
}


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# The page may load nothing, and run only its own script.
POLICY = f"default-src 'none'; img-src data:; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}"


class Details(NamedTuple):
    """What the page says about a workload beyond the JSON."""

    why: Mapping[str | None, reasons.Why]  # by container
    pictures: Mapping[str | None, tuple[OverTime | None, OverLimits | None]]
    snippets: tuple[Snippet, ...]
    withheld: list[str]
    checked: list[str]


def page(
    document: PlanDocument, plan: Plan, charts: UsageCharts, most: int, *, is_made_up: bool = False
) -> str:
    """`most` is the number of workloads in the table, or 0 for all."""
    changes = {each.workload.name: each for each in plan.changes}

    def details(of: PlannedWorkload) -> Details:
        change = changes[WorkloadName(of.cluster or "", of.namespace, of.workload, of.workload_kind)]
        is_to_copy = of.changed and not (of.written and not of.written.left_alone)
        return Details(
            {name: reasons.why(each, change.workload) for name, each in change.sizings.items()},
            {part.container: drawn(change, part) for part in concerns.shown(of)},
            copying.forms(change, plan.basis.kubectl, of.helm_values) if is_to_copy else (),
            list(dict.fromkeys(_withheld(change))),
            list(_checked(change, plan.basis.unread)) if of.changed or of.withheld else [],
        )

    def drawn(change: Change, part: PlannedContainer) -> tuple[OverTime | None, OverLimits | None]:
        sizing, chart = change.sizings[part.container], charts.get((change.workload.name, part.container))
        usage = pictures.over_time(sizing, chart, plan.basis.steps) if chart else None
        return usage, pictures.over_limits(sizing, change.workload.policy.target)

    def anchor(of: PlannedWorkload) -> str:
        """From names alone, so that next week's link opens the same workload."""
        names = *[of.cluster or ""] * (len(document.clusters) > 1), of.namespace, of.workload_kind.lower()
        return "/".join(quote(name, safe="") for name in (*names, of.workload))

    return pages.render(
        "plan",
        document,
        style=_STYLE,
        script=_SCRIPT,
        policy=POLICY,
        is_made_up=is_made_up,
        most=most,
        listed=document.workloads[: most or None],
        anchor=anchor,
        details=details,
        past=pictures.PAST,
        concerns=concerns,
        questions=questions,
        reviews=reviews,
        rows=rows,
        summary=summary,
    )


def _withheld(change: Change) -> Iterator[str]:
    for each in change.obstacles:
        yield " ".join(filter(None, (obstacles.sentence(each, change), obstacles.remedy(each))))


def _checked(change: Change, unread: Mapping[str, str]) -> Iterator[str]:
    unchecked = [each for each in checks(change, unread) if each.result == "unchecked"]
    against = ["its QoS class", "its busiest time", "its start-up"]
    if change.workload.surroundings.is_read:
        left_out = {each.topic for each in unchecked}
        against += [name for topic, name in _CHECKED.items() if topic not in left_out]
    yield f"It was checked against {some_of(against, most=len(against))}."
    yield from (each.text for each in unchecked)
