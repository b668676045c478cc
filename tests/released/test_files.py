"""Today's commands take up the files that a release wrote."""

import json
import shutil

import pytest
import yaml

from tests.released.saved import HERE, ROOT, SECOND
from tests.support.agent import throttlescope
from tests.support.history import HOUR, History, container
from tests.support.objects import cpu, hpa

WITH_PRESSURE = HERE / SECOND / "trace.csv"
MEMORY = {"type": "Resource", "resource": {"name": "memory", "target": {"averageUtilization": 70}}}


@pytest.mark.parametrize(
    ("trace", "pod"),
    [(ROOT / "tests" / "data" / "trace-format-1.csv", "web-0"), (WITH_PRESSURE, "saturated-0")],
)
def test_a_released_trace_opens(trace, pod):
    done = throttlescope("explain", "--json", "--trace", trace)
    assert (done.returncode, json.loads(done.stdout)["pod"]) == (0, pod)


def test_its_pressure_is_not_passed_over_as_an_extra_column(tmp_path):
    (tmp_path / "trace.csv").write_text(WITH_PRESSURE.read_text().rpartition(",")[0] + ",lots\n")
    assert (
        "pressure_some_usec is 'lots'" in throttlescope("explain", "--trace", tmp_path / "trace.csv").stderr
    )


def patches_in(folder):
    """By their target's name, kind, namespace, group and version."""
    entries = yaml.safe_load((folder / "kustomization.yaml").read_text())["patches"]
    keys = "name", "kind", "namespace", "group", "version"
    patches = {tuple(map(each["target"].get, keys)): yaml.safe_load(each["patch"]) for each in entries}
    assert len(patches) == len(entries)
    return patches


@pytest.mark.slow
def test_a_later_plan_keeps_the_patches_of_a_released_component_and_updates_them(cluster, tmp_path):
    folder = shutil.copytree(HERE / SECOND / "component", tmp_path / "cpu")
    expected = patches_in(folder)
    history = History(48 * HOUR, scrape_seconds=120)
    history.pod("web", {"app": container(0.6, 0.3, 1.98)})
    history.pod("api", {"app": container(0.9, 0.6, 2)})
    cluster.put(hpa("api", MEMORY, cpu(83)))
    with history.served(tmp_path) as prometheus:
        source = "--prometheus", prometheus.url, "--end", history.end, "--kubeconfig", cluster.kubeconfig
        done = throttlescope("recommend", *source, "--format", "kustomize", "--output", folder)
    assert done.returncode == 0, done.stderr

    for name, request in (("web", "600m"), ("api", "900m")):
        patch = expected[name, "Deployment", "shop|default", "apps", "v1"]
        patch["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = request
    expected["api", "HorizontalPodAutoscaler", "shop|default", "autoscaling", "v2"][-1]["value"] = 55
    assert patches_in(folder) == expected
