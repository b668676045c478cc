"""From Argo CD's tracking id to the text that sets an object's values."""

import pytest
import yaml

from tests.support.charts import AMOUNTS, OWN, application, as_planned, chart, under
from tests.support.manifests import (
    PLANNED,
    WEB,
    by_argo,
    changed,
    contents,
    cpu_of,
    deployed,
    deployment,
    helm,
    resize,
    rewrite,
    save,
    write,
)

pytestmark = pytest.mark.slow

PARAMETERS = """\
parameters:
  - {name: server.resources.requests.cpu, value: 100m}
  - name: server.resources.limits.cpu
    value: "500m"
"""
TWO_SOURCES = "- {path: chart, helm: {valueFiles: [$git/env/own.yaml]}}\n- {ref: git}\n"
BASE = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": deployment(namespace=None)}


def with_helm(text, name="web"):
    return application("path: chart\n" + under("helm:", text), name)


def synced(folder, files, *values):
    files = chart() | files
    live = [by_argo(each, "web") for each in helm(save(folder, files) / "chart", *values)]
    return write(folder, resize(), live=live), changed(folder, files)


@pytest.mark.parametrize(
    "files",
    [
        {"app.yaml": with_helm(under("valuesObject:", OWN))},
        {"app.yaml": with_helm(under("values: |", OWN))},
        {"app.yaml": with_helm(PARAMETERS + "valueFiles: [../own.yaml]\n"), "own.yaml": OWN},
        {"b.yaml": OWN, "a.yaml": OWN, "app.yaml": with_helm("valueFiles: [../a.yaml, /b.yaml]\n")},
        {"env/own.yaml": OWN, "app.yaml": application(TWO_SOURCES, key="sources:")},
    ],
    ids=["valuesObject", "values", "parameters", "valueFiles", "sources"],
)
def test_the_values_that_win_are_edited(tmp_path, files):
    name, text = next(iter(files.items()))
    outcome, edited = synced(tmp_path, files)
    assert (outcome.proof, edited) == ("built", {name: as_planned(text)})


def test_a_remote_charts_values_file_is_found_through_the_second_source(tmp_path):
    sources = TWO_SOURCES.replace("path: chart", "chart: server, repoURL: 'https://charts.invalid'")
    files = {"env/own.yaml": f"resources: {AMOUNTS}\n", "app.yaml": application(sources, key="sources:")}
    assert write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web")]).proof == "matched"
    assert changed(tmp_path, files) == {"env/own.yaml": as_planned(files["env/own.yaml"])}


def test_what_is_missing_is_added_inside_a_block_of_values(tmp_path):
    _, edited = synced(tmp_path, {"app.yaml": with_helm("values: |\n  stage: dev\nreleaseName: web\n")})
    values = yaml.safe_load(edited["app.yaml"])["spec"]["source"]["helm"]["values"]
    assert yaml.safe_load(values) == {"stage": "dev"} | yaml.safe_load(as_planned(OWN))


def test_a_values_file_that_two_applications_share_is_overridden(tmp_path):
    apps = {f"{name}.yaml": with_helm("valueFiles: [/all.yaml]\n", name) for name in ("web", "api")}
    _, edited = synced(tmp_path, apps | {"all.yaml": OWN})
    assert list(edited) == ["web.yaml"]


def test_an_applications_patch_is_edited_and_not_the_base_under_it(tmp_path):
    operation = "- {op: replace, path: /spec/template/spec/containers/0/resources, value: " + AMOUNTS + "}\n"
    source = "path: base\nkustomize:\n  patches:\n    - target: {name: web}\n" + under(
        "patch: |-", operation, 6
    )
    files = BASE | {"app.yaml": application(source)}
    write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web")])
    assert changed(tmp_path, files) == {"app.yaml": as_planned(files["app.yaml"])}


def test_an_application_gets_a_patch_if_another_deploys_the_same_folder(tmp_path):
    files = BASE | {"web.yaml": application("path: base\n"), "dev.yaml": application("path: base\n", "dev")}
    write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web")])
    assert list(changed(tmp_path, files)) == ["web.yaml"]
    [entry] = yaml.safe_load(contents(tmp_path)["web.yaml"])["spec"]["source"]["kustomize"]["patches"]
    assert cpu_of(yaml.safe_load(entry["patch"])) == PLANNED


def test_only_the_folder_of_the_application_is_edited(tmp_path):
    files = {f"{name}/web.yaml": deployment(namespace=None) for name in ("live", "docs")}
    files["app.yaml"] = application("path: live\n")
    write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web")])
    assert list(changed(tmp_path, files)) == ["live/web.yaml"]


def test_a_plugin_is_not_run(tmp_path):
    files = BASE | {"app.yaml": application("path: base\nplugin: {name: own}\n")}
    assert (
        "a plugin builds"
        in write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web")]).left_alone
    )


EACH = with_helm(
    "values: |\n  stage: {{ $.Values.stage }}\n"
    "  {{- with .settings.helm }}{{ toYaml . | nindent 8 }}{{ end }}\n",
    "{{ .name }}",
)
APPS = {
    "apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
    "apps/values.yaml": "apps: []\n",
    "apps/templates/apps.yaml": "{{ range .Values.apps }}\n---\n" + EACH + "{{ end }}\n",
}


@pytest.mark.parametrize("own", [under("helm:", OWN, 6), "      team: a\n"], ids=["stated", "default"])
def test_a_chart_of_applications_is_edited_in_the_entry_and_the_file_of_this_cluster(tmp_path, own):
    entries = (
        "apps:\n  - name: api\n    settings:\n"
        + under("helm:", OWN, 6)
        + "  - name: web\n    settings:\n"
        + own
    )
    files = (
        chart()
        | APPS
        | {f"apps/values-{name}.yaml": f"stage: {name}\n{entries}" for name in ("prod", "staging")}
    )
    save(tmp_path, {"live.yaml": "stage: prod\n"})
    live = [
        by_argo(each, "web") for each in helm(save(tmp_path / "git", files) / "chart", tmp_path / "live.yaml")
    ]
    assert write(tmp_path / "git", resize(), live=live).proof == "built"
    [(name, text)] = changed(tmp_path / "git", files).items()
    api, web = (each["settings"]["helm"] for each in yaml.safe_load(text)["apps"])
    assert (name, api, web) == ("apps/values-prod.yaml", yaml.safe_load(OWN), yaml.safe_load(as_planned(OWN)))
    assert rewrite(tmp_path / "git", [[resize()]], live=live).outcomes[WEB].files == ()


def test_an_application_is_also_known_by_its_label(tmp_path):
    files = {f"{name}/web.yaml": deployment() for name in ("prod", "staging")}
    files |= {f"{name}.yaml": application(f"path: {name}\n", f"web-{name}") for name in ("prod", "staging")}
    live = deployed(deployment(), labels={"app.kubernetes.io/instance": "web-prod"})
    write(save(tmp_path, files), resize(), live=[live])
    assert list(changed(tmp_path, files)) == ["prod/web.yaml"]


def test_an_empty_values_object_does_not_switch_the_values_off(tmp_path):
    text = with_helm("valuesObject:\n" + under("values: |", OWN))
    assert synced(tmp_path, {"app.yaml": text})[1] == {"app.yaml": as_planned(text)}


def test_parameters_in_the_charts_folder_are_minded(tmp_path):
    files = {
        "app.yaml": with_helm(under("values: |", OWN)),
        "chart/.argocd-source-web.yaml": under("helm:", PARAMETERS),
    }
    assert ".argocd-source-web.yaml may set its CPU" in synced(tmp_path, files)[0].left_alone


@pytest.mark.parametrize(
    ("generator", "source", "reason"),
    [
        ("list", "{path: base}", "several places"),
        ("clusters", "{path: '{{path}}'}", "several places"),
        ("list", "{path: '{{env}}', kustomize: {patches: [{patch: cpu}]}}", "may set its CPU"),
        ("list", "{path: '{{env}}'}", None),
    ],
)
def test_an_application_set_that_shares_or_overrides_the_files_is_minded(tmp_path, generator, source, reason):
    template = f"template: {{spec: {{destination: {{server: '{{{{url}}}}'}}, source: {source}}}}}\n"
    spec = under("spec:", f"generators: [{{{generator}: {{}}}}]\n{template}")
    files = BASE | {
        "set.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\n" + spec
    }
    outcome = write(save(tmp_path, files), resize(), live=[by_argo(deployment(), "web-prod")])
    assert reason in outcome.left_alone if reason else outcome.files


def test_an_example_is_not_taken_for_an_application_that_is_declared_elsewhere(tmp_path):
    live = [by_argo(deployment(), "web")]
    assert (
        "an example" in write(save(tmp_path, {"docs/web.yaml": deployment()}), resize(), live=live).left_alone
    )
    assert write(tmp_path, resize(), live=live, deployed_from=tmp_path / "docs").files
