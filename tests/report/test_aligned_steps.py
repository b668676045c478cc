"""A frontend that moves a range query's start and end to multiples of its step changes no answer."""

import json

import pytest

from exporter.history.prometheus import Prometheus
from exporter.history.selection import Selection
from exporter.history.timeline import last_seen, read_timeline
from exporter.httpclient import Credentials
from exporter.kube.kinds import WorkloadName
from tests.support.agent import throttlescope
from tests.support.history import HOUR, History, container
from tests.support.proxies import align_to_step, frontend

pytestmark = pytest.mark.slow

SECONDS, SLICE = 9 * HOUR, 7 * HOUR  # a slice of a week
END = 1_750_000_000 // SLICE * SLICE + 3 * HOUR + 1037
CHANGE = SECONDS - 20 * 60


@pytest.fixture(scope="module")
def history():
    history = History(SECONDS, end=END)
    history.node("a", 4, 1, {0: 1, CHANGE: 3})
    history.pod("late", {"app": container(0.1, 0.1, 0.1, 0.6)}, life=(SECONDS - 2 * HOUR, SECONDS))
    history.pod("rising", {"app": container({0: 0.1, SECONDS - 200: 2}, 0.5)})
    history.pod("restarted", {"app": container(0.1, 0.5)}, life=[(0, CHANGE - 30), (CHANGE, SECONDS)])
    stall, cause, limit = {0: 0.15, CHANGE: 0.005}, {0: "bursts", CHANGE: None}, {0: 0.5, CHANGE: 1.9}
    history.pod("resized", {"app": container(0.4, 0.4, limit, stall, cause)})
    advised = container(0.1, 0.1, 0.2, 0.2, "bursts", {0: 0.5, CHANGE: 2}, curve={"1": 0.2, "4": 0})
    history.pod("advised", {"app": advised}, ready={0: 0, 600: 1})
    return history


@pytest.fixture(scope="module")
def aligning(served):
    with frontend(served.prometheus.url, align_to_step) as url:
        yield url


def test_a_pod_of_the_last_two_hours_fails_a_weeks_gate(served, aligning):
    done = throttlescope(*served.command, "--prometheus", aligning, "--window=7d", "--max-stall=0.5")
    assert (done.returncode, "was stalled 60% of the time" in done.stderr) == (3, True)


@pytest.mark.parametrize("window", ["7d", "9h", "4001s"])
@pytest.mark.parametrize("command", ["report", "recommend"])
def test_the_documents_are_the_same(served, aligning, command, window):
    direct, aligned = (
        json.loads(throttlescope(command, "--json", f"--end={END}", "--window", window, url).stdout)
        for url in (f"--prometheus={served.prometheus.url}", f"--prometheus={aligning}")
    )
    assert len(direct["workloads"]) == 5
    assert aligned == direct


@pytest.mark.parametrize(("workload", "event"), [("resized", "limit"), ("restarted", "restart")])
def test_a_timeline_is_the_same(served, aligning, workload, event):
    name, stores = WorkloadName("prod", "shop", workload, "Deployment"), (served.prometheus.url, aligning)
    direct, aligned = (
        read_timeline(Prometheus(url, Credentials(), END), Selection(), name, "app", shared=False)
        for url in stores
    )
    assert [each.kind for each in direct.events] == [event]
    assert aligned == direct
    assert last_seen(Prometheus(aligning, Credentials(), END), Selection()) == END


@pytest.mark.parametrize(
    "expression",
    [
        "throttlescope_node_busy_seconds_total",
        'sum without (node) ({__name__="throttlescope_node_busy_seconds_total", node!="}[ offset 1m\\""})',
        "sum(rate(throttlescope_node_busy_seconds_total[5m] offset 1h30m)) by (node) > bool 1e-3",
        "throttlescope_node_busy_seconds_total offset -90s * on () group_left vector(2)",
        "time() - timestamp(throttlescope_node_busy_seconds_total) + throttlescope_node_busy_seconds_total",
        "last_over_time((throttlescope_node_busy_seconds_total / 2)[10m:1s] offset 62s)",
        'label_replace(throttlescope_node_busy_seconds_total, "a", "up{}", "node", ".*") < Inf',
    ],
)
def test_any_expression_is_the_same(served, aligning, expression):
    direct, aligned = (
        Prometheus(url, Credentials(), END).query_range(expression, END - 6 * 1024.003, END, 1024.003)
        for url in (served.prometheus.url, aligning)
    )
    assert [len(points) for _, points in direct] == [7]
    assert [labels for labels, _ in aligned] == [labels for labels, _ in direct]
    assert [at for at, _ in aligned[0][1]] == [at for at, _ in direct[0][1]]
    assert [value for _, value in aligned[0][1]] == pytest.approx([value for _, value in direct[0][1]])


def test_the_gate_does_not_pass_on_answers_for_other_times(served):
    def earlier(fields):
        return fields | {end: str(float(fields[end]) - 17) for end in ("start", "end") if end in fields}

    with frontend(served.prometheus.url, earlier) as url:
        done = throttlescope(*served.command, "--prometheus", url, "--max-stall=0.9")
    assert (done.returncode, "for other times than it was asked about" in done.stdout) == (1, True)
