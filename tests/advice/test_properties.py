"""What must hold for every answer, whatever the load, the samples and the target."""

import functools
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter import words
from exporter.analysis.assess import assess, assess_samples
from exporter.analysis.counters.cause import diagnose
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.start_up import StartUp
from exporter.analysis.model.curve import Recommendation, Target
from exporter.api import listing
from exporter.kube.model import Container
from exporter.render import pages
from exporter.render.listing import state_of, tally
from exporter.render.terminal import top
from exporter.web.routes import Visit
from exporter.workload.facts import Facts, Names
from tests.support.explaining import explained, listed
from tests.support.playback import Playback, lab_trace
from tests.support.plugin import explained as explanation
from tests.support.pods import container, pod, resources
from tests.support.workloads import pod_of

ALL_CLEAR = re.compile("No change is needed|Lost (no|little) time|Nothing here|already meets", re.IGNORECASE)
TRACES = ["web-250m", "web-600m", "tick-400m", "overloaded-300m", "fanout-300m"]


def page_of(document):
    return pages.render("container", document, visit=Visit(0, 0, {}, {}), tried=(), mistake=None)


@functools.cache
def forecast_of(trace):
    return assess_samples(lab_trace(trace)[:1500], Target()).forecast


@st.composite
def facts(draw, least_stall, least_fill=0.01):
    """The counters and the samples need not agree: they cover different times."""
    limit, stall = draw(st.sampled_from([0.05, 0.25, 0.6, 1.5])), draw(st.floats(least_stall, 1))
    rates = Rates(
        draw(st.floats(2, 60)),
        limit * draw(st.floats(least_fill, 1)),
        stall,
        stall + draw(st.floats(0, 0.5)),
        0.5,
        1.5,
        0.0,
    )
    target = draw(st.sampled_from([Target(), Target(0.01)]))
    cause = diagnose(rates, limit, target.delay_ratio) if draw(st.booleans()) else None
    forecast = draw(st.none() | st.sampled_from(TRACES).map(forecast_of))
    from_history = draw(st.none() | st.builds(Recommendation, st.just("estimate"), st.floats(0.01, 2)))
    is_guaranteed = draw(st.booleans())
    app = Container("app", "app", limit if is_guaranteed else 0.04, limit)
    return Facts(
        names=Names("shop/web/app", "node-a", namespace="shop", pod="web", container="app"),
        assessment=assess(rates, cause, limit, target, forecast, from_history),
        pod=pod_of(app, qos="Guaranteed" if is_guaranteed else "Burstable"),
        container=app,
        cpus=2,
        quota_cores=limit,
        sampling=draw(st.sampled_from(["off", "due", "not_due", "over"])),
        start_up=draw(st.none() | st.just(StartUp("likely", 30, 20, limit, 1))),
    )


@given(facts(least_stall=0.06))
def test_no_output_is_an_all_clear_while_the_stall_is_over_the_threshold(facts):
    document, row = explanation(facts, dense=True), listing.row(facts)
    assert document.status != "calm"
    assert document.action not in ("none", "could_lower_limit")
    assert (document.recommended_limit_cores or 99) > facts.quota_cores
    assert state_of(row)
    for text in (
        document.verdict,
        document.advice,
        tally([row]),
        page_of(document),
    ):
        assert not ALL_CLEAR.search(text)


@given(facts(least_stall=0.11, least_fill=0.96).filter(lambda facts: facts.assessment.cause))
def test_saturated_never_comes_with_an_estimate(facts):
    document = explanation(facts)
    assert document.cause == "saturated"
    assert document.recommendation != "estimate"
    assert document.added_latency_p99_seconds is None or document.recommendation == "remove"
    assert "would then be" not in document.advice
    assert "burst" not in {note.topic for note in document.notes}


@given(st.floats(0.11, 0.6), st.floats(0.02, 0.09), st.sampled_from(TRACES))
def test_a_loop_that_waits_too_much_to_fill_its_limit_is_promised_nothing(stall, usage, trace):
    """Its samples look like bursts, because a wait for a CPU looks like idle time."""
    rates = Rates(30, usage, stall, 0.97 - usage, 0.5, 1.3, 0.0)
    found = assess(rates, diagnose(rates, 0.1, 0.05), 0.1, Target(), forecast_of(trace))
    assert found.cause == "saturated"
    assert found.recommendation.state != "estimate"
    assert found.predicted(0.5).highest_stall_ratio > 0.49


@pytest.mark.parametrize("seed", range(3))
def test_every_output_gives_one_number_for_one_limit(node, seed):
    chance, playback = random.Random(seed), Playback(node, sampler_budget=0.1)
    playback.add("own", chance.choice(["web-250m", "fanout-300m", "overloaded-300m"]))
    sharers = (container(name) for name in "abc"[: chance.randint(2, 3)])
    made = pod("shared", *sharers, resources=resources("100m", "200m"))
    playback.add_shared(made, chance.choice(["heavy-200m", "tick-200m"]), pod_cores=0.2)
    scrape = playback.run(chance.uniform(40, 70))

    exported = {
        "own": scrape.value("container_recommended_limit_cores"),
        "shared": scrape.value("pod_recommended_limit_cores"),
    }
    for entry in listed(playback.agent):
        limit, document = exported[entry.pod], explained(playback.agent, entry.target)
        assert limit > entry.binding_limit_cores
        assert limit == entry.recommended_limit_cores == document.recommended_limit_cores
        assert limit == document.fix.changes[0].proposed.limit_cores
        shown = words.recommendation(entry.recommendation, limit)
        assert list(top.lines([entry], 200, shorten=False))[-1].plain.endswith(f" {shown}")
        assert f"<dd>{shown}</dd>" in page_of(document)
