"""What could not be checked is said once, at the top."""

import pytest

from tests.plan.decision.asking import given, web
from tests.support.scenes import Container, Scene, Workload

APP = Container(0.3, 0.1, 0.5, bursts=2)

pytestmark = [pytest.mark.slow, given(shop=Scene([web(APP), Workload("api", [APP])]))]


def test_nothing_is_said_if_all_could_be_read(ask):
    assert ask().warnings == []


def test_a_missing_kubeconfig_is_said_once(commands, ask):
    commands.kubeconfig = None
    answer = ask()
    assert answer.changes
    assert sum("--kubeconfig" in each for each in answer.warnings) == 1
    assert "kubeconfig" not in answer.reasons


@pytest.mark.parametrize(
    "refused",
    ["horizontalpodautoscalers", "limitranges", "resourcequotas", "deployments", "nodes", "namespaces"],
)
def test_a_missing_permission_is_said_once(ask, cluster, refused):
    cluster.allows = lambda resource, _: resource != refused
    answer = ask()
    assert answer.changes
    assert sum(refused in each.lower() for each in answer.warnings) == 1
    assert f"on {refused}" not in answer.reasons
