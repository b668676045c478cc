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
    INFERRED,
    LOST_TIME,
    MILLICORES,
    RATIO,
    SECONDS,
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


def recorded(name: str) -> str:
    return f'workload:throttlescope_{name}{{{CLUSTER}, namespace=~"$namespace"}}'


LOST = recorded("stall_ratio:sum")
STALLED = recorded("stall_ratio:max")
USAGE = recorded("usage_cores:max")
REQUEST = recorded("request_cores:max")
QUOTA = recorded("quota_cores:max")
UNENFORCED = recorded("unenforced_limit_cores:max")
ABOVE_REQUEST = recorded("usage_above_request_cores:max")
WAITING = recorded("wait_ratio:high")
SHARED_QUOTA = recorded("shared_quota_cores:max")
ALLOCATABLE = f"max by (node) ({gauge('node_allocatable_cores', CLUSTER)})"


def by_limit(query: str, combined: str = "max", *labels: str) -> str:
    """Containers that their pod's limit stalls become one series, without a container label."""
    shared = f"on ({', '.join(KEYS)}) {SHARED_QUOTA}"
    of_the_pod = f"{combined} by ({', '.join([*KEYS[:-1], *labels])}) ({query} and {shared})"
    return f"({of_the_pod} or {query} unless {shared})"


def label_by_limit(label: str, name: str) -> str:
    """Those containers can differ in a label. One value is enough for their row."""
    return f"topk by ({', '.join(KEYS)}) (1, {by_limit(recorded(name), 'max', label)})"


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
                "The number of limits that stall their worst replica for over 10% of the time. A limit "
                "counts once for its whole workload.",
                f"sum({by_limit(STALLED)} > bool 0.1)",
                COUNT,
                width=6,
                empty="Needs the recording rules",
            ).thresholds(thresholds({None: "green", 1: "red"})),
            number(
                "Time lost",
                "Seconds of stall per second, added up over all containers.",
                f"sum({LOST})",
                LOST_TIME,
                width=6,
                empty="Needs the recording rules",
            ),
            number(
                "Nodes reporting",
                "The number of nodes whose agent Prometheus has scraped.",
                f"count(count by (node) ({gauge('build_info', CLUSTER)}))",
                COUNT,
                width=6,
                empty="No agent is scraped",
            ),
            number(
                "Recording rules",
                "This dashboard needs the chart's recording rules, or the plain rules file. The other three "
                "dashboards do not.",
                f"group(workload:throttlescope_stall_ratio:max{{{CLUSTER}}}) or vector(0)",
                COUNT,
                width=6,
                empty="Unknown",
            ).mappings([rules_state]),
            listing(
                "Who loses the most time (added latency is inferred from CPU demand)",
                "The 50 limits that lose the most time. Time lost is added up over replicas, and the other "
                "figures are the largest among the replicas. Quota is the limit as the kernel applies it. "
                f"Added p99 is the latency that the limit adds. {INFERRED}",
                KEYS,
                [
                    Figure("Time lost", by_limit(LOST, "sum"), LOST_TIME),
                    Figure("Stalled", by_limit(STALLED), RATIO, STALL_COLOURS),
                    Figure("Added p99", by_limit(recorded("added_latency_p99_seconds:max")), SECONDS),
                    Figure("Usage", by_limit(USAGE, "sum"), MILLICORES),
                    Figure("Quota", by_limit(f"({SHARED_QUOTA} or {QUOTA})"), MILLICORES),
                    Figure("Recommended", by_limit(recorded("recommended_limit_cores:max")), MILLICORES),
                    Labels({"state": "Advice"}, label_by_limit("state", "recommendation_info:worst")),
                    Labels({"cause": "Cause"}, label_by_limit("cause", "cause:worst")),
                ],
                rows=f"topk(50, {by_limit(LOST, 'sum')} > 0)",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                height=10,
            ),
            graph(
                "Stalled, worst replica",
                "Share of time stalled by a CPU limit, for the ten worst limits at each moment.",
                [Line("{{namespace}}/{{workload}} {{container}}", f"topk(10, {by_limit(STALLED)} > 0)")],
                RATIO,
                empty=NONE_OR_NO_RULES,
            ),
            stall_against_use(),
            listing(
                "Waiting for a CPU",
                "Containers over the threshold of the alert ContainerCPUStarved. Their node is busy: a "
                "higher request helps, and a higher limit does not.",
                KEYS,
                [
                    Figure("Waiting", WAITING, RATIO, {None: "red"}),
                    Figure("Usage", USAGE, MILLICORES),
                    Figure("Request", REQUEST, MILLICORES),
                ],
                rows=f"topk(50, {WAITING})",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                height=7,
            ),
            listing(
                "Limits that the kernel does not enforce",
                "The kernel has no quota (exclusive CPUs, or cpuCFSQuota off), or the quota is over 10% "
                "above the limit (the smallest is 10m; some node agents raise it), or usage exceeds it.",
                KEYS,
                [
                    Figure("Limit", UNENFORCED, MILLICORES),
                    Figure("Quota", QUOTA, MILLICORES),
                    Figure("Usage", USAGE, MILLICORES),
                ],
                rows=f"topk(50, {UNENFORCED})",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                height=7,
            ),
            listing(
                "Furthest above their request",
                "CPU above the request is not guaranteed. A container loses it when its node gets busy.",
                KEYS,
                [
                    Figure("Above request", ABOVE_REQUEST, MILLICORES),
                    Figure("Usage", USAGE, MILLICORES),
                    Figure("Request", REQUEST, MILLICORES),
                ],
                rows=f"topk(50, {ABOVE_REQUEST})",
                links=TO_WORKLOAD,
                empty=NONE_OR_NO_RULES,
                height=7,
            ),
            listing(
                "Nodes",
                "Reserved, Used and Limits are shares of the node's allocatable CPU. The scheduler looks "
                "only at what is reserved.",
                ["node"],
                [
                    Figure("Reserved", share_of_node(gauge("node_reserved_cores", CLUSTER)), RATIO),
                    Figure("Used", share_of_node(rate("node_busy_seconds", CLUSTER)), RATIO),
                    Figure("Limits", share_of_node(gauge("node_limit_cores", CLUSTER)), RATIO),
                    Figure("Allocatable", ALLOCATABLE, CORES),
                ],
                links={"node": from_row("node", "node")},
                height=7,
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
            "Each point is a container of a workload, for the 500 that are stalled most. One at the top "
            "right is saturated. One at the top left is stalled in bursts, although its usage looks harmless."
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
