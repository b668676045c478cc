"""Stores that lack a metric, or spell its labels in another way."""

import pytest

from exporter.cli.main import throttlescope
from tests.day_one.shop import app, deployed
from tests.support.history import HOUR, History
from tests.support.kubelet import Counted, Kubelet

pytestmark = pytest.mark.slow

USAGE = "container_cpu_usage_seconds_total"


class Relabelled(History):
    def __init__(self, change):
        super().__init__(HOUR)
        self._change = change

    def add(self, name, labels, *arguments):
        for each in self._change(name, labels):
            super().add(*each, *arguments)


def renaming(prefix, **names):
    def change(name, labels):
        renamed = {names.get(label, label): value for label, value in labels.items()}
        yield name, renamed if name.startswith(prefix) else labels

    return change


def without(*metrics):
    return lambda name, labels: [] if name in metrics else [(name, labels)]


def not_honoured(name, labels):
    ((_, renamed),) = renaming("kube_", namespace="exported_namespace", pod="exported_pod")(name, labels)
    yield name, renamed | ({"namespace": "monitoring", "pod": "ksm-0"} if name.startswith("kube_") else {})


def with_resource_endpoint(name, labels):
    yield name, labels
    if name == USAGE and "container" in labels:
        yield (
            name,
            {label: labels[label] for label in ("namespace", "pod", "container", "node")}
            | {"job": "resource"},
        )


def old_pause_rows(name, labels):
    yield name, labels | ({"container": "POD"} if labels.get("image") == "pause" else {})


def no_cgroup_labels(name, labels):
    if labels.get("image") != "pause":
        yield name, {label: value for label, value in labels.items() if label not in ("id", "name", "image")}


def two_of_each(name, labels):
    return [(name, labels | {"replica": replica}) for replica in "ab"]


@pytest.fixture
def recommend(in_process, tmp_path):
    def recommend(change, *options):
        history = Relabelled(change)
        kubelet = Kubelet(history)
        kubelet.pod(deployed("web", app(1, 2)), {"app": Counted(0.2, throttled=0.3)})
        kubelet.pod(deployed("tied", app(1, 1), qos="Guaranteed"), {"app": Counted(0.2)})
        with history.served(tmp_path) as prometheus:
            where = "--prometheus", prometheus.url, f"--end={history.end}", "--window=1h"
            return in_process(throttlescope, "recommend", *where, "--json", *options)

    return recommend


@pytest.mark.parametrize(
    "change",
    [
        without("kube_replicaset_owner", "kube_pod_status_qos_class", "kube_pod_info"),
        without("kube_pod_status_ready", "kube_pod_status_phase"),
        with_resource_endpoint,
        old_pause_rows,
        no_cgroup_labels,
        two_of_each,
    ],
)
def test_the_plan_is_the_same(recommend, change):
    workloads = recommend(change).document["workloads"]
    found = {
        each["workload"]: (
            each["workload_kind"],
            each["qos"],
            each["replicas"],
            each["recommended_reserved_cores"],
        )
        for each in workloads
    }
    assert found == {"web": ("Deployment", "Burstable", 1, 0.2), "tied": ("Deployment", "Guaranteed", 1, 1)}
    (web,) = workloads[0]["containers"]
    assert web["most_stall_ratio"] == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (without(USAGE), [f"cAdvisor's {USAGE} is missing", "kube_pod_owner is there", "scrape cAdvisor"]),
        (without("kube_pod_owner"), ["kube_pod_owner is missing", "scrape kube-state-metrics"]),
        (
            without("kube_pod_container_resource_requests"),
            ["kube_pod_container_resource_requests is missing"],
        ),
        (not_honoured, ["kube_pod_owner has its namespace in exported_namespace", "honorLabels"]),
        (
            renaming("container_", pod="pod_name", container="container_name"),
            [f"{USAGE} lacks the labels pod, container, and has", "pod_name"],
        ),
        (
            lambda name, labels: [(name.replace("_seconds_total", "_total"), labels)],
            [f"{USAGE} is missing", "Similar metrics are container_cpu_usage_total"],
        ),
    ],
)
def test_the_error_says_what_was_looked_for_and_what_was_found(recommend, change, said):
    failure = recommend(change).failure
    assert [text for text in ["has no throttlescope series", *said] if text not in failure] == []


def test_an_empty_namespace_is_not_blamed_on_the_series(recommend):
    assert "Check the --namespace" in recommend(without(), "-n", "nowhere").failure
