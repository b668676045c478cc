"""Credentials, and a message of its own for each way in which Prometheus can fail."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.agent import throttlescope
from tests.support.programs import require
from tests.support.prometheus import free_address

pytestmark = pytest.mark.slow

EMPTY = {"status": "success", "data": {"resultType": "vector", "result": []}}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            stand_in.requests.append((self.path, self.headers))
            status, body = stand_in.answer
            self.send_response_only(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        stand_in.answer, stand_in.requests = (200, EMPTY), []
        stand_in.address = f"127.0.0.1:{stand_in.server_port}"
        thread = threading.Thread(target=stand_in.serve_forever, args=(0.02,), daemon=True)
        stand_in.start = thread.start
        yield stand_in
        if thread.is_alive():
            stand_in.shutdown()


def failure(url, *options):
    done = throttlescope("report", "--prometheus", url, *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr


def test_unreachable():
    assert "Cannot reach Prometheus" in failure(f"http://user:hunter2@{free_address()}")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, ""), "refused the token (401"),
        (
            (422, {"status": "error", "error": "too many\nsamples"}),
            "answered with an error: too many samples",
        ),
        ((200, EMPTY), "has no throttlescope series"),
        ((200, ["a page"]), "is not Prometheus"),
        ((302, ""), "answered 302"),
    ],
)
def test_answers(server, tmp_path, answer, message):
    (tmp_path / "token").write_text("hunter2\n")
    server.answer = answer
    server.start()
    options = ["--token-file", tmp_path / "token", "--header", "X-Scope-OrgID: a b"]
    assert message in failure(f"http://{server.address}/prefix/", *options)
    for path, headers in server.requests:
        assert path.startswith("/prefix/api/v1/query?")
        assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer hunter2", "a b")


def test_a_wrong_password_is_called_a_password(server):
    server.answer = (401, "")
    server.start()
    assert "refused the password (401" in failure(f"http://user:hunter2@{server.address}")


@pytest.mark.parametrize("login", ["", "user:hunter2@"])
def test_a_store_that_wants_a_tenant(server, login):
    server.answer = (401, "no org id")
    server.start()
    assert "--header 'X-Scope-OrgID: TENANT'" in failure(f"http://{login}{server.address}")


def test_a_private_authority(server, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([require("openssl"), *request, "-out", certificate, "-keyout", key], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()
    url = f"https://{server.address}"
    assert "Cannot open a trusted TLS connection" in failure(url)
    assert "holds no certificate" in failure(url, "--ca-file", key)
    assert "has no throttlescope series" in failure(url, "--ca-file", certificate)
