"""On a steady load, `explain` and `recommend` give the same answer."""

import pytest

from tests.plan.decision.asking import alone, amounts, expecting, given, web
from tests.support.objects import cpu, hpa, limit_range
from tests.support.scenes import Container, Node, Scene

pytestmark = pytest.mark.slow

GUARANTEED = Container(0.26, 0.5, 0.5, bursts=1.6)
STALLED = Container(0.3, 0.3, 0.5, bursts=2)
TWO_CPUS = Node("a", 2, cpus=2), Node("b", 2, cpus=2)
MEMORY = {"type": "Resource", "resource": {"name": "memory", "target": {"averageUtilization": 70}}}


@expecting(
    at_60=(alone(GUARANTEED, replicas=2, target=60), 0.6),
    at_80=(alone(GUARANTEED, replicas=2, target=80), 0.8),
)
def test_an_hpa_bounds_a_guaranteed_pod_where_its_target_reaches_50(ask, expected):
    answer = ask()
    assert (answer.request, answer.limit, answer.target) == (expected, expected, 50)


@given(no_hpa=alone(GUARANTEED, replicas=2))
def test_without_an_hpa_a_guaranteed_pod_gets_what_it_needs(ask):
    answer = ask()
    assert answer.request == answer.limit == pytest.approx(1.6, abs=0.1)


@given(at_60=alone(GUARANTEED, replicas=2, target=60))
def test_a_moved_target_has_its_own_command(commands):
    explained = commands.explain()
    (patch,) = (each for each in explained.commands if "averageUtilization" in each)
    assert all(word in patch for word in ("kubectl", "patch", "web", "50"))
    assert explained.autoscalers == commands.recommend().autoscalers


@given(at_60=alone(GUARANTEED, replicas=2, target=60))
def test_the_plan_shows_what_was_wanted_and_what_held_it(commands):
    entry = commands.recommend().document
    assert amounts(entry["containers"][0], "wanted_") == pytest.approx((1.6, 1.6), abs=0.1)
    assert (entry["held_by"], entry["withheld"]) == (["HorizontalPodAutoscaler"], False)


@given(guaranteed=Scene([web(Container(0.3, 0.5, 0.5, bursts=4))], nodes=TWO_CPUS))
def test_a_guaranteed_pod_keeps_its_limit_where_only_none_would_do(ask):
    answer = ask()
    assert answer.changes == {}
    assert "Guaranteed" in answer.reasons


@given(burstable=Scene([web(Container(0.3, 0.3, 0.5, bursts=4))], nodes=TWO_CPUS))
def test_a_burstable_pod_loses_its_limit_where_only_none_would_do(ask):
    assert ask().changes == {"app": (0.3, None)}


@expecting(
    at_400m=(alone(Container(0.4, 0.4, waits=0.3)), 0.6),
    at_200m=(alone(Container(0.2, 0.2, 2, waits=0.3)), 0.3),
)
def test_a_container_that_waits_for_a_cpu_requests_half_more_than_it_uses(ask, expected):
    assert ask().request == expected


@given(
    rolled_out=Scene(
        [
            web(Container(0.4, 0.4, waits=0.3), life=(0, 900)),
            web(Container(0.4, 0.6), life=(900, 3600)),
        ]
    ),
    resized=alone(
        Container(
            0.4,
            0.6,
            figures={
                "request_cores": {0: 0.4, 900: 0.6},
                "pressure_seconds_total": {0: 0.3, 900: 0},
                "cause": {0: "contention", 900: None},
            },
        )
    ),
    still_waiting=alone(Container(0.4, 0.6, waits=0.3)),
)
def test_that_raise_stands_while_the_wait_is_in_the_window(ask):
    assert ask().changes == {}


@given(never_waited=alone(Container(0.4, 0.6)))
def test_without_a_wait_the_request_falls_to_the_use(ask):
    assert ask().request == 0.4


@given(needs_8_percent_more=alone(Container(0.5, 0.5, 1.04, bursts=1.12, stall=0.05)))
def test_a_stall_in_the_counters_is_ended_even_by_a_small_raise(ask):
    assert 1.04 < ask().limit <= 1.12


@given(
    needs_8_percent_more=alone(Container(0.5, 0.5, 1.04, bursts=1.12, stall=0)),
    needs_2=alone(Container(0.3, 0.3, 0.5, bursts=2, stall=0)),
)
def test_samples_raise_no_limit_while_the_counters_are_calm(ask):
    assert ask().changes == {}


@given(stalled=alone(STALLED), under_a_high_maximum=alone(STALLED, others=[limit_range(max={"cpu": "4"})]))
def test_a_stalled_container_gets_the_limit_that_it_needs(ask):
    answer = ask()
    assert (answer.request, answer.limit) == (0.3, pytest.approx(2, abs=0.1))


@expecting(
    of_a_container=(alone(STALLED, others=[limit_range(max={"cpu": "700m"})]), 0.7),
    of_a_pod=(alone(STALLED, others=[limit_range(type="Pod", max={"cpu": "800m"})]), 0.8),
)
def test_a_limit_stops_at_a_limit_ranges_maximum(ask, expected):
    answer = ask()
    assert answer.changes == {"app": (0.3, expected)}
    assert "LimitRange" in answer.reasons


@given(at_the_maximum=alone(STALLED, others=[limit_range(max={"cpu": "500m"})]))
def test_a_change_that_gets_nowhere_is_shown_as_withheld(commands):
    entry = commands.recommend().document
    assert (entry["changed"], entry["withheld"], entry["held_by"]) == (False, True, ["LimitRange"])


@given(
    on_cpu=alone(STALLED, others=[hpa("web", cpu(80))]),
    on_memory=alone(GUARANTEED, others=[hpa("web", MEMORY)]),
)
def test_a_workload_with_an_hpa_is_never_said_to_have_none(commands):
    assert "No HPA" not in commands.explain().reasons


@given(no_hpa=alone(GUARANTEED))
def test_a_workload_without_an_hpa_is_not_warned_of_one(commands):
    assert "HPA" not in commands.explain().document["advice"]


@given(two_stalled=alone(STALLED, Container(0.1, 0.1, 0.2, name="proxy", role="sidecar", bursts=0.8)))
def test_one_answer_changes_every_container_that_needs_it(ask):
    assert ask().changes.keys() == {"app", "proxy"}


@given(oversized_and_stalled=alone(Container(0.3, 0.8, 1, bursts=2)))
@pytest.mark.parametrize(("window", "expected"), [("5m", 0.8), ("19m", 0.8), ("20m", 0.3)])
def test_no_request_falls_in_a_window_under_20_minutes(commands, ask, window, expected):
    commands.window = window
    answer = ask()
    assert (answer.request, answer.limit) == (expected, pytest.approx(2, abs=0.1))


@given(oversized=alone(Container(0.3, 0.8)))
def test_min_history_lets_a_request_fall_in_a_short_window(commands):
    commands.window = "10m"
    assert commands.recommend("--min-history=5m").request == 0.3


@given(stalled_earlier=alone(Container({0: 0.3, 2400: 0.001}, 0.3, 0.5, bursts=2)))
def test_explain_looks_at_five_minutes_unless_it_is_given_a_window(commands):
    assert commands.explain().limit > 1
    commands.window = None
    assert commands.explain().changes == {}
