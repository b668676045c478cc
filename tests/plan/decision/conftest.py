"""Each test names its scenes. Those of one file share a real Prometheus."""

import pytest

from tests.plan.decision.asking import Commands, served


@pytest.fixture(scope="module")
def past(request, tmp_path_factory):
    tests = (each for each in request.session.items if each.path == request.path)
    scenes = [each.callspec.params["scene"] for each in tests if "scene" in each.fixturenames]
    with served(scenes, tmp_path_factory.mktemp("scenes")) as past:
        yield past


@pytest.fixture
def commands(in_process, cluster, past, scene):
    return Commands(in_process, cluster, past, scene)


@pytest.fixture(params=["recommend", "explain"])
def ask(request, commands):
    """Runs the test with each of the two commands."""
    return getattr(commands, request.param)
