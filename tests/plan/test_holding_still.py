"""A request rises readily and falls reluctantly, and does not fall far on little data."""

import pytest

from exporter.cli.main import throttlescope
from tests.support.history import HOUR, History, container

pytestmark = pytest.mark.slow

DAY = 24 * HOUR
END = 14 * DAY


def made_up_fortnight():
    history = History(END, scrape_seconds=150)

    def pod(workload, uses, request=1, life=None, namespace="shop", **more):
        history.pod(
            workload, {"app": container(uses, request)}, life=life, labels={"namespace": namespace}, **more
        )

    pod("steady", 0.2)
    pod("a-quarter-unused", 0.75)
    pod("a-tenth-too-small", 1.1)
    pod("tiny", 0.02, request=0.04)
    # Twelve hours are over 5% of a week, and under 5% of two.
    pod("busy-last-week", {0: 0.2, 9 * DAY: 0.6, 9 * DAY + 12 * HOUR: 0.2}, request=0.3)
    pod("busy-the-week-before", {0: 0.2, 2 * DAY: 0.6, 2 * DAY + 12 * HOUR: 0.2})
    pod("ten-days", 0.05, life=(4 * DAY, END), namespace="ten")
    pod("one-day", 0.05, life=(13 * DAY, END), namespace="one")
    pod("one-busy-day", 3, life=(13 * DAY, END), namespace="one")
    pod("hours-old", 0.05, life=(END - 2 * HOUR, END), namespace="mixed")
    pod("short-of-cpu", 3, namespace="mixed")
    pod("first-scrape", 0.05, life=(END - 100, END), namespace="new")
    pod("halved", 0.05, life=(12 * DAY, 13 * DAY), name="halved-before")
    pod("halved", 0.05, request=0.5, life=(13 * DAY, END))
    pod("two-days-apart", 0.05, life=[(0, DAY), (13 * DAY, END)])
    pod("scattered", 0.05, life=[(day * DAY - HOUR, day * DAY) for day in (2, 6, 10, 14)])
    return history


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    history = made_up_fortnight()
    with history.served(tmp_path_factory.mktemp("fortnight")) as prometheus:
        yield "--prometheus", prometheus.url, f"--end={history.end}"


@pytest.fixture
def recommend(in_process, past):
    return lambda *options: in_process(throttlescope, "recommend", *past, *options)


def containers(done):
    return {each["workload"]: each["containers"][0] for each in done.document["workloads"]}


def test_the_requests_of_two_weeks(recommend):
    done = recommend("--json")
    assert (done.document["window_seconds"], done.document["history_seconds"]) == (END, END)
    assert {name: each["recommended_request_cores"] for name, each in containers(done).items()} == {
        "steady": 0.2,
        "a-quarter-unused": 1,
        "a-tenth-too-small": 1.1,
        "tiny": 0.04,
        "busy-last-week": 0.6,
        "busy-the-week-before": 0.6,
        "ten-days": 0.05,
        "one-day": 0.5,
        "one-busy-day": 3,
        "halved": 0.5,
        "two-days-apart": 0.5,
        "scattered": 1,
        "hours-old": 1,
        "short-of-cpu": 3,
        "first-scrape": 1,
    }
    reasons = {name: each["reason"] for name, each in containers(done).items()}
    assert "600m in the last week" in reasons["busy-last-week"]
    assert "600m before the last week" in reasons["busy-the-week-before"]
    assert "at most half on less than a week" in reasons["one-day"]
    assert "no further on less than a week" in reasons["halved"]


@pytest.mark.parametrize("window", ["7d", "14d"])
def test_one_quiet_day_is_not_called_a_week(recommend, window):
    lines = recommend("-n", "one", "--window", window).out.splitlines()
    assert "UTC (24 h)." in " ".join(" ".join(lines[1:3]).split())
    assert "Prometheus has only 24 h of history" in " ".join(lines)
    assert (
        containers(recommend("-n", "one", "--window", window, "--json"))["one-day"][
            "recommended_request_cores"
        ]
        == 0.5
    )


def test_ten_days_are_used_and_named(recommend):
    text = recommend("-n", "ten").out
    assert "UTC (10 days)." in " ".join(text.split())
    assert "has only" not in text


def test_a_shorter_window_is_the_user_s_choice(recommend):
    assert (
        containers(recommend("-n", "one", "--window=1d", "--json"))["one-day"]["recommended_request_cores"]
        == 0.05
    )


@pytest.mark.parametrize(("least", "reason"), [("3h", "from_use"), ("4h", "too_little_history")])
def test_min_history_measures_the_data_and_not_its_span(recommend, least, reason):
    scattered = containers(recommend("--selector=workload=scattered", "--min-history", least, "--json"))[
        "scattered"
    ]
    assert (scattered["request_reason"], scattered["hours"] > 280) == (reason, True)


def test_a_plan_that_adds_cores_leaves_open_what_younger_workloads_could_free(recommend):
    text = " ".join(recommend("-n", "mixed").out.split())
    assert "What can be freed? Not known yet. So far, the plan adds 2 cores" in text


def test_the_first_scrape_is_not_taken_for_the_whole_window(recommend):
    document = recommend("-n", "new", "--json").document
    assert document["history_seconds"] < HOUR
    assert any("Prometheus has only" in each for each in document["warnings"])


def test_too_little_history_is_not_called_nothing_to_free(recommend):
    text = " ".join(recommend("-n", "one", "--min-history", "3d").out.split())
    assert "What can be freed? Not known yet." in text
    assert "For 2 workloads there is too little history to tell. Wait, or pass --min-history" in text
