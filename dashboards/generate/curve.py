"""A workload's curve, from the evidence that its replicas gave over the dashboard's time range.

It is the sum of hinges of exporter/analysis/model/sums.py, in PromQL. A test holds the two together.
"""

from collections.abc import Callable

from grafana_foundation_sdk.builders import table

from dashboards.generate.panels import (
    INFERRED,
    MILLICORES,
    NOT_SAMPLED,
    RATIO,
    SECONDS,
    STALL_COLOURS,
    either_level,
    gauge,
)
from dashboards.generate.tables import Figure, Labels, listing
from exporter.analysis.model import sums

FACTORS = (1, 1.25, 1.5, 2, 3, 4)


def pooled_curve(scope: str) -> table.Panel:
    quota = f"max by (container) ({either_level('quota_cores', scope)})"

    def pooled(name: str) -> str:
        counters = (gauge(f"{level}_{name}", scope) for level in ("container", "pod"))
        increases = " or ".join(f"increase({counter}[$__range])" for counter in counters)
        return f"sum by (container, cores) (max by (pod, container, cores) ({increases}))"

    def hinges(name: str, factor: float) -> str:
        share = f"clamp_min(1 - {factor} * {quota} / on (container) group_right () {_cores(scope)}, 0)"
        return f"sum by (container) ({pooled(name)} * {share})"

    sampled, usage = f"({pooled(sums.SAMPLED)} > 0)", pooled(sums.USAGE)
    saturated = f"{pooled(sums.SATURATED)} > {sums.MOST_SATURATED_SHARE} * {sampled}"

    def at_each(query: Callable[[float], str]) -> str:
        """A saturated container has only today's row: what it would do with more CPU is unknown."""
        today, *higher = (f'label_replace({query(f)}, "factor", "× {f}", "", "")' for f in FACTORS)
        return f"{today} or ({' or '.join(higher)}) unless on (container) {saturated}"

    def stall(factor: float) -> str:
        return f"clamp_max({hinges(sums.DEMAND, factor)} / {sampled}, 1)"

    def latency(factor: float) -> str:
        mean = f"{hinges(sums.LATENCY, factor)} * {pooled(sums.MEAN)} / {usage} ^ 2"
        # A backlog that never clears has no latency.
        return f"round({mean}, 0.001) and {factor} * {quota} > {usage} / {sampled}"

    note = f'label_replace({saturated} and {quota}, "note", "saturated", "", "")'
    return listing(
        "Pooled curve of all replicas (latency is inferred)",
        "The predicted stall at multiples of today's quota, from all samples in the time range. `recommend` "
        "uses only the busy hours. A saturated container's demand is unknown, so it has no curve. "
        f"Added mean is the mean latency that the limit adds. {INFERRED}",
        ["container", "factor"],
        [
            Figure("Limit", at_each(lambda factor: f"{factor} * {quota} and {sampled}"), MILLICORES),
            Figure("Stalled", at_each(stall), RATIO, STALL_COLOURS, bar=True),
            Figure("Added mean", f"({at_each(latency)}) unless on (container) {saturated}", SECONDS),
            Labels({"note": "Note"}, f'label_replace({note}, "factor", "× {FACTORS[0]}", "", "")'),
        ],
        empty=NOT_SAMPLED,
        width=12,
        height=8,
        ascending=["Container", "Limit"],
    )


def _cores(scope: str) -> str:
    """Each hinge's `cores` label as a number. PromQL reads only a histogram's bounds as numbers."""
    counters = (gauge(f"{level}_{sums.DEMAND}", scope) for level in ("container", "pod"))
    hinges = (
        f"group by (container, cores) ({' or '.join(f'last_over_time({c}[$__range])' for c in counters)})"
    )
    bound = f'label_replace({hinges}, "le", "$1", "cores", "(.+)")'
    return f'histogram_quantile(1, {bound} or label_replace({hinges}, "le", "+Inf", "", ""))'
