"""Flagger runs a copy, `web-primary`, of the workload that is in Git, and scales that one to zero."""

import json

import pytest
import yaml

from tests.plan.decision.asking import given
from tests.support.manifests import contents, kustomize, save
from tests.support.objects import cpu, hpa, manifest
from tests.support.scenes import Container, Scene, Workload

pytestmark = pytest.mark.slow

CANARY = {"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "name": "release", "controller": True}


def pair(canary_life=None, **traits):
    canary = Workload("web", [Container(0.02, 0.6)], life=canary_life, **traits)
    return Scene([canary, Workload("web-primary", [Container(0.8, 0.6)], **traits)])


IDLE, IN_ANALYSIS, SCALED = pair((0, 3000)), pair(), pair((0, 3000), target=80)


def hand_to_flagger(cluster, folder):
    """Returns the folder with what is in Git."""
    in_git = {}
    for each in cluster.objects:
        if each["metadata"]["name"].endswith("-primary") and "ownerReferences" not in each["metadata"]:
            each["metadata"]["ownerReferences"] = [CANARY]
        elif each["metadata"]["name"] in ("web", "queue"):
            in_git[f"{each['kind']}.yaml"] = yaml.safe_dump(json.loads(json.dumps(each)))
    return save(folder, in_git | {"kustomization.yaml": f"resources: {[*in_git]}\n"})


def specs(folder):
    return {kind: each["spec"] for (kind, _, _), each in kustomize(folder).items()}


def request(spec):
    return spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"]


@given(idle=IDLE, in_analysis=IN_ANALYSIS, daemon_set=pair((0, 3000), kind="DaemonSet"))
def test_the_promoted_manifest_gets_the_primarys_use(commands, cluster, tmp_path, scene):
    folder = hand_to_flagger(cluster, tmp_path / "apps")
    plan = commands.plan("--write", folder)
    assert request(specs(folder)[scene.workload("web").kind]) == "800m"
    assert plan["web"].changes == {}
    assert "web-primary" in plan["web"].reasons


@given(scaled=SCALED)
@pytest.mark.parametrize("as_component", [False, True])
def test_the_target_goes_to_the_hpa_that_flagger_copies(commands, cluster, tmp_path, as_component):
    folder = hand_to_flagger(cluster, tmp_path / "apps")
    if as_component:
        save(folder, {"kustomization.yaml": contents(folder)["kustomization.yaml"] + "components: [cpu]"})
        commands.recommend_into(folder / "cpu")
    else:
        commands.recommend("--write", folder)
    found = specs(folder)
    assert (request(found["Deployment"]), found["HorizontalPodAutoscaler"]["metrics"]) == ("800m", [cpu(60)])


@given(idle=IDLE)
def test_the_target_goes_to_the_scaled_object_that_flagger_copies(commands, cluster, tmp_path):
    for suffix in ("", "-primary"):
        trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "80"}}
        spec = {"scaleTargetRef": {"name": f"web{suffix}"}, "triggers": [trigger]}
        cluster.put(manifest("ScaledObject", f"queue{suffix}", spec))
    cluster.put(hpa("web-primary", cpu(80), owner=("ScaledObject", "queue-primary")))
    folder = hand_to_flagger(cluster, tmp_path / "apps")
    commands.recommend("--write", folder)
    found = specs(folder)
    assert request(found["Deployment"]) == "800m"
    assert found["ScaledObject"]["triggers"][0]["metadata"] == {"value": "60"}


@given(scaled=SCALED)
def test_nothing_is_written_while_the_two_hpas_have_other_metrics(commands, cluster, tmp_path):
    cluster.put(hpa("web", cpu(80, "app")))
    before = contents(folder := hand_to_flagger(cluster, tmp_path / "apps"))
    assert commands.recommend("--write", folder, name="web-primary").document["written"]["left_alone"]
    assert contents(folder) == before


@given(idle=IDLE, in_analysis=IN_ANALYSIS)
def test_the_canarys_use_is_not_written_without_a_kubeconfig(commands, cluster, tmp_path):
    before = contents(folder := hand_to_flagger(cluster, tmp_path / "apps"))
    commands.kubeconfig = None
    answer = commands.recommend("--write", folder)
    assert contents(folder) == before
    assert "--kubeconfig" in answer.reasons


@given(in_analysis=IN_ANALYSIS)
def test_a_primary_that_is_not_flaggers_is_a_workload_of_its_own(commands):
    plan = commands.plan()
    assert (plan["web"].request, plan["web-primary"].request) == (0.02, 0.8)


@given(
    stalled=Scene([IN_ANALYSIS.workloads[0], Workload("web-primary", [Container(0.3, 0.3, 0.5, bursts=2)])])
)
def test_explain_patches_the_original_and_only_from_the_primary(commands, cluster, tmp_path):
    hand_to_flagger(cluster, tmp_path)
    assert any("patch deployment/web -p" in each for each in commands.explain(name="web-primary").commands)
    assert commands.explain().changes == {}
