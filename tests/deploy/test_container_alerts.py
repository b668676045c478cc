import re

import pytest

from tests.deploy import chart
from tests.deploy.scenario import (
    ALWAYS,
    WORKLOAD,
    check,
    container,
    counter,
    firing,
    gauge,
    names,
    on_both_versions,
    pod,
    quiet,
    replica,
    value_at,
)

pytestmark = pytest.mark.slow

STALLED, STARVED = "ContainerCPUStalled", "ContainerCPUStarved"
POD_ALERT = WORKLOAD | {"severity": "warning"}
ALERT = POD_ALERT | {"container": "app"}
TO_THE_END = range(21, 61)


@pytest.mark.parametrize(
    ("stalled", "usage", "fires"),
    [(0.11, 0.9, True), (0.09, 0.5, False), (0.03, 0.02, True), (0.03, 0.04, False), (0.015, 0.001, False)],
)
def test_thresholds(tmp_path, stalled, usage, fires):
    expected = firing(STALLED, range(15)) + firing(STALLED, TO_THE_END, ALERT) if fires else quiet(STALLED)
    check(tmp_path, replica(stalled, usage), expected)


@pytest.mark.parametrize(
    ("stalled", "usage", "periods", "throttled", "stock_fires", "we_fire"),
    [
        pytest.param(0.96, 0.025, 10, 0.6, False, True, id="pod-level limit"),
        pytest.param(0.006, 0.0012, 0.2, 0.0667, True, False, id="idle exporter throttled once a scrape"),
        pytest.param(0.174, 0.03, 3, 2, True, True, id="one 30 ms request a second under 130m"),
    ],
)
def test_against_the_stock_rule(tmp_path, stalled, usage, periods, throttled, stock_fires, we_fire):
    own = names(container="app")
    inputs = [
        *replica(stalled, usage),
        *counter("throttlescope_container_periods_total", own, periods),
        *counter("throttlescope_container_throttled_periods_total", own, throttled),
    ]
    stock_rule = """sum(increase(throttlescope_container_throttled_periods_total[5m]))
        / sum(increase(throttlescope_container_periods_total[5m])) > bool 0.25"""
    ours = firing(STALLED, TO_THE_END, ALERT) if we_fire else quiet(STALLED)
    check(tmp_path, inputs, [value_at(30, stock_rule, ({}, int(stock_fires))), *ours])


def test_one_bad_replica_of_twenty_is_not_averaged_away(tmp_path):
    healthy = [series for index in range(19) for series in replica(0.001, pod=f"healthy-{index}")]
    check(tmp_path, healthy + replica(0.15), firing(STALLED, [21], ALERT))


def test_one_alert_for_each_workload_container_and_cluster(tmp_path):
    inputs = replica(0.3) + replica(0.4, pod="web-2") + container(0.3, container="proxy")
    inputs += replica(0.3, cluster="test")
    check(
        tmp_path,
        inputs,
        firing(STALLED, [21], ALERT, ALERT | {"container": "proxy"}, ALERT | {"cluster": "test"}),
    )


def test_ten_bad_minutes_are_not_enough(tmp_path):
    check(tmp_path, replica(lambda minute: 0.9 * (10 <= minute < 20)), quiet(STALLED))


def test_a_pod_that_was_stalled_for_all_its_short_life_is_forgotten(tmp_path):
    check(tmp_path, replica(0.9, lives=[(0, 8)]) + replica(0, lives=[(8, 60)], pod="web-2"), quiet(STALLED))


def test_it_ends_within_a_window_of_the_fix(tmp_path):
    inputs = replica(lambda minute: 0.5 * (minute < 30))
    check(tmp_path, inputs, firing(STALLED, [30], ALERT) + firing(STALLED, range(35, 61)))


@on_both_versions
def test_it_ends_soon_after_a_rollout_that_fixes_it(tmp_path, promtool):
    inputs = replica(0.5, lives=[(0, 30)]) + replica(0, lives=[(30, 60)], pod="web-2")
    check(tmp_path, inputs, firing(STALLED, [30], ALERT) + firing(STALLED, range(37, 61)), promtool=promtool)


@pytest.mark.parametrize("name", [STALLED, STARVED])
def test_a_rollout_after_the_fix_does_not_bring_it_back(tmp_path, name):
    def bad(minute):
        return 0.5 * (minute < 30)

    fixed = replica(bad if name == STALLED else 0, pressure=bad, lives=[(0, 37)])
    inputs = fixed + replica(0, lives=[(37, 60)], pod="web-2")
    not_even_pending = [value_at(minute, f'ALERTS{{alertname="{name}"}}') for minute in range(36, 61)]
    check(tmp_path, inputs, firing(name, [30], ALERT) + not_even_pending)


def sharing(container_name, stalled=0.5, lives=ALWAYS, **labels):
    own = names(container=container_name, cause="shared_limit", **labels)
    cause = gauge("throttlescope_container_cause", own, lives=lives)
    return container(stalled, pressure=0.9, container=container_name, lives=lives, **labels) + cause


def test_a_pod_level_limit_is_one_alert_for_all_its_containers_and_replicas(tmp_path):
    inputs = pod(0.5) + sharing("a") + sharing("b") + sharing("c", 0.3)
    inputs += pod(0.5, pod="web-2") + sharing("a", pod="web-2") + sharing("b", pod="web-2")
    check(tmp_path, inputs, firing(STALLED, TO_THE_END, POD_ALERT) + quiet(STARVED))


def test_a_containers_own_limit_beside_a_pod_level_one_has_its_own_alert(tmp_path):
    inputs = pod(0.5) + sharing("a") + sharing("b") + container(0.5)
    check(tmp_path, inputs, firing(STALLED, [21], POD_ALERT, ALERT))


def test_a_pod_level_alert_stays_one_across_a_new_agent_and_a_cause_that_wavers(tmp_path):
    lives = [(0, 25), (28, 60)]
    wavering = names(container="b", cause="shared_limit")
    inputs = pod(0.5, lives=lives) + sharing("a", lives=lives) + container(0.5, container="b", lives=lives)
    inputs += gauge("throttlescope_container_cause", wavering, lives=[(0, 10), (15, 25), (34, 60)])
    check(tmp_path, inputs, firing(STALLED, TO_THE_END, POD_ALERT))


def test_clusters_can_be_told_apart_by_another_label(tmp_path):
    inputs = replica(0.3, cluster="", cluster_id="eu") + replica(0.4, cluster="", cluster_id="us")
    inputs += replica(0, cluster="", cluster_id="healthy")
    alert = {name: value for name, value in ALERT.items() if name != "cluster"}
    expected = firing(STALLED, [21], alert | {"cluster_id": "eu"}, alert | {"cluster_id": "us"})
    check(tmp_path, inputs, expected, rules=chart.rules({"clusterLabel": "cluster_id"}))


def test_no_rule_keeps_the_default_cluster_label_once_another_is_named():
    rules = chart.rules({"clusterLabel": "site", "agent": {"podLabels": ["team"]}})
    for rule in (rule for group in rules["groups"] for rule in group["rules"]):
        if rule.get("alert") != "ThrottlescopeClustersMerged":
            assert "site" in rule["expr"] or rule["record"] == "container:throttlescope_stall_ratio:high"
            assert not re.search(r"\bcluster\b", str(rule))


def interruptions(at):
    """Barely over the threshold, so that any dip in the rate would reset the alert."""
    before, after = [(0, at)], [(at + 2, 60)]
    return {
        "rollout": replica(0.12, lives=before) + replica(0.12, lives=after, pod="web-2", node="node-2"),
        "overlapping rollout": replica(0.12, lives=before) + replica(0.12, lives=[(at - 3, 60)], pod="web-2"),
        "pod back under its name": replica(0.12, lives=before + after),
        "agent back at a new address": replica(0.12, lives=before) + replica(0.12, lives=after, instance="b"),
        "restart after the longest back-off": pod(0.12) + container(0.12, lives=[(0, at), (at + 5.5, 60)]),
    }


@pytest.mark.parametrize("at", [10, 30], ids=["while pending", "while firing"])
@pytest.mark.parametrize("name", interruptions(10))
def test_an_interruption_neither_resets_nor_doubles_it(tmp_path, name, at):
    check(tmp_path, interruptions(at)[name], firing(STALLED, TO_THE_END, ALERT))


@on_both_versions
def test_it_lasts_until_a_successors_window_is_full(tmp_path, promtool):
    """So close to the thresholds, nothing less than a full window is over them."""
    inputs, stalled, starved = [], [], []
    for gap in (0.5, 2, 3.5):
        for name, lives in {"old": [(0, 30)], "new": [(30 + gap, 60)]}.items():
            own = {"lives": lives, "info": {"label_team": "checkout"}}
            inputs += replica(0.101, workload=f"a{gap}", pod=f"a{gap}-{name}", **own)
            inputs += replica(0, pressure=0.202, workload=f"b{gap}", pod=f"b{gap}-{name}", **own)
        stalled.append(ALERT | {"workload": f"a{gap}", "label_team": "checkout"})
        starved.append(ALERT | {"workload": f"b{gap}", "label_team": "checkout"})
    expected = firing(STALLED, TO_THE_END, *stalled) + firing(STARVED, TO_THE_END, *starved)
    check(tmp_path, inputs, expected, promtool=promtool)


def test_new_pods_do_not_keep_it_up_beside_an_older_healthy_one(tmp_path):
    inputs = (
        replica(0.5, lives=[(0, 30)]) + replica(0, pod="web-2") + replica(0, lives=[(33, 60)], pod="web-3")
    )
    check(tmp_path, inputs, firing(STALLED, [30], ALERT) + firing(STALLED, range(37, 61)))


def test_it_ends_when_the_workload_is_deleted(tmp_path):
    inputs = replica(0.5, lives=[(0, 30)])
    check(tmp_path, inputs, firing(STALLED, [30], ALERT) + firing(STALLED, range(37, 61)))


@pytest.mark.parametrize("back_off", [1, 3, 5.5])
def test_a_crash_loop_is_one_steady_alert(tmp_path, back_off):
    lives = [(start, start + 1) for turn in range(60) if (start := turn * (1 + back_off)) < 59]
    inputs = pod(0.3) + container(0.8, usage=0.1, lives=lives)
    check(tmp_path, inputs, firing(STALLED, range(17, 59), ALERT))


def test_a_pod_without_container_figures_stands_in_for_them(tmp_path):
    check(tmp_path, pod(0.03, usage=0.01), firing(STALLED, TO_THE_END, POD_ALERT))


def test_a_pod_without_container_figures_recovers(tmp_path):
    inputs = pod(lambda minute: 0.5 * (minute < 30))
    check(tmp_path, inputs, firing(STALLED, [30], POD_ALERT) + firing(STALLED, [35]))


def test_two_scrapes_of_one_agent_do_not_add_up(tmp_path):
    check(tmp_path, replica(0.07) + replica(0.07, job="other"), quiet(STALLED))


LEFT_OUT = {
    "opted out": replica(0.5, info={"alerts": "off"}),
    "opted out, across a new agent": replica(0.5, info={"alerts": "off"}, lives=[(0, 20), (24, 60)]),
    "opted out, pod figures only": pod(0.5, info={"alerts": "off"}),
    "Job": replica(0.5, workload_kind="Job"),
    "CronJob": replica(0.5, workload_kind="CronJob"),
    "init container": pod(0.5) + container(0.5, role="init"),
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_left_out(tmp_path, name):
    not_even_pending = [value_at(minute, f'ALERTS{{alertname="{STALLED}"}}') for minute in range(61)]
    check(tmp_path, LEFT_OUT[name], not_even_pending)


def test_a_sidecar_is_not_an_init_container(tmp_path):
    check(tmp_path, pod(0.5) + container(0.5, role="sidecar"), firing(STALLED, [21], ALERT))


def test_exported_pod_labels_route_it_through_an_agent_upgrade(tmp_path):
    inputs = replica(0.5, info={"label_team": "checkout"}, lives=[(0, 30), (34, 60)])
    check(tmp_path, inputs, firing(STALLED, TO_THE_END, ALERT | {"label_team": "checkout"}))


def test_a_relabelled_pod_goes_to_its_new_team(tmp_path):
    inputs = container(0.5)
    inputs += gauge("throttlescope_pod_info", names(label_team="old"), lives=[(0, 20)])
    inputs += gauge("throttlescope_pod_info", names(label_team="new"), lives=[(20.5, 60)])
    check(tmp_path, inputs, firing(STALLED, [22]) + firing(STALLED, [36], ALERT | {"label_team": "new"}))


def test_values_change_thresholds_selectors_and_labels(tmp_path):
    rules = chart.rules(
        {
            "agent": {"podLabels": ["app.kubernetes.io/name"]},
            "prometheusRule": {
                "includeJobs": True,
                "includeInitContainers": True,
                "additionalRuleLabels": {"source": "a: b"},
                "alerts": {
                    STALLED: {
                        "stallRatio": 0.3,
                        "for": "1m",
                        "severity": "page",
                        "selector": 'namespace!~"ci-.*"',
                    }
                },
            },
        }
    )
    job = {"workload_kind": "Job", "workload": "load"}
    inputs = pod(info={"label_app_kubernetes_io_name": "x"}, **job) + container(0.4, role="init", **job)
    inputs += replica(0.2, pod="mild") + replica(0.9, namespace="ci-7")
    labels = ALERT | job | {"severity": "page", "source": "a: b", "label_app_kubernetes_io_name": "x"}
    check(tmp_path, inputs, firing(STALLED, [7], labels), rules=rules)


def test_starved_waits_without_being_throttled(tmp_path):
    inputs = replica(0, pressure=0.4, lives=[(0, 10)]) + replica(
        0, pressure=0.4, lives=[(12, 60)], pod="web-2"
    )
    check(tmp_path, inputs, firing(STARVED, TO_THE_END, ALERT) + quiet(STALLED))


@pytest.mark.parametrize(
    "inputs",
    [
        pytest.param(replica(0, pressure=0.15), id="little pressure"),
        pytest.param(replica(0.08, pressure=0.25), id="partly throttling"),
        pytest.param(replica(0.4, pressure=0.9), id="already stalled"),
        pytest.param(replica(0, pressure=0.9, info={"alerts": "off"}), id="opted out"),
        pytest.param(replica(0, pressure=0.9, workload_kind="Job"), id="Job"),
    ],
)
def test_not_starved(tmp_path, inputs):
    check(tmp_path, inputs, quiet(STARVED))
