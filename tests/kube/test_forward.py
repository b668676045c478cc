"""Port-forwards, over TLS and through the kubeconfig's proxy."""

import os
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from exporter.kube import forward as forward_module
from exporter.kube.client import Api, ApiError
from exporter.kube.forward import Forward
from tests.support.cluster import Cluster
from tests.support.proxies import proxy
from tests.support.waiting import eventually

REPLY = os.urandom(300_000)


class Replying(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.readline() + REPLY)


@pytest.fixture(scope="module")
def pod_port():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Replying) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def secure(tmp_path, pod_port):
    """A cluster that asks for a client certificate, and the kubeconfig's fields to reach it."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("api.invalid").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("dev").private_key_and_cert_chain_pem.write_to_path(tmp_path / "dev.pem")
    cluster = Cluster(tmp_path, tls)
    cluster.ports["web"] = pod_port
    user = {"client-certificate": "dev.pem", "client-key": "dev.pem"}
    yield cluster, lambda **fields: Api(cluster.write_kubeconfig(cluster=fields, user=user))
    cluster.stop()


def ask(forward):
    with socket.create_connection(("127.0.0.1", forward.port), 30) as client:
        client.sendall(b"hello\n")
        return client.makefile("rb").read()


def test_each_connection_reaches_the_pod(secure):
    _, connect = secure
    api = connect(**{"certificate-authority": "ca.pem", "tls-server-name": "api.invalid"})
    with Forward(api, "shop", "web", 80) as forward:
        assert [ask(forward), ask(forward)] == [b"hello\n" + REPLY] * 2


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_requests_and_forwards_pass_the_proxy_which_looks_up_the_name(secure, scheme, monkeypatch):
    cluster, connect = secure
    monkeypatch.setenv("no_proxy", "*")  # it does not count against a kubeconfig's proxy
    with proxy(scheme, cluster.port) as (url, asked):
        api = connect(
            **{"server": "https://api.invalid", "certificate-authority": "ca.pem", "proxy-url": url}
        )
        assert api.get("/api/v1/pods")["items"] == []
        with Forward(api, "shop", "web", 80) as forward:
            assert ask(forward) == b"hello\n" + REPLY
    assert asked == ["api.invalid"] * 2


def test_a_server_that_is_not_trusted_is_refused_unless_the_kubeconfig_allows_it(secure):
    _, connect = secure
    with pytest.raises(ApiError, match="certificate verify failed"), Forward(connect(), "shop", "web", 80):
        pass
    api = connect(**{"insecure-skip-tls-verify": True})
    assert api.get("/api/v1/pods")["items"] == []
    with Forward(api, "shop", "web", 80) as forward:
        assert ask(forward).startswith(b"hello")


def test_a_refusal_has_the_servers_reason(cluster):
    cluster.allows = lambda resource, _: resource != "pods/portforward"
    forward = Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80)
    with pytest.raises(ApiError, match="pods/portforward is forbidden") as refusal, forward:
        pass
    assert refusal.value.status == 403


def test_a_port_that_is_closed_in_the_pod_is_the_failure(cluster):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster.ports["web"] = closed.getsockname()[1]
        with Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80) as forward:
            with socket.create_connection(("127.0.0.1", forward.port), 30) as client:
                assert client.recv(1) == b""
            assert forward.failure == "connection refused"


def test_leaving_closes_the_tunnel(cluster, pod_port):
    cluster.ports["web"] = pod_port
    with Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80):
        eventually(lambda: cluster.open_tunnels == 1, every=0.01)
    eventually(lambda: cluster.open_tunnels == 0, every=0.01)


def test_a_quiet_tunnel_is_pinged_before_and_during_its_connection(cluster, pod_port, monkeypatch):
    monkeypatch.setattr(forward_module, "PING_SECONDS", 0.01)
    cluster.ports["web"] = pod_port
    with Forward(Api(str(cluster.kubeconfig)), "shop", "web", 80) as forward:
        eventually(lambda: cluster.pings > 2, every=0.01)
        with socket.create_connection(("127.0.0.1", forward.port), 30) as client:
            before = cluster.pings
            eventually(lambda: cluster.pings > before + 5, every=0.01)
            client.sendall(b"hello\n")
            assert client.makefile("rb").read() == b"hello\n" + REPLY
    assert len(cluster.requests) == 1
