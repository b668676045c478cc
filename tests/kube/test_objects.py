"""Autoscalers, policies and owners, and the difference between none and unread."""

import pytest

from exporter.kube.autoscalers import Hpa
from exporter.kube.client import Api
from exporter.kube.cluster import Cluster
from exporter.kube.kinds import HPA, VPA, WorkloadName
from exporter.kube.manifests import parse_manifest
from exporter.kube.placement import Placement
from exporter.kube.quotas import ResourceQuota
from tests.support.objects import cpu, external, hpa, limit_range, manifest, quota, vpa


def read(server, namespace=None):
    return Cluster(Api(str(server.kubeconfig)), namespace)


def test_readings_are_matched_by_their_selectors():
    readings = [
        {"type": ""},
        external("b", "current", averageValue="150"),
        external("a", "current", averageValue="5"),
    ]
    metrics = [cpu(50), external("a", averageValue="50"), external("b", averageValue="50")]
    parsed = Hpa.model_validate(hpa("web", *metrics, status={"currentMetrics": readings}))
    assert [(each.target, each.current) for each in parsed.metrics] == [
        (50, None),
        (50_000, 5000),
        (50_000, 150_000),
    ]


def test_an_hpa_without_metrics_aims_at_80_percent():
    (metric,) = Hpa.model_validate(hpa("web")).metrics
    assert (metric.is_cpu_percent, metric.target) == (True, 80)


def test_autoscalers_are_matched_through_a_workloads_owner(cluster):
    kind = "OpenTelemetryCollector"
    cluster.put(manifest("Deployment", "otel-collector", {}, owner=(kind, "otel")))
    cluster.put(hpa("otel", cpu(50), kind=kind), vpa("otel", kind), hpa("other", cpu(50)))
    around = read(cluster).around(WorkloadName("", "shop", "otel-collector", "Deployment"))
    assert [each.name for each in (*around.hpas, *around.vpas)] == ["otel", "otel"]


def test_a_cpu_metric_leads_to_its_keda_trigger(cluster):
    triggers = [{"type": "cron"}, {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}]
    cluster.put(manifest("ScaledObject", "scaler", {"triggers": triggers}))
    cluster.put(hpa("web", cpu(60), external("a", value="1"), owner=("ScaledObject", "scaler")))
    around = read(cluster).around(WorkloadName("", "shop", "web", "Deployment"))
    (found,) = around.hpas
    assert [around.scaled_objects[found.scaled_object].trigger_index(each) for each in found.metrics] == [
        1,
        None,
    ]


@pytest.mark.parametrize(("status", "reason"), [(403, "grant `list`"), (404, "does not serve")])
def test_refused_hpas_are_unread(api_server, status, reason):
    api_server.refusals["horizontalpodautoscalers"] = status
    objects = read(api_server, "shop")
    assert objects.around(WorkloadName("", "shop", "web", "Deployment")).unread == {HPA}
    (warning,) = objects.warnings
    assert reason in warning
    assert "--namespace" not in warning


@pytest.mark.parametrize(("discovery", "unread"), [(404, set()), (None, {VPA})])
def test_a_refusal_of_vpas_matters_only_where_they_are_installed(api_server, discovery, unread):
    api_server.refusals |= {"verticalpodautoscalers": 403, "v1": discovery}
    objects = read(api_server, "shop")
    assert (objects.unread, len(objects.warnings)) == (unread, len(unread))


def test_live_objects_fall_back_to_the_chosen_namespace(cluster):
    cluster.put(*(manifest("Deployment", "web", {}, namespace=each) for each in ("shop", "bank")))
    cluster.allows = lambda resource, namespace: resource != "deployments" or namespace == "shop"
    objects = read(cluster, "shop")
    assert [each.name.namespace for each in objects.live_objects(["Deployment", "StatefulSet"])] == ["shop"]
    assert objects.hidden_elsewhere == ["Deployment"]


def test_one_bad_object_costs_no_other(cluster):
    cluster.put(hpa("odd", {"type": "Novel"}), hpa("zero", cpu(0)), hpa("web", cpu(50)))
    cluster.put(limit_range(max={"cpu": "much"}))
    objects = read(cluster)
    assert [each.name for each in objects.hpas["shop"]] == ["web"]
    assert [warning.split()[1] for warning in objects.warnings] == ["shop/odd", "shop/zero", "shop/bounds"]
    assert objects.around(WorkloadName("", "shop", "web", "Deployment")).unread == {HPA, "LimitRange"}
    assert not objects.around(WorkloadName("", "bank", "web", "Deployment")).unread


@pytest.mark.parametrize(
    ("scopes", "pod", "covered"),
    [
        ({}, None, True),
        ({"scopes": ["BestEffort"]}, None, False),
        ({"scopes": ["Terminating"]}, None, None),
        ({"scopes": ["NotTerminating"]}, {}, True),
        *(
            (
                {
                    "scopeSelector": {
                        "matchExpressions": [
                            {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
                        ]
                    }
                },
                pod,
                covered,
            )
            for pod, covered in [
                ({"priorityClassName": "high"}, True),
                ({"priorityClassName": "low"}, False),
                ({}, None),
                ({"priority": 0}, False),
            ]
        ),
    ],
)
def test_a_quotas_scopes(scopes, pod, covered):
    placement = None if pod is None else Placement.model_validate(pod)
    assert ResourceQuota.model_validate(quota("cpu", "1", "0", **scopes)).covers(placement) is covered


@pytest.mark.parametrize(
    ("strategy", "replicas", "needed"),
    [
        ({}, 3, True),
        ({}, 4, False),
        ({"type": "Recreate"}, 1, False),
        ({"rollingUpdate": {"maxUnavailable": 0}}, 9, True),
    ],
)
def test_which_rollouts_need_room_for_one_more_pod(strategy, replicas, needed):
    workload = parse_manifest("Deployment", manifest("Deployment", "web", {"strategy": strategy}))
    assert workload.extra_pods(replicas) == needed
