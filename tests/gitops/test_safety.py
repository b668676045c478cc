"""What cannot be edited with certainty is left alone, with the reason."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from exporter.errors import UserError
from exporter.gitops import files, transaction
from exporter.kube.fields import FieldEdit, ObjectEdit, ObjectName
from tests.support.manifests import WEB, contents, deployed, deployment, resize, rewrite, save, write
from tests.support.objects import cpu, hpa


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (deployment("{{ toYaml .Values.resources }}"), "a template"),
        (deployment("\n{{- toYaml .Values.resources | nindent 12 }}"), "a template"),
        (deployment("{requests: {cpu: 100m}, limits: {cpu: '${CPU}'}}"), "a template"),
        (deployment("${RESOURCES}"), "a template"),
        (deployment("#@ data.values.resources"), "a template"),
        (deployment("&r {requests: {cpu: 100m}}") + "        - {name: b, resources: *r}\n", "anchor"),
        ("x: &r {limits: {cpu: 500m}}\n" + deployment("*r"), "anchor"),
        ("x: &r {limits: {cpu: 500m, memory: 1Gi}}\n" + deployment("{<<: *r}"), "anchor"),
        (deployment("{requests: {cpu: &cpu 100m}, limits: {cpu: *cpu}}"), "anchor"),
        (deployment("{limits: {cpu: 500m, cpu: 1}}"), "`cpu` is there twice"),
        (deployment("{limits: {cpu: !!str 500m}}"), "tag"),
        (deployment("{limits: ["), "not valid YAML"),
        (deployment("[" * 100_000), "not valid YAML"),
        (deployment() + "\0", "control characters"),
        (deployment() + "---\n" + deployment(), "twice"),
        (
            "# This file is auto-generated.\n" + deployment(),
            "web.yaml has its values, but it says that it is generated",
        ),
        ("---\n# Source: web/templates/web.yaml\n" + deployment(), "generated"),
        (
            deployment() + "sops:\n  mac: ENC[AES256_GCM,data:x]\n",
            "web.yaml has its values, but SOPS signs it",
        ),
        (deployment(namespace="staging"), "no manifest"),
        (deployment(name="web-2"), "no manifest"),
        (deployment().replace("name: app", "name: main"), "`app` is not in"),
        (deployment("{limits: {cpu: 2}}", namespace=None), "may describe another copy"),
    ],
    ids=lambda value: value[-30:],
)
def test_it_is_left_alone(tmp_path, text, reason):
    assert reason in write(save(tmp_path, {"web.yaml": text}), resize()).left_alone
    assert contents(tmp_path) == {"web.yaml": text}


def test_an_anchor_that_nothing_else_takes_stays(tmp_path):
    text = deployment("&r {requests: {cpu: &c 100m}, limits: {cpu: 500m}}")
    write(save(tmp_path, {"web.yaml": text}), resize())
    assert contents(tmp_path) == {"web.yaml": text.replace("100m", "250m").replace("500m", "900m")}


@pytest.mark.parametrize(
    "origin",
    [
        {"annotations": {"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"}},
        {"labels": {"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}},
        {"labels": {"helm.sh/chart": "web-1.0.0", "argocd.argoproj.io/instance": "web"}},
    ],
)
def test_an_example_is_not_taken_for_a_workload_that_a_chart_made(tmp_path, origin):
    files = {"docs/example.yaml": deployment()}
    outcome = write(save(tmp_path, files), resize(), live=[deployed(deployment(), **origin)])
    assert "made it" in outcome.left_alone
    assert "`throttlescope: request shop/web/app`" in outcome.left_alone
    assert contents(tmp_path) == files


def test_a_charts_template_is_left_alone_even_if_it_parses(tmp_path):
    save(tmp_path, {"Chart.yaml": "", "templates/web.yaml": deployment() + "          image: '{{ .V }}'\n"})
    assert "a template" in write(tmp_path, resize()).left_alone


def test_a_broken_document_costs_only_itself(tmp_path):
    save(tmp_path, {"all.yaml": deployment("{{- x", name="other") + "---\n" + deployment()})
    assert write(tmp_path, resize()).files == (str(tmp_path / "all.yaml"),)


def test_a_manifest_without_a_namespace_stands_for_one_workload_only(tmp_path):
    staging = WEB._replace(namespace="staging")
    save(tmp_path, {"web.yaml": deployment(namespace=None)})
    assert "both shop and staging" in write(tmp_path, resize(), known=[staging]).left_alone
    save(tmp_path, {"staging.yaml": deployment(namespace="staging")})
    assert write(tmp_path, resize(), known=[staging]).files == (str(tmp_path / "web.yaml"),)


def test_a_value_that_the_cluster_does_not_have_is_replaced_and_named(tmp_path):
    save(tmp_path, {"web.yaml": deployment("{requests: {cpu: 0.1}, limits: {cpu: 300m}}")})
    [difference] = write(tmp_path, resize()).differences
    assert difference.endswith("web.yaml has 300m where the cluster has 500m")
    assert "limits: {cpu: 900m}" in contents(tmp_path)["web.yaml"]


def test_a_workload_does_not_change_without_its_autoscaler(tmp_path):
    target = FieldEdit(("spec", "targetCPUUtilizationPercentage"), 70, 60)
    hpa = ObjectEdit(ObjectName("HorizontalPodAutoscaler", "shop", "web"), (target,))
    outcome = write(save(tmp_path, {"web.yaml": deployment()}), resize(), hpa)
    assert outcome.left_alone.startswith("HorizontalPodAutoscaler web must change too")
    assert contents(tmp_path) == {"web.yaml": deployment()}


def test_a_second_run_touches_nothing(tmp_path):
    write(save(tmp_path, {"web.yaml": deployment()}), resize())
    assert rewrite(tmp_path, [[resize()]], [WEB]).texts == {}


def test_links_lead_no_write_out_of_the_path(tmp_path):
    save(tmp_path, {"outside/web.yaml": deployment(), "inside/other.yaml": ""})
    (tmp_path / "inside/web.yaml").symlink_to("../outside/web.yaml")
    (tmp_path / "inside/folder").symlink_to("../outside")
    (tmp_path / "inside/loop.yaml").symlink_to("loop.yaml")
    os.mkfifo(tmp_path / "inside/pipe.yaml")
    assert "outside" in write(tmp_path / "inside", resize()).left_alone
    assert contents(tmp_path / "outside") == {"web.yaml": deployment()}


def test_a_link_inside_the_path_and_the_mode_stay(tmp_path):
    save(tmp_path, {"web.yaml": deployment()})
    (tmp_path / "web.yaml").chmod(0o664)
    (tmp_path / "link.yaml").symlink_to("web.yaml")
    assert write(tmp_path, resize()).files
    assert (tmp_path / "link.yaml").is_symlink()
    assert (tmp_path / "web.yaml").stat().st_mode & 0o777 == 0o664


def test_a_file_that_changed_meanwhile_stops_every_write(tmp_path):
    api = WEB._replace(name="api")
    save(tmp_path, {"a.yaml": deployment(), "b.yaml": deployment(name="api")})
    texts = rewrite(tmp_path, [[resize()], [resize(target=api)]], [WEB, api]).texts
    save(tmp_path, {"b.yaml": "new"})
    with pytest.raises(UserError, match="changed while"):
        transaction.replace_all(tmp_path, texts)
    assert contents(tmp_path) == {"a.yaml": deployment(), "b.yaml": "new"}


def test_a_file_past_the_size_limit_is_named(tmp_path):
    with (tmp_path / "dump.yaml").open("wb") as dump:
        dump.truncate((files.LARGEST_MIB << 20) + 1)
    assert rewrite(tmp_path, [[resize()]]).warnings == [
        f"{tmp_path}/dump.yaml was not read: it is larger than 16 MiB."
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_git_applies_the_diff(tmp_path, monkeypatch, newline):
    monkeypatch.chdir(save(tmp_path, {"apps/web.yaml": deployment().rstrip().replace("\n", newline)}))
    [(file, text)] = rewrite(Path("apps"), [[resize()]], [WEB]).texts.items()
    subprocess.run(["git", "apply"], input=files.diff(file, text).encode(), check=True)
    assert contents(tmp_path) == {"apps/web.yaml": text}


def test_a_request_does_not_move_under_an_autoscaler_that_the_plan_did_not_see(tmp_path):
    save(tmp_path, {"web.yaml": deployment(), "hpa.json": json.dumps(hpa("web", cpu(70)))})
    assert "pass --kubeconfig" in write(tmp_path, resize()).left_alone
    assert write(tmp_path, resize(request="100m")).files
