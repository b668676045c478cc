"""Workloads, agents and Prometheus are found by the names and in the places that users have."""

import pytest

from exporter.errors import UserError
from exporter.kube import discovery, lookup
from exporter.kube.client import Api
from exporter.kube.kinds import parse_reference
from tests.support.cluster import agent_pod, deployment, prometheus_service
from tests.support.pods import container, pod

WEB = ["web-7d9f-0", "web-7d9f-1"]


@pytest.fixture
def api(cluster):
    owner = {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet", "name": "cart", "controller": True}
    cluster.put(
        *deployment("web", container(), replicas=2),
        *deployment("idle", container(), replicas=0),
        *deployment("web", container(), namespace="other"),
        pod("debug", metadata={"labels": {"app": "web"}}),  # the Deployment's selector matches it too
        pod("cart-x", metadata={"ownerReferences": [owner]}),
    )
    return Api(str(cluster.kubeconfig))


def found(api, text):
    return [each.pod.name for each in lookup.pods_of(api, "shop", parse_reference(text))]


@pytest.mark.parametrize(
    "text", ["deploy/web", "Deployment/web", "deployments.apps/web", "rs/web-7d9f", "web"]
)
def test_a_workload_by_any_of_its_names(api, text):
    assert found(api, text) == WEB


@pytest.mark.parametrize(
    ("text", "name"), [("debug", "debug"), ("po/debug", "debug"), ("cloneset/cart", "cart-x")]
)
def test_a_pod_or_a_custom_kind(api, text, name):
    assert found(api, text) == [name]


def test_the_right_to_list_pods_is_enough(cluster, api):
    cluster.allows = lambda resource, _: resource == "pods"
    assert found(api, "deploy/web") == WEB


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("deploy/wbe", "There is no deployment/wbe .* shop. Perhaps you mean deployment/web"),
        ("sts/web", "There is no statefulset/web .* Perhaps you mean deployment/web"),
        ("deploy/idle", "deployment/idle has no pods"),
    ],
)
def test_what_is_not_there(api, text, message):
    with pytest.raises(UserError, match=message):
        found(api, text)


@pytest.mark.parametrize("text", ["", "deploy/", "/web", "a/b/c", "deploy/../../secrets", "web?watch=1"])
def test_a_name_cannot_change_the_request(text):
    with pytest.raises(ValueError, match="KIND/NAME"):
        parse_reference(text)


def test_agents_are_found_under_another_name_and_a_running_one_is_preferred(cluster, api):
    labels = {"app.kubernetes.io/component": "metrics"}
    cluster.put(
        agent_pod("node-a", "ops", labels),
        agent_pod("node-a", "monitoring", labels, status={"phase": "Pending"}),
        pod("node-exporter", metadata={"labels": labels}, nodeName="node-b"),
    )
    assert discovery.agents(api, None, "shop") == {"node-a": discovery.PodPort("ops", "agent-node-a", 9737)}


def test_without_rights_everywhere_the_usual_namespaces_are_searched(cluster, api):
    cluster.put(agent_pod("node-a", "monitoring"))
    cluster.allows = lambda _, namespace: namespace in ("shop", "monitoring")
    assert list(discovery.agents(api, None, "shop")) == ["node-a"]
    cluster.allows = lambda _, namespace: namespace == "shop"
    with pytest.raises(discovery.HiddenError):
        discovery.agents(api, None, "shop")


def test_prometheus_is_told_from_its_neighbours(cluster, api):
    for name in ("thanos-query", "kps-prometheus-node-exporter", "prometheus-operator", "prometheus-adapter"):
        cluster.put(*prometheus_service(name))
    cluster.put(
        *prometheus_service("kps-kube-prometheus-stack-prometheus", "ops", "--web.route-prefix=/prom/")
    )
    assert [(each.pod, each.port, each.path) for each in discovery.stores(api, "shop")] == [
        ("kps-kube-prometheus-stack-prometheus-0", 9090, "/prom"),
        ("thanos-query-0", 9090, ""),
    ]
