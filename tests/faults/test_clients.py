import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.agent import serving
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


def connect(agent, request=b""):
    connection = socket.create_connection(("127.0.0.1", int(agent.url.rpartition(":")[2])), timeout=60)
    connection.sendall(request)
    return connection


def resident_mib(agent):
    return agent.scrape().value("process_resident_memory_bytes") / 2**20


def test_50_scrapers_at_once(agent):
    before = resident_mib(agent)
    with ThreadPoolExecutor(50) as pool:
        pages = list(pool.map(lambda _: agent.get("/metrics").body, range(100)))
    assert {page.count(b"\nthrottlescope_container_info") for page in pages} == {250}
    assert resident_mib(agent) < before + 50


@pytest.mark.parametrize(
    "sent",
    [b"", REQUEST[:-4], REQUEST, REQUEST * 15],
    ids=["idle", "slow to ask", "never reading", "asking ahead and never reading"],
)
def test_a_scrape_beside_100_other_connections(agent, sent):
    before = resident_mib(agent)
    with ExitStack() as connections:
        for _ in range(100):
            connections.enter_context(connect(agent, sent))
        for _ in range(15):  # each waits its turn behind a request of every other connection
            assert agent.get("/healthz").status == 200
        assert len(agent.scrape().series("container_info")) == 250
        assert resident_mib(agent) < before + 50


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 20_000 + b"\r\n\r\n", b"431"),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", b"413"),
        (b"DELETE /metrics HTTP/1.1\r\n\r\n", b"405"),
        (b"GET /../../etc/passwd HTTP/1.1\r\n\r\n", b"404"),
        (b"GET /metrics HTTP/1.1\r\nAccept: application/openmetrics-text;version=x\r\n\r\n", b"200"),
        (b"GET /container?target=%ff&what_if=1e99 HTTP/1.1\r\n\r\n", b"400"),
        (b"\x16\x03\x01 not http\r\n\r\n", b"400"),
    ],
    ids=range(7),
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
