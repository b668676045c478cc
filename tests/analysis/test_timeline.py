from itertools import pairwise

import pytest

from exporter.analysis.samples.sample import Sample
from exporter.analysis.samples.timeline import Strip, strip
from exporter.trace.reading import read_trace
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import DATA


def real(name):
    return read_trace(DATA / "traces" / f"{name}.csv").samples


def test_one_request_runs_and_stalls_until_the_period_ends():
    shown = strip(real("tick-130m"), 0.6)
    assert [span.state for span in shown.spans[:5]] == ["idle", "running", "stalled", "running", "stalled"]
    assert shown.spans[-1].state == "idle"
    assert [later - start for start, later in pairwise(shown.period_starts)] == pytest.approx([0.1] * 5)
    for span in shown.spans:
        if span.state == "stalled":
            assert min(abs(span.end_seconds - start) for start in shown.period_starts) < 0.01


def test_running_spans_show_the_cpus_in_use():
    running = [span for span in strip(real("fanout-300m"), 1).spans if span.state == "running"]
    assert max(span.cpus for span in running) == pytest.approx(2, abs=0.3)


def test_the_only_stall_is_found():
    samples = simulate([Requests(1, 3, 10), Requests(1, 90, 1 / 17, on_a_timer=True)], 1, 0.3, 30).samples
    assert sum(s.end_seconds - s.start_seconds for s in strip(samples, 1).spans if s.state == "stalled") > 0.1


def test_without_a_quota_there_are_no_periods_and_no_stalls():
    shown = strip(simulate([Requests(1, 30, 2)], 1, None, 10).samples, 1)
    assert {span.state for span in shown.spans} == {"running", "idle"}
    assert shown.period_starts == ()


def test_few_samples_give_a_shorter_strip():
    assert strip(real("web-250m")[:31], 1).seconds == pytest.approx(0.3, abs=0.01)
    assert strip([], 1) == Strip(0, (), ())


def test_the_periods_are_the_pods_where_its_quota_stalls_even_if_it_was_read_only_then():
    own = simulate([Requests(1, 100, 1, on_a_timer=True)], 1, 0.3, 5).samples
    in_pod = [
        Sample(s.time_usec, 50_000, s.period_usec, s.usage_usec, s.time_usec // 100_000, 0, 0)._replace(
            local_throttled_usec=s.throttled_usec,
            pod_quota_usec=s.quota_usec,
            pod_nr_periods=0,
            pod_throttled_usec=s.throttled_usec,
        )
        for s in own
    ]
    assert strip(in_pod, 0.5).period_starts == pytest.approx(strip(own, 0.5).period_starts, abs=0.005)
