"""The example Alertmanager configuration, and the runbook."""

import pytest

from tests.deploy import chart
from tests.support.lab import ROOT, run
from tests.support.programs import require

CONFIG = chart.PLAIN / "alertmanager.yaml"


def test_amtool_accepts_it():
    assert "2 inhibit rules" in run(require("amtool"), "check-config", CONFIG)


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=ContainerCPUStalled label_team=checkout", "checkout"),
        ("alertname=ContainerCPUStarved label_team=other", "platform"),
        ("alertname=NodeCPUReservedButIdle", "capacity"),
        ("alertname=ThrottlescopeDown", "platform"),
    ],
)
def test_routes(labels, receiver):
    command = [require("amtool"), "config", "routes", "test", "--config.file", CONFIG, *labels.split()]
    assert run(*command).strip() == receiver


def test_every_alert_links_to_its_section_of_the_runbook():
    alerts = [rule for group in chart.rules()["groups"] for rule in group["rules"] if "alert" in rule]
    assert len(alerts) == 7
    for alert in alerts:
        page, section = alert["annotations"]["runbook_url"].split("#")
        assert f"\n### {section}\n" in (ROOT / page).read_text().lower()
