import re

import pytest

from dashboards.generate.__main__ import files
from exporter.metrics.catalog import METRICS
from tests.deploy import grafana
from tests.deploy.chart import PLAIN

each_view = pytest.mark.parametrize("view", grafana.BOARDS)


def test_the_committed_json_is_the_generators():
    stale = [path.name for path, text in files().items() if path.read_text() != text]
    assert not stale, "run `make generated`"


@each_view
def test_every_panel_has_a_unit_a_description_and_the_chosen_source(view):
    assert grafana.BOARDS[view]["uid"] == f"throttlescope-{view}"
    for panel in grafana.panels(view):
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"].get("unit") or panel["options"]["yAxis"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        assert all('cluster="$cluster"' in target["expr"] for target in panel["targets"])


@each_view
def test_queries_read_only_our_metrics_and_only_the_cluster_view_needs_rules(view):
    known = {f"throttlescope_{metric.name}" for metric in METRICS}
    if view == "cluster":
        known |= set(re.findall(r"record: (\S+)", (PLAIN / "rules.yaml").read_text()))
    for panel in grafana.panels(view):
        for target in panel["targets"]:
            assert set(re.findall(r"([\w:]+?)(?:_bucket)?\{", target["expr"])) <= known


def test_drill_downs_set_variables_that_exist_and_reach_every_view():
    links = re.findall(r"/d/throttlescope-(\w+)\?([^']+)", str(grafana.BOARDS))
    assert {view for view, _ in links} == {"workload", "pod", "node"}
    for view, query in links:
        assert set(re.findall(r"var-(\w+)=", query)) <= grafana.variables(view).keys()
