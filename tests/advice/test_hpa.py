"""The HPA's arithmetic. `test_real_hpa.py` compares it with the controller itself."""

import pytest

from exporter.advice import hpa as controller
from exporter.advice.scaling import scaling
from exporter.kube.autoscalers import Hpa
from exporter.kube.model import Amounts, Container, Replica
from tests.support.objects import cpu, external, hpa
from tests.support.workloads import pod_of, sized, workload


def outcome(autoscaler, pods):
    return controller.outcome(autoscaler, pods, {})


def pod(usage, request=100, state="ready"):
    """In millicores."""
    usage, request = (None if each is None else each / 1000 for each in (usage, request))
    return Replica("web", "a", pod_of(Container("app", request_cores=request)), state, {"app": usage})


def at(*percents, state="ready"):
    return [pod(percent, state=state) for percent in percents]


def parsed(*metrics, **status):
    return Hpa.model_validate(hpa("web", *metrics, maxReplicas=100, status=status))


STARTING, UNMEASURED = pod(900, state="starting"), pod(None)


@pytest.mark.parametrize(
    ("pods", "target", "expected"),
    [
        pytest.param([pod(0, 500), pod(2000, 1000)], 50, (133, 6), id="a ratio of sums"),
        pytest.param(at(9), 50, (9, 1), id="9m of 100m"),
        pytest.param(at(305), 50, (305, 7), id="one at 305%"),
        pytest.param(at(49, 49), 75, (49, 2), id="two at 49% stay"),
        pytest.param(at(*[88] * 10), 80, (88, 10), id="the tolerance includes its edge"),
        pytest.param(at(*[89] * 10), 80, (89, 12), id="just past it"),
        pytest.param(at(*[14] * 25), 50, (14, 8), id="floats as in Go"),
        pytest.param([*at(100), STARTING], 50, (100, 2), id="a starting pod damps a rise"),
        pytest.param([*at(10, 10), STARTING], 50, (10, 1), id="but not a fall"),
        pytest.param([*at(10, 10), UNMEASURED], 50, (10, 3), id="a pod without a figure damps a fall"),
        pytest.param([*at(60), UNMEASURED], 50, (60, 2), id="and cannot turn a rise round"),
        pytest.param(at(*[120] * 4) + at(*[0] * 4, state="terminating"), 60, (120, 8), id="terminating"),
        pytest.param(at(150, 150) + at(*[150] * 4, state="failing"), 60, (150, 15), id="once ready"),
        pytest.param([*at(90), pod(0, None, "starting")], 50, (None, 2), id="any missing request"),
        pytest.param([pod(5, 0)], 50, (None, 1), id="requests of 0"),
        pytest.param([STARTING], 50, (None, 1), id="no ready pod"),
    ],
)
def test_cpu_percentages(pods, target, expected):
    assert outcome(parsed(cpu(target)), pods)[:2] == expected


def test_two_external_metrics_of_one_name():
    metrics = [external(queue, averageValue="50") for queue in "ab"]
    readings = [external("a", "current", averageValue="5"), external("b", "current", averageValue="150")]
    assert (
        outcome(parsed(*metrics, currentReplicas=4, currentMetrics=readings), at(1, 1, 1, 1)).replicas == 12
    )


def test_a_rounded_average_adds_no_replica():
    reading = external("a", "current", averageValue="166667m")  # 500 over 3
    autoscaler = parsed(external("a", averageValue="50"), currentReplicas=3, currentMetrics=[reading])
    assert outcome(autoscaler, at(1, 1, 1)).replicas == 10


@pytest.mark.parametrize(("limited", "wanted"), [("False", 5), ("True", 6)])
def test_the_controllers_own_result_goes_before_a_rebuilt_one(limited, wanted):
    conditions = [{"type": "ScalingActive", "status": "True"}, {"type": "ScalingLimited", "status": limited}]
    status = {"desiredReplicas": 5, "conditions": conditions}
    autoscaler = parsed(
        external("a", value="1"), currentMetrics=[external("a", "current", value="3")], **status
    )
    assert outcome(autoscaler, at(1, 1)).wanted_replicas == wanted


@pytest.mark.parametrize(("percent", "wanted"), [(10, 2), (200, 8)])
def test_an_unknown_metric_stops_a_fall_but_not_a_rise(percent, wanted):
    assert outcome(parsed(cpu(50), external("a", value="1")), at(percent, percent)).replicas == wanted


def test_the_target_follows_the_pods_whole_request():
    today = workload(sized(0.5, 0.9), sized(0.1, 0.1, name="proxy"), replicas=3)
    after = today.pod.resized({"app": Amounts(0.525)})
    targets = (scaling(today, parsed(metric), after).targets.values() for metric in (cpu(50), cpu(35, "app")))
    assert [percent for (percent,) in targets] == [80, 60]
