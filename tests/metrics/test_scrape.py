"""What Prometheus gets over HTTP."""

import gzip
import os
import re
import subprocess

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from exporter.metrics.catalog import METRICS
from tests.support.agent import serving, throttlescope
from tests.support.lab import ROOT
from tests.support.node import container_path
from tests.support.playback import Playback
from tests.support.pods import container, pod
from tests.support.programs import require
from tests.support.scrape import Scrape
from tests.support.waiting import eventually

GOLDEN = ROOT / "tests" / "data" / "golden-scrape.txt"
OF_THIS_MACHINE = re.compile(r"process_|_build_info|_node_(info|busy|steal)|_agent_(last_)?reading")


@pytest.fixture(scope="module")
def agent(capture_v2):
    with serving("--cgroup-root", capture_v2 / "t1/cgroup", "--pods-file", capture_v2 / "pods.json") as agent:
        yield agent


def test_the_golden_scrape(agent):
    """UPDATE_GOLDEN=1 writes it anew."""
    lines = [
        line for line in agent.scrape().text.splitlines(keepends=True) if not OF_THIS_MACHINE.search(line)
    ]
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text("".join(lines))
    assert "".join(lines) == GOLDEN.read_text()


def test_promtool_accepts_it_with_and_without_answers(agent, node):
    playback = Playback(node)
    playback.add("web", "web-250m")
    for scrape in (agent.scrape(), playback.run(40)):
        command = [require("promtool"), "check", "metrics"]
        checked = subprocess.run(command, input=scrape.text, capture_output=True, text=True)
        assert checked.returncode == 0, checked.stderr


def test_openmetrics_and_gzip(agent):
    answer = agent.get(
        "/metrics", Accept="application/openmetrics-text;version=1.0.0", Accept_Encoding="gzip"
    )
    families = text_string_to_metric_families(gzip.decompress(answer.body).decode())
    assert sum(len(family.samples) for family in families) == len(agent.scrape().samples)
    assert agent.get("/metrics", Accept_Encoding="gzip;q=0").headers["Content-Encoding"] is None


def test_the_reference_lists_exactly_the_metrics_and_their_types():
    rows = re.findall(
        r"^\| `(\w+)` \| (counter|gauge|histogram) \|", (ROOT / "docs/metrics.md").read_text(), re.M
    )
    assert sorted(rows) == sorted((metric.name, metric.type) for metric in METRICS)


def test_a_running_agent_follows_containers_as_they_come_and_go(node):
    with serving(*node.options, "--interval", 0.05) as agent:
        path = container_path(node.run(pod()))
        eventually(lambda: agent.scrape().value("container_usage_seconds_total") == 0)
        node.spend(path, usage=2)
        eventually(lambda: agent.scrape().value("container_usage_seconds_total") == 2)
        node.remove(path)
        eventually(lambda: not agent.scrape().series("container_info"))


def test_without_kubernetes_cgroups_with_a_quota_go_by_their_paths(node):
    odd = node.add('/system.slice/a"b\\x2d.service', cores=0.5)
    node.add("/system.slice/unlimited.service")
    done = throttlescope("metrics", "--cgroup-root", node.root)
    assert Scrape(done.stdout).by("cgroup", "cgroup_quota_cores") == {odd: 0.5}
    assert "standalone" in done.stderr


def test_pod_labels_the_opt_out_and_omitted_metrics(node):
    labels = {"app.kubernetes.io/name": "shop", "secret": "x"}
    node.run(pod(metadata={"labels": labels, "annotations": {"throttlescope/alerts": "off"}}))
    env = {"THROTTLESCOPE_OMIT_METRICS": "throttlescope_container_threads,container_cpus"}
    scrape = Scrape(
        throttlescope("metrics", *node.options, "--pod-labels=app.kubernetes.io/name", env=env).stdout
    )
    info = scrape.labels("pod_info")
    assert (info["label_app_kubernetes_io_name"], info["alerts"], "label_secret" in info) == (
        "shop",
        "off",
        False,
    )
    assert not scrape.series("container_threads") + scrape.series("container_cpus")


def test_burst_figures_only_where_burst_is_set(node):
    path, _ = (container_path(node.run(pod(name, container(limit="1")))) for name in ("bursting", "plain"))
    node.write(path, "cpu.max.burst", "50000")
    counts = "usage_usec 1\nnr_periods 9\nnr_throttled 0\nthrottled_usec 0\nnr_bursts 3\nburst_usec 70000"
    node.write(path, "cpu.stat", counts)
    scrape = node.agent().step().scrape()
    figures = {"allowance_seconds": 0.05, "periods_total": 3, "seconds_total": 0.07}
    for name, value in figures.items():
        assert scrape.by("pod", f"container_burst_{name}") == {"bursting": value}


def test_a_pod_that_returns_under_its_name_repeats_no_label_set(node):
    node.run(pod("db-0", container(request="1"), metadata={"uid": "00000000-0000-0000-0000-000000000001"}))
    node.run(pod("db-0", container(request="2"), metadata={"uid": "00000000-0000-0000-0000-000000000002"}))
    assert len(node.agent().step().scrape().series("container_request_cores")) == 1
