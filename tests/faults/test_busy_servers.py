"""A passing refusal by Prometheus or the API server is tried again, within a bounded wait."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from exporter.cli.plugin import completion
from exporter.errors import UserError
from exporter.history import prometheus
from exporter.history.prometheus import Prometheus, TooLargeError
from exporter.httpclient import Credentials
from exporter.kube.client import Api, ApiError
from exporter.kube.forward import Forward
from exporter.kube.watch import PodWatch

PODS = "/api/v1/pods"
ONE = {"status": "success", "data": {"result": [{"metric": {}, "value": [0, "1"]}]}}
HANG_UP, SILENCE = "hang up", "silence"


def error(text):
    return {"status": "error", "error": text}


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Noted, and not waited for."""
    noted, sleep, test = [], time.sleep, threading.current_thread()
    monkeypatch.setattr(
        time,
        "sleep",
        lambda seconds: (noted.append if threading.current_thread() is test else sleep)(seconds),
    )
    return noted


class _Store(BaseHTTPRequestHandler):
    def do_GET(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, form))
        answer = self.server.refusals.pop(0) if self.server.refusals else (200, {}, ONE)
        if answer == SILENCE:
            self.rfile.read()
        elif answer != HANG_UP:
            status, headers, body = answer
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET


@pytest.fixture
def store():
    with HTTPServer(("127.0.0.1", 0), _Store) as server:
        server.refusals, server.requests = [], []
        url = f"http://127.0.0.1:{server.server_port}"
        server.query = lambda expression="up": Prometheus(url, Credentials(), at=0).query(expression)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("expression", ["up", "up or " * 500 + "up"], ids=["GET", "POST"])
@pytest.mark.parametrize(
    "refusal",
    [
        (429, {}, "too many outstanding requests"),
        (429, {}, error("the tenant exceeded the request rate limit")),
        (502, {}, ""),
        (503, {}, "Service Unavailable"),
        (503, {"Retry-After": "soon"}, error("TSDB not ready")),
        HANG_UP,
    ],
)
def test_a_query_is_sent_again(store, refusal, expression):
    store.refusals = [refusal]
    assert store.query(expression) == [({}, 1)]
    first, second = store.requests
    assert first == second


def test_prometheus_is_given_the_time_that_it_asks_for(store, waits):
    store.refusals = [(429, {"Retry-After": "7"}, ""), (503, {"Retry-After": "3"}, "")]
    assert store.query() == [({}, 1)]
    assert waits == [7, 3]


@pytest.mark.parametrize("body", ["", error("rate limit exceeded")])
@pytest.mark.parametrize("wait", ["3600", formatdate(4e9, usegmt=True), "9" * 30])
def test_a_long_wait_is_an_error_at_once(store, waits, wait, body):
    store.refusals = [(429, {"Retry-After": wait}, body)]
    with pytest.raises(UserError, match=r"answered 429.* asks for a wait of \d+ s\. Try again") as refusal:
        store.query()
    assert (type(refusal.value), waits, len(store.requests)) == (UserError, [], 1)


@pytest.mark.parametrize(("headers", "waited"), [({}, [1, 2, 4]), ({"Retry-After": "12"}, [12, 12])])
def test_the_waits_of_one_query_are_bounded(store, waits, headers, waited):
    store.refusals = [(503, headers, "")] * 50
    with pytest.raises(UserError, match=r"answered 503.*Try again later"):
        store.query()
    assert waits == waited


def test_a_server_that_always_hangs_up_is_asked_twice(store):
    store.refusals = [HANG_UP] * 50
    with pytest.raises(UserError, match=r"Cannot reach Prometheus.*ProtocolError"):
        store.query()
    assert len(store.requests) == 2


@pytest.mark.parametrize(
    "refusal",
    [
        (503, {}, error("query timed out in expression evaluation")),
        (422, {}, error("query processing would load too many samples into memory")),
        (429, {"Retry-After": "1"}, error("the query exceeded the maximum number of series")),
        SILENCE,
    ],
)
def test_a_query_that_is_too_large_is_left_to_be_split(store, refusal, monkeypatch):
    if refusal == SILENCE:
        monkeypatch.setattr(prometheus, "_READ_SECONDS", 0.05)
    store.refusals = [refusal]
    with pytest.raises(TooLargeError):
        store.query()


@pytest.mark.parametrize("status", [302, 400, 413, 500, 504])
def test_a_refusal_that_would_last_is_not_tried_again(store, status):
    store.refusals = [(status, {"Location": "/elsewhere"}, "")]
    with pytest.raises(UserError, match=f"answered {status}"):
        store.query()
    assert len(store.requests) == 1


@pytest.mark.parametrize("status", [429, 500, 503, 504])
def test_the_api_server_is_given_the_time_that_it_asks_for(cluster, waits, status):
    cluster.refusals = [(status, {"Retry-After": "2"})]
    assert Api(str(cluster.kubeconfig)).get(PODS)["items"] == []
    assert waits == [2]


def test_a_long_wait_for_the_api_server_is_an_error_at_once(cluster, waits):
    cluster.refusals = [(429, {"Retry-After": "3600"})]
    with pytest.raises(ApiError, match=r"answered 429 .* asks for a wait of 3600 s") as refusal:
        Api(str(cluster.kubeconfig)).get(PODS)
    assert (refusal.value.remedy, waits) == ("Try again later", [])


def test_a_redirect_by_the_api_server_is_not_followed(cluster):
    cluster.refusals = [(302, {"Location": PODS})]
    with pytest.raises(ApiError, match="answered 302"):
        Api(str(cluster.kubeconfig)).get(PODS)


def test_a_command_that_lists_its_nodes_pods_once_tries_again(cluster):
    cluster.refusals = [(503, {})]
    pods = PodWatch(Api(str(cluster.kubeconfig)), "node-a", (), lambda _: None)
    pods.list_once()
    assert pods.inventory().listed


def test_a_port_forward_is_asked_for_again(cluster, store, waits):
    cluster.ports["web"] = store.server_port
    cluster.refusals = [(429, {"Retry-After": "2"}), (503, {})]
    with Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80) as forward:
        assert Prometheus(f"http://127.0.0.1:{forward.port}", Credentials(), at=0).query("up") == [({}, 1)]
    assert waits == [2, 1]


def test_a_port_forward_that_stays_refused_is_an_error(cluster, waits):
    cluster.ports["web"] = 503
    with (
        pytest.raises(ApiError, match="error dialing backend"),
        Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80),
    ):
        pass
    assert waits == [1, 2, 4]


def test_completion_does_not_wait(cluster, waits):
    cluster.refusals = [(429, {"Retry-After": "20"})]
    context = SimpleNamespace(params={"kubeconfig": str(cluster.kubeconfig)})
    assert (completion.namespaces(context, None, ""), len(cluster.requests), waits) == ([], 1, [])
