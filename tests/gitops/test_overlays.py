"""In a Kustomize tree the edit goes where it takes effect. The real Kustomize is the judge."""

import textwrap

import pytest

from tests.support.manifests import (
    PLANNED,
    TODAY,
    WEB,
    autoscaler,
    changed,
    contents,
    cpu_of,
    deployed,
    deployment,
    kustomize,
    resize,
    retarget,
    rewrite,
    save,
    write,
)

pytestmark = pytest.mark.slow

OVERLAY = "namespace: shop\nresources: [../base]\n"
TREE = {
    "base/kustomization.yaml": "resources: [web.yaml]\n",
    "base/web.yaml": deployment(namespace=None),
    "prod/kustomization.yaml": OVERLAY,
}
STAGING = {"staging/kustomization.yaml": "namespace: staging\nresources: [../base]\n"}
LIMIT = deployment("{limits: {cpu: 500m}}", namespace=None)
POINTER = "/spec/template/spec/containers/0/resources"
BY_FILE = {"prod/kustomization.yaml": OVERLAY + "patches: [{path: cpu.yaml}]\n", "prod/cpu.yaml": LIMIT}


def in_kustomization(patch, target="{kind: Deployment, name: w.*}"):
    patches = f"patches:\n- target: {target}\n  patch: |-\n{textwrap.indent(patch, '    ')}"
    return {"prod/kustomization.yaml": OVERLAY + patches}


def cpu(folder):
    [built] = (each for each in kustomize(folder).values() if each["kind"] == "Deployment")
    return cpu_of(built)


@pytest.mark.parametrize("limit", ["900m", None])
@pytest.mark.parametrize(
    ("overlay", "edited"),
    [
        (BY_FILE, "cpu.yaml"),
        (BY_FILE | {"prod/kustomization.yaml": OVERLAY + "patchesStrategicMerge: [cpu.yaml]\n"}, "cpu.yaml"),
        (in_kustomization(LIMIT), "kustomization.yaml"),
        (
            in_kustomization(f"- op: replace\n  path: {POINTER}\n  value:\n    limits:\n      cpu: 500m\n"),
            "kustomization.yaml",
        ),
        (
            {
                "prod/kustomization.yaml": OVERLAY + "components: [cpu]\n",
                "prod/cpu/kustomization.yaml": "kind: Component\npatches: [{path: web.yaml}]\n",
                "prod/cpu/web.yaml": LIMIT,
            },
            "cpu/web.yaml",
        ),
    ],
)
def test_the_overlays_patch_is_edited_and_the_shared_base_is_not(tmp_path, overlay, edited, limit):
    outcome = write(save(tmp_path, TREE | STAGING | overlay), resize(limit=limit))
    assert outcome.files == (str(tmp_path / "prod" / edited),)
    assert cpu(tmp_path / "prod") == {"requests": "250m"} | ({"limits": limit} if limit else {})
    assert cpu(tmp_path / "staging") == {"requests": "100m", "limits": "500m"}


def test_each_value_is_edited_where_it_is_set(tmp_path):
    operation = f"- {{op: replace, path: {POINTER}/limits/cpu, value: 500m}}\n"
    outcome = write(save(tmp_path, TREE | in_kustomization(operation)), resize())
    assert len(outcome.files) == 2
    assert cpu(tmp_path / "prod") == {"requests": "250m", "limits": "900m"}


@pytest.mark.parametrize(
    ("more", "limit"),
    [
        ("", "900m"),
        ("", None),
        ("patches: [] # none yet\n", 2),
        ("patches:\nlabels: []\n", "900m"),
        ("patches: [{path: service.yaml}]\n", "900m"),
        ("patches:\n  - path: service.yaml", "900m"),
        (
            "patches:\n- target: {kind: Job}\n  patch: |-\n    - {op: remove, path: /x}\n\nlabels: []\n",
            None,
        ),
    ],
)
def test_the_overlay_gets_a_patch_if_its_base_is_shared(tmp_path, more, limit):
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"
    own = {"prod/kustomization.yaml": OVERLAY + more, "prod/service.yaml": service}
    files = TREE | STAGING | own | {"base/web.yaml": TREE["base/web.yaml"] + "---\n" + service}
    outcome = write(save(tmp_path, files), resize(limit=limit))
    assert (outcome.proof, list(changed(tmp_path, files))) == ("built", ["prod/kustomization.yaml"])
    assert cpu(tmp_path / "prod") == {"requests": "250m"} | ({"limits": limit} if limit else {})
    assert cpu(tmp_path / "staging") == TODAY


def test_a_later_plan_edits_the_patch_that_an_earlier_one_added(tmp_path):
    base = {"base/web.yaml": TREE["base/web.yaml"] + "---\n" + autoscaler()}
    write(save(tmp_path, TREE | STAGING | base), resize(limit="500m"), retarget())
    first = contents(tmp_path)
    assert rewrite(tmp_path, [[resize(limit="500m"), retarget()]]).texts == {}
    write(tmp_path, resize("300m", today=("250m", "500m")), retarget(55, today=60))
    assert cpu(tmp_path / "prod") == {"requests": "300m", "limits": "900m"}
    memory, own = kustomize(tmp_path / "prod")["HorizontalPodAutoscaler", "shop", "web"]["spec"]["metrics"]
    assert [each["resource"]["target"]["averageUtilization"] for each in (memory, own)] == [70, 55]
    [text] = changed(tmp_path, first).values()
    assert text.count("patch: |") == 2


def test_a_new_patch_keeps_the_order_of_the_containers(tmp_path):
    base = (
        TREE["base/web.yaml"].replace("- name: app", "- name: first\n        - name: app")
        + "        - name: last\n"
    )
    write(save(tmp_path, TREE | STAGING | {"base/web.yaml": base}), resize())
    [built] = kustomize(tmp_path / "prod").values()
    assert [each["name"] for each in built["spec"]["template"]["spec"]["containers"]] == [
        "first",
        "app",
        "last",
    ]
    assert cpu_of(built) == PLANNED


TWINS = TREE | {
    f"{name}/kustomization.yaml": OVERLAY + f"labels: [{{pairs: {{env: {name}}}}}]\n"
    for name in ("prod", "staging")
}


def test_of_two_overlays_for_one_namespace_the_one_that_runs_here_is_patched(tmp_path):
    live = map(deployed, kustomize(save(tmp_path, TWINS) / "staging").values())
    write(tmp_path, resize(), live=live)
    assert (cpu(tmp_path / "prod"), cpu(tmp_path / "staging")) == (TODAY, PLANNED)


def test_the_path_of_another_clusters_overlay_gets_no_plan_of_this_one(tmp_path):
    live = map(deployed, kustomize(save(tmp_path, TWINS | {".git/config": ""}) / "prod").values())
    assert "outside" in write(tmp_path / "staging", resize(), live=live).left_alone


def test_it_asks_which_overlay_runs_here_if_the_cluster_does_not_tell(tmp_path):
    assert "with --deployed-from" in write(save(tmp_path, TWINS), resize()).left_alone
    assert contents(tmp_path) == TWINS
    write(tmp_path, resize(), deployed_from=tmp_path / "prod")
    assert (cpu(tmp_path / "prod"), cpu(tmp_path / "staging")) == (PLANNED, TODAY)


def test_an_overlay_that_cannot_be_built_may_be_the_one_that_runs_here(tmp_path):
    files = TWINS | {"prod/kustomization.yaml": OVERLAY + "patches: [{path: lost.yaml}]\n"}
    assert "lost.yaml, which is not on disk" in write(save(tmp_path, files), resize()).left_alone
    write(tmp_path, resize(), deployed_from=tmp_path / "staging")
    assert list(changed(tmp_path, files)) == ["staging/kustomization.yaml"]


def test_an_overlay_outside_the_path_but_in_the_repository_is_minded(tmp_path):
    files = {f"apps/{name}": text for name, text in TREE.items()} | {".git/config": ""}
    files["staging/kustomization.yaml"] = "namespace: staging\nresources: [../apps/base]\n"
    write(save(tmp_path, files) / "apps", resize())
    assert (cpu(tmp_path / "apps/prod"), cpu(tmp_path / "staging")) == (PLANNED, TODAY)


@pytest.mark.parametrize("target", ["{name: web, namespace: shop}", "{labelSelector: tier=web}"])
def test_a_patch_is_followed_as_kustomize_selects_it(tmp_path, target):
    [own] = in_kustomization(LIMIT, target).values()
    files = TREE | {
        "middle/kustomization.yaml": OVERLAY + "namePrefix: x-\nlabels: [{pairs: {tier: web}}]\n",
        "prod/kustomization.yaml": own.replace("../base", "../middle"),
    }
    write(save(tmp_path, files), resize(target=WEB._replace(name="x-web")))
    assert cpu(tmp_path / "prod") == PLANNED


def test_a_value_that_a_replacement_copies_is_edited_where_it_comes_from(tmp_path):
    field = "spec.template.spec.containers.0.resources.requests.cpu"
    source = {
        "source": {"kind": "Sizes", "fieldPath": "cpu"},
        "targets": [{"select": {"name": "web"}, "fieldPaths": [field]}],
    }
    local = "{config.kubernetes.io/local-config: 'true'}"
    sizes = f"apiVersion: v1\nkind: Sizes\nmetadata: {{name: s, annotations: {local}}}\ncpu: 100m\n"
    own = f"namespace: shop\nresources: [../base, sizes.yaml]\nreplacements: [{source}]\n"
    write(save(tmp_path, TREE | {"prod/kustomization.yaml": own, "prod/sizes.yaml": sizes}), resize())
    assert contents(tmp_path)["prod/sizes.yaml"] == sizes.replace("100m", "250m")
    assert cpu(tmp_path / "prod") == PLANNED


def test_a_base_that_also_runs_by_itself_is_not_edited_for_its_overlay(tmp_path):
    files = TREE | {"base/web.yaml": deployment(namespace="dev")}
    write(save(tmp_path, files), resize(), known=[WEB._replace(namespace="dev")])
    assert (cpu(tmp_path / "prod"), cpu(tmp_path / "base")) == (PLANNED, TODAY)


def test_a_base_is_edited_if_the_other_overlay_sets_its_own_values(tmp_path):
    staging = {name: text + "patches: [{path: cpu.yaml}]\n" for name, text in STAGING.items()}
    save(tmp_path, TREE | staging | {"staging/cpu.yaml": deployment(namespace=None)})
    assert write(tmp_path, resize()).files == (str(tmp_path / "base/web.yaml"),)


def test_a_base_outside_the_path_is_read_but_not_written(tmp_path):
    write(save(tmp_path, TREE) / "prod", resize())
    assert list(changed(tmp_path, TREE)) == ["prod/kustomization.yaml"]
    assert cpu(tmp_path / "prod") == PLANNED


def test_a_prefix_is_part_of_the_name(tmp_path):
    save(tmp_path, TREE | {"prod/kustomization.yaml": OVERLAY + "namePrefix: prod-\n"})
    assert write(tmp_path, resize()).left_alone
    assert write(tmp_path, resize(target=WEB._replace(name="prod-web"))).files


def test_a_patch_of_a_remote_base_is_edited(tmp_path):
    remote = "namespace: shop\nresources: [https://example.invalid/web]\npatches: [{path: cpu.yaml}]\n"
    save(tmp_path, {"kustomization.yaml": remote, "cpu.yaml": LIMIT})
    assert write(tmp_path, resize(limit=None)).proof == "matched"
    assert "{limits: {cpu: null}, requests: {cpu: 250m}}" in contents(tmp_path)["cpu.yaml"]


@pytest.mark.parametrize(
    ("overlay", "reason"),
    [
        (BY_FILE | {"prod/cpu.yaml": deployment("{{ x }}")}, "kustomize` fails for"),
        (
            {"prod/kustomization.yaml": "resources: [., ../base]\ncomponents: [.]\n"} | STAGING,
            "includes itself",
        ),
        ({"prod/kustomization.yaml": OVERLAY + "x: ["} | STAGING, "not valid YAML"),
        ({"base/web.yaml": "# Code generated by cue. DO NOT EDIT.\n" + TREE["base/web.yaml"]}, "generated"),
    ],
)
def test_a_tree_that_is_unclear_is_left_alone(tmp_path, overlay, reason):
    assert reason in write(save(tmp_path, TREE | overlay), resize()).left_alone
    assert contents(tmp_path) == TREE | overlay


def test_what_is_not_deployed_from_the_named_folder_is_not_edited(tmp_path):
    files = TREE | {"live/kustomization.yaml": "resources: []\n"}
    assert (
        "does not name" in write(save(tmp_path, files), resize(), deployed_from=tmp_path / "live").left_alone
    )


def test_a_value_that_the_api_server_drops_does_not_speak_against_an_overlay(tmp_path):
    patch = deployment(namespace=None) + "          tty: false\n          workingDir: /prod\n"
    files = TREE | BY_FILE | {"prod/cpu.yaml": patch, "staging/kustomization.yaml": OVERLAY}
    write(save(tmp_path, files), resize(), live=[deployed(patch.replace("tty: false", ""))])
    assert list(changed(tmp_path, files)) == ["prod/cpu.yaml"]


MARKED = deployment("{limits: {cpu: 500m},\n            requests: {cpu: 100m}}", None).removesuffix("\n")
MARKED += " # throttlescope: request shop/web/app\n"


@pytest.mark.parametrize(
    "marked",
    [
        {"README.md": MARKED},
        {"staging/cpu.yaml": MARKED, "staging/kustomization.yaml": OVERLAY + "patches: [{path: cpu.yaml}]\n"},
        {"base/web.yaml": MARKED},
    ],
)
def test_a_marker_does_not_make_another_file_this_clusters(tmp_path, marked):
    files = TWINS | marked
    write(save(tmp_path, files), resize(), deployed_from=tmp_path / "prod")
    assert changed(tmp_path, files).keys().isdisjoint(marked)
    assert cpu(tmp_path / "staging") == TODAY
    assert cpu(tmp_path / "prod") == (TODAY if "base/web.yaml" in marked else PLANNED)
