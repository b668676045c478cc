import asyncio
import select
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock, Mock

import pytest

from exporter.web.app import App, Response
from exporter.web.clients import MOST_UNSENT_BYTES, Client, Clients
from tests.support.agent import serving
from tests.support.certificates import TLS, Authority, SecretVolume
from tests.support.crowd import connect, crowd
from tests.support.node import Node
from tests.support.pods import container, pod

REQUEST = b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("full"))
    for index in range(125):
        node.start(pod(f"pod-{index}", container("a", "1", "1"), container("b", "1", "1")), pod_cores=2)
    node.publish()
    return node


@pytest.fixture
def agent(full):
    with serving(*full.options) as agent:
        yield agent


def resident_mib(agent):
    return agent.scrape().value("process_resident_memory_bytes") / 2**20


def test_50_scrapers_at_once(agent):
    before = resident_mib(agent)
    with ThreadPoolExecutor(50) as pool:
        pages = list(pool.map(lambda _: agent.get("/metrics").body, range(100)))
    assert {page.count(b"\nthrottlescope_container_info") for page in pages} == {250}
    assert resident_mib(agent) < before + 50


@pytest.mark.slow
@pytest.mark.parametrize(
    "sent",
    [b"", REQUEST[:-4], REQUEST, REQUEST * 15, REQUEST.replace(b"metrics", b"api/v1/containers")],
    ids=["idle", "slow to ask", "never reading", "asking ahead and never reading", "never reading a page"],
)
def test_a_scrape_and_a_probe_beside_1000_other_connections(agent, sent):
    before = resident_mib(agent)
    with crowd(agent, 1000, sent):
        assert agent.get("/healthz").status == 200
        assert len(agent.scrape().series("container_info")) == 250
        assert resident_mib(agent) < before + 50
    assert "Traceback" not in agent.log


@pytest.mark.slow
@pytest.mark.parametrize("sent", [None, REQUEST], ids=["no handshake", "never reading"])
def test_the_same_under_tls(full, tmp_path, sent):
    config = SecretVolume(tmp_path).write(Authority().issue("127.0.0.1"), tls_server_config=TLS)
    with serving(*full.options, "--web-config", config) as agent:
        before = resident_mib(agent)
        with crowd(agent, 300, sent or b"", tls=sent is not None):
            assert agent.get("/healthz").status == 200
            assert resident_mib(agent) < before + 50
        assert "Traceback" not in agent.log


@pytest.mark.slow
def test_clients_that_make_no_progress_are_dropped_after_the_time_out(agent):
    with connect(agent) as idle, connect(agent, REQUEST[:-4]) as slow, connect(agent, REQUEST * 5) as stuck:
        for connection in (idle, slow, stuck):
            closing = select.poll()
            closing.register(connection, select.POLLRDHUP)
            assert closing.poll(60_000)


def test_answers_that_nobody_reads_have_a_budget():
    clients = Clients()
    shared = bytes(MOST_UNSENT_BYTES // 2)
    bodies = [bytes(MOST_UNSENT_BYTES // 2), shared, shared, shared, bytes(MOST_UNSENT_BYTES // 2), b"new"]
    readers = [Client(Mock(closed=lambda: False), "", None, at, body=body) for at, body in enumerate(bodies)]
    for reader in readers:
        clients.add(reader)
    clients.limit_unsent(readers[-1])
    assert [reader.stream.close.called for reader in readers] == [True, *[False] * 5]


def test_a_crowd_costs_its_own_address_only(agent):
    with connect(agent, REQUEST[:-2], source="127.0.0.2") as slow, crowd(agent, 200, b""):
        assert agent.get("/healthz").status == 200
        slow.sendall(b"\r\n")
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_in_a_crowd_pages_are_rationed_and_scrapes_are_not():
    app = App({}, {"/metrics": lambda _: Response(b"")}, {"/": lambda _: Response(b"")})

    async def statuses(*paths):
        answers = [app.answer("GET", path, {}, AsyncMock(return_value=None), crowded=True) for path in paths]
        return [answer.status for answer in await asyncio.gather(*answers)]

    assert asyncio.run(statuses("/", "/", "/metrics")) == [200, 429, 200]


def test_a_route_that_fails_costs_only_its_request():
    app = App({}, {}, {"/": lambda _: 1 / 0})
    admitted = AsyncMock(return_value=None)
    assert asyncio.run(app.answer("GET", "/", {}, admitted, crowded=False)).status == 500


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 20_000 + b"\r\n\r\n", b"431"),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", b"413"),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", b"405"),
        (b"GET /../../etc/passwd HTTP/1.1\r\n\r\n", b"404"),
        (b"GET /metrics HTTP/1.1\r\nAccept: application/openmetrics-text;version=x\r\n\r\n", b"200"),
        (b"GET /api/v1/explain?target=%ff&what_if=1e99 HTTP/1.1\r\n\r\n", b"400"),
        (b"GET /container?target=%ff&what_if=1e99 HTTP/1.1\r\n\r\n", b"404"),
        (b"\x16\x03\x01 not http\r\n\r\n", b"400"),
    ],
    ids=range(8),
)
def test_odd_requests(agent, request_bytes, status):
    with connect(agent, request_bytes) as connection:
        assert connection.recv(12).split()[1] == status
    assert agent.get("/healthz").status == 200
    assert "Traceback" not in agent.log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_with_status_0_whatever_its_clients_do(agent, number):
    with connect(agent), connect(agent, REQUEST):
        agent.process.send_signal(number)
        assert agent.process.wait(2) == 0
