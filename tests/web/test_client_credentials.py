"""How the commands' HTTP client gets past an agent's TLS, client certificates and passwords."""

from dataclasses import replace

import click
import pytest
from click.testing import CliRunner

from exporter.cli import access
from exporter.errors import UserError
from exporter.httpclient import Credentials, HttpClient
from tests.support.agent import serving, throttlescope
from tests.support.certificates import MUTUAL, TLS, Authority, SecretVolume, hashed
from tests.support.node import Node

PASSWORD = " pä$$:word "


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    volume = SecretVolume(tmp_path_factory.mktemp("secret"))
    passwords = {
        "password": f"{PASSWORD}\n",
        "from-powershell": f"{PASSWORD}\r\n".encode("utf-16"),
        "empty": "",
    }
    volume.write(
        Authority().issue("throttlescope") | passwords,
        tls_server_config=TLS | MUTUAL,
        basic_auth_users={"me": hashed(PASSWORD)},
    )
    return volume.folder


@pytest.fixture(scope="module")
def agent(files, tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("node"))
    with serving(*node.options, "--web-config", files / "web-config.yml") as agent:
        yield agent


@pytest.fixture
def ask(agent, files, monkeypatch):
    monkeypatch.chdir(files)
    right = Credentials(
        ca_file="ca.crt",
        tls_server_name="throttlescope",
        client_cert="tls.crt",
        client_key="tls.key",
        username="me",
        password_file="password",
    )

    def ask(**changes):
        client = HttpClient(agent.url, replace(right, **changes), option="--url", read_seconds=30)
        return client.ask("/metrics", {}).status

    return ask


def test_the_right_credentials_get_in(ask):
    assert ask() == ask(password_file="from-powershell") == 200


def test_top_and_explain_log_in_or_say_what_is_missing(agent, files):
    def run(*arguments, url=agent.url):
        trust = ["--ca-file=ca.crt", "--tls-server-name=throttlescope"]
        return throttlescope(*arguments, "--url", url, *trust, cwd=files)

    certificate = ["--client-cert=tls.crt", "--client-key=tls.key"]
    login = ["--username=me", "--password-file=password"]
    assert run("top", "--json", *certificate, *login).returncode == 0
    assert "Pass --client-cert" in run("explain", "shop/web", *login).stderr
    assert "needs a login. Pass --username" in run("top", *certificate).stderr
    assert "refused the password" in run("top", *certificate, url=agent.url.replace("//", "//me:no@")).stderr
    assert "https://" in run("top", url=agent.url.replace("https", "http")).stderr


def test_a_port_forward_needs_no_authority_but_obeys_one(ask):
    assert ask(through_api_server=True, ca_file=None, tls_server_name=None) == 200
    with pytest.raises(UserError, match="mismatch"):
        ask(through_api_server=True, tls_server_name="another")


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"ca_file": None}, "--ca-file"),
        ({"tls_server_name": None}, "--tls-server-name"),
        ({"client_key": None}, "--client-key"),
        ({"client_cert": None}, "--client-cert"),
        ({"username": None}, "--username"),
        ({"password_file": "empty"}, "--password-file"),
        ({"password_file": "absent", "option_prefix": "--agent-"}, "--agent-password-file"),
    ],
)
def test_what_is_missing_is_named(ask, changes, remedy):
    with pytest.raises(UserError) as refusal:
        ask(**changes)
    assert remedy in refusal.value.remedy


def test_prometheus_token_in_the_environment_goes_to_no_agent():
    @click.command()
    @click.option("--prometheus")
    @access.credentials("Prometheus")
    @access.agent_credentials
    def command(prometheus, credentials, agent_credentials):
        print(credentials.token_file, agent_credentials.token_file)

    def tokens(*arguments):
        return CliRunner(env={"THROTTLESCOPE_TOKEN_FILE": "saved"}).invoke(command, arguments).output.split()

    assert tokens() == ["None", "None"]
    assert tokens("--prometheus=x") == ["saved", "None"]
    assert tokens("--token-file=a", "--agent-token-file=b") == ["a", "b"]
