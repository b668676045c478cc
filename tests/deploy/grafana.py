"""Runs the dashboards' queries on a real Prometheus, with variables filled in as Grafana does it."""

import json
import re
import time
from dataclasses import dataclass, field

from tests.support.lab import ROOT
from tests.support.prometheus import Prometheus

BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))}
VARIABLE = re.compile(r"\$(\w+)")


def panels(view):
    return [panel for panel in BOARDS[view]["panels"] if panel["type"] != "row"]


def variables(view):
    return {variable["name"]: variable for variable in BOARDS[view]["templating"]["list"]}


@dataclass
class View:
    """One dashboard with its variables chosen."""

    prometheus: Prometheus
    name: str
    chosen: dict
    at: float = field(default_factory=time.time)
    rate_interval: str = "2m"

    def fill(self, text):
        values = self.chosen | {"__rate_interval": self.rate_interval}
        return VARIABLE.sub(lambda match: values[match[1]], text)

    def choices(self, variable):
        query = variables(self.name)[variable]["query"]
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        found = self.prometheus.query(self.fill(series), time=self.at)
        return {labels[label] for labels, _ in found if label in labels}

    def panel(self, title):
        (panel,) = (panel for panel in panels(self.name) if panel["title"] == title)
        return panel

    def results(self, title):
        """Each of the panel's queries, with what it returns."""
        return [
            (target, self.prometheus.query(self.fill(target["expr"]), time=self.at))
            for target in self.panel(title)["targets"]
        ]

    def number(self, title):
        ((_, found),) = self.results(title)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def lines(self, title):
        """The last value of each line, by its legend."""
        lines = [
            (
                re.sub(r"{{(\w+)}}", lambda match, of=labels: of.get(match[1], ""), target["legendFormat"]),
                value,
            )
            for target, found in self.results(title)
            for labels, value in found
        ]
        assert len(lines) == len(dict(lines)), f"two lines share a legend: {lines}"
        return dict(lines)

    def table(self, title, *keys):
        """The rows under the titles that the panel gives its columns, by `keys` joined with slashes."""
        (layout,) = (
            step["options"] for step in self.panel(title)["transformations"] if step["id"] == "organize"
        )
        results, rows = self.results(title), {}
        for target, found in results:
            value_field = f"Value #{target['refId']}" if len(results) > 1 else "Value"
            for labels, value in found:
                row = rows.setdefault("/".join(labels.get(key, "") for key in keys), {})
                for name, cell in (labels | {value_field: value}).items():
                    if name not in layout["excludeByName"]:
                        assert row.setdefault(layout["renameByName"].get(name, name), cell) == cell, row
        return rows
