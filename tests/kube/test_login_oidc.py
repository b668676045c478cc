"""The `oidc` auth-provider: an ended token is refreshed, and the new ones are kept in the kubeconfig."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import pytest
import yaml

from exporter.errors import UserError
from exporter.kube.client import Api
from tests.support.api_server import TlsServer
from tests.support.certificates import basic, loopback_tls

PODS = "/api/v1/pods"
AUTHORITY = loopback_tls()[1]["certificate-authority-data"]


def id_token(end):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': end}).encode()).decode().rstrip('=')}.c2ln"


OLD, NEW = id_token(1000), id_token(4_000_000_000)
# A YAML library would drop the comments, and write `y` and `1e3` so that kubectl reads other types.
USERS = """\
# Mine, für später
users:
- name: "y"
  user: {{token: "1e3"}}
- name: u
  user:
    auth-provider:
      name: oidc
      config:
        client-id: cli
        id-token: {id_token}
        idp-certificate-authority-data: {authority}
        idp-issuer-url: {issuer}/
        refresh-token: {refresh_token}  # used once
"""


class _Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.path == "/.well-known/openid-configuration"
        self._answer(200 if is_known else 404, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.refreshes.append((form, self.headers["Authorization"]))
        self._answer(*self.server.answers.pop(0))

    def _answer(self, status, document):
        body = json.dumps(document).encode()
        self.wfile.write(b"HTTP/1.0 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))


@pytest.fixture
def provider():
    with TlsServer(("127.0.0.1", 0), _Provider) as server:
        server.url, server.refreshes = f"https://127.0.0.1:{server.server_port}", []
        server.answers = [(200, {"access_token": "a", "id_token": NEW, "refresh_token": "second"})]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def text(provider):
    def of(id_token=OLD, refresh_token="first"):
        return USERS.format(
            id_token=id_token, refresh_token=refresh_token, authority=AUTHORITY, issuer=provider.url
        )

    return of


@pytest.fixture
def users(tmp_path, text):
    """The user is in the second of two files."""
    (tmp_path / "own").mkdir()
    (path := tmp_path / "own/users").write_text(text())
    return path


@pytest.fixture
def connect(cluster, users):
    cluster.kubeconfig.write_text(json.dumps(json.loads(cluster.kubeconfig.read_text()) | {"users": []}))
    return lambda: Api(f"{cluster.kubeconfig}{os.pathsep}{users}")


@pytest.fixture
def sent(cluster):
    def token(api):
        api.get(PODS)
        return cluster.requests[-1].headers["Authorization"].removeprefix("Bearer ")

    return token


def with_secret(text):
    return text.replace("client-id: cli", "client-id: cli\n        client-secret: hunter2")


def test_the_next_run_uses_the_refreshed_token(connect, sent, provider, users, text):
    users.write_text(with_secret(text()))
    assert [sent(connect()), sent(connect())] == [NEW, NEW]
    form = {"grant_type": "refresh_token", "refresh_token": "first"}
    assert provider.refreshes == [(form, basic("cli", "hunter2"))]


def test_a_client_without_a_secret_only_names_itself(connect, sent, provider):
    assert sent(connect()) == NEW
    assert provider.refreshes == [
        ({"grant_type": "refresh_token", "refresh_token": "first", "client_id": "cli"}, None)
    ]


def test_a_provider_that_wants_the_secret_in_the_form(connect, sent, provider, users, text):
    users.write_text(with_secret(text()))
    provider.answers.insert(0, (401, {"error": "invalid_client"}))
    assert sent(connect()) == NEW
    assert provider.refreshes[1][0]["client_secret"] == "hunter2"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nothing_but_the_tokens_changes(connect, users, text, encoding, newline):
    users.write_text(text(), encoding, newline=newline)
    connect()
    assert users.read_bytes() == text(f'"{NEW}"', '"second"').replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    "laid_out",
    [
        lambda text: text.replace(f"        id-token: {OLD}\n", ""),
        lambda text: text.replace(f" {OLD}", ""),
        lambda text: text.replace(OLD, f">-\n          {OLD}"),
        lambda text: json.dumps(yaml.safe_load(text)),
        lambda text: json.dumps(yaml.safe_load(text.replace(f"        id-token: {OLD}\n", ""))),
    ],
    ids=["no id-token", "an empty one", "folded", "JSON", "JSON without one"],
)
def test_other_layouts(connect, users, text, laid_out):
    users.write_text(before := laid_out(text()))
    connect()
    read = json.loads if before.startswith("{") else yaml.safe_load
    assert read(users.read_text()) == yaml.safe_load(text(NEW, "second"))


def test_a_link_and_the_mode_stay(connect, users, tmp_path):
    real = users.rename(tmp_path / "own/real")
    real.chmod(0o640)
    users.symlink_to(real)
    connect()
    assert (users.is_symlink(), real.stat().st_mode & 0o777, NEW in real.read_text()) == (True, 0o640, True)
    assert sorted(os.listdir(users.parent)) == ["real", "users"]


def test_a_refresh_token_that_is_not_replaced_stays(connect, provider, users, text):
    provider.answers = [(200, {"id_token": NEW})]
    connect()
    assert users.read_text() == text(f'"{NEW}"')


def test_tokens_that_kubectl_has_refreshed_meanwhile_are_taken(
    connect, sent, provider, users, text, monkeypatch
):
    users.write_text(text(id_token(3_000_000_000)))
    api = connect()
    users.write_text(text(NEW, "second"))
    monkeypatch.setattr(time, "time", lambda: 3_000_000_000)
    assert (sent(api), provider.refreshes) == (NEW, [])


@pytest.mark.parametrize("obstacle", ["lock", "disk", "anchor"])
def test_a_file_that_cannot_be_changed_is_left_whole(
    connect, sent, users, text, monkeypatch, caplog, obstacle
):
    def full(_):
        raise OSError(28, "No space left on device")

    if obstacle == "lock":
        users.with_name("users.lock").touch()
        monkeypatch.setattr("exporter.kube.kubeconfig_tokens._LOCK_SECONDS", 0)
    elif obstacle == "disk":
        monkeypatch.setattr(os, "fsync", full)
    else:
        users.write_text(text(refresh_token="&shared first") + "elsewhere: *shared\n")
    before = {path: path.read_bytes() for path in users.parent.iterdir()}
    assert sent(connect()) == NEW
    assert {path: path.read_bytes() for path in users.parent.iterdir()} == before
    assert f"could not be saved in {users}" in caplog.text


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (
            (400, {"error": "invalid_grant", "error_description": "hunter2"}),
            r"answered 400 \(invalid_grant\)",
        ),
        ((200, {"access_token": "hunter2"}), "gave no id_token"),
        ((200, ["hunter2"]), "gave no id_token"),
    ],
)
def test_a_refresh_that_fails_changes_nothing(connect, provider, users, text, answer, problem):
    provider.answers = [answer]
    with pytest.raises(UserError, match=rf"{problem}\. Log in") as refusal:
        connect()
    assert "hunter2" not in str(refusal.value)
    assert users.read_text() == text()


def test_a_provider_that_is_not_trusted_gets_no_token(connect, provider, users, text):
    users.write_text(text().replace(AUTHORITY, ""))
    with pytest.raises(UserError, match="certificate verify failed"):
        connect()
    assert not provider.refreshes


def test_an_ended_token_without_a_refresh_token(connect, users, text):
    users.write_text(text(refresh_token=""))
    with pytest.raises(UserError, match=r"has no refresh-token\. Log in"):
        connect()


def test_a_provider_that_kubectl_has_dropped(cluster):
    with pytest.raises(UserError, match=r"auth-provider is not oidc.*`exec`"):
        Api(cluster.write_kubeconfig(user={"auth-provider": {"name": "azure"}}))
