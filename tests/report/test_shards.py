"""A sharded Prometheus, of which one shard answers. It has node a, and lacks nodes b and c."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from exporter.cli.main import throttlescope
from tests.support import pods
from tests.support.agent import throttlescope as run
from tests.support.history import HOUR, History, container
from tests.support.objects import cpu, hpa, manifest
from tests.support.proxies import align_to_step, frontend

pytestmark = pytest.mark.slow

SECONDS = 3 * HOUR
NODES = {"web-0": "a", "web-1": "b", "web-2": "c", "db-0": "a", "queue-0": "b"}
# Each namespace has the same pods. In the last, kube-state-metrics is on this shard and lists them all.
SOURCES = ["agents", "cadvisor", "mixed", "listed"]
NOTE = "Prometheus has no data for 2 of its pods, which may use more than the others."


@pytest.fixture(scope="module")
def history():
    history = History(SECONDS, scrape_seconds=60)
    history.node("a", 16, 8, 1)
    for source in SOURCES:
        for name, node in NODES.items():
            workload, where = name.rpartition("-")[0], {"cluster": "prod", "namespace": source, "pod": name}
            if node == "a" and (source == "agents" or (source, workload) == ("mixed", "db")):
                labels = {"namespace": source, "workload_kind": "StatefulSet"}
                history.pod(workload, {"app": container(0.1, 1)}, name=name, labels=labels)
            if source != "agents" and (node == "a" or source == "listed"):
                app = where | {"container": "app", "node": node}
                history.add(
                    "kube_pod_owner", where | {"owner_kind": "StatefulSet", "owner_name": workload}, 1
                )
                history.add("kube_pod_status_ready", where | {"condition": "true"}, 1)
                history.add("kube_pod_container_resource_requests", app | {"resource": "cpu"}, 1)
                if node == "a":
                    history.add("container_cpu_usage_seconds_total", app | {"id": f"/{name}"}, 0.1)
    return history


@pytest.fixture
def running(history, cluster):
    """Puts pods into the API server."""

    def running(namespace, nodes, age=HOUR, **more):
        created = f"{datetime.fromtimestamp(history.end - age, UTC):%Y-%m-%dT%H:%M:%SZ}"
        for name, node in nodes.items():
            owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name.rpartition("-")[0]}
            metadata = {"creationTimestamp": created, "ownerReferences": [owner | {"controller": True}]}
            app = pods.container("app", "1")
            cluster.put(pods.pod(name, app, namespace=namespace, metadata=metadata, nodeName=node, **more))

    return running


@pytest.fixture
def ask(history, served, cluster):
    def ask(command, namespace, *options, kubeconfig=True):
        arguments = [command, "--json", *served.command[1:], "--window=3h", f"--namespace={namespace}"]
        arguments += [*options, *[f"--kubeconfig={cluster.kubeconfig}"] * kubeconfig]
        document = json.loads(CliRunner().invoke(throttlescope, arguments, catch_exceptions=False).stdout)
        return document | {"workloads": {each["workload"]: each for each in document["workloads"]}}

    return ask


def about_missing_pods(document):
    return [each for each in document["warnings"] if "no data" in each or "could not be measured" in each]


@pytest.mark.parametrize("command", ["report", "recommend"])
@pytest.mark.parametrize("source", SOURCES[:3])
def test_the_missing_pods_and_their_nodes_are_named(ask, running, command, source):
    running(source, NODES)
    assert about_missing_pods(ask(command, source)) == [
        f"Prometheus has no data for 3 pods of {source}/queue and {source}/web, on nodes b and c. "
        "Check that it scrapes every node, and that it is not one shard of several."
    ]


@pytest.mark.parametrize("source", SOURCES)
def test_a_partly_seen_workload_is_not_cut_without_a_word(ask, running, source):
    running(source, NODES)
    workloads = ask("recommend", source, "--min-history=1h")["workloads"]
    assert workloads["web"]["containers"][0]["recommended_request_cores"] < 1
    assert (NOTE in workloads["web"]["notes"], workloads["db"]["notes"]) == (True, [])


@pytest.mark.parametrize("source", SOURCES)
def test_the_gate_does_not_pass(ask, served, cluster, running, source):
    running(source, NODES)
    assert ask("report", source)["unseen_pods"] == [
        f"{source}/{name}" for name in ("queue-0", "web-1", "web-2")
    ]
    done = run(
        *served.command, f"--namespace={source}", f"--kubeconfig={cluster.kubeconfig}", "--max-stall=0.5"
    )
    assert (done.returncode, "3 pods could not be measured" in done.stderr) == (1, True)


@pytest.mark.parametrize("kubeconfig", [False, True])
def test_kube_state_metrics_tells_it_too_and_it_is_said_once(ask, running, kubeconfig):
    running("listed", NODES)
    document = ask("recommend", "listed", "--min-history=1h", kubeconfig=kubeconfig)
    assert NOTE in document["workloads"]["web"]["notes"]
    (warning,) = about_missing_pods(document)
    assert "3 pods" in warning


@pytest.mark.parametrize("source", SOURCES[:2])
@pytest.mark.parametrize(
    "counting",
    [
        hpa("web", cpu(50), kind="StatefulSet", status={"currentReplicas": 3}),
        manifest("StatefulSet", "web", {"replicas": 3}) | {"apiVersion": "apps/v1"},
    ],
)
def test_a_replica_count_tells_it_where_pods_may_not_be_listed(ask, cluster, source, counting):
    cluster.put(counting | {"metadata": {"name": "web", "namespace": source}})
    cluster.allows = lambda resource, _: resource != "pods"
    document = ask("recommend", source, "--min-history=1h")
    assert NOTE in document["workloads"]["web"]["notes"]
    (warning,) = about_missing_pods(document)
    assert warning.startswith(f"Prometheus has no data for 2 pods of {source}/web. Check")


@pytest.mark.parametrize("source", SOURCES[:3])
def test_pods_that_are_new_or_do_not_run_are_not_missed(ask, running, source):
    running(source, {"web-0": "a", "db-0": "a"})
    running(source, {"web-1": "b"}, age=60)
    running(source, {"web-2": "b"}, age=-HOUR)  # after the window
    running(source, {"web-3": None}, status={"phase": "Pending"})
    document = ask("recommend", source)
    assert (about_missing_pods(document), document["workloads"]["web"]["notes"]) == ([], [])


@pytest.mark.parametrize("selector", ["workload=db", "pod=web-0", "node=a"])
def test_nor_are_those_that_a_selector_leaves_out(ask, running, selector):
    running("agents", NODES)
    assert about_missing_pods(ask("report", "agents", f"--selector={selector}")) == []


def test_an_aligning_frontend_changes_nothing_for_either_source(ask, served):
    with frontend(served.prometheus.url, align_to_step) as url:
        assert ask("recommend", "mixed", f"--prometheus={url}") == ask("recommend", "mixed")
