"""The built image on a Docker engine: the lab's, or your own with TEST_IMAGE=NAME."""

import json
import os

import pytest
from testcontainers.core.container import DockerContainer

from tests.support.prometheus import fetch
from tests.support.scrape import Scrape
from tests.support.waiting import eventually

OWN_IMAGE = os.environ.get("TEST_IMAGE")
PATIENCE = 420  # seconds; the lab's engine is emulated
FORWARDED_PORT = 19100

if OWN_IMAGE:

    @pytest.fixture(scope="module")
    def image():
        return OWN_IMAGE
else:
    pytestmark = pytest.mark.lab

    @pytest.fixture(scope="module")
    def image(lab_docker_image):
        return lab_docker_image


def test_it_finds_a_limited_busy_container_and_ends_cleanly_as_pid_1(image):
    busy = DockerContainer(image).with_kwargs(
        entrypoint=["sh", "-c", "while :; do :; done"], nano_cpus=2 * 10**8
    )
    agent = DockerContainer(image).with_command("serve --cgroup-root /host --interval 1")
    agent.with_volume_mapping("/sys/fs/cgroup", "/host", "ro").with_kwargs(read_only=True, cap_drop=["ALL"])
    agent.with_bind_ports(9737, None if OWN_IMAGE else FORWARDED_PORT)
    with busy, agent:
        url = f"http://{agent.get_container_host_ip()}:{agent.get_exposed_port(9737)}"

        assert OWN_IMAGE or url == f"http://127.0.0.1:{FORWARDED_PORT}"

        def of_busy(by_path):
            return next(
                (value for path, value in by_path.items() if busy.get_wrapped_container().id in path), {}
            )

        def saturated():
            listing = json.loads(fetch(f"{url}/api/v1/containers"))["containers"]
            entry = of_busy({entry["cgroup"]: entry for entry in listing})
            return entry.get("cause") == "saturated" and entry

        entry = eventually(saturated, PATIENCE, every=2)
        assert entry["quota_cores"] == 0.2
        assert 0.5 < entry["stall_ratio"] < 0.9
        assert of_busy(Scrape(fetch(f"{url}/metrics")).by("cgroup", "cgroup_throttled_periods_total")) > 100

        running = agent.get_wrapped_container()
        assert running.attrs["Config"]["User"] == "65534:65534"
        assert running.labels["org.opencontainers.image.licenses"] == "Apache-2.0"
        running.kill("SIGTERM")
        assert running.wait(timeout=60)["StatusCode"] == 0
