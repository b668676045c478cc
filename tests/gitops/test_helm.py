"""A release that `helm install` made from a chart on disk. The real Helm is the judge."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.charts import AMOUNTS, DEFAULTS, OWN, WORKLOAD, as_planned, chart
from tests.support.manifests import (
    PLANNED,
    TODAY,
    WEB,
    changed,
    cpu_of,
    helm,
    resize,
    retarget,
    rewrite,
    save,
    write,
)
from tests.support.programs import require

pytestmark = pytest.mark.slow

PROD, STAGING = "stage: prod\n", "stage: staging\n"


def installed(folder, *values, **release):
    return helm(folder / "chart", *(folder / each for each in values), **release)


def upgraded(folder, files, *values, edits=None):
    """The outcome, the files that changed, and the Deployment that Helm then builds."""
    outcome = write(save(folder, files), *(edits or [resize()]), live=installed(folder, *values))
    [after] = (each for each in installed(folder, *values) if each["kind"] == "Deployment")
    return outcome, changed(folder, files), after


def test_the_key_that_feeds_the_container_is_edited_and_every_other_byte_stays(tmp_path):
    files = chart() | {"prod.yaml": PROD + OWN, "staging.yaml": STAGING + OWN}
    outcome, edited, after = upgraded(tmp_path, files, "prod.yaml")
    assert edited == {"prod.yaml": PROD + as_planned(OWN)}
    assert (outcome.proof, cpu_of(after), cpu_of(after, "logs")) == ("built", PLANNED, TODAY)


@pytest.mark.parametrize("defaults", [DEFAULTS, "server:\n  resources: {}\n", "server: {port: 1}\n"])
def test_a_default_or_what_is_set_nowhere_is_added_to_the_releases_own_values(tmp_path, defaults):
    files = chart(defaults=defaults) | {"chart/values-prod.yaml": PROD}
    edit = resize(today=("100m", "500m") if defaults == DEFAULTS else (None, None))
    _, edited, after = upgraded(tmp_path, files, "chart/values-prod.yaml", edits=[edit])
    added = "server:\n  resources:\n    requests:\n      cpu: 250m\n    limits:\n      cpu: 900m\n"
    assert (edited, cpu_of(after)) == ({"chart/values-prod.yaml": PROD + added}, PLANNED)


def test_the_last_of_several_files_gets_the_values(tmp_path):
    files = chart() | {"env/common.yaml": OWN, "env/prod.yaml": PROD, "env/staging.yaml": STAGING}
    _, edited, after = upgraded(tmp_path, files, "env/common.yaml", "env/prod.yaml")
    assert (list(edited), cpu_of(after)) == (["env/prod.yaml"], PLANNED)


def test_a_charts_defaults_are_edited_only_if_nothing_else_uses_them(tmp_path):
    _, edited, after = upgraded(tmp_path / "alone", chart())
    assert (list(edited), cpu_of(after)) == (["chart/values.yaml"], PLANNED)

    outcome, edited, _ = upgraded(tmp_path / "shared", chart() | {"chart/values-prod.yaml": PROD})
    assert "values-prod.yaml also takes its values from" in outcome.left_alone
    assert edited == {}


def test_what_is_left_alone_comes_in_the_charts_own_keys(tmp_path):
    live = installed(save(tmp_path, chart())) + installed(tmp_path, release="api", namespace="other")
    result = rewrite(tmp_path, [[resize()]], live=live)
    assert result.texts == {}
    save(tmp_path, {"pasted.yaml": result.helm_values[WEB]})
    [after] = installed(tmp_path, "pasted.yaml")
    assert (cpu_of(after), cpu_of(after, "logs")) == (PLANNED, TODAY)


def test_it_asks_which_values_file_is_meant_if_the_cluster_does_not_tell(tmp_path):
    files = chart() | {"values/a.yaml": PROD + OWN, "values/b.yaml": PROD + OWN}
    outcome, edited, _ = upgraded(tmp_path, files, "values/b.yaml")
    assert ("--deployed-from" in outcome.left_alone, edited) == (True, {})
    write(
        tmp_path,
        resize(),
        live=installed(tmp_path, "values/b.yaml"),
        deployed_from=tmp_path / "values/b.yaml",
    )
    assert list(changed(tmp_path, files)) == ["values/b.yaml"]


def test_a_second_run_before_the_upgrade_does_not_turn_to_another_clusters_file(tmp_path):
    files = chart() | {"values/a.yaml": PROD + OWN, "values/b.yaml": PROD + OWN}
    live = installed(save(tmp_path, files), "values/a.yaml")
    assert write(tmp_path, resize(), live=live, deployed_from=tmp_path / "values/a.yaml").files
    assert rewrite(tmp_path, [[resize()]], live=live).texts == {}


def test_values_that_are_not_in_the_repository_are_not_guessed(tmp_path):
    save(tmp_path, {"secret/values.yaml": OWN.replace("100m", "70m")})
    files = chart() | {"prod.yaml": PROD}
    live = helm(
        save(tmp_path / "git", files) / "chart", tmp_path / "git/prod.yaml", tmp_path / "secret/values.yaml"
    )
    outcome = write(tmp_path / "git", resize(today=("70m", "500m")), live=live)
    assert "has 100m where the cluster has 70m" in outcome.left_alone
    assert changed(tmp_path / "git", files) == {}


def test_an_hpas_target_changes_with_the_request(tmp_path):
    files = chart() | {"prod.yaml": PROD + "scaling:\n  enabled: true\n"}
    upgraded(tmp_path, files, "prod.yaml", edits=[resize(), retarget()])
    assert yaml.safe_load((tmp_path / "prod.yaml").read_text())["scaling"] == {
        "enabled": True,
        "cpuTarget": 60,
    }


@pytest.mark.parametrize("own", ["", OWN])
def test_a_limit_is_removed_although_the_chart_has_a_default(tmp_path, own):
    _, _, after = upgraded(
        tmp_path, chart() | {"prod.yaml": PROD + own}, "prod.yaml", edits=[resize(limit=None)]
    )
    assert cpu_of(after) == {"requests": "250m"}


def test_a_preset_that_a_block_of_resources_replaces_keeps_its_memory(tmp_path):
    preset = '(fromYaml "{requests: {cpu: 100m, memory: 1Gi}, limits: {cpu: 500m, ephemeral-storage: 2Gi}}")'
    workload = WORKLOAD.replace(".Values.server.resources", f"(.Values.server.resources | default {preset})")
    files = chart(defaults="server: {resources: {}}\n", workload=workload) | {
        "values-prod.yaml": "server: {x: 1}\n" + PROD
    }
    _, _, after = upgraded(tmp_path, files, "values-prod.yaml")
    assert after["spec"]["template"]["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "250m", "memory": "1Gi"},
        "limits": {"cpu": "900m", "ephemeral-storage": "2Gi"},
    }


def test_an_item_of_a_list_gets_resources_of_its_own(tmp_path):
    workload = (
        WORKLOAD.replace("{{ .Release.Name }}", "{{ .name }}")
        .replace(".Values", "$.Values")
        .replace(".Chart", "$.Chart")
    )
    workload = workload.replace(
        "$.Values.server.resources", "(.resources | default $.Values.server.resources)"
    )
    files = chart(workload="{{ range .Values.apps }}\n---\n" + workload + "{{ end }}\n")
    files["prod.yaml"] = PROD + "apps:\n  - name: api\n  - name: web\n" + OWN
    write(save(tmp_path, files), resize(), live=installed(tmp_path, "prod.yaml"))
    assert [cpu_of(each) for each in installed(tmp_path, "prod.yaml")] == [TODAY, PLANNED]


@pytest.mark.parametrize("form", ["folder", "archive", "elsewhere"])
def test_a_subcharts_values_go_under_its_alias(tmp_path, form):
    needs = (
        "dependencies: [{name: service, version: 1.0.0, alias: backend, repository: 'file://../service'}]\n"
    )
    outer = {
        "chart/Chart.yaml": f"apiVersion: v2\nname: shop\nversion: 1.0.0\n{needs}",
        "prod.yaml": "backend: {stage: prod}\n",
    }
    save(tmp_path, outer | chart("chart/charts/service"))
    live, inner = installed(tmp_path, "prod.yaml"), tmp_path / "chart/charts/service"
    if form == "archive":
        subprocess.run([require("helm"), "package", inner, "--destination", inner.parent], check=True)
        shutil.rmtree(inner)
    elif form == "elsewhere":
        inner.rename(tmp_path / "service")
    assert write(tmp_path, resize(), live=live).proof == "built"
    assert (
        yaml.safe_load((tmp_path / "prod.yaml").read_text())["backend"]["server"]
        == yaml.safe_load(as_planned(OWN))["server"]
    )


def test_a_subchart_may_lack_a_dependency_of_its_own(tmp_path):
    outer = {"chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}
    live = installed(save(tmp_path, outer | chart("chart/charts/service")))
    save(tmp_path, chart("chart/charts/service", manifest="dependencies: [{name: db, version: 1.0.0}]\n"))
    assert write(tmp_path, resize(), live=live).proof == "built"


def test_what_is_random_or_follows_the_clock_is_no_difference(tmp_path):
    noise = "    metadata: {annotations: {a: '{{ randAlphaNum 20 }}', b: '{{ now.UnixNano }}'}}\n    spec:\n"
    files = chart(workload=WORKLOAD.replace("    spec:\n", noise)) | {"prod.yaml": PROD}
    files["chart/templates/secret.yaml"] = (
        "kind: Secret\napiVersion: v1\nmetadata:\n  name: s{{ randNumeric 9 }}\n"
    )
    outcome, _, after = upgraded(tmp_path, files, "prod.yaml")
    assert (outcome.proof, cpu_of(after)) == ("built", PLANNED)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (".Values.resources", ".Values.server.resources", "also sets container logs of Deployment web"),
        (
            ".Values.stage | quote",
            ".Values.server.resources.limits.cpu | sha1sum | quote",
            "would also change",
        ),
        ("{{ toJson .Values.server.resources }}", AMOUNTS, "no key of the chart"),
    ],
)
def test_an_edit_that_would_change_more_or_nothing_is_not_made(tmp_path, old, new, reason):
    files = chart(workload=WORKLOAD.replace(old, new)) | {"prod.yaml": "scaling: {enabled: true}\n" + OWN}
    outcome, edited, _ = upgraded(tmp_path, files, "prod.yaml")
    assert reason in outcome.left_alone
    assert edited == {}


def test_a_value_that_the_charts_schema_refuses_costs_only_its_own_workload(tmp_path):
    cpu = {"properties": {"cpu": {"enum": ["500m"]}}}
    schema = {"properties": {"server": {"properties": {"resources": {"properties": {"limits": cpu}}}}}}
    files = chart() | {"prod.yaml": PROD, "chart/values.schema.json": str(schema).replace("'", '"')}
    files["chart/templates/api.yaml"] = WORKLOAD.replace("{{ .Release.Name }}", "api").replace(
        ".server.", ".api."
    )
    files["chart/values.yaml"] += f"api:\n  resources: {AMOUNTS}\n"
    api = WEB._replace(name="api")
    live = installed(save(tmp_path, files), "prod.yaml")
    outcomes = rewrite(tmp_path, [[resize()], [resize(target=api)]], live=live).outcomes
    assert "`helm template` fails" in outcomes[WEB].left_alone
    assert outcomes[api].proof == "built"


def test_a_values_file_that_another_cluster_links_to_is_not_edited(tmp_path):
    files = chart() | {"staging/values.yaml": PROD + OWN, "prod/README": ""}
    (save(tmp_path, files) / "prod/values.yaml").symlink_to("../staging/values.yaml")
    assert "also takes" in write(tmp_path, resize(), live=installed(tmp_path, "prod/values.yaml")).left_alone


def test_a_values_file_that_is_broken_does_not_send_the_edit_to_the_charts_defaults(tmp_path):
    live = installed(save(tmp_path, chart() | {"prod.yaml": PROD + OWN}), "prod.yaml")
    save(tmp_path, {"prod.yaml": PROD + OWN.replace("  ", "\t")})
    assert (
        "prod.yaml may describe it too, but `helm template` fails"
        in write(tmp_path, resize(), live=live).left_alone
    )
