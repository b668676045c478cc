"""The plugin as a process, against the real agent of the demo."""

import os
import signal
import subprocess

import pytest

from exporter.trace.reading import read_trace
from exporter.units import format_cores
from tests.support.demo import put_demos_node
from tests.support.plugin import COMMAND
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _the_demos_node(cluster, demo):
    put_demos_node(cluster, demo)


def test_a_workload_gets_its_fix(kubectl_throttlescope):
    done = kubectl_throttlescope("explain", "deploy/bursty", "-o", "json")
    limit = format_cores(done.document["recommended_limit_cores"])
    assert done.document["action"] == "raise_limit"
    assert [f'"limits":{{"cpu":"{limit}"}}' in command for command in done.commands] == [True, True]


def test_ctrl_c_keeps_the_recording_so_far_and_leaves_no_forward(cluster, tmp_path):
    trace = tmp_path / "trace.csv"
    command = [*COMMAND, "record", "deploy/bursty", "--seconds", "600", "-o", trace]
    with subprocess.Popen(command, env=os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}) as process:
        try:
            eventually(lambda: trace.exists() and trace.read_text().count("\n") > 30)
            assert cluster.open_tunnels == 1
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    eventually(lambda: cluster.open_tunnels == 0)
    assert len(read_trace(trace).samples) > 10
