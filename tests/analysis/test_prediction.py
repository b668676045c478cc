import math
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import Recommendation, Target
from exporter.analysis.model.prediction import QUICK, Model
from exporter.analysis.samples.evidence import observe
from exporter.analysis.samples.sample import Sample
from exporter.analysis.samples.timeline import strip
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import (
    HARDER_LOADS,
    Comparison,
    Errors,
    curve_of,
    first_advice,
    real_services,
    real_trace,
    recorded,
    simulated,
    smallest_limit,
    without_pressure,
)

LOADS, PODS = recorded("traces"), recorded("pod-traces")
HEAVY = LOADS["heavy"][1].samples


def advice_for(samples):
    return curve_of(samples).recommend(Target())


@pytest.mark.slow
@pytest.mark.parametrize("services", [LOADS, PODS], ids=["one quota", "two quotas"])
def test_a_trace_predicts_the_same_load_under_other_limits(services):
    comparisons = {name: Comparison(runs) for name, runs in services.items()}
    errors = [error for each in comparisons.values() for error in each.stall_errors()]
    assert Errors.of(errors).within(Errors(median=0.01, p90=0.03, worst=0.065))
    lower_bounds = {name: len(services[name]) - len(each.estimates()) for name, each in comparisons.items()}
    assert lower_bounds == {name: name == "overloaded" for name in services}


@pytest.mark.slow
def test_real_servers_get_their_stall_their_latency_and_one_advice_whatever_the_limit_sampled_under():
    comparisons = [Comparison(runs) for runs in real_services().values()]
    more = [Comparison(runs) for runs in real_services("more-services").values()]
    stall = Errors.of([error for each in comparisons + more for error in each.stall_errors()])
    assert stall.within(Errors(median=0.015, p90=0.04, worst=0.06))
    p99 = Errors.of([factor for each in comparisons for factor in each.p99_factors()])
    assert p99.within(Errors(median=1.5, p90=2.5, worst=3))
    assert all(max(each.estimates()) <= 1.25 * min(each.estimates()) for each in comparisons)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "cpus", "limits", "p99_factor"),
    [
        ([Requests(8, 20, 2)], 8, (0.5, 1, 2), 2.5),
        ([Requests(2, 45, 2.7, on_a_timer=True)], 2, (0.35, 0.6), 2.5),
        # The p99 is of the work, which is in the few large jobs. That of the requests is far lower.
        ([Requests(1, 0.2, 30), Requests(1, 60, 1.5, spread=0.7)], 2, (0.25, 0.5), 7.5),
        ([Requests(1, 10, 150, spread=0.8)], 16, (1.8, 2), 2.5),
    ],
    ids=["many threads", "a timer", "large jobs among tiny ones", "never idle"],
)
def test_other_kinds_of_load_in_simulation(load, cpus, limits, p99_factor):
    comparison = Comparison(simulated(load, cpus, limits, seconds=30))
    assert Errors.of(comparison.stall_errors()).worst < 0.05
    assert max(comparison.p99_factors()) < p99_factor


@pytest.mark.parametrize(
    ("load", "cpus", "limit"),
    [
        ([Requests(1, 30, 0.97, on_a_timer=True)], 2, 0.13),
        ([Requests(2, 20, 4)], 4, 0.3),
        ([Requests(1, 8, 25)], 1, None),
        ([Requests(1, 8, 25)], 1, 2),
        ([Requests(1, 1, 600)], 8, 0.65),
        ([Requests(1, 30, 10, spread=1)], 16, 0.4),
    ],
    ids=["a timer", "two threads", "no limit", "never throttled", "nearly full", "many workers"],
)
def test_the_recommended_limit_meets_the_target_and_is_not_lavish(load, cpus, limit):
    def true_delay(cores):
        samples, stall_ratio, _ = simulate(load, cpus, cores, 30)
        return delay_ratio(stall_ratio, samples[-1].usage_usec / samples[-1].time_usec)

    advice = advice_for(simulate(load, cpus, limit, 30).samples)
    assert advice.state == "estimate"
    assert advice.low_cores <= advice.limit_cores <= advice.high_cores
    assert true_delay(advice.limit_cores) <= 0.05 < true_delay(advice.limit_cores / 1.5)


def test_thin_evidence_gives_a_wider_range_and_a_safer_limit():
    curve = curve_of(real_trace("postgres-400m"))
    thin, full = (replace(curve, seconds=seconds).recommend(Target()) for seconds in (20, 600))
    assert thin.low_cores < full.low_cores < full.limit_cores < full.high_cores < thin.high_cores
    assert thin.limit_cores > full.limit_cores
    assert curve.at(full.limit_cores).delay_ratio <= 0.05


def test_few_bursts_need_more_seconds_than_many():
    few, many = (
        simulate([Requests(1, *load, spread=0.8)], 2, 0.8, 20).samples for load in ((25, 3), (4, 120))
    )
    assert [advice_for(each[:1000]).state for each in (few, many)] == ["insufficient", "estimate"]
    assert advice_for(few).state == "estimate"


@pytest.mark.slow
@pytest.mark.parametrize("name", HARDER_LOADS)
def test_the_first_estimate_for_a_harder_load_is_seldom_too_low(name):
    load, cpus, limit = HARDER_LOADS[name]
    firsts = [each.advice for each in first_advice(simulate(load, cpus, limit, 150).samples, turns_apart=3)]
    limits = sorted(each.limit_cores for each in firsts if each.state == "estimate")
    assert len(limits) >= 5
    smallest = smallest_limit(load, cpus, limits[0], 100)
    # The first samples hold a job that comes every 25 seconds once or never.
    assert sum(each < smallest for each in limits) / len(limits) <= (0.4 if "background" in name else 0.25)


def test_advice_stands_until_the_evidence_leaves_it_behind():
    curve = curve_of(real_trace("nginx-400m"))
    fresh = curve.recommend(Target()).limit_cores

    def after(earlier):
        return replace(curve, advised_cores=earlier).recommend(Target()).limit_cores

    assert [after(fresh + step) - fresh for step in (-0.03, 0.03)] == pytest.approx([-0.03, 0.03])
    assert after(fresh * 0.7) == after(fresh * 1.4) == fresh


def test_a_latency_target_is_met_and_a_stricter_one_costs_more():
    curve = curve_of(real_trace("node-400m"))
    lax, strict = (curve.recommend(Target(latency_seconds=seconds)).limit_cores for seconds in (0.5, 0.05))
    assert lax < strict
    assert 0.1 < curve.at(lax).added_latency_p99_seconds <= 0.5


def test_latency_is_unknown_under_the_usage_and_nothing_without_a_limit():
    curve = curve_of(HEAVY)
    assert curve.at(curve.usage_cores * 0.99).added_latency_p99_seconds is None
    assert curve.at(None)[1:] == (0, 0, 0, 0, 0)


@pytest.mark.parametrize("columns", [14, 7], ids=["with its pod", "the container alone"])
def test_an_endless_loop_on_a_busy_node_gets_a_lower_bound_and_a_range(columns):
    curve = curve_of([Sample(*sample[:columns]) for sample in real_trace("busy-loop-crowded")])
    assert curve.recommend(Target()).state == "at_least"
    doubled = curve.at(0.2)
    assert doubled.stall_ratio < 0.51 < doubled.highest_stall_ratio
    assert doubled.added_latency_p99_seconds is None


def test_waiting_for_a_cpu_is_not_idle_time_even_where_the_quota_is_not_filled():
    roomier = [
        sample._replace(quota_usec=12_000, pod_quota_usec=12_000)
        for sample in without_pressure(real_trace("busy-loop-crowded"))
    ]
    assert advice_for(roomier).state == "at_least"


def test_the_curve_of_an_endless_loop_reaches_what_one_thread_would_lose():
    curve = curve_of(simulate([Requests(1, 1500, 1, on_a_timer=True)], 1, 0.1, 1.5).samples[120:])
    assert curve.at(0.11).highest_stall_ratio == pytest.approx(0.89, abs=0.01)


def test_todays_limit_gives_what_was_observed():
    assert curve_of(HEAVY).at(0.4).stall_ratio == pytest.approx(observe(HEAVY).stall_ratio)


def test_the_same_trace_gives_the_same_answer():
    assert curve_of(HEAVY[:1500]) == curve_of(HEAVY[:1500])


def test_a_limit_as_large_as_the_machine_is_better_removed():
    curve = curve_of(simulate([Requests(2, 400, 0.5)], 2, 1, 30).samples)
    assert curve.recommend(Target(0.001)) == Recommendation("remove")
    assert replace(curve, cpus=8).recommend(Target(0.001)).state == "estimate"


@pytest.mark.parametrize(
    "samples",
    [HEAVY[:300], [sample._replace(usage_usec=0, throttled_usec=0) for sample in HEAVY]],
    ids=["short", "idle"],
)
def test_too_little_evidence(samples):
    assert advice_for(samples) == Recommendation("insufficient")


def test_the_pods_equal_quota_adds_to_the_stall():
    alone = simulate([Requests(1, 45, 2)], 1, None, 30).samples
    in_pod = [s._replace(quota_usec=10**6, pod_quota_usec=10**6, pod_usage_usec=s.usage_usec) for s in alone]
    assert curve_of(in_pod).at(0.3).stall_ratio > 1.1 * curve_of(alone).at(0.3).stall_ratio


def test_what_siblings_use_of_a_shared_quota_is_added_to_the_limit():
    def advice(sibling_cores):
        samples = [
            s._replace(
                pod_quota_usec=10**6, pod_usage_usec=s.usage_usec + round(s.time_usec * sibling_cores), cpus=8
            )
            for s in simulate([Requests(1, 45, 2)], 1, None, 30).samples
        ]
        return curve_of(samples).smallest_limit(Target())

    assert 0.45 <= advice(0.5) - advice(0) <= 0.5 * 1.25


def test_fewer_threads_than_the_limit_are_never_throttled():
    evidence = observe(simulate([Requests(8, 40, 2)], 8, 2, 20).samples)
    model = Model(evidence)
    assert 0 < model.share_of_stall_left(threads=4) < 0.8
    assert model.share_of_stall_left(threads=1) == 0


def test_burst_saves_what_it_does_in_simulation():
    load = [Requests(1, 50, 2)]
    evidence = observe(simulate(load, 1, 0.3, 40).samples)
    with_burst = simulate(load, 1, 0.3, 40, burst=True).stall_ratio
    assert with_burst < evidence.stall_ratio - 0.05
    assert Model(evidence).share_of_stall_left(burst=True) * evidence.stall_ratio == pytest.approx(
        with_burst, abs=0.02
    )


@st.composite
def any_samples(draw):
    """Counters that only grow, but need not make sense together."""
    period = draw(st.sampled_from([1_000, 20_000, 100_000, 1_000_000]))
    own, pod = (draw(st.none() | st.integers(1_000, 2_000_000)) for _ in range(2))
    amount = st.just(0) | st.integers(0, 12_000) | st.integers(0, 700_000)
    step = st.tuples(st.just(10_000) | st.integers(0, 90_000), amount, st.just(0) | amount, amount, amount)
    samples = [Sample(0, own, period, 0, 0, 0, 0, None, pod, 0, 0, 0, 0, None, 0)]
    steps = draw(st.lists(step, max_size=25)) * draw(st.integers(1, 8))
    for elapsed, used, throttled, siblings, pressure in steps:
        last = samples[-1]
        samples.append(
            last._replace(
                time_usec=last.time_usec + elapsed,
                usage_usec=last.usage_usec + used,
                nr_periods=last.nr_periods + bool(throttled),
                nr_throttled=last.nr_throttled + bool(throttled),
                throttled_usec=last.throttled_usec + throttled,
                pod_usage_usec=last.pod_usage_usec + used + siblings,
                pressure_some_usec=last.pressure_some_usec + pressure,
            )
        )
    return samples if draw(st.booleans()) else without_pressure(samples)


@given(any_samples(), st.lists(st.floats(0.001, 80), min_size=2, max_size=5))
def test_more_quota_never_predicts_more_stall_or_latency(samples, limits):
    evidence = observe(samples)
    if not evidence.seconds:
        return
    curve, today = Model(evidence, effort=QUICK).curve(), evidence.quota_cores or 1
    predictions = [curve.at(limit) for limit in sorted([*limits, today * 0.99, today, today * 1.01])]
    assert all(0 <= each.stall_ratio <= each.delay_ratio <= 1 for each in predictions)
    for less, more in pairwise(predictions):
        for before, after in zip(less[1:], more[1:], strict=True):
            assert before is None or after <= before + 1e-9
    advice = replace(curve, seconds=20).recommend(Target())
    assert (advice.low_cores or 0) <= (advice.limit_cores or 0) <= (advice.high_cores or math.inf)


@given(any_samples())
def test_any_samples_give_a_strip_without_holes(samples):
    shown = strip(samples, 0.5)
    edges = [
        0.0,
        *(edge for span in shown.spans for edge in (span.start_seconds, span.end_seconds)),
        shown.seconds,
    ]
    assert edges[::2] == pytest.approx(edges[1::2])
    assert all(span.start_seconds < span.end_seconds for span in shown.spans)
