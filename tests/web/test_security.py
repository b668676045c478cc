"""`serve --web-config`, through a running agent."""

import http.client
import ssl
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from tests.support.agent import serving, throttlescope
from tests.support.certificates import MUTUAL, TLS, Authority, SecretVolume, basic, hashed

AUTHORITY = Authority()
ROUTES = (
    "/metrics",
    "/",
    "/api/v1/containers",
    "/api/v1/explain",
    "/style.css",
    "/nothing",
    "/healthz/../metrics",
)


@pytest.fixture
def secret(tmp_path):
    volume = SecretVolume(tmp_path / "secret")
    volume.write(AUTHORITY.issue("127.0.0.1"))
    return volume


@pytest.fixture
def serve(node, secret):
    with ExitStack() as agents:

        def start(**config):
            agent = agents.enter_context(serving(*node.options, "--web-config", secret.write(**config)))
            agent.tls = AUTHORITY.client()
            return agent

        yield start


def status(agent, user=None, password=None, path="/metrics"):
    return agent.get(path, **({"Authorization": basic(user, password)} if user else {})).status


def connect(agent, source="127.0.0.1"):
    port = urlsplit(agent.url).port
    return http.client.HTTPSConnection("127.0.0.1", port, context=agent.tls, source_address=(source, 0))


def test_passwords_protect_all_but_the_health_routes(serve):
    long = "pä:ß" * 30
    users = {"prometheus": hashed("right"), "ü": hashed(long.encode()[:72].decode())}
    agent = serve(tls_server_config=TLS, basic_auth_users=users)
    assert {status(agent, path=path) for path in ROUTES} == {401}
    assert agent.get("/metrics").headers["WWW-Authenticate"].startswith("Basic")
    assert status(agent, path="/healthz") == status(agent, path="/readyz") == 200
    for _ in ("checked", "remembered"):
        assert status(agent, "prometheus", "right") == status(agent, "ü", long) == 200
        for user, password in [("prometheus", "wrong"), ("nobody", "right"), ("prometheus", "right\0")]:
            assert status(agent, user, password) == 401
    for header in ("Basic", "Basic !!", "Basic é", "Bearer right"):
        assert agent.get("/metrics", Authorization=header).status == 401
    assert "right" not in agent.log


def test_client_certificates_protect_all_but_the_health_routes(serve):
    allowed = ["prometheus.example", "::1"]
    agent = serve(tls_server_config=TLS | MUTUAL | {"client_allowed_sans": allowed})
    assert {status(agent, path=path) for path in ROUTES} == {403}
    assert status(agent, path="/healthz") == status(agent, path="/readyz") == 200
    for name, expected in [("prometheus.example", 200), ("::1", 200), ("other.example", 403)]:
        agent.tls = AUTHORITY.client(name)
        assert status(agent) == expected
    agent.tls = AUTHORITY.client("prometheus.example", issuer=Authority())
    with pytest.raises(OSError, match=r"(?i)unknown.ca|reset|EOF|closed|pipe"):
        status(agent)
    agent.url = agent.url.replace("https", "http")
    with pytest.raises(OSError, match=r"reset|closed"):
        status(agent)
    assert "Traceback" not in agent.log


def test_rotation_needs_no_restart_and_ends_old_trust(serve, secret):
    agent = serve(tls_server_config=TLS | MUTUAL, basic_auth_users={"a": hashed("old")})
    agent.tls = AUTHORITY.client("prometheus")
    kept = connect(agent)

    def on_the_kept_connection(password):
        kept.request("GET", "/metrics", headers={"Authorization": basic("a", password)})
        with kept.getresponse() as answer:
            return answer.read() and answer.status

    assert on_the_kept_connection("old") == 200
    renewed = AUTHORITY.issue("127.0.0.1")
    secret.write(renewed, tls_server_config=TLS | MUTUAL, basic_auth_users={"a": hashed("new")})
    assert (on_the_kept_connection("old"), on_the_kept_connection("new")) == (401, 200)
    assert ssl.get_server_certificate(("127.0.0.1", kept.port)) == renewed["tls.crt"]

    successor = Authority()
    secret.write(successor.issue("127.0.0.1"))
    with pytest.raises(ConnectionError):
        on_the_kept_connection("new")
    agent.tls = successor.client("prometheus")
    assert status(agent, "a", "new") == 200


def test_a_broken_or_weaker_file_keeps_the_last_good_one(serve, secret):
    good = {"tls_server_config": TLS | MUTUAL, "basic_auth_users": {"a": hashed("old")}}
    agent, files = serve(**good), dict(secret.files)
    breaks = [
        lambda: secret.write({"web-config.yml": ""}),
        lambda: secret.write({"web-config.yml": "basic_auth_users: [unclosed"}),
        lambda: secret.write(files | {"tls.key": AUTHORITY.issue("other")["tls.key"]}),
        lambda: secret.write(files | {"ca.crt": ""}),
        lambda: secret.write(files, tls_server_config=TLS | MUTUAL),
        lambda: secret.write(**good | {"tls_server_config": TLS}),
        lambda: secret.path.unlink(),
    ]
    for break_it in breaks:
        break_it()
        agent.tls = AUTHORITY.client()
        assert status(agent, "a", "old") == 403
        agent.tls = AUTHORITY.client("prometheus")
        assert (status(agent), status(agent, "a", "old")) == (401, 200)
    assert "last good settings stay in force" in agent.log
    secret.write(**good | {"basic_auth_users": {"a": hashed("new")}})
    assert (status(agent, "a", "old"), status(agent, "a", "new")) == (401, 200)


def test_each_change_of_the_file_is_logged_once(serve, secret):
    good = {"basic_auth_users": {"a": hashed("old")}}
    agent = serve(**good)
    for config in [{"first_typo": 1}, {"second_typo": 1}, good] * 2:
        secret.write(**config)
        assert status(agent) == status(agent) == 401
    assert [agent.log.count(text) for text in ("first_typo", "second_typo", "Loaded the new")] == [2, 2, 2]


def test_guesses_hold_up_neither_a_known_password_nor_another_address(serve):
    agent = serve(tls_server_config=TLS, basic_auth_users={"a": hashed("known", 9), "b": hashed("new", 9)})
    assert status(agent, "a", "known") == 200
    guessers = [connect(agent, source="127.0.0.2") for _ in range(80)]
    for guesser in guessers:
        guesser.connect()
    for guess, guesser in enumerate(guessers):
        guesser.request("GET", "/", headers={"Authorization": basic("a", guess)})
    assert status(agent, "a", "known") == status(agent, "b", "new") == 200
    answered = 0
    for guesser in guessers:
        guesser.sock.setblocking(False)
        with suppress(ssl.SSLWantReadError):
            answered += bool(guesser.sock.recv(1))
        guesser.close()
    assert answered < len(guessers)  # so those two did not wait in line behind them


def test_headers_versions_and_the_rate_limit_are_obeyed(serve):
    agent = serve(
        tls_server_config=TLS | {"min_version": "TLS13"},
        http_server_config={"http2": True, "headers": {"Strict-Transport-Security": "max-age=60"}},
        rate_limit={"interval": "1h30m", "burst": 2},
    )
    assert [status(agent) for _ in range(3)] == [200, 200, 429]
    probe = agent.get("/healthz")
    assert (probe.status, probe.headers["Strict-Transport-Security"]) == (200, "max-age=60")
    agent.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(OSError, match=r"(?i)protocol.version"):
        status(agent)


def test_a_bad_file_stops_the_start_with_one_line(node, secret):
    done = throttlescope("serve", *node.options, "--web-config", secret.write(basic_auth={"a": "b"}))
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "basic_auth is not a key" in line
