import functools
import math

import pytest

from exporter.analysis.model.curve import Target
from exporter.analysis.model.sums import DEMAND, SAMPLED, EvidenceSums, hinges_for
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import curve_of, real_trace

TRACES = {
    "nginx": lambda: real_trace("nginx-250m"),
    "postgres": lambda: real_trace("postgres-650m"),
    "tiny": lambda: simulate([Requests(1, 2, 3)], 2, 0.02, 20).samples,
    "wide": lambda: simulate([Requests(64, 40, 4, spread=0.5)], 64, 24, 20).samples,
}


@functools.cache
def curve(name):
    return curve_of(TRACES[name]())


def sums_of(curve):
    return EvidenceSums.of(EvidenceSums.of_curve(curve, hinges_for(curve)).counts())


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("target", [Target(), Target(0.2), Target(latency_seconds=0.1)])
def test_twenty_counters_give_the_advice_of_the_samples_at_any_size(name, target):
    sums = sums_of(curve(name))
    assert len(list(sums.counts())) == 20
    expected = curve(name).recommend(target).limit_cores
    assert sums.curve().recommend(target).limit_cores == pytest.approx(expected, rel=0.12, abs=0.0101)


def test_replicas_with_other_hinges_add_up_to_their_mean_by_time():
    one, other = curve("nginx"), curve("postgres")
    assert hinges_for(one) != hinges_for(other)
    both = (sums_of(one) + sums_of(other)).curve()
    for limit in (0.4, 0.6, 0.9):
        stalled = sum(each.at(limit).stall_ratio * each.seconds for each in (one, other))
        assert both.at(limit).stall_ratio == pytest.approx(stalled / both.seconds, rel=0.12)


def test_more_of_the_same_evidence_narrows_the_range():
    once = sums_of(curve("nginx"))
    few, many = (sum([once] * times, EvidenceSums()).curve().recommend(Target()) for times in (1, 20))
    assert few.low_cores < many.low_cores < many.high_cores < few.high_cores


def test_saturated_evidence_gives_a_lower_bound_until_full_evidence_outweighs_it():
    saturated, full = sums_of(curve_of(real_trace("postgres-250m"))), sums_of(curve("postgres"))
    assert (saturated + full).curve().recommend(Target()).state == "at_least"
    assert (saturated + full).curve().at(0.5).added_latency_p99_seconds is None
    assert sum([full] * 9, saturated).curve().recommend(Target()).state == "estimate"


@pytest.mark.parametrize(
    "counts",
    [
        [],
        [(SAMPLED, None, 600)],
        [(SAMPLED, None, math.nan), (DEMAND, "1", 5)],
        [(SAMPLED, None, 60), (DEMAND, "x", 5)],
    ],
    ids=["nothing", "weights dropped", "not a number", "another label"],
)
def test_counters_that_are_missing_or_broken_give_no_advice(counts):
    assert EvidenceSums.of(counts).curve().recommend(Target()).state == "insufficient"
