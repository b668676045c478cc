"""What the four dashboards share: the frame, variables and the links between them."""

from collections.abc import Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

DATASOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
TAG = "throttlescope"
# An empty value matches series without the label, so a Prometheus with one cluster needs none.
# It is each selector's first matcher, because the chart looks for "{cluster=" to put in another label's name.
CLUSTER = 'cluster="$cluster"'
NAMESPACE = f'{CLUSTER}, namespace="$namespace"'
# The scatter chart's options are those of this version. Without one, Grafana reads them as an older format.
OLDEST_GRAFANA = "11.1.0"
# The queries' smallest step. Grafana makes a rate's window four of them, so it holds enough 60 s scrapes.
STEP = "1m"


def board(
    view: str,
    description: str,
    variables: Sequence[dashboard.QueryVariable],
    contents: Sequence[Builder[model.Panel] | dashboard.Row],
    markers: Sequence[model.AnnotationQuery] = (),
) -> model.Dashboard:
    builder = (
        dashboard.Dashboard(f"throttlescope / {view.capitalize()}")
        .uid(f"throttlescope-{view}")
        .description(description)
        .tags([TAG])
        .readonly()
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .time("now-1h", "now")
        .refresh("1m")
        .link(_menu())
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for item in [variable("cluster", "throttlescope_build_info"), *variables]:
        builder.with_variable(item)
    for content in contents:
        if isinstance(content, dashboard.Row):
            builder.with_row(content)
        else:
            builder.with_panel(content)
    built = builder.build()
    built.annotations = model.AnnotationContainer(list(markers))
    for panel, number in zip(built.panels or [], count(1)):
        panel.id_val = number
        if isinstance(panel, model.Panel):
            panel.plugin_version = OLDEST_GRAFANA
    for link in built.links or []:
        link.placement = None  # type: ignore[assignment]  # the SDK's default hides it in a menu
    return built


def variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(heading(label))
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def multiple(choice: dashboard.QueryVariable) -> dashboard.QueryVariable:
    everything = model.VariableOption(text="All", value="$__all")
    return choice.multi(True).include_all(True).current(everything)


def drill_down(view: str, **variables: str) -> dict[str, str]:
    """A data link, which keeps the data source, the cluster and the time range."""
    chosen = "".join(f"&var-{name}={value}" for name, value in variables.items())
    kept = "${datasource:queryparam}&${cluster:queryparam}&${__url_time_range}"
    return {"title": f"Open this {view}", "url": f"/d/throttlescope-{view}?{kept}{chosen}"}


def from_row(view: str, *columns: str, **variables: str) -> dict[str, str]:
    """A drill-down that takes variables from the table's columns of the same name."""
    return drill_down(view, **variables, **{name: cell(name) for name in columns})


def cell(label: str) -> str:
    return f"${{__data.fields.{heading(label)}}}"


def heading(label: str) -> str:
    return label.removeprefix("workload_").replace("_", " ").capitalize()


def _menu() -> dashboard.DashboardLink:
    return (
        dashboard.DashboardLink("throttlescope")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([TAG])
        .as_dropdown(True)
        .include_vars(True)
        .keep_time(True)
    )
