"""Fixtures that start the lab. There is one lab a machine, so its tests are ordered by what they need."""

import json
import os
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import docker
import pytest
from testcontainers.core.config import ConnectionMode, testcontainers_config

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
FOLDER = Path(os.environ.get("LAB_DIR") or CACHE / "throttle-lab")
BOOT_ORDER = ["lab_api", "lab_node", "lab_docker"]


def run(*command, input=None, timeout=900):
    """The command's output; a failure shows what it said."""
    done = subprocess.run(
        list(map(str, command)), input=input, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


class Lab:
    kubeconfig = FOLDER / "kubeconfig"
    image_archive = FOLDER / "image.tar"

    def __init__(self):
        self.started_here = False

    def command(self, *args):
        return run(ROOT / "lab" / "lab", *args)

    def kubectl(self, *args, input=None):
        return run("kubectl", "--kubeconfig", self.kubeconfig, *args, input=input)

    def helm(self, *args, input=None):
        return run("helm", "--kubeconfig", self.kubeconfig, *args, input=input)

    def has(self, *kubectl_get_args):
        try:
            self.kubectl("get", "--request-timeout=30s", *kubectl_get_args)
        except AssertionError:
            return False
        return True

    def up(self, *mode):
        self.started_here = True
        self.command("up", *mode)


@pytest.fixture(scope="session")
def lab():
    if not (FOLDER / "base.img").exists() or not shutil.which("kubectl"):
        pytest.skip("needs the lab: run `make test-all`")
    lab = Lab()
    yield lab
    if lab.started_here:
        lab.command("down")


@pytest.fixture(scope="session")
def lab_image(lab):
    """The name of this checkout's image, which is in `lab.image_archive`."""
    name = "docker.io/lab/throttlescope:dev"
    lab.command("image", name, ROOT)
    return name


@pytest.fixture(scope="session")
def lab_api(lab):
    """A real API server, with a scheduler and controllers. One that already runs is used as it is."""
    if not lab.has("--raw", "/readyz"):
        lab.up("api")
    return lab


class Namespace:
    def __init__(self, lab):
        self.lab, self.name = lab, f"test-{uuid.uuid4().hex[:8]}"
        lab.kubectl("create", "namespace", self.name)
        eventually(lambda: lab.has("--namespace", self.name, "serviceaccount/default"))

    def kubectl(self, *args, input=None):
        return self.lab.kubectl("--namespace", self.name, *args, input=input)

    def create(self, manifest):
        """Returns the object as the server stored it."""
        return json.loads(self.kubectl("create", "--filename=-", "--output=json", input=json.dumps(manifest)))

    def get(self, name):
        return json.loads(self.kubectl("get", name, "--output=json"))


@pytest.fixture
def lab_namespace(lab_api):
    namespace = Namespace(lab_api)
    yield namespace
    lab_api.kubectl("delete", "namespace", namespace.name, "--wait=false")


@pytest.fixture(scope="session")
def lab_node(lab):
    """The control plane and its node, `localhost`."""
    if not lab.has("node", "localhost"):
        lab.up()
    return lab


@pytest.fixture(scope="session")
def lab_node_image(request, lab):
    """This checkout's image, on the node. With --node-as-it-is, the one that the node has."""
    if not request.config.getoption("--node-as-it-is"):
        with ThreadPoolExecutor(1) as beside:  # each takes one core for a minute or two
            booting = beside.submit(lambda: lab.has("node", "localhost") or lab.up())
            request.getfixturevalue("lab_image")
        booting.result()
        request.getfixturevalue("lab_node").command("load")


@pytest.fixture(scope="session")
def lab_docker(lab):
    """The guest as a Docker engine, and the environment that points clients at it."""
    lab.up("docker")
    settings = lab.command("env").splitlines()[-1].split()[1:]
    with pytest.MonkeyPatch.context() as patch:
        for setting in settings:
            patch.setenv(*setting.split("="))
        # testcontainers read these two at import. Without them it dials an address inside the guest.
        patch.setattr(testcontainers_config, "connection_mode_override", ConnectionMode.docker_host)
        patch.setattr(testcontainers_config, "tc_host_override", "127.0.0.1")
        yield lab


@pytest.fixture(scope="session")
def lab_docker_image(lab_image, lab_docker):
    with lab_docker.image_archive.open("rb") as archive, closing(docker.from_env(timeout=900)) as engine:
        engine.images.load(archive)
    return lab_image


def pytest_addoption(parser):
    parser.addoption("--node-as-it-is", action="store_true", help="use the image that the lab's node has")


def pytest_configure():
    os.environ["PATH"] = os.pathsep.join([str(FOLDER / "tools" / "bin"), os.environ["PATH"]])


def pytest_itemcollected(item):
    """Unmarked, it would run in parallel with other tests, and two could start the one lab at once."""
    if "lab" in item.fixturenames:
        item.add_marker("lab")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each mode boots once, and no guest runs beside the tests that need none."""
    items.sort(key=lambda item: [name in item.fixturenames for name in reversed(BOOT_ORDER)])
