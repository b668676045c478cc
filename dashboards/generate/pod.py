"""One pod, with a row for each container."""

from grafana_foundation_sdk.builders import barchart, heatmap
from grafana_foundation_sdk.builders.dashboard import Row
from grafana_foundation_sdk.models.common import VisibilityMode
from grafana_foundation_sdk.models.dashboard import Dashboard, DataTransformerConfig
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.generate import tables
from dashboards.generate.board import (
    CLUSTER,
    DATASOURCE,
    NAMESPACE,
    board,
    cell,
    from_row,
    heading,
    multiple,
    variable,
)
from dashboards.generate.limits import added_latency, limit_changes, start_up
from dashboards.generate.panels import (
    COUNT,
    MILLICORES,
    NOT_SAMPLED,
    RATIO,
    SECONDS,
    Line,
    gauge,
    graph,
    rate,
    settings,
    target,
    throttled_share,
)
from dashboards.generate.tables import Figure, Labels, listing

POD = f'{NAMESPACE}, pod="$pod"'
CONTAINER = f'{POD}, container=~"$container"'


def line(legend: str, query: str, dashed: str | None = None) -> Line:
    """One line, whichever agents reported it."""
    return Line(legend, f"max({query})", dashed)


def build() -> Dashboard:
    return board(
        "pod",
        "Each container of one pod: usage against its settings, what held it back, and what another limit "
        "would do.",
        [
            variable("namespace", gauge("pod_info", CLUSTER)),
            variable("pod", gauge("pod_info", NAMESPACE)),
            multiple(variable("container", gauge("container_info", POD))),
        ],
        [
            listing(
                "Pod",
                "Reserved is what the scheduler counts: sidecars, the largest init container and overhead "
                "included.",
                ["workload", "workload_kind", "node"],
                [
                    Labels({"qos": "QoS", "alerts": "Alerts"}, gauge("pod_info", POD)),
                    Figure("Reserved", gauge("pod_reserved_cores", POD), MILLICORES),
                    Figure("Quota", gauge("pod_quota_cores", POD), MILLICORES),
                    Figure("Recommended pod limit", gauge("pod_recommended_limit_cores", POD), MILLICORES),
                ],
                links={
                    "workload": from_row(
                        "workload", "workload", kind=cell("workload_kind"), namespace="$namespace"
                    ),
                    "node": from_row("node", "node"),
                },
                height=4,
            ),
            listing(
                "Containers, and where their settings came from",
                "A setting comes from the container's own spec, a LimitRange's default, a service mesh that "
                "injected the container, or the pod's limit. Advice says how far to trust the recommended "
                "limit.",
                ["container"],
                [
                    Labels(
                        {"role": "Role", "request_source": "Request from", "limit_source": "Limit from"},
                        gauge("container_info", POD),
                    ),
                    Figure("Request", gauge("container_request_cores", POD), MILLICORES),
                    Figure("Limit", gauge("container_limit_cores", POD), MILLICORES),
                    Figure("Quota", gauge("container_quota_cores", POD), MILLICORES),
                    Labels({"cause": "Cause"}, gauge("container_cause", POD)),
                    Figure("Recommended", gauge("container_recommended_limit_cores", POD), MILLICORES),
                    Labels({"state": "Advice"}, gauge("container_recommendation_info", POD)),
                ],
                empty="This pod shows only pod-level figures",
                height=6,
            ),
            graph(
                "The whole pod's usage",
                "Its containers share the pod's quota, which runs on a timer of its own.",
                [
                    line("usage", rate("pod_usage_seconds", POD)),
                    line("reserved", gauge("pod_reserved_cores", POD), "red"),
                    line("quota", gauge("pod_quota_cores", POD), "purple"),
                ],
                MILLICORES,
                width=8,
            ),
            graph(
                "The whole pod's stall",
                "Share of time stalled by the pod's quota.",
                [line("stalled", rate("pod_stalled_seconds", POD))],
                RATIO,
                width=8,
            ),
            added_latency(POD, width=8),
            start_up(POD, ["container"], width=24, height=4),
            Row("Container $container").repeat("container"),
            graph(
                "Usage against request and limit",
                "Quota is the smallest CPU quota that the kernel applies to the container or its pod. It can "
                "differ from the limit.",
                [
                    line("usage", rate("container_usage_seconds", CONTAINER)),
                    line("request", gauge("container_request_cores", CONTAINER), "red"),
                    line("limit", gauge("container_limit_cores", CONTAINER), "orange"),
                    line("quota", gauge("container_quota_cores", CONTAINER), "purple"),
                ],
                MILLICORES,
                width=8,
            ),
            graph(
                "Throttled periods",
                "The share of active periods in which each quota ran out. Either quota can stall the "
                "container. Do not add the two.",
                [
                    line("its own quota", throttled_share("container", CONTAINER)),
                    line("its pod's quota", throttled_share("pod", POD)),
                ],
                RATIO,
                width=8,
                empty="No quota, or idle",
            ),
            graph(
                "Stall and pressure",
                "Stall is time lost to a quota. Pressure is time spent waiting for any reason, so pressure "
                "without stall means a busy node. Nodes without PSI report no pressure.",
                [
                    line("stalled", rate("container_stalled_seconds", CONTAINER)),
                    line("pressure", rate("container_pressure_seconds", CONTAINER)),
                ],
                RATIO,
                width=8,
            ),
            curve(),
            stall_lengths(),
        ],
        markers=[limit_changes(POD)],
    )


def curve() -> barchart.Panel:
    keys, factor = ["limit_factor"], heading("limit_factor")
    columns = [Figure("Predicted stall", gauge("container_predicted_stall_ratio", CONTAINER), RATIO)]
    in_order = DataTransformerConfig("sortBy", options={"sort": [{"field": factor}]})
    return (
        barchart.Panel()
        .title("Predicted stall at other limits")
        .description(
            "The sampled demand, simulated under 1, 1.5, 2 and 4 times today's quota. With the advice "
            "at_least, the demand is unknown, and the stall can be much higher."
        )
        .datasource(DATASOURCE)
        .targets([*tables.targets(keys, columns, rows=None)])
        .transformations([*tables.transformations(keys, columns), in_order])
        .x_field(factor)
        .show_value(VisibilityMode.ALWAYS)
        .fill_opacity(80)
        .unit(RATIO)
        .override_by_name(factor, settings({"unit": tables.TEXT}))
        .min(0)
        .no_value(NOT_SAMPLED)
        .span(8)
        .height(8)
    )


def stall_lengths() -> heatmap.Panel:
    buckets = gauge("container_stall_duration_seconds_bucket", CONTAINER)
    stalls = target(f"max by (le) (increase({buckets}[$__rate_interval]))")
    return (
        heatmap.Panel()
        .title("Length of single stalls")
        .description(
            "How many stalls of each length, in seconds, were seen while the container was being sampled."
        )
        .datasource(DATASOURCE)
        .with_target(stalls.range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}"))
        .calculate(False)
        .color(
            heatmap.HeatmapColorOptions()
            .mode(HeatmapColorMode.SCHEME)
            .scheme("Oranges")
            .exponent(0.5)
            .steps(64)
        )
        .y_axis(heatmap.YAxisConfig().unit(SECONDS))
        .unit(COUNT)
        .no_value(NOT_SAMPLED)
        .span(16)
        .height(8)
    )
