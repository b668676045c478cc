"""Without the chart, a key is edited only if its path and its amounts agree with the cluster."""

import pytest

from tests.support.charts import AMOUNTS, as_planned, helm_release, under
from tests.support.manifests import (
    WEB,
    autoscaler,
    by_flux,
    changed,
    deployed,
    deployment,
    resize,
    retarget,
    rewrite,
    save,
    write,
)

WITH_SIDECAR = deployment() + f"        - name: logs\n          resources: {AMOUNTS}\n"
INSTALLED = {"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"}


def edited(folder, values, *live, edits=None):
    """The new values, or why there are none."""
    files = {"release.yaml": helm_release(under("values:", values), source="HelmRepository")}
    objects = [by_flux(each, "HelmRelease", "web") for each in live or [deployment()]]
    outcome = write(save(folder, files), *(edits or [resize()]), live=objects)
    if outcome.left_alone:
        assert changed(folder, files) == {}
        return outcome.left_alone
    assert outcome.proof == "matched"
    assert rewrite(folder, [edits or [resize()]], live=objects).texts == {}
    return "".join(
        line[4:] for line in changed(folder, files)["release.yaml"].partition("values:\n")[2].splitlines(True)
    )


@pytest.mark.parametrize(
    "values",
    [
        f"resources: {AMOUNTS}\n",
        f"web:\n  resources: {AMOUNTS}\n",
        f"webResources: {AMOUNTS}\n",
        f"controllers: {{main: {{containers: {{app: {{resources: {AMOUNTS}}}}}}}}}\n",
        f"containers:\n- name: app\n  resources: {AMOUNTS}\n",
    ],
)
def test_the_one_key_that_agrees_is_edited(tmp_path, values):
    other = f"metrics: {{resources: {AMOUNTS}}}\n"
    assert edited(tmp_path, values + other) == as_planned(values) + other


def test_containers_with_the_same_amounts_are_told_apart_by_their_keys(tmp_path):
    own, other = f"resources: {AMOUNTS}\n", f"logs: {{resources: {AMOUNTS}}}\n"
    assert edited(tmp_path, own + other, WITH_SIDECAR) == as_planned(own) + other
    assert edited(tmp_path, own + other, WITH_SIDECAR, edits=[resize(container="logs")]) == own + as_planned(
        other
    )


def test_a_target_is_matched_too(tmp_path):
    values = f"resources: {AMOUNTS}\n"
    values += "autoscaling: {targetCPUUtilizationPercentage: 70, targetMemoryUtilizationPercentage: 70}\n"
    found = edited(tmp_path, values, deployment(), autoscaler(), edits=[resize(), retarget()])
    assert found == as_planned(values).replace("CPUUtilizationPercentage: 70", "CPUUtilizationPercentage: 60")


@pytest.mark.parametrize(
    ("values", "live", "reason"),
    [
        ("replicas: 2\n", [], "no key of its values has the cluster's request"),
        ("resources: {requests: {cpu: 100m}}\n", [], "no key of its values has the cluster's limit"),
        ("resources: {requests: {cpu: 50m}, limits: {cpu: 500m}}\n", [], "no key"),
        ("resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {cpu: 500m}}\n", [], "no key"),
        (f"web: {{exporter: {{resources: {AMOUNTS}}}}}\n", [], "no key"),
        (f"web: {{enabled: false, resources: {AMOUNTS}}}\n", [], "no key"),
        (f"resources: {AMOUNTS}\nglobal: {{resources: {AMOUNTS}}}\n", [], "could be its key"),
        (f"resources: {AMOUNTS}\n", [WITH_SIDECAR], "may also be for container logs"),
        (f"resources: {AMOUNTS}\n", [deployment(), deployment(name="web-worker")], "may also be for"),
    ],
)
def test_with_two_keys_or_none_the_marker_is_offered(tmp_path, values, live, reason):
    found = edited(tmp_path, values, *live)
    assert reason in found
    assert "put the comment `throttlescope: " in found


def test_a_key_that_an_anchor_shares_is_left_alone(tmp_path):
    assert "anchor" in edited(tmp_path, f"resources: &r {AMOUNTS}\nbackup: {{resources: *r}}\n")


def test_a_limit_is_not_removed_as_the_chart_may_have_a_default(tmp_path):
    assert "by hand" in edited(tmp_path, f"resources: {AMOUNTS}\n", edits=[resize(limit=None)])


def test_a_values_file_is_found_by_the_releases_name(tmp_path):
    files = {f"values/{name}.yaml": f"resources: {AMOUNTS}\n" for name in ("web", "api")}
    write(save(tmp_path, files), resize(), live=[deployed(deployment(), annotations=INSTALLED)])
    assert changed(tmp_path, files) == {"values/web.yaml": as_planned(files["values/web.yaml"])}


def test_a_file_that_another_cluster_builds_on_is_not_edited(tmp_path):
    files = {
        "web/values.yaml": f"resources: {AMOUNTS}\n",
        "web/values-prod.yaml": "",
        "web/values-dev.yaml": "x: 1\n",
    }
    live = [deployed(deployment(), annotations=INSTALLED)]
    assert "--deployed-from" in write(save(tmp_path, files), resize(), live=live).left_alone
    write(tmp_path, resize(), live=live, deployed_from=tmp_path / "web/values-prod.yaml")
    added = "resources:\n  requests:\n    cpu: 250m\n  limits:\n    cpu: 900m\n"
    assert changed(tmp_path, files) == {"web/values-prod.yaml": added}


@pytest.mark.slow
def test_the_values_of_a_dependency_that_is_not_on_disk_are_matched(tmp_path):
    needs = "dependencies: [{name: server, version: 1.0.0, repository: 'https://charts.invalid'}]\n"
    files = {
        "shop/Chart.yaml": f"apiVersion: v2\nname: shop\nversion: 1.0.0\n{needs}",
        "shop/values.yaml": f"server:\n  resources: {AMOUNTS}\n",
    }
    live = deployed(deployment(), labels={"helm.sh/chart": "server-1.0.0"}, annotations=INSTALLED)
    assert write(save(tmp_path, files), resize(), live=[live]).proof == "matched"
    assert changed(tmp_path, files) == {"shop/values.yaml": as_planned(files["shop/values.yaml"])}


@pytest.mark.slow
def test_the_values_of_a_kustomizations_chart_are_matched(tmp_path):
    charts = "helmCharts: [{name: server, repo: 'oci://x.invalid', releaseName: web, valuesFile: own.yaml}]\n"
    files = {"kustomization.yaml": charts, "own.yaml": f"resources: {AMOUNTS}\n"}
    live = deployed(
        deployment(), labels={"helm.sh/chart": "server-1.0.0", "app.kubernetes.io/instance": "web"}
    )
    assert rewrite(save(tmp_path, files), [[resize()]], live=[live]).outcomes[WEB].files == (
        str(tmp_path / "own.yaml"),
    )


@pytest.mark.parametrize(
    ("prods", "edited_files"),
    [("replicas: 2\n", []), ("resources: {requests: {cpu: 1}}\n", ["staging/web.yaml"])],
)
def test_another_clusters_release_is_ruled_out_only_by_amounts_that_differ(tmp_path, prods, edited_files):
    """One that states none may get the cluster's amounts from its chart."""
    values = {"prod": prods, "staging": f"resources: {AMOUNTS}\n"}
    files = {
        f"{name}/web.yaml": helm_release(under("values:", text), source="HelmRepository")
        for name, text in values.items()
    }
    write(save(tmp_path, files), resize(), live=[by_flux(deployment(), "HelmRelease", "web")])
    assert list(changed(tmp_path, files)) == edited_files


def test_a_declaration_that_is_broken_is_named(tmp_path):
    assert "release.yaml may declare it, but it is not valid YAML" in edited(tmp_path, "a: [\n")
