"""Bad input ends in one line with the cause and the remedy."""

import os
import socket
import subprocess

import pytest

from exporter.cli.main import main
from tests.support.agent import COMMAND, throttlescope
from tests.support.prometheus import free_address


def assert_one_line(done, status, *words):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), done.stderr
    for word in words:
        assert word in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("serve --interval 0", "not a number from"),
        ("serve --interval nan", "not a number from"),
        ("serve --listen 9737", "HOST:PORT"),
        ("serve --sampler-budget lots", "such as 500m"),
        ("serve --omit-metrics container_thread", "the nearest is container_threads"),
        ("serve --pod-labels a.b,a_b", "would both become"),
        ("metrics --no-kubernetes --pods-file x", "only one of"),
        ("explain", "either a TARGET"),
        ("explain x --what-if 0", "between 1m and"),
        ("report --prometheus x --window soon", "such as 30m"),
        ("report --prometheus x --header nocolon", "Name: value"),
        ("explain x --target-latency 50", "such as 50ms"),
        ("top --target-latency 50ms --target-delay 0.1", "only one of"),
        ("frobnicate", "No such command"),
    ],
)
def test_wrong_usage(arguments, complaint):
    assert_one_line(throttlescope(*arguments.split()), 2, complaint, "--help")


def test_a_root_that_is_missing_or_holds_no_cgroups(tmp_path):
    assert_one_line(
        throttlescope("metrics", "--cgroup-root", tmp_path / "no"), 1, "No such file", "--cgroup-root"
    )
    assert_one_line(
        throttlescope("metrics", "--cgroup-root", tmp_path), 1, "holds no cgroups", "--cgroup-root"
    )


def test_a_busy_port(node):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = throttlescope("serve", *node.options, "--listen", f"127.0.0.1:{busy.getsockname()[1]}")
    assert_one_line(done, 1, "already in use", "--listen")


@pytest.mark.parametrize("option", ["--kubeconfig", "--pods-file"])
@pytest.mark.parametrize("content", [None, b"", b"token: [hunter2", b"- a list", b"\xff\xfe\x00"])
def test_a_bad_file(node, tmp_path, option, content):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    done = throttlescope("metrics", "--cgroup-root", node.root, option, tmp_path / "bad")
    assert_one_line(done, 1, "/bad", "kubectl")
    assert "hunter2" not in done.stderr


def test_one_reading_needs_the_api_server_now(node, api_server):
    api_server.refusals["list"] = 403
    done = throttlescope("metrics", "--cgroup-root", node.root, *api_server.options)
    assert_one_line(done, 1, "403", "`list` and `watch` on pods")


def test_an_unknown_target_gets_the_nearest(capture_v2):
    options = ["--cgroup-root", capture_v2 / "t1/cgroup", "--pods-file", capture_v2 / "pods.json"]
    assert_one_line(throttlescope("explain", "shop/saturat", *options), 1, "shop/saturated-0/app")


def test_no_agent_at_the_url():
    assert_one_line(throttlescope("top", "--url", free_address()), 1, "No agent answers", "port-forward")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", [["metrics"], ["record", "/full.service", "--seconds", "0.1"]])
def test_a_full_disk_on_standard_output(node, command):
    node.add("/full.service", cores=1)
    with open("/dev/full", "w") as full:
        arguments = [*COMMAND, *command, *map(str, node.options)]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left on device" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_fault_of_our_own_is_not_blamed_on_the_agent(demo, monkeypatch, capsys):
    monkeypatch.setattr("exporter.render.terminal.top.lines", lambda *_, **__: {}["oops"])
    monkeypatch.setattr("exporter.logs.configure", lambda **_: None)
    monkeypatch.setattr("sys.argv", ["throttlescope", "top", "--url", demo.url])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert capsys.readouterr().err.startswith("throttlescope: Internal error: KeyError in test_errors.py")
