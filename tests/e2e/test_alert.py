import re

import pytest

from tests.e2e.release import PATIENCE
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


def test_a_pod_level_limit_reaches_its_team_with_cause_and_fix(webhook):
    def complete():
        message = next((m for m in reversed(webhook.messages) if m["receiver"] == "checkout"), {"alerts": []})
        alerts = {alert["labels"]["container"]: alert for alert in message["alerts"]}
        assert alerts.keys() == {"a", "b"}
        assert alerts["a"]["annotations"]["recommended_limit"]
        return alerts["a"]

    alert = eventually(complete, PATIENCE)
    assert alert["status"] == "firing"
    assert alert["labels"] == {
        "alertname": "ContainerCPUStalled",
        "severity": "warning",
        "cluster": "lab",
        "namespace": "shop",
        "workload": "pod-limit",
        "workload_kind": "Pod",
        "container": "a",
        "label_team": "checkout",
    }
    assert re.fullmatch(
        r"Pod shop/pod-limit, container a, is stalled by a CPU limit [\d.]+% of the time in its worst pod, "
        r"pod-limit on localhost\. Cause: shared_limit\. Raise the pod's limit to at least \d+m\.",
        alert["annotations"]["description"],
    )


def test_the_stock_rule_cannot_see_that_pod(prometheus):
    share = """rate(throttlescope_container_throttled_periods_total{pod="pod-limit"}[2m])
        / rate(throttlescope_container_periods_total{pod="pod-limit"}[2m])"""
    eventually(lambda: prometheus.query(share) and not prometheus.query(f"{share} > 0.25"), PATIENCE, every=5)


def test_every_rule_evaluates_and_the_agent_raises_nothing_about_itself(prometheus):
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    eventually(lambda: not prometheus.query('ALERTS{alertname=~"Throttlescope.*"}'))
