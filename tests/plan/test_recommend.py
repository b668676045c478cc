"""The command, on a real Prometheus."""

import json

import pytest
import yaml

from exporter.units import format_cores
from tests.support import objects, pods
from tests.support.agent import throttlescope
from tests.support.cluster import deployment as running
from tests.support.history import HOUR, History, container
from tests.support.manifests import contents, deployment, kustomize, save
from tests.support.objects import cpu, hpa, manifest, quota

pytestmark = pytest.mark.slow

WORKER_HPA = hpa("worker", cpu(60), owner=("ScaledObject", "queue"))
MEMORY = {"type": "Resource", "resource": {"name": "memory", "target": {"averageUtilization": 70}}}
API_HPA = hpa("api", MEMORY, cpu(50))
TRIGGERS = [{"type": "kafka"}, {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}]
SCALED = manifest("ScaledObject", "queue", {"scaleTargetRef": {"name": "worker"}, "triggers": TRIGGERS})
MANIFESTS = {
    "web.yaml": deployment(namespace=None),
    "api.yaml": deployment("{requests: {cpu: 1}, limits: {cpu: 2}}", name="api")
    + f"---\n{yaml.dump(API_HPA)}",
    "worker.yaml": deployment("{requests: {cpu: 500m}}", name="worker") + f"---\n{yaml.dump(SCALED)}",
    "db.yaml": deployment("{limits: {cpu: 500m}}", name="db").replace("Deployment", "StatefulSet"),
    "meshed.yaml": deployment("{requests: {cpu: 100m}}", name="meshed"),
    "shared.yaml": deployment("{}", name="shared") + "      resources: {limits: {cpu: 100m}}\n",
    "jvm.yaml": deployment("{{ toYaml .Values.resources }}", name="jvm"),
}
ALLOCATABLE = {"allocatable": {"memory": "8Gi"}}
KUSTOMIZATION = f"namespace: shop\nresources: {[name for name in MANIFESTS if name != 'jvm.yaml']}\n"


@pytest.fixture(scope="module")
def plan(recommend):
    return recommend()


@pytest.fixture
def kubeconfig(cluster):
    proxy = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
    _, meshed = running(
        "meshed", pods.container("app", "100m"), pods.container("istio-proxy", resources=proxy)
    )
    meshed["metadata"]["annotations"] = {"sidecar.istio.io/status": '{"containers":["istio-proxy"]}'}
    cluster.put(API_HPA, WORKER_HPA, SCALED, meshed)
    return f"--kubeconfig={cluster.kubeconfig}"


def app(plan, workload):
    return plan["workloads"][workload]["containers"][0]


def limit(part):
    return format_cores(part["recommended_limit_cores"])


def proposed(part):
    return part["recommended_request_cores"], part["recommended_limit_cores"]


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        ("api", (0.6, 2)),
        ("twice", (0.2, None)),
        ("nightly", (0.8, None)),
        ("jvm", (0.05, 1)),
        ("steady", (0.1, 1)),
        ("new", (1, None)),
        ("gone", (1, None)),
    ],
)
def test_requests_come_from_steady_use(plan, workload, expected):
    assert proposed(app(plan, workload)) == expected


def test_the_limit_is_for_the_peak_although_it_is_long_past(plan):
    web = app(plan, "web")
    assert proposed(web) == (0.3, pytest.approx(1.9, abs=0.1))
    assert (web["busy_hours"], web["most_replicas"], web["is_coarse"]) == (4, 2, False)


def test_a_latency_can_be_the_target(plan, recommend):
    for_latency = recommend("-n", "shop", "--target-latency", "20ms")
    assert app(for_latency, "web")["recommended_limit_cores"] > app(plan, "web")["recommended_limit_cores"]
    assert app(for_latency, "web")["predicted_added_latency_p99_seconds"] <= 0.02
    assert app(for_latency, "mild")["limit_reason"] == "unmeasured"
    assert app(plan, "mild")["limit_reason"] == "not_sampled"
    assert app(for_latency, "db")["limit_reason"] == "unmeasured"


def test_the_released_agents_series_give_a_coarser_limit_and_say_so(plan):
    assert (proposed(app(plan, "db")), app(plan, "db")["is_coarse"]) == ((1, 1), True)
    assert any("older agents" in warning for warning in plan["warnings"])


def test_a_pod_level_limit_that_is_raised_needs_no_person_and_gets_one_row(run):
    text = run("--selector=workload=shared").stdout
    assert "What needs a person? Only the warning" in text
    assert "shop/shared (pod)" in text
    assert "shop/shared/a" not in text


def test_a_pod_level_limit_gets_one_number(plan):
    shared = plan["workloads"]["shared"]
    assert proposed(shared["pod_level"]) == (0.08, pytest.approx(0.4, abs=0.05))
    assert [proposed(each) for each in shared["containers"]] == [(None, None)] * 2


def test_every_workload_is_listed_and_the_totals_add_up(plan):
    workloads = plan["workloads"].values()
    assert len(workloads) == 15
    assert plan["totals"]["removable_nodes"] == 2
    assert plan["totals"]["reserved_cores"] == 8.55
    assert plan["totals"]["recommended_reserved_cores"] == 5.73
    assert sum(each["recommended_reserved_cores"] for each in workloads) == pytest.approx(5.73)


def test_a_prometheus_with_a_low_sample_limit_gives_the_same_plan(plan, history, tmp_path):
    with history.served(tmp_path, "--query.max-samples=6000") as strict:
        done = throttlescope(
            "recommend", "--json", "--window=2d", "--prometheus", strict.url, "--end", str(history.end)
        )
    assert {each["workload"]: each for each in json.loads(done.stdout)["workloads"]} == plan["workloads"]


def test_rare_scrapes_give_longer_steps(tmp_path):
    history = History(48 * HOUR, scrape_seconds=300)
    history.pod("web", {"app": container(0.2, 1)})
    with history.served(tmp_path) as rare:
        done = throttlescope(
            "recommend", "--json", "--window=2d", "--prometheus", rare.url, "--end", str(history.end + 7)
        )
    plan = json.loads(done.stdout)
    assert plan["rules"]["usage_step_seconds"] == 600
    assert proposed(plan["workloads"][0]["containers"][0]) == (0.2, None)


def test_memory_requests_keep_nodes(recommend, cluster):
    cluster.put(*({"kind": "Node", "metadata": {"name": name}, "status": ALLOCATABLE} for name in "abc"))
    app = {"name": "app", "resources": {"requests": {"cpu": "100m", "memory": "5Gi"}}}
    cluster.put(*running("steady", app, replicas=2, nodes="ab"))
    totals = recommend(f"--kubeconfig={cluster.kubeconfig}")["totals"]
    assert (totals["removable_nodes"], totals["removable_nodes_mind_memory"]) == (1, True)


def test_a_component_keeps_the_order_of_containers(run, plan, cluster, tmp_path):
    web = yaml.safe_load(deployment())
    web["spec"]["template"]["spec"]["containers"].insert(0, {"name": "first"})
    cluster.put(web)
    folder = save(tmp_path / "apps", {"web.yaml": yaml.dump(web)})
    save(folder, {"kustomization.yaml": "resources: [web.yaml]\ncomponents: [cpu]\n"})
    run(
        f"--kubeconfig={cluster.kubeconfig}", "-l", "workload=web", "--format=kustomize", "-o", folder / "cpu"
    )
    first, second = built(folder)["Deployment", "web"]["spec"]["containers"]
    assert (first, second["resources"]["limits"]) == ({"name": "first"}, {"cpu": limit(app(plan, "web"))})


def built(folder):
    """Each workload's pod template, and each autoscaler's spec."""
    specs = {(kind, name): each["spec"] for (kind, _, name), each in kustomize(folder).items()}
    return {key: spec.get("template", spec) for key, spec in specs.items()}


def check_applied(folder, plan):
    found = built(folder)

    def resources(name, kind="Deployment"):
        return found[kind, name]["spec"]["containers"][0]["resources"]

    assert resources("web") == {"requests": {"cpu": "300m"}, "limits": {"cpu": limit(app(plan, "web"))}}
    assert resources("api") == {"requests": {"cpu": "600m"}, "limits": {"cpu": 2}}
    assert found["HorizontalPodAutoscaler", "api"]["metrics"] == [MEMORY, cpu(83)]
    assert resources("worker") == {"requests": {"cpu": "334m"}}
    assert found["ScaledObject", "queue"]["triggers"][1]["metadata"] == {"value": "90"}
    assert resources("db", "StatefulSet")["limits"] == {"cpu": 1}
    assert found["Deployment", "meshed"]["metadata"]["annotations"] == {
        "sidecar.istio.io/proxyCPU": "20m",
        "sidecar.istio.io/proxyCPULimit": "2",
        "sidecar.istio.io/proxyMemory": "128Mi",
        "sidecar.istio.io/proxyMemoryLimit": "1Gi",
    }
    assert len(found["Deployment", "meshed"]["spec"]["containers"]) == 1
    assert found["Deployment", "shared"]["spec"]["resources"] == {
        "requests": {"cpu": "80m"},
        "limits": {"cpu": limit(plan["workloads"]["shared"]["pod_level"])},
    }


def test_write_edits_the_manifests_and_lists_the_rest(run, plan, kubeconfig, tmp_path):
    folder = save(tmp_path / "apps", MANIFESTS | {"kustomization.yaml": KUSTOMIZATION})
    before = contents(folder)
    dry = run(kubeconfig, "--write", folder, "--dry-run")
    assert "+          resources: {requests: {cpu: 300m}, limits: {cpu: " in dry.stdout
    assert contents(folder) == before

    text = run(kubeconfig, "--write", folder, "--format", "markdown").stdout
    check_applied(folder, plan)
    assert "| shop/api | 1000m → 600m | 2000m | 50% → 83% |" in text
    assert "jvm.yaml may describe it, but it is a template" in text
    assert "throttlescope: request shop/jvm/app" in text
    assert "proved that only the planned fields change for 6 workloads" in text
    assert "<b>" not in text.replace("\\<b\\>", "")


def test_kustomize_applies_the_component_and_a_later_plan_keeps_its_patches(run, plan, kubeconfig, tmp_path):
    folder = save(
        tmp_path / "apps", MANIFESTS | {"kustomization.yaml": KUSTOMIZATION + "components: [cpu]\n"}
    )
    options = kubeconfig, "--format", "kustomize", "--output", folder / "cpu"
    for only in ("steady", "web", "api"):  # the first has no change
        assert run(*options, "--selector", f"workload={only}").returncode == 0
        web = built(folder)["Deployment", "web"]["spec"]["containers"][0]["resources"]
        assert web["requests"]["cpu"] == ("100m" if only == "steady" else "300m")
    assert run(*options).returncode == 0
    check_applied(folder, plan)
    assert "was not written by throttlescope" in run(*options[:-1], folder).stderr


def test_a_change_is_not_written_without_the_one_that_frees_its_quota(recommend, cluster, tmp_path):
    cluster.put(quota("requests.cpu", "8", "8"), objects.manifest("Deployment", "web", {}))
    folder = save(tmp_path / "apps", {"web.yaml": MANIFESTS["web.yaml"]})
    web = recommend(f"--kubeconfig={cluster.kubeconfig}", "--write", folder)["workloads"]["web"]
    assert "needs the quota" in web["written"]["left_alone"]
    assert contents(folder) == {"web.yaml": MANIFESTS["web.yaml"]}


def test_a_namespace_that_was_not_chosen_still_guards_a_manifest_that_it_shares(tmp_path):
    history = History(HOUR)
    for namespace in ("shop", "default"):
        history.pod("web", {"app": container(0.3, 0.1, 0.5)}, labels={"namespace": namespace})
    folder = save(tmp_path / "apps", {"web.yaml": deployment(namespace=None)})
    with history.served(tmp_path) as prometheus:
        options = f"--prometheus={prometheus.url}", f"--end={history.end}", "--window=1h", "--namespace=shop"
        plan = json.loads(throttlescope("recommend", *options, "--write", folder, "--json").stdout)
        throttlescope("recommend", *options, "--format=kustomize", "--output", folder / "cpu")
    assert "runs in both default and shop" in plan["workloads"][0]["written"]["left_alone"]
    assert "namespace: shop\n" in contents(folder)["cpu/kustomization.yaml"]


def test_the_table_fits_80_columns(run, kubeconfig):
    lines = run(kubeconfig, "--limits", "remove").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert any(line.startswith("shop/web ") and "500m → none" in line for line in lines)


def test_the_page_needs_no_other_file_and_draws_each_change(run, tmp_path):
    assert run("--format", "html", "--output", tmp_path / "plan.html").stdout == ""
    page = (tmp_path / "plan.html").read_text()
    assert page.count('aria-label="Usage, request') == 15
    assert page.count("at each limit") == 3
    assert not [text for text in ("://", " src=", "x|<b>", "nan") if text in page]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--format", "kustomize"], "needs --output"),
        (["--dry-run"], "needs --write"),
        (["--deployed-from", "."], "needs --write"),
        (["--write", "/no/such/folder"], "does not exist"),
        (["--output", "/no/such/plan.md"], "a folder that exists"),
        (["--core-price", "nan"], "not a number"),
        (["--selector", "container=app"], "whole workloads"),
    ],
)
def test_a_mistake_gets_one_line(run, options, said):
    done = run(*options)
    assert done.returncode in (1, 2)
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_stalled_sandbox_and_a_node_without_psi_get_no_all_clear(tmp_path):
    history = History(HOUR)
    history.pod("boxed", {}, usage_seconds_total=0.1, stalled_seconds_total=0.6, quota_cores=0.1)
    history.pod("calm", {"app": container(0.1, 0.1)}, labels={"namespace": "calm"})
    history.add("node_info", {"cluster": "prod", "node": "a", "psi": "false"}, 1)
    with history.served(tmp_path) as prometheus:
        options = f"--prometheus={prometheus.url}", f"--end={history.end}", "--window=1h"
        boxed, calm = (throttlescope("recommend", *options, "-n", name).stdout for name in ("shop", "calm"))
    assert "shop/boxed: It is stalled 60% of the time" in boxed
    assert "What needs a person? 1 workload" in boxed
    assert "No problem was measured, but some data is missing" in calm
