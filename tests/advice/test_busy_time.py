"""Which part of the window a limit is recommended for."""

import pytest

from exporter.analysis.model.curve import Target
from exporter.analysis.model.sums import EvidenceSums
from exporter.history.busy_time import Aim, busy_time
from exporter.history.fleet import GaugedAdvice, LimitEvidence

DEFAULT, LATENCY = Target(), Target(latency_seconds=0.05)


def wanting(cores, seconds=1200, saturated=False):
    """Samples of work that wants so many cores a fifth of the time."""
    usage = seconds * cores / 5
    return EvidenceSums(seconds, usage, seconds * saturated, usage, {cores: seconds / 5}, {cores: usage / 10})


def needs(sums=(), gauges=(), target=DEFAULT, agents=DEFAULT):
    """The gauges' hours come first."""
    evidence = LimitEvidence(dict(enumerate(sums, start=len(gauges))), dict(enumerate(gauges)))
    return busy_time(evidence, Aim(target, agents), 0.1, None).recommendation[:2]


def test_two_busy_hours_of_a_week_decide():
    assert needs([wanting(0.5)] * 100 + [wanting(2)] * 2 + [wanting(0.5)] * 66) == needs([wanting(2, 2400)])


def test_a_few_seconds_of_samples_do_not():
    _, limit = needs([wanting(0.5)] * 10 + [wanting(2, seconds=10)])
    assert limit < 0.6


def test_the_whole_demand_replaces_an_earlier_lower_bound():
    assert needs([wanting(2, saturated=True)])[0] == "at_least"
    assert needs([wanting(2, saturated=True)] * 3 + [wanting(2)]) == needs([wanting(2)])


def test_a_peak_from_before_the_agents_upgrade_still_counts():
    gauges = [GaugedAdvice(3600, "estimate", limit) for limit in (3, 0.4, 0.4)]
    assert needs([wanting(0.5)], gauges) == ("estimate", 3)


@pytest.mark.parametrize(
    ("target", "agents", "expected"),
    [
        (LATENCY, LATENCY, ("estimate", 0.9)),
        (LATENCY, DEFAULT, ("insufficient", None)),
        (Target(latency_seconds=0.01), LATENCY, ("insufficient", None)),
        (DEFAULT, LATENCY, ("estimate", 2)),
    ],
)
def test_a_gauge_holds_only_for_the_target_that_it_was_made_for(target, agents, expected):
    gauge = GaugedAdvice(3600, "estimate", 0.9, 0.5, {1: 0.2, 2: 0.02, 4: 0})
    assert needs(gauges=[gauge], target=target, agents=agents) == expected
