"""Where a rule exists in both PromQL and Python, the two give the same answer.

The dashboards' own (the HPA's percentage, the pooled curve) are in tests/dashboards/test_panels.py.
"""

from itertools import product

import pytest
import yaml

from exporter.analysis.counters.cause import diagnose
from exporter.analysis.counters.rates import Totals, between
from exporter.history.prometheus import Prometheus
from exporter.history.reader import FleetReader
from exporter.history.reservation import is_full_but_idle
from exporter.history.selection import Selection
from exporter.httpclient import Credentials
from tests.deploy.chart import PLAIN
from tests.deploy.scenario import check, container, value_at
from tests.support import history

pytestmark = pytest.mark.slow

STARVED = 'ALERTS{alertname="ContainerCPUStarved", alertstate="firing"}'


def causes(stalled, waited, usage):
    """Whatever the cause was before, whatever the target, and even if usage fills the quota."""
    rates = between(Totals(0), Totals(1, usage, stalled, stalled, pressure=stalled + waited))
    return {
        diagnose(rates, quota, target, current=current)
        for quota, target, current in product(
            [None, usage, 8], [0.01, 0.05, 0.5], [None, "bursts", "contention"]
        )
    }


def test_python_says_contention_whenever_the_starved_alert_fires(tmp_path):
    cases = product([0, 0.019, 0.06, 0.099, 0.101, 0.3], [0.05, 0.199, 0.201, 0.3, 0.6], [0.01, 0.3, 1, 4])
    inputs, contended = [], []
    for index, (stalled, waited, usage) in enumerate(cases):
        inputs += container(
            stalled, usage, stalled + waited, lives=[(0, 22)], workload=f"w{index}", pod=f"p{index}"
        )
        if causes(stalled, waited, usage) == {"contention"}:
            contended.append(f"w{index}")
    agreed = f'{STARVED[:-1]}, workload=~"{"|".join(contended)}"}}'
    # Three waits are over the threshold, and four stalls are low enough: only two at the lowest usage.
    fired = 3 * (4 * 4 - 2)
    check(tmp_path, inputs, [value_at(21, f"count({alerts})", ({}, fired)) for alerts in (STARVED, agreed)])


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """One history, as a function that evaluates a rule on it, and as Python reads it."""
    past = history.History(seconds=900)
    for reserved, used in product([3.5, 3.6, 3.9], [0.1, 1.19, 1.21]):
        past.node(f"{reserved}-{used}", 4, reserved, used)
    whole = {"stalled_seconds_total": 0.3, "usage_seconds_total": 0.1}
    past.pod("sandboxed", {}, **whole)
    past.pod("plain", {"app": history.container(0.1, stall=0.2), "logs": history.container(0.01)}, **whole)
    groups = yaml.safe_load((PLAIN / "rules.yaml").read_text())["groups"]
    rules = {rule.get("alert") or rule["record"]: rule["expr"] for group in groups for rule in group["rules"]}
    with past.served(tmp_path_factory.mktemp("both")) as server:
        reader = FleetReader(Prometheus(server.url, Credentials(), at=past.end), Selection(), 300)
        yield lambda name: server.query(rules[name], time=past.end), reader


def test_the_same_nodes_are_reserved_but_idle(both):
    evaluate, reader = both
    alerting = {labels["node"] for labels, _ in evaluate("NodeCPUReservedButIdle")}
    assert alerting == {node.name for node in reader.nodes if is_full_but_idle(node)}
    assert alerting == {"3.6-0.1", "3.6-1.19", "3.9-0.1", "3.9-1.19"}


def test_the_same_pods_stand_in_for_their_containers(both):
    evaluate, reader = both
    recorded = {
        (labels["pod"], labels.get("container")): ratio
        for labels, ratio in evaluate("container:throttlescope_stall_ratio:rate")
    }
    read = {
        (name, container_name): cgroup.spent.stall_ratio
        for _, part in reader.parts()
        for workload in part
        for name, pod in workload.pods.items()
        for container_name, cgroup in pod.cgroups.items()
    }
    expected = {("sandboxed-1", None): 0.3, ("plain-1", "app"): 0.2, ("plain-1", "logs"): 0}
    assert recorded == pytest.approx(expected)
    assert read == pytest.approx(expected)
