"""After a change, an autoscaler still works, and does what the plan says."""

import pytest

from tests.plan.decision.asking import alone, expecting, given, web
from tests.support.objects import cpu, hpa, vpa
from tests.support.scenes import Container, Scene, Workload

pytestmark = pytest.mark.slow

ROOMY = Container(0.5, 0.5, 4, bursts=1)
OVERSIZED = Container(0.7, 1)
TWO_CORES = {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "2"}}
OF_THE_POD = {"type": "Resource", "resource": TWO_CORES}
OF_THE_APP = {"type": "ContainerResource", "containerResource": TWO_CORES | {"container": "app"}}


@expecting(
    average_value=(alone(ROOMY, others=[hpa("web", OF_THE_POD)]), 2.2),
    of_a_container=(alone(ROOMY, others=[hpa("web", OF_THE_APP)]), 2.2),
    own_tolerance=(
        alone(ROOMY, others=[hpa("web", OF_THE_POD, behavior={"scaleUp": {"tolerance": "0.5"}})]),
        3,
    ),
    over_100_percent=(alone(ROOMY, target=400), 2.2),
)
def test_a_limit_stays_above_the_scale_point_and_its_tolerance(ask, expected):
    answer = ask()
    assert answer.limit > expected
    assert "HPA" in answer.reasons


@given(no_hpa=alone(ROOMY))
def test_without_an_hpa_that_limit_falls(ask):
    assert ask().limit < 1.5


def scaled(uses, **behavior):
    """Four replicas, of which the HPA wants one for each half core."""
    scaler = hpa("web", cpu(50), status={"currentReplicas": 4}, behavior=behavior)
    return alone(Container(uses, 1), replicas=4, others=[scaler])


DISABLED = {"selectPolicy": "Disabled"}


@expecting(
    up_is_disabled=(scaled(1, scaleUp=DISABLED), 4),
    down_is_disabled=(scaled(0.25, scaleDown=DISABLED), 4),
    up_is_allowed=(scaled(1, scaleDown=DISABLED), 8),
    down_is_allowed=(scaled(0.25, scaleUp=DISABLED), 2),
)
def test_no_replicas_are_shown_in_a_direction_that_is_disabled(commands, expected):
    (planned,) = commands.recommend().autoscalers
    (reported,) = commands.report()["web"]["autoscalers"]
    shown = planned["peak_replicas"], planned["recommended_peak_replicas"], reported["today"]["replicas"]
    assert shown == (expected,) * 3


def with_canary(labels):
    return Scene([web(OVERSIZED, target=60), Workload("canary", [OVERSIZED], labels=labels)])


@given(same_label=with_canary({"app": "web", "track": "canary"}))
@pytest.mark.parametrize("name", ["web", "canary"])
def test_no_request_moves_under_an_hpa_that_selects_two_workloads_pods(ask, name):
    answer = ask(name=name)
    assert answer.changes == {}
    assert "HPA" in answer.reasons
    assert "web" in answer.reasons


@given(other_label=with_canary({"app": "canary"}))
@pytest.mark.parametrize("name", ["web", "canary"])
def test_both_requests_move_if_the_hpa_selects_only_its_own_pods(ask, name):
    assert ask(name=name).request == 0.7


OFF = {"updatePolicy": {"updateMode": "Off"}}
BOOST = {"startupBoost": {"cpu": {"type": "Factor", "factor": 3}}}
BOOST_OF_APP = {"resourcePolicy": {"containerPolicies": [{"containerName": "app"} | BOOST]}}
STALLED = Container(0.3, 0.3, 0.5, bursts=2)


@expecting(
    of_the_pod=(alone(STALLED, others=[vpa("web", **OFF, **BOOST)]), True),
    of_a_container=(alone(STALLED, others=[vpa("web", **OFF, **BOOST_OF_APP)]), True),
    none=(alone(STALLED, others=[vpa("web", **OFF)]), False),
)
def test_a_vpas_startup_boost_is_named(ask, expected):
    answer = ask()
    assert ("startupBoost" in " ".join([answer.reasons, *answer.warnings])) == expected
