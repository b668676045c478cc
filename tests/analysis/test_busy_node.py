"""Loads beside neighbours with a far higher weight, which leave them little CPU."""

import pytest

from exporter.analysis.assess import assess_samples
from exporter.analysis.model.curve import Target
from tests.support.services import agents_curve, curve_of, real_trace, without_pressure


def recorded(name):
    return real_trace(name, "busy-node")


@pytest.mark.parametrize("model", [curve_of, agents_curve])
@pytest.mark.parametrize("load", ["requests", "fanout"])
def test_a_load_needs_the_same_limit_as_on_an_idle_node(load, model):
    busy, idle = (model(recorded(f"{load}-{node}")).recommend(Target()) for node in ("busy", "idle"))
    assert busy.state == idle.state == "estimate"
    assert busy.limit_cores == pytest.approx(idle.limit_cores, rel=0.25)


@pytest.mark.parametrize("model", [curve_of, agents_curve])
@pytest.mark.parametrize("name", ["loop-100m", "loop-300m"], ids=["sometimes stalled", "never stalled"])
def test_an_endless_loop_that_cannot_fill_its_quota_gets_no_estimate(name, model):
    assert model(recorded(name)).recommend(Target()).state == "at_least"


def test_late_releases_give_the_loop_away_on_a_kernel_without_pressure():
    assert curve_of(without_pressure(recorded("loop-100m"))).recommend(Target()).state == "at_least"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("requests-busy", "contention"), ("loop-300m", "contention"), ("requests-idle", "bursts")],
)
def test_a_trace_names_the_neighbours_only_where_they_are_to_blame(name, cause):
    assert assess_samples(recorded(name), Target()).cause == cause


def test_the_short_waits_of_an_idle_node_change_nothing():
    samples = real_trace("nginx-400m")
    assert samples[-1].pressure_some_usec
    assert curve_of(samples) == curve_of(without_pressure(samples))
