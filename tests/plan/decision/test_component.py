"""A Component changes one object's CPU and nothing else, as judged by the real Kustomize."""

import json
import shutil

import pytest
import yaml

from exporter.gitops import component
from exporter.gitops.component_patches import Patch
from exporter.kube.fields import ObjectName
from tests.plan.decision.asking import alone, given
from tests.released.saved import HERE, SECOND
from tests.support.manifests import WEB, deployment, kustomize, save
from tests.support.objects import cpu, hpa
from tests.support.scenes import Container

pytestmark = pytest.mark.slow

MEMORY = {"type": "Resource", "resource": {"name": "memory", "target": {"averageUtilization": 70}}}
SCALED = alone(Container(0.9, 0.5), target=80)
RELEASED = HERE / SECOND / "component"


@pytest.fixture
def plan(commands, tmp_path):
    return lambda: commands.recommend_into(tmp_path / "cpu")


def built(folder, *objects):
    texts = (each if isinstance(each, str) else json.dumps(each) for each in objects)
    files = {f"{number}.yaml": text for number, text in enumerate(texts)}
    return kustomize(
        save(folder, files | {"kustomization.yaml": f"resources: {[*files]}\ncomponents: [cpu]"})
    )


def metrics(folder, autoscaler):
    return built(folder, autoscaler)["HorizontalPodAutoscaler", "shop", "web"]["spec"]["metrics"]


def containers(folder, manifest):
    return built(folder, manifest)["Deployment", "shop", "web"]["spec"]["template"]["spec"]["containers"]


def target(answer):
    assert answer.target != 80
    return cpu(answer.target)


@given(scaled=SCALED)
def test_a_metric_that_is_added_later_stays(plan, tmp_path):
    new = target(plan())
    assert metrics(tmp_path, hpa("web", cpu(80), MEMORY)) == [new, MEMORY]


@given(scaled=SCALED)
def test_the_next_plan_follows_a_cpu_metric_that_has_moved(plan, cluster, tmp_path):
    plan()
    cluster.put(moved := hpa("web", MEMORY, cpu(80)))
    new = target(plan())
    assert metrics(tmp_path, moved) == [MEMORY, new]


@given(scaled=SCALED)
def test_the_target_of_another_container_is_never_patched(plan, cluster, tmp_path):
    cluster.put(hpa("web", cpu(80, "app")))
    plan()
    with pytest.raises(AssertionError, match="testing value"):
        metrics(tmp_path, hpa("web", cpu(80, "other"), cpu(80, "app")))


def applied_by_kubectl(version, **spec):
    applied = json.dumps({"apiVersion": version, "spec": spec})
    return {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}}


def applied_on_the_server(version, **spec):
    fields = {"f:spec": {f"f:{key}": {} for key in spec}}
    return {"managedFields": [{"operation": "Apply", "apiVersion": version, "fieldsV1": fields}]}


@given(scaled=SCALED)
@pytest.mark.parametrize("applied", [applied_by_kubectl, applied_on_the_server])
@pytest.mark.parametrize(
    ("version", "stated", "is_written"),
    [("v2", {}, False), ("v2", {"metrics": [cpu(80)]}, True), ("v1", {}, True)],
)
def test_a_manifest_that_states_no_metric_still_builds(
    plan, cluster, tmp_path, applied, version, stated, is_written
):
    live, version = hpa("web", cpu(80)), f"autoscaling/{version}"
    live["metadata"] |= applied(version, maxReplicas=10, **stated)
    cluster.put(live)
    answer = plan()
    assert ("states no metric" in (answer.document["written"]["left_alone"] or "")) != is_written
    manifest = hpa("web") | {"apiVersion": version, "spec": {"maxReplicas": 10} | stated}
    assert (str(answer.target) in str(built(tmp_path, manifest))) == is_written


@given(settled=alone(Container(0.1, 0.1)))
def test_a_released_patch_of_all_metrics_becomes_one_of_the_cpu_target(plan, tmp_path):
    text = (RELEASED / "kustomization.yaml").read_text().partition("patches:")[0]
    steps = [{"op": "add", "path": "/spec/metrics", "value": [cpu(60)]}]
    named = {"kind": "HorizontalPodAutoscaler", "name": "web", "namespace": "shop|default"}
    entry = {"target": {"group": "autoscaling", "version": "v2"} | named, "patch": yaml.dump(steps)}
    save(tmp_path, {"cpu/kustomization.yaml": text + yaml.dump({"patches": [entry]})})
    plan()
    assert metrics(tmp_path, hpa("web", cpu(80), MEMORY)) == [cpu(60), MEMORY]


def earlier_patch(folder, *names, name=WEB, known=(), field="containers"):
    listed = [{"name": each, "resources": {"requests": {"cpu": "7m"}}} for each in names]
    body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name.name}}
    update(folder, [Patch(name, "apps/v1", body | {"spec": {"template": {"spec": {field: listed}}}})], known)


def update(folder, patches, known):
    [text] = component.updated(folder / "cpu", patches, known, {}).values()
    save(folder, {"cpu/kustomization.yaml": text})


@given(resized=alone(Container(0.1, 1)), settled=alone(Container(0.1, 0.1)))
@pytest.mark.parametrize("has_kubeconfig", [True, False])
def test_the_patch_of_a_removed_container_goes(plan, commands, tmp_path, has_kubeconfig):
    earlier_patch(tmp_path, "app", "helper")
    commands.kubeconfig = commands.kubeconfig if has_kubeconfig else None
    request = "100m" if plan().changes else "7m"
    [app] = containers(tmp_path, deployment("{}"))
    assert app == {"name": "app", "resources": {"requests": {"cpu": request}}}


@given(settled=alone(Container(0.1, 0.1)))
@pytest.mark.parametrize("field", ["containers", "initContainers"])
def test_a_patch_with_no_container_left_goes_whole(plan, tmp_path, field):
    earlier_patch(tmp_path, "helper", field=field)
    plan()
    assert yaml.safe_load((tmp_path / "cpu/kustomization.yaml").read_text())["patches"] == []


@given(settled=alone(Container(0.1, 0.1), Container(0, 0.1, name="setup", role="init")))
def test_an_init_container_is_not_taken_for_removed_without_a_kubeconfig(plan, commands, tmp_path):
    earlier_patch(tmp_path, "setup", field="initContainers")
    commands.kubeconfig = None
    plan()
    assert "setup" in (tmp_path / "cpu/kustomization.yaml").read_text()


def patched(folder, *names):
    found = built(folder, *(deployment("{}", each.namespace, json.dumps(each.name)) for each in names))
    return {
        ObjectName(kind, where or "", name) for (kind, where, name), it in found.items() if "7m" in str(it)
    }


@pytest.mark.parametrize("name", ["web|api", "web*", ".*", "w.b", "we[b]", "web(", "^web$", r"\w+", "web?"])
def test_a_name_is_no_pattern_and_is_read_back(tmp_path, name):
    odd = WEB._replace(name=name)
    earlier_patch(tmp_path, "app", name=odd)
    earlier_patch(tmp_path, "app", name=odd)
    assert patched(tmp_path, odd, WEB, WEB._replace(name="api")) == {odd}
    assert len(yaml.safe_load((tmp_path / "cpu/kustomization.yaml").read_text())["patches"]) == 1


def test_a_namespace_is_no_pattern(tmp_path):
    earlier_patch(tmp_path, "app", name=WEB._replace(namespace="x|shop"))
    assert patched(tmp_path, WEB) == set()


def test_a_namesake_in_default_is_not_patched_even_after_a_plan_that_does_not_see_it(tmp_path):
    namesake = WEB._replace(namespace="default")
    for known in ([WEB, namesake], [WEB]):
        earlier_patch(tmp_path, "app", known=known)
        assert patched(tmp_path, WEB, namesake) == {WEB}


def test_a_released_target_lets_go_of_a_namesake_in_default(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "cpu")
    namesake = WEB._replace(namespace="default")
    update(tmp_path, [], [WEB, namesake])
    found = built(tmp_path, deployment(), deployment(namespace="default"))
    assert [key for key, each in found.items() if "1980m" in str(each)] == [WEB]


def test_a_released_component_stays_whole_when_a_plan_sees_namesakes_elsewhere(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "cpu")
    update(tmp_path, [], [WEB, WEB._replace(namespace="staging")])
    assert (tmp_path / "cpu/kustomization.yaml").read_text() == (RELEASED / "kustomization.yaml").read_text()
