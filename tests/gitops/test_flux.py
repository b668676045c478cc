"""From the labels that Flux leaves on an object to the text that sets its values."""

import pytest
import yaml

from tests.support.charts import AMOUNTS, OWN, as_planned, chart, flux_kustomization, helm_release, under
from tests.support.manifests import (
    PLANNED,
    WEB,
    by_flux,
    changed,
    contents,
    cpu_of,
    deployment,
    helm,
    kustomize,
    resize,
    rewrite,
    save,
    write,
)

pytestmark = pytest.mark.slow

VALUES = under("values:", OWN)
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own, namespace: shop}\ndata:\n"
FILES = "valuesFiles: [chart/values.yaml, own.yaml]"
FROM = "valuesFrom: [{kind: ConfigMap, name: own}]\n"
BASE = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": deployment(namespace=None)}
OF_APPS = [by_flux(deployment(), "Kustomization", "apps")]
PATCH = "patches:\n  - target: {kind: Deployment}\n" + under("patch: |", deployment(namespace=None), 4)


def released(folder, files, **more):
    """The outcome and the files that changed."""
    files = chart() | files
    live = [by_flux(each, "HelmRelease", "web") for each in helm(save(folder, files) / "chart")]
    return write(folder, resize(), live=live, **more), changed(folder, files)


@pytest.mark.parametrize(
    "files",
    [
        {"web.yaml": helm_release(VALUES)},
        {"own.yaml": CONFIG_MAP + under("values.yaml: |", OWN, 2), "web.yaml": helm_release(FROM)},
        {
            "app/values.yaml": OWN,
            "app/web.yaml": helm_release(FROM),
            "app/names.yaml": "nameReference:\n"
            "- {kind: ConfigMap, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}",
            "app/kustomization.yaml": "namespace: shop\nresources: [web.yaml]\nconfigurations: [names.yaml]\n"
            "configMapGenerator: [{name: own, files: [values.yaml]}]\n",
        },
        {
            "own.yaml": OWN,
            "web.yaml": helm_release().replace(
                "chart: chart,", f"chart: chart, reconcileStrategy: Revision, {FILES},"
            ),
        },
    ],
    ids=["values", "ConfigMap", "generator", "valuesFiles"],
)
def test_a_helm_releases_values_are_edited_where_they_stand(tmp_path, files):
    name, text = next(iter(files.items()))
    outcome, edited = released(tmp_path, files | {"api.yaml": helm_release(VALUES, "api")})
    assert (outcome.proof, edited) == ("built", {name: as_planned(text)})


def test_a_default_is_added_to_the_helm_release_and_never_to_the_chart(tmp_path):
    _, edited = released(tmp_path, {"web.yaml": helm_release()})
    assert edited == {"web.yaml": helm_release(as_planned(VALUES).replace(" # why", ""))}


def test_a_config_map_that_two_releases_share_is_overridden(tmp_path):
    shared = CONFIG_MAP + under("values.yaml: |", OWN, 2)
    _, edited = released(
        tmp_path, {"own.yaml": shared, "web.yaml": helm_release(FROM), "api.yaml": helm_release(FROM, "api")}
    )
    assert list(edited) == ["web.yaml"]


CLUSTERS = {
    "apps/base/kustomization.yaml": "resources: [web.yaml]\n",
    "apps/base/web.yaml": helm_release(VALUES),
}
for _name in ("prod", "staging"):
    CLUSTERS[f"apps/{_name}/kustomization.yaml"] = "resources: [../base]\n"
    CLUSTERS[f"clusters/{_name}/apps.yaml"] = flux_kustomization(f"./apps/{_name}")
    CLUSTERS[f"clusters/{_name}/flux/kustomization.yaml"] = "resources: [sync.yaml]\n"
    CLUSTERS[f"clusters/{_name}/flux/sync.yaml"] = flux_kustomization(
        f"./clusters/{_name}", name="flux-system"
    )


def test_a_helm_release_in_a_shared_base_is_patched_in_the_overlay_of_the_cluster(tmp_path):
    outcome, edited = released(tmp_path, CLUSTERS)
    assert ("--deployed-from" in outcome.left_alone, edited) == (True, {})
    _, edited = released(tmp_path, CLUSTERS, deployed_from=tmp_path / "clusters/prod")
    [release] = kustomize(tmp_path / "apps/prod").values()
    assert list(edited) == ["apps/prod/kustomization.yaml"]
    assert release["spec"]["values"] == yaml.safe_load(as_planned(OWN))


def test_a_kustomizations_patch_is_edited_and_not_the_base_under_it(tmp_path):
    files = BASE | {"apps.yaml": flux_kustomization("./base", "targetNamespace: shop\n" + PATCH)}
    write(save(tmp_path, files), resize(), live=OF_APPS)
    assert changed(tmp_path, files) == {"apps.yaml": as_planned(files["apps.yaml"])}


def test_a_kustomization_gets_a_patch_if_another_deploys_the_same_folder(tmp_path):
    files = {
        "base/web.yaml": BASE["base/web.yaml"],
        "shop.yaml": flux_kustomization("./base", "targetNamespace: shop\n"),
        "dev.yaml": flux_kustomization("./base", "targetNamespace: dev\n", name="dev"),
    }
    write(save(tmp_path, files), resize(), live=OF_APPS)
    assert list(changed(tmp_path, files)) == ["shop.yaml"]
    [entry] = yaml.safe_load(contents(tmp_path)["shop.yaml"])["spec"]["patches"]
    assert cpu_of(yaml.safe_load(entry["patch"])) == PLANNED
    assert rewrite(tmp_path, [[resize()]], live=OF_APPS).texts == {}


def test_a_variable_is_edited_where_it_is_set(tmp_path):
    files = {
        "base/web.yaml": deployment(AMOUNTS.replace("100m", "'${CPU}'").replace("500m", "'${CPU_LIMIT:=1}'")),
        "apps.yaml": flux_kustomization("./base", "postBuild:\n  substitute: {CPU: 100m, CPU_LIMIT: 500m}\n"),
    }
    write(save(tmp_path, files), resize(limit=1), live=OF_APPS)
    assert changed(tmp_path, files) == {
        "apps.yaml": files["apps.yaml"].replace("100m", "250m").replace("500m", '"1"')
    }


def test_a_folder_of_the_same_name_is_not_taken_for_another_repositorys(tmp_path):
    source = "apiVersion: v1\nkind: GitRepository\nmetadata: {name: own}\nspec: {url: 'https://git.invalid/a/other'}\n"
    files = BASE | {"apps.yaml": flux_kustomization("./base") + "---\n" + source}
    files[".git"], files["main/worktrees/own/commondir"] = "gitdir: main/worktrees/own\n", "../..\n"
    files["main/config"] = '[remote "origin"]\n\turl = git@git.invalid:a/fleet.git\n'
    assert "another repository" in write(save(tmp_path, files), resize(), live=OF_APPS).left_alone
    assert changed(tmp_path, files) == {}


def test_a_post_renderer_that_may_set_the_value_is_not_run(tmp_path):
    renderers = "postRenderers:\n  - kustomize:\n" + under("", PATCH, 4)
    outcome, edited = released(tmp_path, {"web.yaml": helm_release(VALUES + renderers)})
    assert ("post-renderer" in outcome.left_alone, edited) == (True, {})


def test_a_secret_is_not_read_for_its_values(tmp_path):
    secret = CONFIG_MAP.replace("ConfigMap", "Secret").replace("data:\n", "stringData:\n") + under(
        "values.yaml: |", OWN, 2
    )
    files = {
        "own.yaml": secret,
        "web.yaml": helm_release(FROM.replace("ConfigMap", "Secret"), source="HelmRepository"),
    }
    live = [by_flux(deployment(), "HelmRelease", "web")]
    assert "no key" in rewrite(save(tmp_path, files), [[resize()]], live=live).outcomes[WEB].left_alone


def test_a_values_file_that_flux_packs_into_the_chart_is_overridden(tmp_path):
    files = {"own.yaml": OWN, "web.yaml": helm_release().replace("chart: chart,", f"chart: chart, {FILES},")}
    assert list(released(tmp_path, files)[1]) == ["web.yaml"]


def test_a_patch_of_the_older_kind_is_edited(tmp_path):
    patch = under("patchesStrategicMerge:", under("-", deployment(namespace=None)))
    files = BASE | {"apps.yaml": flux_kustomization("./base", "targetNamespace: shop\n" + patch)}
    write(save(tmp_path, files), resize(), live=OF_APPS)
    assert changed(tmp_path, files) == {"apps.yaml": as_planned(files["apps.yaml"])}


def test_a_variable_stays_a_variable(tmp_path):
    files = {
        "base/web.yaml": deployment(AMOUNTS.replace("100m", "'${CPU:=50m}'")),
        "apps.yaml": flux_kustomization(
            "./base", "postBuild: {substituteFrom: [{kind: Secret, name: own}]}\n"
        ),
    }
    assert write(save(tmp_path, files), resize(), live=OF_APPS).left_alone
    write(tmp_path, resize(today=("50m", "500m")), live=OF_APPS)
    assert "${CPU:=50m}" in contents(tmp_path)["base/web.yaml"]


def test_a_chart_that_needs_a_secrets_value_is_matched(tmp_path):
    values = under("values:", f"resources: {AMOUNTS}\n") + FROM.replace("ConfigMap", "Secret")
    files = chart(defaults="", workload='{{ required "a key" .Values.key }}') | {
        "web.yaml": helm_release(values)
    }
    live = [by_flux(deployment(), "HelmRelease", "web")]
    assert write(save(tmp_path, files), resize(), live=live).proof == "matched"
