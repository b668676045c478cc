"""Released Helm values, alert routes and links to dashboards still apply."""

import json

import pytest
import yaml

from tests.deploy import chart
from tests.released.saved import FIRST, RELEASES, ROOT, files, saved


def _paths(values, above=()):
    for key, value in values.items():
        yield (*above, key)
        if isinstance(value, dict):
            yield from _paths(value, (*above, key))


@pytest.mark.parametrize("release", RELEASES)
def test_helm_values_stay(release):
    today = yaml.safe_load((chart.CHART / "values.yaml").read_text())
    assert set(_paths(saved(release, "values/default-values.yaml"))) <= set(_paths(today))


@pytest.mark.parametrize(("release", "file"), files("values/*"))
def test_released_values_files_still_install(release, file):
    assert chart.render(saved(release, file))["DaemonSet"]


@pytest.mark.parametrize("release", RELEASES)
def test_alerts_and_recorded_series_stay(release):
    def by_name_and_labels(rules):
        """Several rules may record one name, each with its own labels."""
        return {
            (rule.get("alert") or rule["record"], *sorted(rule.get("labels", {}).items())): rule
            for group in rules["groups"]
            for rule in group["rules"]
        }

    today = by_name_and_labels(yaml.safe_load((chart.PLAIN / "rules.yaml").read_text()))
    for name, before in by_name_and_labels(saved(release, "rules.yaml")).items():
        assert today[name].get("for") == before.get("for"), name
        annotations = set(before.get("annotations", ()))
        if release == FIRST:  # its default link led nowhere; it is there again as soon as runbookUrl is set
            annotations.discard("runbook_url")
        assert annotations <= set(today[name].get("annotations", ())), name


@pytest.mark.parametrize("release", RELEASES)
def test_dashboards_keep_their_uids(release):
    for name, uid in saved(release, "dashboards.json").items():
        assert json.loads((ROOT / "dashboards" / name).read_text())["uid"] == uid
