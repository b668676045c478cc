"""A plan leaves enough for what an average hides: one busy replica, a new release and a start-up."""

import pytest

from tests.plan.decision.asking import alone, expecting, given, web
from tests.support.history import HOUR
from tests.support.scenes import Container, Scene

pytestmark = pytest.mark.slow

WEEK = 7 * 24 * HOUR


def replicas(busiest, request):
    return alone(Container([busiest] + [0.02] * 21, request), replicas=22)


@expecting(
    sized_for_it=(replicas(0.9, request=1), (0.9, 1)),
    oversized_even_for_it=(replicas(0.9, request=2), (0.9, 1.2)),
    all_alike=(replicas(0.02, request=1), (0.02, 0.02)),
)
def test_a_request_does_not_fall_below_what_the_busiest_replica_uses(ask, expected):
    assert expected[0] <= ask().request <= expected[1]


def released(uses, request):
    """Three hours ago, after a week at 100m."""
    at = WEEK - 3 * HOUR
    releases = [web(Container(0.1, request), life=(0, at)), web(Container(uses, request), life=(at, WEEK))]
    return Scene(releases, seconds=WEEK, scrape_seconds=150)


@expecting(
    sized_for_it=(released(0.9, request=1), (0.9, 1)),
    oversized_even_for_it=(released(0.9, request=2), (0.9, 2)),
    like_the_last=(released(0.1, request=1), (0.1, 0.1)),
)
def test_a_request_does_not_fall_below_what_a_new_release_uses(ask, expected):
    assert expected[0] <= ask().request <= expected[1]


START_UP_SECONDS, START_UP_CORES = 60, 3.5
LIMIT_FOR_90_SECONDS = START_UP_SECONDS * START_UP_CORES / 90


def started(**probes):
    """Its limit of 4 does not stall its start-up, and afterwards it wants half a core at most."""
    fields = {name: {"httpGet": {"port": 8080}} | probe for name, probe in probes.items()}
    app = Container(0.2, 0.2, 4, bursts=0.5, start_up=(START_UP_SECONDS, START_UP_CORES), fields=fields)
    return Scene([web(app, life=(600, HOUR))], scrape_seconds=15)


@given(
    startup_probe=started(startupProbe={"periodSeconds": 10, "failureThreshold": 9}),
    liveness_probe=started(livenessProbe={"initialDelaySeconds": 60}),
)
def test_a_limit_stays_high_enough_to_start_before_a_probe_gives_up(ask):
    answer = ask()
    assert answer.limit >= LIMIT_FOR_90_SECONDS
    assert "probe" in answer.reasons.lower()


@given(
    no_probe=started(),
    patient_startup_probe=started(
        startupProbe={"periodSeconds": 10, "failureThreshold": 180}, livenessProbe={"periodSeconds": 10}
    ),
)
def test_that_limit_falls_if_no_probe_would_give_up(ask):
    assert ask().limit < LIMIT_FOR_90_SECONDS
