"""`explain` from a real Prometheus: now and in the past, on the first release's series and on today's."""

from pathlib import Path

import pytest

from exporter.cli.main import throttlescope
from exporter.trace.reading import read_trace
from tests.support import pods
from tests.support.cluster import deployment, prometheus_service
from tests.support.evidence import counters_of
from tests.support.history import History, container
from tests.support.objects import limit_range
from tests.support.plugin import stalled
from tests.support.schemas import valid

pytestmark = pytest.mark.slow

CURVE = {"1": 0.3, "1.5": 0.12, "2": 0.03, "4": 0.0}
RAISED_AT, RESTARTED_AT = 3000, 1200


def bursts(stall=0.3, needs=0.4, **more):
    return container(0.1, 0.1, 0.2, stall, "bursts", needs, curve=CURVE, cpus=4, **more)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    history = History()
    history.node("a", 4, 1, 1)
    history.pod("web", {"app": bursts(0.1, 0.3)}, name="web-7d9f-0")
    for job in ("one", "two"):  # scraped twice
        history.pod(
            "web",
            {"app": bursts(), "log": container(0.01, 0.01, 0.1)},
            name="web-7d9f-1",
            labels={"job": job},
        )

    history.pod(
        "cart", {"app": bursts()}, name="cart-aaa-1", life=[(0, RESTARTED_AT - 30), (RESTARTED_AT, RAISED_AT)]
    )
    for name in ("cart-bbb-1", "cart-bbb-2"):
        history.pod("cart", {"app": container(0.1, 0.1, 0.4)}, name=name, life=(RAISED_AT - 30, 3600))
    resized = container(
        0.1, 0.1, {0: 0.2, 3480: 0.4}, {0: 0.3, 3480: 0}, {0: "bursts", 3480: None}, {0: 0.4, 3480: None}
    )
    history.pod("db", {"app": resized}, name="db-0", labels={"workload_kind": "StatefulSet"})
    removed = container(0.1, 0.1, {0: 0.2, 3420: None}, {0: 0.3, 3420: 0}, {0: "bursts", 3420: None})
    history.pod("freed", {"app": removed}, labels={"workload_kind": "StatefulSet"})
    history.pod("wide", {"app": bursts() | {"cause": "parallel_bursts"}})
    history.pod("gone", {"app": bursts()}, life=(0, 1800))

    shared = container(0.05, None, None, 0.3, "shared_limit", quota_cores=0.2, recommendation_info="estimate")
    history.pod(
        "pair", {"a": shared, "b": shared}, quota_cores=0.2, reserved_cores=0.1, recommended_limit_cores=0.5
    )
    proxy = bursts(info={"role": "sidecar", "limit_source": "injected"})
    history.pod("meshed", {"istio-proxy": proxy})
    for name in ("prod", "test"):
        history.pod("twin", {"app": bursts()}, labels={"cluster": name})

    counts = counters_of(read_trace(Path(__file__).parents[1] / "data/traces/web-250m.csv").samples)
    history.pod("new", {"app": container(0.207, 0.1, 0.25, 0.3, "bursts", evidence=counts, cpus=4)})
    with history.served(tmp_path_factory.mktemp("past")) as server:
        yield server.url, history.end - history.seconds


@pytest.fixture
def explain(past, in_process):
    url, start = past

    def at(name, *options, second=3600):
        return in_process(
            throttlescope, "explain", name, "--prometheus", url, "--at", start + second, *options
        )

    return at


def test_the_worst_replica_on_the_first_releases_series(explain):
    done = explain("shop/web", "--json")
    document = done.document
    valid("explain", document)
    assert (document["pod"], document["container"], document["cause"]) == ("web-7d9f-1", "app", "bursts")
    assert (document["stall_ratio"], document["recommended_limit_cores"]) == (0.3, 0.4)
    assert [each["stall_ratio"] for each in document["replicas"]] == [0.3, 0.1]
    predictions = {each["limit_cores"]: each["stall_ratio"] for each in document["predictions"]}
    assert predictions == {0.2: 0.3, 0.3: 0.12, 0.4: 0.03, 0.8: 0}
    assert [each["result"] for each in document["checks"]] == ["unchecked"]
    (patch,) = done.commands
    assert patch.startswith("kubectl -n shop patch deployment/web")
    assert '"limits":{"cpu":"400m"}' in patch


def test_a_pod_or_a_container_by_name(explain):
    assert explain("shop/web-7d9f-0", "--json").document["recommended_limit_cores"] == 0.3
    assert explain("shop/web/log", "--json").document["action"] == "none"


def test_no_count_of_cpus_is_made_up(explain):
    assert "runs on several CPUs at once" in explain("shop/wide", "--json").document["evidence"][0]


def test_gauges_predict_nothing_beyond_their_points(explain):
    document = explain("shop/web", "--what-if", "50m,300m,2", "--target-latency", "50ms", "--json").document
    assert [each["limit_cores"] for each in document["predictions"]] == [0.3]
    assert (document["recommended_limit_cores"], document["latency"], document["action"]) == (
        None,
        None,
        "measure",
    )


def test_evidence_counters_give_the_traces_own_answer_for_any_target(explain):
    usual, strict = (
        explain("shop/new", "--target-delay", ratio, "--json").document for ratio in (0.05, 0.01)
    )
    assert usual["recommended_limit_cores"] == pytest.approx(stalled().recommendation.limit_cores, rel=0.1)
    assert strict["recommended_limit_cores"] > usual["recommended_limit_cores"]


def test_the_past_has_its_own_answer_and_the_timeline_marks_what_happened(explain, past):
    then, now = (explain("shop/cart", "--json", second=second).document for second in (2400, 3600))
    assert (then["pod"], then["cause"], then["recommended_limit_cores"]) == ("cart-aaa-1", "bursts", 0.4)
    assert (now["pod"], now["cause"], now["action"]) == ("cart-bbb-1", "none", "none")
    events = {each["kind"]: each["timestamp_seconds"] - past[1] for each in now["timeline"]["events"]}
    assert len(now["timeline"]["events"]) == 3
    assert events == {"restart": RESTARTED_AT, "rollout": RAISED_AT, "limit": RAISED_AT}
    assert (now["timeline"]["stall_ratios"][30], now["timeline"]["stall_ratios"][-1]) == (0.3, 0)
    text = explain("shop/cart").out
    assert all(
        line in text for line in ("limit changed from 200m to 400m", "restart in cart-aaa-1", "rollout")
    )


def test_a_stall_before_a_resize_is_not_laid_on_the_new_limit(explain):
    document = explain("shop/db", "--json").document
    assert (document["stall_ratio"], document["window_seconds"], document["fix"]) == (0, 120, None)
    freed = explain("shop/freed", "--json").document
    assert (freed["stall_ratio"], freed["limit_cores"], freed["action"]) == (0, None, "none")


def test_a_pod_level_limit_is_patched_and_an_istio_proxy_of_unknown_memory_is_not(explain):
    assert (
        '{"spec":{"resources":{"requests":{"cpu":"100m"},"limits":{"cpu":"500m"}}}}'
        in explain("shop/pair", "--json").commands[0]
    )
    assert "would drop the memory request" in explain("shop/meshed", "--json").document["advice"]


def test_what_prometheus_lacks(explain, past):
    assert f"pass --at {past[1] + 1800}" in explain("shop/gone").failure
    assert "Perhaps you mean web" in explain("shop/webb").failure
    assert "no data" in explain('shop/web"}or{a="').failure
    assert "NAMESPACE/WORKLOAD[/CONTAINER]" in explain("web").failure
    assert "holds 2 clusters, and each of them has matching pods" in explain("shop/twin").failure
    assert explain("shop/twin", "--selector", "cluster=test").status == 0


def test_a_kubeconfig_adds_the_clusters_rules(explain, cluster):
    cluster.put(limit_range(max={"cpu": "250m"}))
    done = explain("shop/web", "--kubeconfig", cluster.kubeconfig, "--json")
    assert '"limits":{"cpu":"250m"}' in done.commands[0]
    assert "LimitRange shop/bounds would refuse a limit of 400m" in done.document["fix"]["summary"]


def test_an_old_fix_is_not_printed_for_a_limit_that_has_changed_since(explain, cluster):
    cluster.put(*deployment("cart", pods.container("app", "100m", "1")))
    done = explain("shop/cart", "--kubeconfig", cluster.kubeconfig, "--json", second=2400)
    assert done.commands == []
    assert "It has changed since these figures" in done.document["advice"]


@pytest.fixture
def without_agents(past, cluster, kubectl_throttlescope):
    cluster.put(*deployment("web", pods.container("app", "100m", "200m"), replicas=2), *prometheus_service())
    cluster.ports["prometheus-operated-0"] = int(past[0].rpartition(":")[2])
    cluster.allows = lambda _, namespace: namespace in ("shop", "monitoring")
    return kubectl_throttlescope


def test_the_plugin_finds_prometheus_when_the_agents_are_out_of_reach(without_agents, past):
    done = without_agents("explain", "deploy/web", "-o", "json")
    assert (done.document["source"], done.document["pod"], len(done.commands)) == (
        "prometheus",
        "web-7d9f-1",
        2,
    )
    assert "so this comes from Prometheus" in done.document["warnings"][0]
    assert (
        without_agents("explain", "deploy/gone", "--at", past[1] + 1500, "--json").document["stall_ratio"]
        == 0.3
    )
    listing = without_agents("top", "-o", "json").document
    assert [each["target"] for each in listing["containers"][:2]] == [
        "shop/web-7d9f-1/app",
        "shop/web-7d9f-0/app",
    ]


def test_a_watch_that_starts_after_the_change_takes_the_earlier_figures_from_prometheus(
    past, cluster, agents, kubectl_throttlescope
):
    cluster.put(*deployment("cart", pods.container("app", "100m", "400m")))
    done = kubectl_throttlescope("explain", "deploy/cart", "--watch", "--prometheus", past[0])
    assert [line.split()[:3] for line in done.out.splitlines()[-3:]] == [
        ["before", "200m", "30%"],
        ["predicted", "400m", "3.0%"],
        ["after", "400m", "0%"],
    ]


@pytest.mark.parametrize("command", ["report", "recommend"])
def test_the_plugins_history_is_of_the_contexts_namespace(without_agents, command):
    document = without_agents(command, "-l", "cluster=prod", "--window", "1h", "-o", "json").document
    assert "web" in {each["workload"] for each in document["workloads"]}
    assert "namespace pay" in without_agents(command, "-n", "pay").failure
