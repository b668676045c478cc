"""Tokens and certificates, from a kubeconfig or a pod's service account, against a server with TLS."""

import base64
import ssl

import pytest

from exporter.errors import UserError
from exporter.kube import cluster as objects
from exporter.kube import connection
from exporter.kube.client import Api, ApiError
from exporter.kube.discovery import PodPort
from exporter.kube.forward import Forward
from exporter.kube.kinds import WorkloadName
from exporter.sources.cluster.forwarding import forwarded
from tests.support.certificates import Authority
from tests.support.cluster import Cluster

PODS = "/api/v1/pods"
FILES = Authority().issue("127.0.0.1")


def inline(name):
    return base64.b64encode(FILES[name].encode()).decode()


@pytest.fixture
def tls(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
    return context


@pytest.fixture
def server(tls, tmp_path):
    cluster = Cluster(tmp_path, tls)
    yield cluster
    cluster.stop()


@pytest.mark.parametrize(
    ("trust", "user"),
    [
        ({"certificate-authority": "ca.crt"}, {"client-certificate": "tls.crt", "client-key": "tls.key"}),
        (
            {"certificate-authority-data": inline("ca.crt")},
            {"client-certificate-data": inline("tls.crt"), "client-key-data": inline("tls.key")},
        ),
        ({"insecure-skip-tls-verify": True}, {"client-certificate": "tls.crt", "client-key": "tls.key"}),
    ],
    ids=["files", "inline", "unverified"],
)
def test_a_client_certificate(tls, server, trust, user):
    tls.verify_mode = ssl.CERT_REQUIRED
    assert Api(server.write_kubeconfig(cluster=trust, user=user)).get(PODS)["items"] == []


@pytest.mark.parametrize("trust", [{}, {"certificate-authority": "ca.crt", "tls-server-name": "another"}])
def test_a_server_that_is_not_trusted_gets_no_token(server, trust):
    with pytest.raises(ApiError, match="verify failed"):
        Api(server.write_kubeconfig(cluster=trust, user={"token": "secret"})).get(PODS)
    assert not server.requests


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"client-certificate": "absent.crt"}, "absent.crt, does not exist"),
        ({"client-certificate-data": "secret"}, "not base64"),
        ({"tokenFile": "absent"}, "No such file"),
    ],
)
def test_credentials_that_cannot_be_read(server, user, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        Api(server.write_kubeconfig(user=user))
    assert "secret" not in str(refusal.value).replace(str(server.kubeconfig.parent), "")


def test_a_service_accounts_token_is_always_the_newest(server, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    (tmp_path / "token").write_text("first\n")
    api = Api(None)
    api.get(PODS)
    (tmp_path / "token").write_text("second")
    api.get(PODS)
    assert [request.headers["Authorization"] for request in server.requests] == [
        "Bearer first",
        "Bearer second",
    ]


@pytest.mark.parametrize(("in_file", "sent"), [("newer\n", "newer"), ("", "stated"), (None, "stated")])
def test_a_token_file_wins_over_a_token_while_it_can_be_read(cluster, tmp_path, in_file, sent):
    if in_file is not None:
        (tmp_path / "token").write_text(in_file)
    Api(cluster.write_kubeconfig(user={"token": "stated", "tokenFile": "token"})).get(PODS)
    assert cluster.requests[0].headers["Authorization"] == f"Bearer {sent}"


@pytest.fixture
def plain(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.stop()


@pytest.mark.parametrize(
    "user",
    [
        {"token": "secret"},
        {"tokenFile": "cluster.kubeconfig"},
        {"username": "dev", "password": "secret"},
        {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./absent"}},
    ],
    ids=lambda user: next(iter(user)),
)
def test_a_server_without_tls_gets_no_credentials(plain, user):
    api = Api(plain.write_kubeconfig(user=user))
    api.get(PODS)
    with pytest.raises(ApiError), Forward(api, "shop", "absent", 80):
        pass
    assert [request.headers.get("Authorization") for request in plain.requests] == [None, None]


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("command", [("top",), ("explain", "web"), ("explain", "deploy/web")], ids=" ".join)
def test_its_refusal_says_why_none_were_sent(plain, kubectl_throttlescope, command, status):
    plain.refusals = [(status, {})] * 50
    said = kubectl_throttlescope(*command, "--kubeconfig", plain.write_kubeconfig()).failure
    assert "credentials are not sent to an http:// server" in said


@pytest.mark.parametrize("status", [401, 403])
def test_so_does_its_refusal_of_a_port_forward(plain, status):
    plain.refusals = [(status, {})]
    port = PodPort("shop", "web", 80)
    with (
        pytest.raises(UserError, match="not sent to an http://"),
        forwarded(Api(str(plain.kubeconfig)), port, "it"),
    ):
        pass


def test_so_does_the_warning_about_objects_that_were_not_read(plain):
    plain.allows = lambda resource, _: resource != "limitranges"
    read = objects.Cluster(Api(str(plain.kubeconfig)), "shop")
    read.around(WorkloadName("", "shop", "web", "Deployment"))
    assert "not sent to an http://" in str(read.warnings)


def test_a_kubeconfig_without_credentials_is_not_told_that_they_were_held_back(plain):
    plain.refusals = [(403, {})]
    with pytest.raises(ApiError) as refusal:
        Api(plain.write_kubeconfig(user={"as": "dev"})).get(PODS)
    assert refusal.value.remedy.startswith("Grant")
