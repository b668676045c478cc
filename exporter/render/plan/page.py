"""The plan as one HTML page that needs no other file."""

from collections.abc import Sequence

from exporter.advice.change import Change
from exporter.api.plan import PlanDocument, PlannedContainer, PlannedWorkload
from exporter.history.pooled import Steps
from exporter.history.usage_chart import UsageCharts
from exporter.kube.kinds import WorkloadName
from exporter.render import pages
from exporter.render.plan import pictures, summary
from exporter.render.plan.pictures import OverLimits, OverTime


def page(
    document: PlanDocument, changes: Sequence[Change], charts: UsageCharts, steps: Steps, rows: int
) -> str:
    """`rows` is the most workloads in a list, or 0 for all."""
    by_name = {each.workload.name: each for each in changes}

    def drawn(of: PlannedWorkload, container: PlannedContainer) -> tuple[OverTime | None, OverLimits | None]:
        name = WorkloadName(of.cluster or "", of.namespace, of.workload, of.workload_kind)
        sizing, chart = by_name[name].sizings[container.container], charts.get((name, container.container))
        usage = pictures.over_time(sizing, chart, steps) if chart else None
        return usage, pictures.over_limits(sizing, by_name[name].workload.policy.target)

    return pages.render("plan", document, summary=summary, drawn=drawn, past=pictures.PAST, rows=rows or None)
