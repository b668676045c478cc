"""Numbers and graphs. None can be made without a description and a unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue, Threshold, ThresholdsMode

from dashboards.generate.board import DATASOURCE

RATIO = "percentunit"
CORES = "suffix: cores"
COUNT = "none"

# Green up to where the alert can fire for a quiet service, red from where it fires for any.
STALL_COLOURS = {None: "green", 0.02: "yellow", 0.1: "red"}


@dataclass(frozen=True)
class Line:
    legend: str
    query: str
    # A setting, such as a limit, is dashed and has the same colour everywhere.
    dashed: str | None = None


def rate(counter: str, matchers: str) -> str:
    return f"rate(throttlescope_{counter}_total{{{matchers}}}[$__rate_interval])"


def gauge(name: str, matchers: str) -> str:
    return f"throttlescope_{name}{{{matchers}}}"


def throttled_share(level: str, matchers: str) -> str:
    return f"{rate(f'{level}_throttled_periods', matchers)} / ({rate(f'{level}_periods', matchers)} > 0)"


def target(query: str, index: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(ascii_uppercase[index]).expr(query)


def settings(values: Mapping[str, object]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(name, value) for name, value in values.items()]


def thresholds(colours: Mapping[float | None, str]) -> dashboard.ThresholdsConfig:
    steps = [Threshold(value, colour) for value, colour in colours.items()]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)


def number(title: str, description: str, query: str, unit: str, *, width: int, empty: str) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .with_target(target(query).instant())
        .unit(unit)
        .no_value(empty)
        .thresholds(thresholds({None: "text"}))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .span(width)
        .height(4)
    )


def graph(
    title: str,
    description: str,
    lines: Sequence[Line],
    unit: str,
    *,
    width: int = 12,
    empty: str = "No data",
    link: Mapping[str, str] | None = None,
) -> timeseries.Panel:
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .interval("30s")  # the chart's scrape interval, from which Grafana works out the rate's window
        .unit(unit)
        .min(0)
        .no_value(empty)
        .legend(common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST))
        .tooltip(
            common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
        )
        .span(width)
        .height(8)
    )
    for index, line in enumerate(lines):
        panel.with_target(target(line.query, index).range().legend_format(line.legend))
        look: dict[str, object] = {}
        if line.dashed:
            look["custom.lineStyle"] = {"fill": "dash", "dash": [10, 10]}
            look["color"] = {"mode": "fixed", "fixedColor": line.dashed}
        elif link:
            look["links"] = [link]
        if look:
            panel.override_by_query(ascii_uppercase[index], settings(look))
    return panel
