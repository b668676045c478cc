"""Who loses the most time. Reads only recording rules and node series, so it is quick at any size."""

from grafana_foundation_sdk.builders import common, xychart
from grafana_foundation_sdk.models import xychart as xy
from grafana_foundation_sdk.models.common import SortOrder, TooltipDisplayMode
from grafana_foundation_sdk.models.dashboard import Dashboard, ValueMap, ValueMappingResult

from dashboards.generate import tables
from dashboards.generate.board import CLUSTER, DATASOURCE, board, cell, from_row, multiple, variable
from dashboards.generate.panels import (
    CORES,
    COUNT,
    RATIO,
    STALL_COLOURS,
    Line,
    gauge,
    graph,
    number,
    rate,
    thresholds,
)
from dashboards.generate.tables import Figure, Labels, listing

KEYS = ["namespace", "workload", "workload_kind", "container"]
TO_WORKLOAD = {"workload": from_row("workload", "namespace", "workload", kind=cell("workload_kind"))}
NEEDS_RULES = "No data: this needs the recording rules (prometheusRule.enabled)"
NONE_OR_NO_RULES = "None, unless the recording rules are missing (see above)"
LOST_TIME = "suffix: s/s"


def recorded(name: str) -> str:
    return f'workload:throttlescope_{name}{{{CLUSTER}, namespace=~"$namespace"}}'


LOST = recorded("stall_ratio:sum")
STALLED = recorded("stall_ratio:max")
USAGE = recorded("usage_cores:max")
REQUEST = recorded("request_cores:max")
QUOTA = recorded("quota_cores:max")
UNENFORCED = recorded("unenforced_limit_cores:max")
ABOVE_REQUEST = recorded("usage_above_request_cores:max")
ALLOCATABLE = f"max by (node) ({gauge('node_allocatable_cores', CLUSTER)})"


def build() -> Dashboard:
    namespace = variable("namespace", gauge("pod_info", CLUSTER))
    rules_state = ValueMap(
        options={
            "0": ValueMappingResult("Missing: set prometheusRule.enabled", "red"),
            "1": ValueMappingResult("Loaded", "green"),
        }
    )
    return board(
        "cluster",
        "Which workloads lose time to CPU limits, why, and which limit would stop it.",
        [multiple(namespace).all_value(".+")],
        [
            number(
                "Stalled over 10%",
                "Containers, counted once for each workload, whose worst replica is held back over 10% of "
                "the time.",
                f"sum({STALLED} > bool 0.1)",
                COUNT,
                width=6,
                empty="Needs the recording rules",
            ).thresholds(thresholds({None: "green", 1: "red"})),
            number(
                "Time lost",
                "Seconds of stall each second, over all containers.",
                f"sum({LOST})",
                LOST_TIME,
                width=6,
                empty="Needs the recording rules",
            ),
            number(
                "Nodes reporting",
                "Nodes whose agent Prometheus has scraped.",
                f"count(count by (node) ({gauge('build_info', CLUSTER)}))",
                COUNT,
                width=6,
                empty="No agent is scraped",
            ),
            number(
                "Recording rules",
                "This dashboard needs the chart's recording rules, or the plain rules file. The other three "
                "do not.",
                f"group(workload:throttlescope_stall_ratio:max{{{CLUSTER}}}) or vector(0)",
                COUNT,
                width=6,
                empty="Unknown",
            ).mappings([rules_state]),
            listing(
                "Who loses the most time",
                "The 50 worst. Time lost is summed over replicas; every other figure is the largest among "
                "them. Throttled is the share of its own quota's periods, which stays low under a pod-level "
                "limit. With the cause shared_limit, the recommended limit is the pod's.",
                KEYS,
                [
                    Figure("Time lost", LOST, LOST_TIME),
                    Figure("Stalled", STALLED, RATIO, STALL_COLOURS),
                    Figure("Throttled", recorded("throttled_share:max"), RATIO),
                    Figure("Usage", USAGE, CORES),
                    Figure("Request", REQUEST, CORES),
                    Figure("Limit", recorded("limit_cores:max"), CORES),
                    Figure("Enforced", QUOTA, CORES),
                    Labels({"cause": "Cause"}, recorded("cause:worst")),
                    Figure("Recommended", recorded("recommended_limit_cores:max"), CORES),
                    Labels({"state": "Advice"}, recorded("recommendation_info:worst")),
                ],
                rows=f"topk(50, {LOST} > 0)",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                height=12,
            ),
            graph(
                "Stalled, worst replica",
                "The share of the time that a quota held it back, for the ten that are worst at each moment.",
                [Line("{{namespace}}/{{workload}} {{container}}", f"topk(10, {STALLED})")],
                RATIO,
                empty=NEEDS_RULES,
            ),
            stall_against_use(),
            listing(
                "Limits that the kernel does not enforce",
                "No quota is set (exclusive CPUs, or cpuCFSQuota off), or one over a tenth larger than the "
                "limit (the smallest is 10m, and some node agents raise it).",
                KEYS,
                [Figure("Limit", UNENFORCED, CORES), Figure("Enforced", QUOTA, CORES)],
                rows=f"topk(50, {UNENFORCED})",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                width=12,
            ),
            listing(
                "Furthest above their request",
                "CPU used beyond the request is borrowed, and goes when the node gets busy.",
                KEYS,
                [
                    Figure("Above request", ABOVE_REQUEST, CORES),
                    Figure("Usage", USAGE, CORES),
                    Figure("Request", REQUEST, CORES),
                ],
                rows=f"topk(50, {ABOVE_REQUEST})",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                width=12,
            ),
            listing(
                "Nodes",
                "As shares of allocatable CPU. The scheduler looks only at what is reserved.",
                ["node"],
                [
                    Figure("Reserved", share_of_node(gauge("node_reserved_cores", CLUSTER)), RATIO),
                    Figure("Used", share_of_node(rate("node_busy_seconds", CLUSTER)), RATIO),
                    Figure("Limits", share_of_node(gauge("node_limit_cores", CLUSTER)), RATIO),
                    Figure("Allocatable", ALLOCATABLE, CORES),
                ],
                links={"node": from_row("node", "node")},
            ),
        ],
    )


def share_of_node(cores: str) -> str:
    return f"max by (node) ({cores}) / {ALLOCATABLE}"


def stall_against_use() -> xychart.Panel:
    columns = [Figure("Use of the limit", f"{USAGE} / {QUOTA}", RATIO), Figure("Stalled", STALLED, RATIO)]
    x, y = (xychart.MatcherConfig().id("byName").options(column.title) for column in columns)
    points = (
        xychart.XYSeriesConfig()
        .x(xychart.XychartXYSeriesConfigX().matcher(x))
        .y(xychart.XychartXYSeriesConfigY().matcher(y))
    )
    return (
        xychart.Panel()
        .title("Stall against use of the limit")
        .description(
            "One point for each of the 500 most stalled workloads' containers. Top right is saturated. "
            "Top left is held back by bursts, although its usage graph looks harmless."
        )
        .datasource(DATASOURCE)
        .targets([*tables.targets(KEYS, columns, f"topk(500, {STALLED} and {QUOTA})")])
        .transformations(tables.transformations(KEYS, columns))
        .mapping(xy.SeriesMapping.AUTO)
        .series([points])
        .show(xy.XYShowMode.POINTS)
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.SINGLE).sort(SortOrder.NONE))
        .unit(RATIO)
        .min(0)
        .no_value(NEEDS_RULES)
        .span(12)
        .height(8)
    )
