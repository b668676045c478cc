"""What the panels show for the made-up cluster of shop.py. Tables go through Grafana's own code."""

import json
import re
from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest

from exporter.advice.hpa import outcome
from exporter.kube.autoscalers import Hpa
from exporter.kube.model import Container, Replica
from tests.dashboards import shop
from tests.dashboards.view import BOARDS, WORST_LIMITS, View, panels, variables
from tests.deploy import chart
from tests.support import objects
from tests.support.lab import ROOT
from tests.support.workloads import pod_of

pytestmark = pytest.mark.slow

CURVE = "Pooled curve of all replicas (latency is inferred)"
LATENCY = "Added p99 latency (inferred)"
START_UPS = "Stalled start-ups and restarts"
# Between them, the choices for a view give each of its queries something to return.
CHOICES = {
    "cluster": [{"namespace": ".+"}],
    "workload": [
        {"workload": "checkout", "kind": "Deployment"},
        {"workload": "catalogue", "kind": "Deployment"},
        {"workload": "ledger", "kind": "StatefulSet"},
        {"workload": "search", "kind": "StatefulSet"},
    ],
    "pod": [
        {"pod": shop.CHECKOUT[0], "container": "app"},
        {"pod": "mailer", "container": "send"},
        *({"pod": name, "container": "app"} for name in shop.CATALOGUE),
    ],
    "node": [{"node": "node-1"}],
}


def opened(server, make_table, name, boards=BOARDS, **chosen):
    return View(server, boards[name], {"cluster": "prod", "namespace": "shop"} | chosen, make_table, shop.END)


@pytest.fixture(scope="module")
def view(tmp_path_factory, make_table):
    with shop.shop(tmp_path_factory.mktemp("shop")) as server:
        yield partial(opened, server, make_table)


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_has_data_with_60_s_scrapes_and_the_data_sources_defaults(view, name):
    assert not set.intersection(*(view(name, **chosen).silent_queries() for chosen in CHOICES[name]))


@pytest.mark.parametrize("name", BOARDS)
def test_every_variable_offers_its_names(view, name):
    shown = view(name, **CHOICES[name][0])
    for variable in variables(shown.board).keys() - {"datasource"}:
        assert shown.chosen[variable].replace(".+", "shop") in shown.choices(variable)


@pytest.mark.parametrize("name", BOARDS)
def test_tables_have_plain_headings_no_sentence_in_a_cell_and_whole_links(view, name):
    for shown in (view(name, **chosen) for chosen in CHOICES[name]):
        for panel in (panel for panel in panels(shown.board) if panel["type"] == "table"):
            for row in shown.make_table(shown.with_results(panel)):
                for heading, cell in row.items():
                    assert heading[0].isupper()
                    assert not {"_", "#"} & set(heading)
                    assert cell["text"] != panel["fieldConfig"]["defaults"]["noValue"]
                    assert "$" not in (cell["link"] or "")


def cells(table):
    return {name: " | ".join(row.values()) for name, row in table.items()}


def test_the_cluster_has_one_row_for_each_limit(view):
    cluster = view("cluster", namespace=".+")
    rows = cluster.table(WORST_LIMITS, "Workload", part="text")
    assert " | ".join(rows["checkout"]) == (
        "Namespace | Workload | Kind | Container | Time lost | Stalled | Added p99 | Usage | Quota"
        " | Recommended | Advice | Cause"
    )
    assert {name: row.removeprefix(f"shop | {name} | ") for name, row in cells(rows).items()} == {
        "ledger": "StatefulSet | app | 0.90 s/s | 90.0% | – | 100 m | 100 m | 200 m | at_least | saturated",
        "checkout": "Deployment | app | 0.50 s/s | 30.0% | 700 ms | 250 m | 500 m | 1100 m | estimate"
        " | parallel_bursts",
        "mailer": "Pod | (whole pod) | 0.45 s/s | 35.0% | 400 ms | 100 m | 200 m | 390 m | estimate"
        " | shared_limit",
        "scanner": "Pod | (whole pod) | 0.05 s/s | 5.0% | – | 100 m | 200 m | – | – | –",
    }
    assert cluster.number("Stalled over 10%") == 3
    assert cluster.number("Time lost") == pytest.approx(1.9)


def test_the_clusters_other_tables(view):
    table = partial(view("cluster", namespace=".+").table, part="text")
    assert cells(table("Limits that the kernel does not enforce", "Workload")) == {
        "007": "tools | 007 | Pod | app | 5 m | 10 m | 2 m"
    }
    assert cells(table("Waiting for a CPU", "Workload")) == {
        "007": "tools | 007 | Pod | app | 35.0% | 2 m | 5 m"
    }
    above = table("Furthest above their request", "Workload", "Container")
    assert {name: row["Above request"] for name, row in above.items()} == {
        "search/app": "600 m",
        "mailer/render": "25 m",
        "mailer/send": "25 m",
    }
    assert cells(table("Nodes", "Node"))["node-1"] == "node-1 | 90.0% | 35.0% | 150.0% | 4.00 cores"
    point = table("Stall against use of the limit", "Workload", "Container", part="value")["checkout/app"]
    assert (point["Use of the limit"], point["Stalled"]) == pytest.approx((0.5, 0.3))


@pytest.mark.parametrize(
    ("name", "title", "column", "row", "leads_to", "expected"),
    [
        ("cluster", WORST_LIMITS, "Workload", "ledger", "workload", "shop ledger StatefulSet"),
        (
            "cluster",
            "Limits that the kernel does not enforce",
            "Workload",
            "007",
            "workload",
            "tools 007 Pod",
        ),
        ("cluster", "Nodes", "Node", "node-2", "node", "node-2"),
        ("workload", "Replicas", "Pod", shop.CHECKOUT[1], "pod", f"shop {shop.CHECKOUT[1]}"),
        ("pod", "Pod", "Workload", "checkout", "workload", "shop checkout Deployment"),
    ],
)
def test_links_lead_to_their_row(view, name, title, column, row, leads_to, expected):
    link = urlsplit(view(name, **CHOICES[name][0]).table(title, column, part="link")[row][column])
    chosen = {key.removeprefix("var-"): value for key, (value,) in parse_qs(link.query).items()}
    assert link.path == f"/d/throttlescope-{leads_to}"
    assert (chosen["datasource"], chosen["cluster"], chosen["from"]) == ("prometheus", "prod", "now-1h")
    assert [chosen[key] for key in variables(BOARDS[leads_to]) if key in chosen][2:] == expected.split()


def test_replicas_and_their_latency(view):
    checkout = view("workload", workload="checkout", kind="Deployment")
    assert sorted(cells(checkout.table("Replicas", "Pod", part="text")).values()) == [
        f"{shop.CHECKOUT[1]} | app | node-2 | 20.0% | 217 m | 250 m | 500 m | parallel_bursts",
        f"{shop.CHECKOUT[0]} | app | node-1 | 30.0% | 250 m | 250 m | 500 m | parallel_bursts",
    ]
    assert checkout.lines(LATENCY) == {"app at its limit": 0.7, "app at the recommended limit": 0.02}
    assert view("pod", pod="mailer").lines(LATENCY)["(whole pod) at its limit"] == 0.4


@pytest.mark.parametrize(
    ("workload", "kind", "container", "pods"),
    [
        ("checkout", "Deployment", "app", shop.CHECKOUT),
        ("mailer", "Pod", "(whole pod)", ["mailer"]),
    ],
)
def test_the_pooled_curve_is_pythons(view, workload, kind, container, pods):
    first, *others = (shop.EVIDENCE[pod] for pod in pods)
    curve = sum(others, first).curve()
    rows = view("workload", workload=workload, kind=kind).table(CURVE, "Container", "Factor")
    assert [*rows] == [f"{container}/× {factor}" for factor in (1, 1.25, 1.5, 2, 3, 4)]
    # Between its points, Python interpolates.
    points = {round(1000 * point.limit_cores): point for point in curve.points}
    compared = [(row, points[row["Limit"]]) for row in rows.values() if row["Limit"] in points]
    assert len(compared) >= 2
    for row, predicted in compared:
        assert row["Stalled"] == pytest.approx(predicted.stall_ratio)
        assert row["Added mean"] == pytest.approx(predicted.added_latency_mean_seconds, abs=0.001)


def test_nothing_is_promised_for_a_saturated_container(view):
    assert shop.EVIDENCE["ledger-0"].curve().saturated
    rows = view("workload", workload="ledger", kind="StatefulSet").table(CURVE, "Factor", part="text")
    assert cells(rows) == {"× 1": "app | × 1 | 100 m | 50.0% | – | saturated"}


def test_start_ups_and_restarts(view):
    catalogue = view("workload", workload="catalogue", kind="Deployment")
    looping, starting = shop.CATALOGUE
    assert cells(catalogue.table(START_UPS, "Pod", part="text")) == {
        looping: f"{looping} | app | 9 | 95 s | 71 s | –",
        starting: f"{starting} | app | – | – | – | starting",
    }
    assert not view("workload", workload="checkout", kind="Deployment").table(START_UPS)


def test_a_marker_shows_where_a_limit_changed_and_not_where_a_pod_began_or_restarted(view):
    changed = [(18, "The CPU limit of app changed. New quota, in cores: 0.5")]
    assert view("workload", workload="checkout", kind="Deployment").markers() == changed
    assert view("workload", workload="search", kind="StatefulSet").markers() == [
        (29, "The CPU limit of istio-proxy changed. New quota, in cores: no limit")
    ]
    assert view("workload", workload="catalogue", kind="Deployment").markers() == []
    assert view("pod", pod=shop.CHECKOUT[0]).markers() == []


@pytest.mark.parametrize(
    ("workload", "kind", "pods"),
    [
        ("checkout", "Deployment", [{"app": (0.25, 0.25)}, {"app": (0.15 + 0.2 / 3, 0.25)}]),
        ("mailer", "Pod", [{"render": (0.05, 0.025), "send": (0.05, 0.025)}]),
        ("search", "StatefulSet", [{"app": (0.6, None), "istio-proxy": (0.05, 0.1)}]),
    ],
)
def test_the_autoscalers_percentage_is_pythons(view, workload, kind, pods):
    def as_seen(containers):
        usage, requests = ({name: pair[index] for name, pair in containers.items()} for index in (0, 1))
        pod = pod_of(*(Container(name, request_cores=cores) for name, cores in requests.items()))
        return Replica("", None, pod, "ready", usage)

    shown = view("workload", workload=workload, kind=kind).number("CPU utilisation")
    percent = None if shown is None else int(round(100 * shown, 6))
    hpa = Hpa.model_validate(objects.hpa(workload, objects.cpu(50)))
    assert percent == outcome(hpa, [*map(as_seen, pods)], {}).percent


def test_a_pod_and_its_node(view):
    mailer = view("pod", pod="mailer", container="send")
    assert cells(mailer.table("Pod", "Workload", part="text")) == {
        "mailer": "mailer | Pod | node-1 | Burstable | on | 50 m | 200 m | 390 m"
    }
    settings = mailer.table("Containers, and where their settings came from", "Container", part="text")
    assert cells(settings)["send"] == (
        "send | app | container | container | 25 m | 150 m | 150 m | shared_limit | – | estimate"
    )
    bars = mailer.table("Predicted stall at other limits", "Limit factor")
    assert [(name, row["Predicted stall"]) for name, row in bars.items()][::3] == [("1", 0.3), ("4", 0)]

    node = view("node", node="node-1")
    assert node.number("Reserved by sidecars") == node.number("Reserved by defaults") == 0.1
    containers = cells(node.table("Containers", "Pod", "Container", part="text"))
    assert containers["search-0/istio-proxy"] == (
        "shop | search-0 | istio-proxy | 0.0% | 0.0% | 50 m | 100 m | limitrange | sidecar | – | –"
    )
    search = view("workload", workload="search", kind="StatefulSet")
    assert [*search.table("Containers without a request", "Container")] == ["app"]


def test_an_agent_of_version_0_1_under_another_cluster_label(tmp_path, make_table):
    values = {"clusterLabel": "cluster_id", "dashboards": {"enabled": True}}
    texts = [text for each in chart.render(values)["ConfigMap"] for text in each["data"].values()]
    boards = {board["uid"].split("-")[1]: board for board in map(json.loads, texts)}
    released = "|".join(json.loads((ROOT / "tests/released/d06a877/metrics.json").read_text()))

    def as_released(line):
        return (
            line.replace('cluster="', 'cluster_id="') if re.match(f"throttlescope_({released})", line) else ""
        )

    with shop.shop(tmp_path, as_released, chart.rules(values)) as server:
        view = partial(opened, server, make_table, boards=boards)
        assert view("node").choices("cluster") == {"prod"}
        assert not view("node", node="node-1").silent_queries()
        assert view("cluster", cluster="other").table(WORST_LIMITS) == {}
        mailer = view("cluster").table(WORST_LIMITS, "Workload")["mailer"]
        assert (mailer["Recommended"], mailer["Quota"], mailer.get("Added p99")) == (390, 200, None)
        silent = view("workload", workload="checkout", kind="Deployment").silent_queries()
        assert {title for title, _ in silent} == {
            CURVE,
            LATENCY,
            START_UPS,
            "Restarts",
            "Containers without a request",
        }
