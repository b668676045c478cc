"""`kubectl throttlescope explain` and `top`, answered by the agents."""

import json
import socket
import ssl

import pytest
import trustme

from exporter.sources.cluster.from_agents import AT_ONCE
from tests.support.cluster import agent_pod, deployment
from tests.support.plugin import STALLED_LIMIT
from tests.support.pods import container
from tests.support.schemas import valid

APP, LOG = container("app", "100m", STALLED_LIMIT), container("log", "10m", "500m")
NODES = ("node-a", "node-b")
NO_ANSWER = "The samples do not show how low its limit could be"


@pytest.fixture(autouse=True)
def _workloads(cluster, agents):
    cluster.put(
        *deployment("web", APP, LOG, replicas=2, nodes=NODES),
        *deployment("calm", LOG),
        *deployment("ledger", APP, namespace="pay"),
    )
    agents["node-a"].scales["web-7d9f-0"] = 0.5


def test_the_worst_replica_gives_the_evidence_and_the_one_fix(kubectl_throttlescope):
    done = kubectl_throttlescope("explain", "deploy/web", "-o", "json")
    document = done.document
    valid("explain", document)
    assert (document["source"], document["target"], document["node"]) == (
        "agents",
        "shop/web-7d9f-1/app",
        "node-b",
    )
    assert [(each["pod"], each["container"]) for each in document["replicas"]] == [
        ("web-7d9f-1", "app"),
        ("web-7d9f-0", "app"),
    ]
    resize, patch = done.commands
    assert resize.startswith("kubectl -n shop patch pod web-7d9f-1 --subresource=resize")
    assert patch.startswith("kubectl -n shop patch deployment/web ")


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        (["explain", "web-7d9f-0"], "shop/web-7d9f-0/app"),
        (["explain", "deployment", "web", "-c", "log"], "shop/web-7d9f-0/log"),
        (["explain", "-l", "app in (web,calm)"], "shop/web-7d9f-1/app"),
        (["-n", "pay", "--context=test", "explain", "deploy/ledger"], "pay/ledger-7d9f-0/app"),
        (["explain", "-A", "-l", "app=ledger"], "pay/ledger-7d9f-0/app"),
    ],
)
def test_kubectls_habits(kubectl_throttlescope, arguments, target):
    assert kubectl_throttlescope(*arguments, "-ojson").document["target"] == target


def test_the_printed_commands_reach_the_cluster_that_was_asked(cluster, kubectl_throttlescope):
    done = kubectl_throttlescope(
        "explain", "web", "--context", "test", "--kubeconfig", cluster.kubeconfig, "--json"
    )
    prefix = f"kubectl --context test --kubeconfig {cluster.kubeconfig} -n shop "
    assert [command.startswith(prefix) for command in done.commands] == [True, True]


def test_the_terminal_shows_the_replicas_and_what_was_not_checked(kubectl_throttlescope):
    text = " ".join(kubectl_throttlescope("explain", "deploy/web").out.split())
    assert text.index("web-7d9f-1 30%") < text.index("web-7d9f-0 15%") < text.index("Raise the limit")
    assert "Free capacity on the nodes was not checked" in text


def test_no_all_clear_while_a_replica_is_unknown(cluster, kubectl_throttlescope):
    assert kubectl_throttlescope("explain", "calm", "--json").document["action"] == "none"
    cluster.put(*deployment("calm", LOG, replicas=2, nodes=("node-a", "node-c")))
    document = kubectl_throttlescope("explain", "calm", "--json").document
    assert document["action"] == "measure"
    assert document["unanswered"] == [
        {"node": "node-c", "pods": ["calm-7d9f-1"], "reason": "No agent runs on node node-c."}
    ]


def test_commands_from_an_agent_are_never_passed_on(agents, kubectl_throttlescope):
    """The first release's agent sends no typed change either."""

    def as_released(document):
        del document["status"], document["action"], document["advice"], document["fix"]["changes"]
        document["fix"]["commands"] = [{"purpose": "Trust me", "command": "echo unchecked"}]
        return document

    expected = kubectl_throttlescope("explain", "web", "--json").commands
    agents["node-b"].rewrite = as_released
    assert kubectl_throttlescope("explain", "web", "--json").commands == expected


@pytest.fixture
def sampling(agents, monkeypatch):
    """Has each request add five seconds of samples, which give a recommendation from `needed` seconds on."""
    monkeypatch.setattr("exporter.sources.cluster.from_agents.POLL_SECONDS", 0)
    asked = agents["node-a"].asked_to_sample

    def until(needed, **fields):
        def rewrite(document):
            seconds = 5 * len(asked)
            advice = {"recommendation": "estimate", "recommended_limit_cores": 0.5}
            return document | fields | {"sampled_seconds": seconds} | (advice if seconds >= needed else {})

        agents["node-a"].rewrite = rewrite
        return asked

    return until


@pytest.mark.parametrize("needed", [10, 25], ids=["even", "uneven"])
def test_a_healthy_container_is_sampled_on_request_until_it_has_advice(
    sampling, kubectl_throttlescope, needed
):
    asked = sampling(needed)
    assert kubectl_throttlescope("explain", "calm", "--json").document["sampled_seconds"] == 0
    done = kubectl_throttlescope("explain", "calm", "--sample", "--json")
    assert (done.document["sampled_seconds"], set(asked)) == (needed, {"shop/calm-7d9f-0/log"})
    assert done.err.count("Sampling") == 1
    assert NO_ANSWER not in done.out


def test_a_limit_to_try_needs_no_recommendation(sampling, kubectl_throttlescope):
    sampling(25)
    assert kubectl_throttlescope("explain", "calm", "--what-if=1", "--json").document["sampled_seconds"] == 10


def test_an_idle_container_is_not_waited_for_and_gets_a_reason(sampling, kubectl_throttlescope):
    sampling(1000, usage_cores=0)
    document = kubectl_throttlescope("explain", "calm", "--sample", "--json").document
    assert document["sampled_seconds"] == 10
    assert any(NO_ANSWER in each for each in document["warnings"])


def test_an_agent_whose_probe_says_https_is_asked_over_tls(cluster, agents, kubectl_throttlescope):
    tls, secure = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), agent_pod("node-a")
    trustme.CA().issue_cert("agent.invalid").configure_cert(tls)
    agents["node-a"].tls = tls
    secure["spec"]["containers"][0]["readinessProbe"] = {"httpGet": {"port": "metrics", "scheme": "HTTPS"}}
    cluster.put(secure)
    assert kubectl_throttlescope("explain", "calm", "--json").document["source"] == "agents"


def test_a_missing_agent(cluster, kubectl_throttlescope):
    cluster.put(*deployment("far", APP, nodes=["node-c"]))
    assert "No agent runs on node node-c" in kubectl_throttlescope("explain", "far").failure
    cluster.put(agent_pod("node-c", status={"phase": "Pending"}))
    assert "The agent on node node-c is not running" in kubectl_throttlescope("explain", "far").failure


def test_a_pod_that_is_not_running(cluster, kubectl_throttlescope):
    waiting = [{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]
    cluster.put(*deployment("new", APP, status={"phase": "Pending", "containerStatuses": waiting}))
    assert (
        "Pod new-7d9f-0 is not running (ImagePullBackOff)" in kubectl_throttlescope("explain", "new").failure
    )


def test_a_crash_loop_is_explained_if_the_agent_saw_it_stalled(cluster, kubectl_throttlescope):
    looping = {"name": "app", "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    for name, limit in (("stalled", STALLED_LIMIT), ("broken", "1")):
        cluster.put(
            *deployment(name, container("app", "100m", limit), status={"containerStatuses": [looping]})
        )
    assert kubectl_throttlescope("explain", "stalled", "--json").commands
    assert "is not running (CrashLoopBackOff)" in kubectl_throttlescope("explain", "broken").failure


def test_an_unknown_workload_or_container(kubectl_throttlescope):
    assert "Perhaps you mean deployment/web" in kubectl_throttlescope("explain", "deploy/wen").failure
    assert "Choose one of: app, log" in kubectl_throttlescope("explain", "web", "-c", "ap").failure


def test_a_refused_forward_and_a_closed_port(cluster, kubectl_throttlescope):
    cluster.ports["agent-node-a"] = 500
    refused = kubectl_throttlescope("explain", "calm").failure
    assert "port-forward to the agent on node node-a was refused: error dialing backend" in refused
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster.ports["agent-node-a"] = closed.getsockname()[1]
        silent = kubectl_throttlescope("explain", "calm").failure
    assert "No answer came from the agent on node node-a: connection refused" in silent


def test_the_right_that_is_missing_is_named(cluster, kubectl_throttlescope):
    cluster.allows = lambda resource, _: resource != "pods/portforward"
    assert "on pods/portforward in namespace throttlescope" in kubectl_throttlescope("explain", "web").failure
    cluster.allows = lambda _, namespace: namespace == "shop"
    assert "`list` on pods in the agents' namespace" in kubectl_throttlescope("explain", "web").failure


def test_an_account_for_one_namespace_sees_no_other(cluster, kubectl_throttlescope):
    cluster.allows = lambda _, namespace: namespace in ("shop", "throttlescope")
    listing = kubectl_throttlescope("top", "-o", "json").document
    valid("cluster-containers", listing)
    assert {each["namespace"] for each in listing["containers"]} == {"shop"}
    assert (
        "`list` on pods in namespace pay" in kubectl_throttlescope("explain", "ledger", "-n", "pay").failure
    )
    assert "`list` on pods in all namespaces" in kubectl_throttlescope("top", "-A").failure


def test_top_names_every_node_that_did_not_answer(cluster, kubectl_throttlescope):
    cluster.put({"kind": "Node", "metadata": {"name": "bare"}})
    for number in range(2 * AT_ONCE):
        cluster.put(agent_pod(f"broken-{number}"))
        cluster.ports[f"agent-broken-{number}"] = 500
    done = kubectl_throttlescope("top", "-A", "--rows", "2")
    assert [line.split()[0] for line in done.out.splitlines()] == [
        "CONTAINER",
        "pay/ledger-7d9f-0/app",
        "shop/web-7d9f-1/app",
    ]
    assert all(name in done.err for name in ("node bare", *(f"broken-{n}" for n in range(2 * AT_ONCE))))
    assert "more are not shown, 1 of them losing time" in done.err
    assert len(json.loads(kubectl_throttlescope("top", "-A", "--json").out)["unanswered"]) == 2 * AT_ONCE + 1


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["web", "-l", "app=web"],
        ["shop/web/app"],
        ["web", "-A"],
        ["web", "--at", "5m", "--watch"],
        ["web", "-n", "../x"],
    ],
)
def test_a_question_that_makes_no_sense_asks_nobody(cluster, kubectl_throttlescope, arguments):
    assert kubectl_throttlescope("explain", *arguments).status == 2
    assert not cluster.requests
