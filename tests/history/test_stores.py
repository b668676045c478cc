"""The commands give the same answers from each store as from Prometheus 3, within TOLERANCE."""

import re
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from exporter.cli.main import throttlescope
from exporter.trace.reading import read_trace
from tests.day_one.shop import app, deployed, owned
from tests.support.evidence import counters_of
from tests.support.history import HOUR, History, container
from tests.support.kubelet import Counted, Kubelet
from tests.support.prometheus import Prometheus
from tests.support.stores import STORES, served_by

pytestmark = pytest.mark.slow

# Prometheus extrapolates to a range's ends. VictoriaMetrics starts from the sample before the range.
TOLERANCE = {"rel": 0.02, "abs": 0.001}
DAY = 24 * HOUR
RESTART, RESIZE, ROLLOUT = DAY - 2400, DAY - 1800, DAY - 1200
NUMBER = re.compile(r"\d+(?:\.\d+)?")
NAMED = {"workloads": "workload", "containers": "container"}


def made_up_cluster():
    """It ends over an hour ago, out of reach of VictoriaMetrics's latency offset."""
    history = History(DAY, scrape_seconds=60, end=(int(time.time()) // HOUR - 2) * HOUR + 1037)
    pod = history.pod
    counts = counters_of(read_trace(Path(__file__).parents[1] / "data/traces/web-250m.csv").samples)
    usage, stall = ({0: usual, 10 * HOUR: 2 * usual, 14 * HOUR: usual} for usual in (0.1, 0.15))
    web = container(usage, 0.1, 0.25, stall, "bursts", evidence=counts, cpus=4)
    pod("web", {"app": web})
    curve = {"1": 0.2, "1.5": 0.06, "2": 0.01, "4": 0}
    stalled = container(0.2, 0.5, 0.5, 0.2, "bursts", needs=1, curve=curve)
    pod("cart", {"app": stalled}, name="cart-aaa-1", life=[(0, RESTART - 60), (RESTART, ROLLOUT)])
    pod("cart", {"app": stalled}, name="cart-bbb-1", life=(ROLLOUT, DAY))
    pod("resized", {"app": container(0.1, 0.1, {0: 0.2, RESIZE: 0.4}, {0: 0.3, RESIZE: 0.05})})
    for job in ("one", "two"):
        pod("twice", {"app": container(0.2, 1)}, labels={"job": job})
    for start in range(120, DAY, 6 * HOUR):  # each run ends with the only scrape of a step
        run = {
            "name": f"nightly-{start}",
            "life": (start, start + 240),
            "labels": {"workload_kind": "CronJob"},
        }
        pod("nightly", {"app": container(0.8, 0.1)}, **run)
    history.node("a", 8, 3, 1)
    # Pods that no agent has seen.
    kubelet = Kubelet(history, {"cluster": "prod"}, scrapes=("kubelet", "kubernetes-cadvisor"))
    kubelet.pod(deployed("plain", app(1, 2)), {"app": Counted(0.2, throttled=0.3, restarts=(6 * HOUR,))})
    for start in range(120, DAY, 6 * HOUR):
        job = f"backup-{(history.end - DAY + start) // 60}"
        kubelet.pod(owned(f"{job}-abcde", "Job", job, app(0.1)), {"app": Counted(0.8)}, (start, start + 3600))
    history.scrape_seconds = 120
    pod("seldom", {"app": stalled}, labels={"job": "seldom", "node": "b"}, life=(100, DAY))
    return history


# Each command, and something that its answer must hold, so that the stores cannot agree on nothing.
CASES = {
    "report": (["report", "--window=1h"], {".workloads.web.containers.app.stall_ratio": 0.15}),
    "recommend": (
        ["recommend", "--window=1d"],
        {
            ".workloads.nightly.containers.app.median_usage_cores": 0.8,
            ".workloads.backup.containers.app.recommended_request_cores": 0.8,
            ".workloads.plain.containers.app.throttled_period_ratio": 0.3,
        },
    ),
    "explain from cAdvisor": (["explain", "shop/plain"], {".throttled_period_ratio": 0.3}),
    "explain from evidence": (["explain", "shop/web"], {".stall_ratio": 0.15}),
    "explain after a restart and a rollout": (
        ["explain", "shop/cart"],
        {".timeline.events.1.kind": "rollout"},
    ),
    "explain after a resize": (["explain", "shop/resized"], {".timeline.events.0.kind": "limit"}),
    "explain with scrapes two minutes apart": (["explain", "shop/seldom"], {".timeline.stall_ratios": 0.2}),
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The history's end, and the address of each store."""
    history = made_up_cluster()
    served = {store: served_by(store, history, tmp_path_factory.mktemp(store)) for store in STORES}
    with ExitStack() as stack:
        yield history.end, {store: stack.enter_context(each).url for store, each in served.items()}


def leaves(value, path=""):
    """Each value by its path, with the numbers in a sentence as values of their own."""
    field = path.rpartition(".")[2]
    if field == "stall_ratios":  # the stores put a change in different minutes of the timeline
        value = round(statistics.mean(each for each in value if each is not None), 4)
    elif isinstance(value, list) and field in NAMED:  # those that rank the same have no order
        value = {each[NAMED[field]]: each for each in value}
    elif isinstance(value, list):
        value = dict(enumerate(value))
    elif isinstance(value, str) and (numbers := NUMBER.findall(value)):
        value = {"words": NUMBER.sub("#", value), "numbers": list(map(float, numbers))}
    if isinstance(value, dict) and value:
        return {at: leaf for key, each in value.items() for at, leaf in leaves(each, f"{path}.{key}").items()}
    return {path: value}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("store", STORES[1:])
def test_the_same_answer(stores, in_process, store, case):
    (end, urls), (command, known) = stores, CASES[case]
    when = "--at" if command[0] == "explain" else "--end"
    expected, found = (
        leaves(in_process(throttlescope, *command, "--json", "--prometheus", urls[each], when, end).document)
        for each in (STORES[0], store)
    )
    assert {path: expected.get(path) for path in known} == known
    assert found == {
        path: pytest.approx(value, **TOLERANCE) if isinstance(value, float) else value
        for path, value in expected.items()
    }


@pytest.mark.parametrize(("store", "major"), [("prometheus", "3"), ("prometheus-2", "2")])
def test_each_prometheus_is_of_the_version_that_it_stands_for(stores, store, major):
    _, urls = stores
    assert Prometheus(urls[store]).api("status/buildinfo")["version"].split(".")[0] == major
