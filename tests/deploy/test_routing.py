"""The example configurations of Alertmanager and Prometheus, and the runbook."""

import pytest
import yaml

from tests.deploy import chart
from tests.support.lab import ROOT, run
from tests.support.programs import require
from tests.support.prometheus import free_address, prometheus
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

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


def alerts(values=None):
    return [rule for group in chart.rules(values)["groups"] for rule in group["rules"] if "alert" in rule]


def test_every_alert_links_to_its_section_of_your_copy_of_the_runbook():
    runbook = (ROOT / "docs" / "alerts.md").read_text()
    linked = alerts({"prometheusRule": {"runbookUrl": "https://wiki.example.com/cpu"}})
    assert len(linked) == 8
    for alert in linked:
        assert alert["annotations"]["runbook_url"] == f"https://wiki.example.com/cpu#{alert['alert'].lower()}"
        assert f"\n## {alert['alert']}\n" in runbook


def test_without_such_a_copy_there_is_no_dead_link():
    assert not [alert["alert"] for alert in alerts() if "runbook_url" in alert["annotations"]]


def test_no_rule_matches_metric_names_by_pattern():
    """Google's managed Prometheus refuses that."""
    assert "__name__" not in (chart.PLAIN / "rules.yaml").read_text()


def test_an_agent_with_a_mesh_sidecar_is_one_target(tmp_path):
    (job,) = yaml.safe_load((chart.PLAIN / "scrape.yaml").read_text())["scrape_configs"]
    # Debian builds Prometheus without Kubernetes discovery, so this states what it would have found.
    del job["kubernetes_sd_configs"]
    ports = [
        ("throttlescope", "metrics"),
        ("istio-proxy", "http-envoy-prom"),
        ("istio-init", ""),
        ("x", "metrics"),
    ]
    addresses = [free_address() for _ in ports]
    job["static_configs"] = [
        {"targets": [address], "labels": chart.discovered("node-1", container, port)}
        for address, (container, port) in zip(addresses, ports, strict=True)
    ]
    with prometheus(tmp_path, {"scrape_configs": [job]}) as server:
        (target,) = eventually(lambda: server.api("targets")["activeTargets"])
    assert (target["scrapeUrl"], target["labels"]["instance"]) == (f"http://{addresses[0]}/metrics", "node-1")
