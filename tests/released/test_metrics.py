"""Released queries still find their series."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from exporter.analysis.model import sums
from exporter.analysis.model.curve import GRID
from exporter.metrics.catalog import METRICS
from tests.released.saved import RELEASES, files, saved
from tests.support.agent import serving
from tests.support.node import container_path
from tests.support.pods import container, pod, status_of


def labels_in(scrape):
    labels = {}
    for family in text_string_to_metric_families(scrape.text):
        for sample in family.samples:
            labels.setdefault(family.name.removeprefix("throttlescope_"), set()).update(sample.labels)
    return {name: sorted(names) for name, names in labels.items()}


def scrape_what_the_demo_lacks(node):
    web = pod("web", container(limit="500m"), overhead={"cpu": "100m"})
    status_of(web)["restartCount"] = 1
    node.write(container_path(node.run(web)), "cpu.max.burst", "20000")
    stat = "usage_usec 0\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\nnr_bursts 0\nburst_usec 0"
    node.write(container_path(web), "cpu.stat", stat)
    node.add("/system.slice/backup.service", 0.5)
    with serving(*node.options, "--target-latency", "50ms") as agent:
        return agent.scrape()


@pytest.mark.parametrize("release", RELEASES)
def test_metrics_keep_their_types(release):
    before = {name: metric["type"] for name, metric in saved(release, "metrics.json").items()}
    assert before.items() <= {metric.name: metric.type for metric in METRICS}.items()


@pytest.mark.parametrize("release", RELEASES)
def test_metrics_keep_exactly_their_labels(demo, release):
    labels = labels_in(demo.scrape())
    for name, metric in saved(release, "metrics.json").items():
        if metric.get("labels_in_demo"):
            assert labels[name.removesuffix("_total")] == metric["labels_in_demo"], name


def test_so_do_those_that_the_demo_lacks(node):
    labels = labels_in(scrape_what_the_demo_lacks(node))
    for release in RELEASES:
        for name, metric in saved(release, "metrics.json").items():
            if "labels_on_a_node" in metric:
                assert labels[name.removesuffix("_total")] == metric["labels_on_a_node"], name


@pytest.mark.parametrize(("release", "file"), files("cores.json"))
def test_the_evidence_counters_keep_their_cores_labels(release, file):
    """A reader drops a label that it does not know, so old and new need the same grid."""
    labels = saved(release, file)
    assert [sums.label(cores) for cores in GRID] == labels
    for name in (sums.DEMAND, sums.LATENCY):
        read = sums.EvidenceSums.of((name, label, 1) for label in labels)
        assert read.series(name) == [(label, 1) for label in labels]
