import gc

import pytest

from exporter.agent.host import CpuTimes
from exporter.agent.probe import Probe, watch
from exporter.agent.sampler import MOST_REQUESTS
from exporter.analysis.model.curve import Target
from exporter.analysis.model.sums import NAMES, EvidenceSums
from exporter.analysis.samples.evidence import observe
from tests.support.node import container_path, pod_path
from tests.support.playback import Playback
from tests.support.pods import container, pod
from tests.support.services import real_trace


def annotated(choice):
    return {"annotations": {"throttlescope/sample": choice}}


def evidence_in(scrape):
    return EvidenceSums.of(
        (name, labels.get("cores"), value)
        for name in NAMES
        for labels, value in scrape.series(f"container_{name}")
    )


def test_a_throttled_container_gets_every_answer(node):
    playback = Playback(node)
    playback.add("web", "web-250m")
    scrape = playback.run(90)
    assert scrape.labels("container_cause")["cause"] == "bursts"
    assert scrape.labels("container_recommendation_info")["state"] == "estimate"
    assert 0.4 < scrape.value("container_recommended_limit_cores") < 0.9
    curve = scrape.by("limit_factor", "container_predicted_stall_ratio")
    assert curve["1"] > curve["1.5"] > curve["2"] >= curve["4"] == 0
    buckets = scrape.by("le", "container_stall_duration_seconds_bucket")
    assert list(buckets) == ["0.025", "0.05", "0.1", "0.25", "1.0", "+Inf"]
    assert 0 < buckets["0.025"] < buckets["0.1"] <= scrape.value("container_stall_duration_seconds_count")
    assert 30 < scrape.value("container_sampled_seconds_total") < 90


def test_an_endless_loop_on_a_busy_node_is_saturated_although_its_counters_miss_half_the_wait(node):
    playback = Playback(node)
    made = node.run(pod("loop", container(limit="150m")))
    alone = [s._replace(throttled_usec=s.local_throttled_usec) for s in real_trace("busy-loop-crowded")]
    playback.play_samples(container_path(made), alone)
    scrape = playback.run(200)
    assert scrape.value("container_pressure_seconds_total") < 0.5 * playback.elapsed
    assert scrape.labels("container_cause")["cause"] == "saturated"
    assert scrape.labels("container_recommendation_info")["state"] == "at_least"
    assert evidence_in(scrape).curve().saturated


@pytest.mark.parametrize(
    ("node_cores", "state"), [(0.5, "estimate"), (7.5, "at_least")], ids=["idle", "busy"]
)
def test_pressure_is_sampled_on_a_busy_node_whatever_the_counters_say(node, node_cores, state):
    playback = Playback(node)
    playback.host.cpu_times = lambda: CpuTimes(node_cores * playback.elapsed, 0.0)
    path = container_path(node.run(pod("loop", container(limit="300m"), metadata=annotated("on"))))
    playback.play_samples(path, real_trace("loop-300m", "busy-node"))
    playback.cpus_visited = 64
    assert evidence_in(playback.run(300)).curve().recommend(Target()).state == state


def test_a_turn_reads_the_pod_seldom_and_still_counts_all_that_it_used(node):
    playback = Playback(node)
    made = node.run(pod("web", container(limit="400m")), pod_cores=0.4)
    for path in (pod_path(made), container_path(made)):
        playback.play_samples(path, real_trace("loop-300m", "busy-node"))
    node.write(container_path(made), "cpu.stat.local", "throttled_usec 0")
    reader = playback.agent.step().reader
    (tracker,) = (each for each in reader.trackers.values() if each.identity.container)
    probe, before = Probe(reader.hierarchy, tracker, pytest.fail, lean=True, may_wait=False), playback.reads
    watch([probe], 4.9, playback.host)
    samples = probe.take()
    assert playback.reads - before < 1.1 * len(samples)
    assert samples[-1].pod_usage_usec == samples[-1].usage_usec > samples[-2].pod_usage_usec


def test_a_turn_leaves_nothing_to_the_cycle_collector(node):
    playback = Playback(node)
    playback.add("web", "web-250m")
    playback.run(30)
    gc.collect()
    gc.disable()
    try:
        assert playback.run(30).value("container_sampled_seconds_total") > 25
        assert not [each for each in gc.get_objects() if isinstance(each, Probe)]
    finally:
        gc.enable()


def test_it_costs_nothing_while_nothing_is_throttled(node):
    playback = Playback(node, read_cost=1e-4)
    playback.add("calm", "tick-400m")
    node.run(pod("idle", container(limit="100m")))
    scrape = playback.run(120)
    assert playback.reads <= 1
    assert scrape.value("agent_sampler_cpu_seconds_total") == 0
    assert not scrape.series("container_stall_duration_seconds_count")


def test_with_a_budget_of_0_there_is_a_cause_and_no_advice(node):
    playback = Playback(node, sampler_budget=0)
    playback.add("web", "web-250m")
    scrape = playback.run(40)
    assert scrape.labels("container_cause")["cause"] == "bursts"
    assert not scrape.series("container_recommendation_info")


@pytest.mark.slow
@pytest.mark.parametrize("read_cost", [3e-5, 3e-4], ids=["cheap", "ten times dearer"])
def test_it_keeps_its_budget_and_serves_the_worst_first_and_all_in_the_end(node, read_cost):
    playback = Playback(node, read_cost)
    for index in range(11):
        playback.add(f"mild-{index}", "tick-130m")
    playback.add("worst", "overloaded-300m")
    assert "worst" in playback.run(40).by("pod", "container_sampled_seconds_total")
    scrape = playback.run(read_cost * 1.5e6 + 60)
    assert 0.008 < scrape.value("agent_sampler_cpu_seconds_total") / playback.elapsed <= 0.015
    sampled = scrape.by("pod", "container_sampled_seconds_total")
    assert len(sampled) == 12
    assert len(scrape.series("container_recommended_limit_cores")) == 12


@pytest.mark.slow
def test_the_budget_goes_where_another_turn_would_change_the_advice_most(node):
    playback = Playback(node, read_cost=3e-4)
    for index in range(4):
        playback.add(f"even-{index}", "tick-130m")
        playback.add(f"uneven-{index}", "web-250m")
    sampled = playback.run(700).by("pod", "container_sampled_seconds_total")
    even, uneven = (sum(sampled[f"{kind}-{index}"] for index in range(4)) for kind in ("even", "uneven"))
    assert uneven > 1.3 * even


def test_a_container_that_is_not_throttled_is_sampled_if_it_opts_in(node):
    playback = Playback(node)
    playback.add("asks", "tick-400m", metadata=annotated("on"))
    playback.add("silent", "tick-400m")
    scrape = playback.run(300)
    assert list(scrape.by("pod", "container_evidence_sampled_seconds_total")) == ["asks"]
    assert not scrape.series("container_recommended_limit_cores")
    assert evidence_in(scrape).curve().recommend(Target()).limit_cores < 0.4


def test_the_agent_can_opt_in_for_all_but_those_that_opt_out(node):
    playback = Playback(node, sample_unthrottled=True)
    playback.add("refuses", "tick-400m", metadata=annotated("off"))
    playback.add("silent", "tick-400m")
    assert list(playback.run(120).by("pod", "container_evidence_sampled_seconds_total")) == ["silent"]


@pytest.mark.slow
def test_those_that_opt_in_get_nothing_while_the_throttled_need_the_budget(node):
    playback = Playback(node, read_cost=1e-4, sample_unthrottled=True)
    for index in range(8):
        playback.add(f"throttled-{index}", "web-250m")
    playback.add("calm", "tick-400m")
    scrape = playback.run(200)
    assert len(scrape.series("container_recommended_limit_cores")) == 8
    assert "calm" not in scrape.by("pod", "container_evidence_sampled_seconds_total")


def test_the_evidence_counters_give_the_agents_advice_and_outlive_a_resize(node):
    playback = Playback(node)
    path = playback.add("web", "web-250m")
    scrape = playback.run(100)
    before = evidence_in(scrape)
    assert sum(len(scrape.series(f"container_{name}")) for name in NAMES) == 20
    advice = scrape.value("container_recommended_limit_cores")
    assert before.curve().recommend(Target()).limit_cores == pytest.approx(advice, rel=0.1)
    node.limit(path, 0.3)
    assert evidence_in(playback.run(140)).seconds > before.seconds


def test_a_container_that_is_asked_for_gets_a_curve_at_once_and_is_then_left_alone(node):
    playback = Playback(node, read_cost=1e-4)
    path = playback.add("calm", "tick-400m")
    playback.run(10)
    assert playback.agent.sampler.request(path)
    scrape = playback.run(21)
    assert playback.agent.snapshot.container_rows[0].assess().recommendation.state == "estimate"
    assert not scrape.series("container_recommendation_info")
    reads = playback.reads
    playback.run(60)
    assert playback.reads - reads <= 1


def test_requests_are_bounded_in_number_and_in_cost(node):
    playback = Playback(node, read_cost=1e-3)
    paths = [playback.add(f"calm-{index}", "tick-400m") for index in range(MOST_REQUESTS + 1)]
    playback.run(5)
    sampler = playback.agent.sampler
    assert not sampler.request("/no/such/cgroup")
    assert [sampler.request(path) for path in paths] == [True] * MOST_REQUESTS + [False]
    playback.run(20)
    assert not sampler.request(paths[-1])
    assert sampler.record(paths[-1], 5) is None
    playback.run(550)
    assert sampler.request(paths[-1])


def test_a_recording_is_unbroken_runs_alone_and_ends_when_nobody_fetches_it(node):
    playback = Playback(node)
    path = playback.add("calm", "tick-400m")
    playback.run(5)
    sampler = playback.agent.sampler
    recording, samples = sampler.record(path, 3), []
    assert sampler.record(path, 3) is None
    while not recording.done:
        sampler.take_turn()
        samples += recording.take()
    assert observe(samples).seconds == pytest.approx(2.9, abs=0.05)
    abandoned = sampler.record(path, 600)
    playback.run(20)
    assert abandoned.done


def test_a_resize_in_mid_window_ends_the_answer_and_gives_no_other(node):
    playback = Playback(node)
    path = playback.add("web", "web-250m")
    assert playback.run(40).series("container_recommended_limit_cores")
    playback.at[playback.elapsed + 2] = lambda: node.limit(path, 0.3)
    assert playback.agent.sampler.take_turn()
    assert playback.agent.step(0).snapshot.container_rows[0].forecast is None


def test_a_cgroup_that_vanishes_in_mid_window_costs_the_others_nothing(node):
    playback = Playback(node)
    doomed, _ = playback.add("doomed", "web-250m"), playback.add("other", "web-250m")
    playback.at[22] = lambda: node.remove(doomed)
    scrape = playback.run(50)
    assert scrape.by("pod", "container_recommendation_info") == {"other": 1}
    assert not any(scrape.by("source", "agent_errors_total").values())
