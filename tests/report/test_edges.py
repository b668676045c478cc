"""Reading series at their edges gives what scanning the whole window gives."""

import json
import math
import re

import pytest
from click.testing import CliRunner

from exporter.analysis.model import sums
from exporter.cli.main import throttlescope
from exporter.history import edges
from tests.support.history import HOUR, History, container
from tests.support.proxies import frontend

pytestmark = pytest.mark.slow

DAY = 24 * HOUR
EVIDENCE = [(sums.SAMPLED, None, 20), (sums.USAGE, None, 4), (sums.MEAN, None, 4)]
EVIDENCE += [(name, sums.label(0.45), 0.8) for name in (sums.DEMAND, sums.LATENCY)]


@pytest.fixture(scope="module")
def history():
    history = History(DAY, scrape_seconds=60)
    app = container({0: 0.1, 9 * HOUR: 0.3}, 0.2, 0.5, {0: 0.2, 5 * HOUR: 0.1}, "bursts")

    def pod(workload, containers=None, labels=None, **more):
        history.pod(
            workload, containers or {"app": app}, labels={"namespace": workload} | (labels or {}), **more
        )

    history.node("a", 4, 1, {0: 1, HOUR: 2})
    history.node("new", 4, 1, 1, life=(20 * HOUR, DAY))
    history.node("rebooted", 4, 1, 1, life=[(0, HOUR), (2 * HOUR, DAY)])
    for number in range(40):
        pod("steady", name=f"steady-{number}", quota_cores=0.5)
    counted = container(0.2, 0.2, 0.5, 0.1, "bursts", 0.6, curve={"1": 0.1, "2": 0}, evidence=EVIDENCE)
    pod("steady", {"app": counted}, name="sampled")
    for number, life in enumerate([(0, 7000), (7000, 50_000), (50_000, DAY)]):
        pod("rolled", {"app": container(0.1, 0.1 * (number + 1), 1, 0.1)}, name=f"rolled-{number}", life=life)
    for number, start in enumerate(range(100, DAY - 500, 700)):
        pod("cron", None, {"workload_kind": "CronJob"}, name=f"cron-{number}", life=(start, start + 400))
    upgraded = container(0.2, 0.2, 0.5, 0.1, "bursts", {0: 3, 9 * HOUR: 0.6}, evidence={9 * HOUR: EVIDENCE})
    pod("upgraded", {"app": upgraded})
    pod("restarted", life=[(0, 40_000), (40_060, DAY)])
    pod("gaps", life=(3000, 70_000), missed=(3100, 5000))
    pod("gap-at-the-end", life=(0, 70_000), missed=(68_500, 69_900))
    pod("freed", {"app": container(0.1, 0.1, {0: 0.2, 3 * HOUR: None}, 0.1)})
    pod("up-and-down", {"app": container(0.1, {0: 0.1, 3 * HOUR: 0.4, 4 * HOUR: 0.1}, 1)})
    pod("ended", life=(0, 60_000), quota_cores={0: 0.3, 50_000: None}, ready={0: 1, 50_000: 0})
    pod("failing", ready={0: 0, HOUR: 1, 2 * HOUR: 0})
    pod("with-init")
    pod("with-init", {"setup": container(1, 2, info={"role": "init"})}, {"instance": "old"}, life=(0, 9000))
    for node, life in (("a", (0, 30_000)), ("new", (30_060, 80_000))):
        pod("moved", None, {"node": node, "workload_kind": "StatefulSet"}, life=life)
    history.scrape_seconds = 15  # so that the first interval that is met misleads
    pod("quick", life=(10_000, 45_000))
    return history


def document(history, url, command, *options):
    arguments = [command, "--json", f"--prometheus={url}", f"--end={history.end}", *options]
    return json.loads(CliRunner().invoke(throttlescope, arguments, catch_exceptions=False).stdout)


@pytest.mark.parametrize("window", ["20h", "7d"])
@pytest.mark.parametrize("command", ["report", "recommend"])
def test_the_documents_are_the_same(history, served, monkeypatch, command, window):
    def at_a_price(samples):
        monkeypatch.setattr(edges, "_QUERY_SAMPLES", samples)
        monkeypatch.setattr(edges, "_SERIES_SAMPLES", 0)
        return document(history, served.prometheus.url, command, "--window", window)

    scanned = at_a_price(math.inf)
    assert len(scanned["workloads"]) >= 12
    assert at_a_price(300) == scanned
    assert at_a_price(5000) == scanned


def test_steady_containers_are_scanned_only_for_what_may_have_happened_in_between(
    history, served, monkeypatch
):
    asked = []
    monkeypatch.setattr(edges, "_QUERY_SAMPLES", 5000)
    with frontend(served.prometheus.url, lambda fields: asked.append(fields["query"]) or fields) as url:
        document(history, url, "recommend", "--window=1d", "--namespace=steady")
    of_every_pod = r"(\w+)\(throttlescope_(?:container|pod)_(\w+)\{[^}]*\}\[86(?:399999m|400)s"
    scans = {found for query in asked for found in re.findall(of_every_pod, query)}
    assert {scan for scan in scans if not re.search("sampled|recommend|cpus", scan[1])} == {
        ("present_over_time", "info"),
        *(("resets", f"{name}_seconds_total") for name in ("stalled", "usage")),
        *(("changes", f"{name}_cores") for name in ("request", "limit", "quota")),
    }
    assert not [query for query in asked if "predicted_stall_ratio" in query]


@pytest.mark.parametrize(("start", "left_out"), [(39_000, 2), (40_200, 1), (40_500, 0)])
def test_the_steps_after_a_restart_are_left_out_also_if_it_was_before_the_window(
    history, served, start, left_out
):
    options = f"--window={DAY - start}s", "--namespace=restarted"
    (workload,) = document(history, served.prometheus.url, "recommend", *options)["workloads"]
    assert round(workload["containers"][0]["replica_hours"] * 12) == (DAY - start) // 300 - left_out


def test_gauges_count_for_the_time_before_an_agent_had_counters(report):
    workloads = report("--window=1d")["workloads"]
    (upgraded,) = workloads["upgraded"]["containers"]
    assert (upgraded["recommended_limit_cores"], upgraded["is_coarse"]) == (3, True)
    assert not workloads["steady"]["containers"][0]["is_coarse"]
