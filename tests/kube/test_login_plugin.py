"""A kubeconfig's `exec` plugin is run as kubectl runs it. Every plugin here is written by its test."""

import json
import os
import pty
import ssl
import subprocess
import sys

import pytest

from exporter.errors import UserError
from exporter.kube import login_plugin
from exporter.kube.client import Api, ApiError
from tests.support.certificates import Authority, loopback_tls
from tests.support.cluster import Cluster
from tests.support.lab import ROOT

PODS = "/api/v1/pods"
VERSION = "client.authentication.k8s.io/v1"
PAST = "2020-01-01T00:00:00Z"
PRELUDE = f"""#!{sys.executable}
import json, os, pathlib, sys
spec = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]
with pathlib.Path(__file__).with_name("runs").open("a") as runs:
    runs.write("x")
    run = runs.tell()
def answer(**status):
    print(json.dumps(dict(apiVersion={VERSION!r}, kind="ExecCredential", status=status)))
"""


@pytest.fixture
def plugin(tmp_path):
    def user(body, **settings):
        (tmp_path / "login").write_text(PRELUDE + body)
        (tmp_path / "login").chmod(0o755)
        return {"exec": {"apiVersion": VERSION, "command": "./login", **settings}}

    return user


def tokens(cluster):
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in cluster.requests]


def test_it_runs_once_though_its_token_seems_to_have_ended(cluster, plugin):
    api = Api(cluster.write_kubeconfig(user=plugin(f"answer(token=str(run), expirationTimestamp={PAST!r})")))
    for _ in range(3):
        api.get(PODS)
    assert tokens(cluster) == ["1"] * 3


@pytest.mark.parametrize(("end", "sent"), [(PAST, "2"), ("2999-01-01T00:00:00Z", "1"), (None, "1")])
def test_only_a_token_that_has_ended_is_renewed(cluster, plugin, monkeypatch, end, sent):
    monkeypatch.setattr(login_plugin, "_LEAST_TOKEN_SECONDS", 0)
    Api(cluster.write_kubeconfig(user=plugin(f"answer(token=str(run), expirationTimestamp={end!r})"))).get(
        PODS
    )
    assert tokens(cluster) == [sent]


def test_a_renewal_that_fails_is_not_blamed_on_the_server(cluster, plugin, monkeypatch):
    monkeypatch.setattr(login_plugin, "_LEAST_TOKEN_SECONDS", 0)
    body = f"sys.exit(3) if run > 1 else answer(token='t', expirationTimestamp={PAST!r})"
    api = Api(cluster.write_kubeconfig(user=plugin(body)))
    with pytest.raises(ApiError, match=r"^the credential plugin .* status 3") as failure:
        api.get(PODS)
    assert failure.value.remedy.startswith("Log in")


def test_the_user_sees_its_login_address_while_it_waits(cluster, plugin, capfd):
    body = "print('Open https://login.invalid/device', file=sys.stderr); answer(token='t')"
    Api(cluster.write_kubeconfig(user=plugin(body)))
    assert capfd.readouterr() == ("", "Open https://login.invalid/device\n")


def test_a_failure_is_not_passed_over(cluster, plugin, capfd):
    with pytest.raises(UserError, match=r"credential plugin .*login ended with status 1\. Log in"):
        Api(cluster.write_kubeconfig(user=plugin("sys.exit('The session has expired.')")))
    assert "The session has expired." in capfd.readouterr().err
    assert not cluster.requests


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("", "printed no credential"),
        ("print('hunter2')", "printed no credential"),
        ("print('null')", "printed no credential"),
        (
            f"print(json.dumps(dict(apiVersion={VERSION!r}, kind='ExecCredential', status=None)))",
            "printed no credential",
        ),
        ("answer()", "printed no credential"),
        ("answer(token='')", "printed no credential"),
        ("answer(token='hunter2', expirationTimestamp='soon')", "printed no credential"),
        ("answer(clientKeyData='hunter2')", "only one of a certificate and its key"),
        ("print(json.dumps(dict(apiVersion='v0', status=dict(token='hunter2'))))", "another apiVersion"),
    ],
)
def test_an_answer_that_is_no_credential(cluster, plugin, body, problem):
    with pytest.raises(UserError, match=f"credential plugin .* {problem}") as refusal:
        Api(cluster.write_kubeconfig(user=plugin(body)))
    assert "hunter2" not in str(refusal.value)


def test_a_missing_plugin_has_the_kubeconfigs_hint(cluster, plugin):
    user = plugin("", command="./absent", installHint="Get it from\nthe platform team.\n")
    with pytest.raises(UserError, match=r"absent was not found\. Get it from the platform team\.$"):
        Api(cluster.write_kubeconfig(user=user))


def test_settings_that_are_not_valid_are_named(cluster, plugin):
    with pytest.raises(UserError, match=r"exec\.interactiveMode is missing or not valid"):
        Api(cluster.write_kubeconfig(user=plugin("", interactiveMode="Sometimes")))


def connect_with_input(kubeconfig, *, terminal):
    """In a process of its own, to which `typed` has been typed."""
    ours, theirs = pty.openpty() if terminal else reversed(os.pipe())
    os.write(ours, b"typed\n")
    script = f"import sys, exporter.kube.client as c; c.Api(sys.argv[1]).get({PODS!r})"
    command = [sys.executable, "-c", script, kubeconfig]
    try:
        return subprocess.run(command, cwd=ROOT, stdin=theirs, capture_output=True, text=True, timeout=60)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("mode", "terminal", "token"),
    [
        ("Always", True, "True:typed"),
        ("IfAvailable", True, "True:typed"),
        (None, True, "True:typed"),
        ("IfAvailable", False, "False:"),
        ("Never", True, "False:"),
    ],
)
def test_only_an_interactive_plugin_gets_the_input(cluster, plugin, mode, terminal, token):
    user = plugin("answer(token=f\"{spec['interactive']}:{sys.stdin.readline()}\")", interactiveMode=mode)
    done = connect_with_input(cluster.write_kubeconfig(user=user), terminal=terminal)
    assert tokens(cluster) == [token], done.stderr


def test_a_plugin_that_needs_a_terminal_is_not_run_without_one(cluster, plugin, tmp_path):
    user = plugin("answer(token='t')", interactiveMode="Always")
    assert (
        "needs a terminal" in connect_with_input(cluster.write_kubeconfig(user=user), terminal=False).stderr
    )
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("provided", [True, False])
def test_it_gets_its_arguments_its_environment_and_the_cluster(cluster, plugin, provided):
    body = "answer(token=json.dumps([sys.argv[1:], os.environ['TEAM'], spec.get('cluster')]))"
    user = plugin(body, args=["a b", 7], env=[{"name": "TEAM", "value": "pay"}], provideClusterInfo=provided)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "prod"}}]
    Api(cluster.write_kubeconfig(cluster={"extensions": extensions}, user=user)).get(PODS)
    described = {"server": cluster.server, "config": {"audience": "prod"}, **loopback_tls()[1]}
    assert json.loads(tokens(cluster)[0]) == [["a b", "7"], "pay", described if provided else None]


def test_a_stated_token_spares_the_plugin(cluster, plugin):
    Api(cluster.write_kubeconfig(user=plugin("sys.exit(1)") | {"token": "stated"})).get(PODS)
    assert tokens(cluster) == ["stated"]


def test_it_may_give_a_certificate(plugin, tmp_path):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.ca.issue_cert("127.0.0.1").configure_cert(tls)
    authority.ca.configure_trust(tls)
    tls.verify_mode, files = ssl.CERT_REQUIRED, authority.issue("dev")
    user = plugin(f"answer(clientCertificateData={files['tls.crt']!r}, clientKeyData={files['tls.key']!r})")
    cluster = Cluster(tmp_path, tls, {"insecure-skip-tls-verify": True})
    try:
        assert Api(cluster.write_kubeconfig(user=user)).get(PODS)["items"] == []
    finally:
        cluster.stop()
