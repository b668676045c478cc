"""A change goes to the object that holds the value, and changes nothing but CPU."""

import json

import pytest
import yaml

from exporter.units import format_cores
from tests.plan.decision.asking import alone, given
from tests.support.manifests import save
from tests.support.scenes import Container

pytestmark = pytest.mark.slow

STALLED = Container(0.3, 0.3, 0.5, bursts=2)
MESHED = alone(Container(0.1, 0.1), Container(0.1, 0.1, 0.2, name="istio-proxy", role="injected", bursts=0.8))
MEMORY = {"sidecar.istio.io/proxyMemory": "128Mi", "sidecar.istio.io/proxyMemoryLimit": "1Gi"}


@pytest.fixture
def manifests(scene, tmp_path):
    """A folder with the scene's workloads, as they would be in Git."""
    files = {
        f"{each['kind']}.yaml": yaml.safe_dump(json.loads(json.dumps(each)))  # shared parts would be anchors
        for each in scene.objects()
        if each["kind"] in ("Deployment", "Rollout")
    }
    return save(tmp_path / "apps", files)


def template_in(folder):
    return yaml.safe_load((folder / "Deployment.yaml").read_text())["spec"]["template"]


@given(meshed=MESHED)
def test_an_istio_proxys_memory_is_written_with_its_cpu(commands, manifests):
    commands.recommend("--write", manifests)
    annotations = template_in(manifests)["metadata"]["annotations"]
    assert "sidecar.istio.io/proxyCPULimit" in annotations
    assert annotations.items() >= MEMORY.items()


@given(meshed=MESHED)
def test_an_istio_proxys_memory_is_patched_with_its_cpu(commands):
    (patch,) = (each for each in commands.explain().commands if "proxyCPULimit" in each)
    assert all(f'"{key}":"{amount}"' in patch for key, amount in MEMORY.items())


@given(meshed=MESHED)
def test_an_istio_proxy_stays_as_it_is_if_no_pod_shows_its_memory(ask, cluster):
    cluster.allows = lambda resource, _: resource != "pods"
    answer = ask()
    assert answer.changes == {}
    assert "memory" in answer.reasons.lower()


@given(meshed=MESHED)
def test_an_istio_proxy_stays_as_it_is_without_a_kubeconfig(commands, ask):
    commands.kubeconfig = None
    assert ask().changes == {}


POD_LEVEL = {"pod_level": Container(0.3, 0.3, name=None)}


@given(
    by_a_pod=alone(STALLED, kind="Pod"),
    by_a_pod_with_pod_level_request=alone(STALLED, kind="Pod", **POD_LEVEL),
    by_an_unknown_kind=alone(STALLED, kind="Workflow", **POD_LEVEL),
)
def test_a_pod_with_a_controller_is_owned_and_is_never_made_again(commands, scene):
    answer = commands.explain()
    assert not [each for each in answer.commands if "replace" in each or "delete" in each]
    assert f"{scene.workload('web').kind} web" in f"{answer.reasons} {answer.document['advice']}"


@given(bare=alone(STALLED, kind=None, **POD_LEVEL))
def test_a_bare_pod_that_cannot_be_resized_is_made_again(commands):
    assert [each for each in commands.explain().commands if "replace --force" in each]


ROLLOUT = alone(STALLED, kind="Rollout", template_in="web-base")


@given(workload_ref=ROLLOUT)
def test_a_rollout_is_patched_in_the_deployment_that_holds_its_template(commands):
    assert [each for each in commands.explain().commands if "patch deployment/web-base" in each]


@given(workload_ref=ROLLOUT)
def test_a_rollout_is_written_in_the_deployment_that_holds_its_template(commands, manifests):
    rollout = (manifests / "Rollout.yaml").read_text()
    limit = commands.recommend("--write", manifests).limit
    assert limit > 1
    (app,) = template_in(manifests)["spec"]["containers"]
    assert app["resources"]["limits"] == {"cpu": format_cores(limit), "memory": "128Mi"}
    assert (manifests / "Rollout.yaml").read_text() == rollout


@given(
    deployment=alone(Container(0.1, 1), life=(0, 3000)),
    stateful_set=alone(Container(0.1, 1), kind="StatefulSet", life=(0, 3000)),
)
def test_a_workload_that_is_scaled_to_zero_is_sized_from_its_history(commands):
    assert commands.recommend().request == 0.1


@given(deleted=alone(Container(0.1, 1), life=(0, 3000)))
def test_a_workload_that_was_deleted_is_not_sized(commands, cluster):
    cluster.objects = [each for each in cluster.objects if each["kind"] != "Deployment"]
    assert commands.recommend().changes == {}


@given(stalled=alone(STALLED))
def test_write_warns_if_it_may_not_list_the_workloads_of_other_namespaces(commands, cluster, manifests):
    cluster.allows = lambda resource, namespace: resource != "deployments" or namespace == "shop"
    warnings = commands.recommend("-n", "shop", "--write", manifests).warnings
    (warning,) = (each for each in warnings if "other namespaces" in each)
    assert "grant `list` on deployments in the whole cluster" in warning
    component = commands.text("recommend", "-n", "shop", "--format=kustomize", "--output", manifests / "cpu")
    assert "other namespaces could not be listed" in " ".join(component.split())


@given(stalled=alone(STALLED))
def test_write_first_clears_what_a_killed_run_left(commands, manifests):
    save(manifests, {".throttlescope-journal": '{"files": [], "folders": []}'})
    commands.recommend("--write", manifests)
    assert [each.name for each in manifests.iterdir()] == ["Deployment.yaml"]
