"""A run fetches nothing, runs nothing of the repository's, and refuses what is past its limits."""

import json
import os
import socket

import pytest
import yaml

from exporter.gitops.builds import includes, programs
from exporter.gitops.tree import MOST_VALUES
from tests.support.charts import OWN, WORKLOAD, chart, helm_release, under
from tests.support.manifests import WEB, by_flux, contents, deployment, helm, resize, rewrite, save, write
from tests.support.programs import require

OVERLAY = {"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": deployment()}
API = WEB._replace(name="api")


@pytest.fixture
def url():
    """Of a server that must get no request."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "is_edited"),
    [
        ("Bases: [URL/base.yaml, URL/a/b.git//c?ref=main]", True),
        ("components: [URL/a/b.git]", True),
        ("helmCharts: [{name: a, repo: URL}]", True),
        ("generators: [URL/a.yaml, plugin.yaml]", True),
        ("secretGenerator: [{name: a, files: [URL/key, .env]}]", True),
        ("patches: [{Path: URL/patch.yaml}]", False),
        ("patchesStrategicMerge: [URL/patch.yaml]", False),
        ("configMapGenerator: [{name: a, files: [key=URL/file]}]", False),
        ("configMapGenerator: [{name: a, envs: ['URL/file?a=web.yaml']}]", False),
        ("openapi: {path: URL/schema.json}", False),
        ("transformers: [builtin.yaml]", False),
        ("transformers: [inner]", False),
        ("transformers: [plugin.yaml]", False),
    ],
)
def test_kustomize_fetches_nothing_and_runs_no_plugin(tmp_path, url, more, is_edited):
    function = {"config.kubernetes.io/function": "exec: {path: ./run}"}
    builtin = f"apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: a}}\npath: {url}/patch.yaml\n"
    files = OVERLAY | {
        "plugin.yaml": json.dumps(
            {"apiVersion": "a/v1", "kind": "Run", "metadata": {"name": "a", "annotations": function}}
        ),
        "builtin.yaml": builtin,
        "inner/kustomization.yaml": "resources: [builtin.yaml]\n",
        "inner/builtin.yaml": builtin,
        "run": f"#!/bin/sh\ntouch {tmp_path}/ran\n",
    }
    files["kustomization.yaml"] += more.replace("URL", url)
    (save(tmp_path, files) / "run").chmod(0o755)
    assert bool(write(tmp_path, resize()).files) == is_edited
    assert "ran" not in contents(tmp_path)


@pytest.mark.slow
def test_helm_fetches_no_schema_and_no_dependency(tmp_path, url):
    live = helm(save(tmp_path, chart()) / "chart")
    needs = f"dependencies: [{{name: db, version: 1.0.0, repository: '{url}'}}]\n"
    save(
        tmp_path,
        chart(manifest=needs) | {"chart/values.schema.json": json.dumps({"$ref": f"{url}/schema.json"})},
    )
    assert write(tmp_path, resize(), live=live).proof == "built"


def test_a_program_that_is_missing_is_named_and_the_rest_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    job = WEB._replace(name="job")
    files = chart() | {
        "release.yaml": helm_release(under("values:", OWN)),
        "job.yaml": deployment(name="job"),
    }
    files |= {"api/kustomization.yaml": "resources: [api.yaml]\n", "api/api.yaml": deployment(name="api")}
    groups = [[resize(target=each)] for each in (WEB, API, job)]
    outcomes = rewrite(
        save(tmp_path, files), groups, live=[by_flux(deployment(), "HelmRelease", "web")]
    ).outcomes
    assert "`helm` is needed" in outcomes[WEB].left_alone
    assert "`kustomize` or `kubectl` is needed" in outcomes[API].left_alone
    assert outcomes[job].files


@pytest.mark.slow
def test_kustomize_itself_goes_before_kubectls_copy(tmp_path, monkeypatch):
    script = f'#!/bin/sh\ntouch {tmp_path}/ran\nshift\nexec {require("kubectl")} kustomize "$@"\n'
    (save(tmp_path, {"bin/kustomize": script}) / "bin/kustomize").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert write(save(tmp_path / "git", OVERLAY), resize()).files
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_build_that_does_not_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "LONGEST_SECONDS", 1)
    endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"
    save(tmp_path, chart(workload=endless + WORKLOAD) | {"release.yaml": helm_release()})
    assert (
        "took more than 1 s"
        in write(tmp_path, resize(), live=[by_flux(deployment(), "HelmRelease", "web")]).left_alone
    )


def chain(levels, times):
    files = {
        f"{level}/kustomization.yaml": f"resources: {[f'../{level + 1}'] * times}\n"
        for level in range(levels)
    }
    return files | {f"{levels}/{name}": text for name, text in OVERLAY.items()}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (chain(30, 2), "more than 10,000 includes"),
        (chain(600, 1), "more than 50 levels deep"),
        (
            OVERLAY
            | {"kustomization.yaml": "patches:\n" + "- path: web.yaml\n" * (includes.MOST_PATCHES + 1)},
            "patches",
        ),
    ],
    ids=["doubling", "chain", "patches"],
)
def test_a_tree_past_a_limit_is_refused_before_it_is_built(tmp_path, monkeypatch, files, reason):
    monkeypatch.setenv("PATH", "")
    assert reason in write(save(tmp_path, files), resize()).left_alone


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"kind": "List", "items": [yaml.safe_load(deployment()), *[0] * MOST_VALUES]}),
        deployment()
        + "a0: &a0 [x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
    ],
    ids=["list", "aliases"],
)
def test_a_document_past_the_limit_is_named_and_costs_only_itself(tmp_path, text):
    result = rewrite(
        save(tmp_path, {"all.json": text, "api.yaml": deployment(name="api")}),
        [[resize()], [resize(target=API)]],
    )
    assert "more than 300,000 keys and values" in result.warnings[0]
    assert (bool(result.outcomes[WEB].left_alone), bool(result.outcomes[API].files)) == (True, True)
