"""Tables: one instant query a column, merged on the labels that name a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, table
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.generate.board import DATASOURCE
from dashboards.generate.panels import COUNT, settings, target, thresholds


@dataclass(frozen=True)
class Figure:
    """A column that shows its query's value."""

    title: str
    query: str
    unit: str
    colours: Mapping[float | None, str] | None = None


@dataclass(frozen=True)
class Labels:
    """Columns that show labels of the query's series, each under a title."""

    titles: Mapping[str, str]
    query: str


Column = Figure | Labels


def targets(keys: Sequence[str], columns: Sequence[Column], rows: str | None) -> list[prometheus.Dataquery]:
    """Any label but the keys would split a row, so each query is reduced to them. `rows` picks the rows."""
    result = []
    for index, column in enumerate(columns):
        kept = [*keys, *(column.titles if isinstance(column, Labels) else [])]
        query = f"max by ({', '.join(kept)}) ({column.query})"
        if rows:
            query += f" and on ({', '.join(keys)}) {rows}"
        result.append(target(query, index).instant().format(PromQueryFormat.TABLE))
    return result


def transformations(keys: Sequence[str], columns: Sequence[Column]) -> list[DataTransformerConfig]:
    titles: dict[str, str] = {}
    hidden = ["Time"]
    for letter, column in zip(ascii_uppercase, columns, strict=False):
        value_field = f"Value #{letter}" if len(columns) > 1 else "Value"
        if isinstance(column, Labels):
            titles |= column.titles
            hidden.append(value_field)
        else:
            titles[value_field] = column.title
    layout = {
        "excludeByName": dict.fromkeys(hidden, True),
        "indexByName": {field: index for index, field in enumerate([*keys, *titles])},
        "renameByName": titles,
    }
    return [DataTransformerConfig("merge", options={}), DataTransformerConfig("organize", options=layout)]


def listing(
    title: str,
    description: str,
    keys: Sequence[str],
    columns: Sequence[Column],
    *,
    rows: str | None = None,
    links: Mapping[str, Mapping[str, str]] | None = None,
    empty: str = "None",
    width: int = 24,
    height: int = 9,
) -> table.Panel:
    """Sorted by the first figure, largest first. `links` are by key."""
    figures = [column for column in columns if isinstance(column, Figure)]
    panel = (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .interval("30s")
        .targets([*targets(keys, columns, rows)])
        .transformations(transformations(keys, columns))
        .unit(COUNT)
        .no_value(empty)
        .min_width(90)
        .filterable(True)
        .sort_by(
            [common.TableSortByFieldState().display_name(first.title).desc(True) for first in figures[:1]]
        )
        # Grafana shows the panel's text for no value in empty cells too, unless a field has its own.
        .override_by_regexp("/.*/", settings({"noValue": "–"}))
        .span(width)
        .height(height)
    )
    for figure in figures:
        look: dict[str, object] = {"unit": figure.unit}
        if figure.colours:
            look["thresholds"] = thresholds(figure.colours).build()
            look["custom.cellOptions"] = {"type": "color-text"}
        panel.override_by_name(figure.title, settings(look))
    for key, link in (links or {}).items():
        panel.override_by_name(key, settings({"links": [link]}))
    return panel
