"""What the report makes of HPAs, LimitRanges, ResourceQuotas and VPAs."""

import json

import pytest

from tests.support.agent import throttlescope
from tests.support.objects import cpu, external, hpa, limit_range, manifest, quota, vpa

pytestmark = pytest.mark.slow

STALLED = ("web", "db", "capped", "shared")


@pytest.fixture
def given(report, api_server):
    def given(*objects):
        api_server.others = objects
        return report("--kubeconfig", api_server.kubeconfig)["workloads"]

    return given


def test_percentages_and_replicas_today_and_after(given):
    targets = {"web": 50, "uneven": 50, "quiet": 50, "db": 50, "capped": 95}
    workloads = given(*(hpa(name, cpu(percent), maxReplicas=6) for name, percent in targets.items()))

    def outcomes(name):
        (autoscaler,) = workloads[name]["autoscalers"]
        return [each and tuple(each.values()) for each in (autoscaler["today"], autoscaler["after"])]

    assert outcomes("web") == [(305, 7, 6, False)] * 2
    assert outcomes("uneven") == [(133, 6, 6, False), None]
    assert outcomes("quiet") == [(9, 1, 1, False), (16, 1, 1, False)]  # against a target of 90%
    assert outcomes("db") == [(80, 4, 4, False), None]  # a higher request would need a target under 50%
    assert outcomes("capped") == [(100, 1, 1, False), (160, 2, 2, True)]


def test_other_metrics_count_by_the_hpas_own_reading(given):
    status = {
        "currentReplicas": 1,
        "currentMetrics": [{"type": ""}, external("a", "current", averageValue="2")],
    }
    workloads = given(hpa("quiet", cpu(50), external("a", averageValue="500m"), status=status))
    assert workloads["quiet"]["autoscalers"][0]["today"]["wanted_replicas"] == 4


@pytest.mark.parametrize(
    ("workload", "metric", "finding"),
    [
        ("capped", cpu(91), "never scale up on CPU: limits cap it at 100%"),
        ("capped", cpu(90), None),
        (
            "diluted",
            cpu(70),
            "never scale up on CPU: logs reserves 250m and is idle, so it reaches at most 66%",
        ),
        ("diluted", cpu(70, "app"), None),
        ("meshed", cpu(50), "proxy reserves 100m and is idle. The other containers run at 80%"),
        ("no-request", cpu(50), "<unknown> and cannot scale on CPU: container logs has no CPU request"),
        ("no-request", cpu(50, "app"), None),
    ],
)
def test_findings(given, workload, metric, finding):
    (autoscaler,) = given(hpa(workload, metric))[workload]["autoscalers"]
    assert [finding in each["text"] for each in autoscaler["findings"]] == ([True] if finding else [])


@pytest.mark.parametrize(
    ("obstacle", "refused"),
    [
        (limit_range(max={"cpu": "900m"}), {"db", "shared"}),
        (limit_range(maxLimitRequestRatio={"cpu": "2"}), {"web", "shared"}),
        (limit_range(type="Pod", max={"cpu": "100m"}), {"web", "shared", "db", "capped"}),
        (quota("limits.cpu", "10", "9650m"), {"web", "db"}),
        (quota("requests.cpu", "10", "9900m"), {"web", "db"}),
        (vpa("web"), {"web"}),
        (vpa("web", updatePolicy={"updateMode": "Off"}), set()),
        (vpa("web", resourcePolicy={"containerPolicies": [{"containerName": "*", "mode": "Off"}]}), set()),
    ],
)
def test_obstacles(given, obstacle, refused):
    workloads = given(obstacle)
    kinds = {name: {each["kind"] for each in workloads[name]["obstacles"]} for name in STALLED}
    assert {name for name in STALLED if obstacle["kind"] in kinds[name]} == refused


def test_a_malformed_object_or_a_refusal_costs_only_its_part(report, api_server):
    api_server.others = [hpa("web", {"type": "Novel"}), hpa("quiet", cpu(50))]
    api_server.refusals["limitranges"] = 403
    document = report("--kubeconfig", api_server.kubeconfig)
    assert document["workloads"]["quiet"]["autoscalers"]
    assert [each.split()[0] for each in document["warnings"]] == ["HorizontalPodAutoscaler", "LimitRanges"]
    assert [document["workloads"]["web"][part] for part in ("autoscalers", "obstacles")] == [None, None]


def test_changes_that_fit_a_quota_only_one_by_one(given):
    workloads = given(quota("limits.cpu", "10", "9650m"))
    assert [name for name, each in workloads.items() if each["obstacles_together"]] == ["capped"]


@pytest.mark.parametrize("status", [403, 404])
def test_hpas_that_were_not_read_are_not_called_absent(printed, api_server, status):
    api_server.refusals["horizontalpodautoscalers"] = status
    said = printed("--selector=cluster=prod", "--kubeconfig", api_server.kubeconfig)
    assert "Not all HPAs could be read" in said
    assert "No HPA scales" not in said


@pytest.mark.parametrize("may_list_deployments", [True, False])
def test_autoscalers_of_an_operators_object(report, api_server, may_list_deployments):
    kind = "OpenTelemetryCollector"
    deployment = manifest("Deployment", "web", {}, owner=(kind, "otel"))
    api_server.others = [deployment, hpa("otel", cpu(50), kind=kind), vpa("otel", kind)]
    api_server.refusals["deployments"] = None if may_list_deployments else 403
    document = report("--kubeconfig", api_server.kubeconfig)
    web = document["workloads"]["web"]
    by_a_vpa = [each for each in web["obstacles"] if each["kind"] == "VerticalPodAutoscaler"]
    found = len(web["autoscalers"]), len(by_a_vpa), document["unmatched_autoscalers"]
    assert found == ((1, 1, []) if may_list_deployments else (0, 0, ["HPA shop/otel", "VPA shop/otel"]))


def test_a_kubeconfig_needs_one_cluster(served, api_server):
    done = throttlescope(*served.command, "--kubeconfig", api_server.kubeconfig)
    assert done.returncode == 1
    assert "--selector, such as cluster=" in done.stderr


@pytest.mark.lab
def test_with_objects_as_a_real_api_server_stores_them(printed, lab_api):
    lab_api.kubectl("create", "namespace", "odd")
    try:
        for made in (hpa("api", cpu(50)), limit_range(max={"cpu": "250m"}), quota("limits.cpu", "100m", "0")):
            made["metadata"]["namespace"] = "odd"
            lab_api.kubectl("create", "--filename=-", input=json.dumps(made))
        table = printed("--namespace=odd", "--kubeconfig", lab_api.kubeconfig)
    finally:
        lab_api.kubectl("delete", "namespace", "odd")
    said = " ".join(table.split())
    assert "odd/api 50% 1 100%: wants 2 -" in said  # the change is withheld
    assert "LimitRange odd/bounds would refuse a limit of 400m for container app" in said
    assert (
        "ResourceQuota odd/budget would refuse it: it takes 200m more of limits.cpu, and 100m is left."
        in said
    )
    assert "Warning" not in said
