"""Two real nodes as `lab/capture` saved them: t0/cgroup, t1/cgroup, pods.json, node.json, cadvisor.txt."""

import shutil
import tarfile
from pathlib import Path

import pytest

from tests.support.agent import SteppedAgent

ARCHIVES = Path(__file__).parents[1] / "data" / "captures"


def unpack(name, folder):
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="session")
def capture_v2(tmp_path_factory):
    """Shared by all tests: copy it before changing it."""
    return unpack("v2-kernel6.12", tmp_path_factory.mktemp("v2"))


@pytest.fixture(scope="session")
def capture_v1(tmp_path_factory):
    return unpack("v1-kernel6.1", tmp_path_factory.mktemp("v1"))


@pytest.fixture(scope="session", params=["capture_v1", "capture_v2"])
def capture(request):
    return request.getfixturevalue(request.param)


def seconds_between(capture):
    return float((capture / "t1/taken_at").read_text()) - float((capture / "t0/taken_at").read_text())


def replay(capture, root, without=()):
    """An agent that has read t0 and then t1 at `root`. `without` names files that the kernel lacks."""
    copy = {"ignore": shutil.ignore_patterns(*without), "dirs_exist_ok": True}
    shutil.copytree(capture / "t0/cgroup", root, **copy)
    agent = SteppedAgent(root, capture / "pods.json")
    agent.step(0)
    shutil.copytree(capture / "t1/cgroup", root, **copy)
    agent.step(seconds_between(capture))
    return agent
