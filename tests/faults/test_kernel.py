import errno
import gc
import os
import sys
import time
from pathlib import Path

import pytest

from exporter.cgroup import walk
from exporter.cgroup.disk import Disk
from tests.support.agent import COMMAND, serving
from tests.support.lab import ROOT, run
from tests.support.node import container_path, pod_path
from tests.support.pods import container, pod
from tests.support.scrape import assert_counters_never_step_back

BUSY = {"usage": 0.5, "periods": 50, "throttled_periods": 50, "throttled": 4.5, "pressure": 4.5}


@pytest.fixture
def paths(node):
    return [container_path(node.run(pod(name, container(limit="100m")))) for name in ("victim", "bystander")]


@pytest.mark.parametrize("content", [b"", b"\xff\x00junk", b"usage_usec -5\n", b"9" * 5000], ids=range(4))
@pytest.mark.parametrize("file", ["cpu.stat", "cpu.stat.local", "cpu.max", "cpu.pressure", "pids.current"])
def test_an_empty_or_garbled_file(node, paths, file, content):
    agent = node.agent()
    scrapes = [agent.step().scrape()]
    for broken in (False, True, False, False):
        for path in paths:
            node.spend(path, **BUSY)
            node.limit(path, 0.1)
        if broken:
            node.write(paths[0], file, content)
        scrapes.append(agent.step().scrape())
    assert_counters_never_step_back(scrapes)
    stalled = scrapes[-1].by("pod", "container_stalled_seconds_total")
    assert stalled == {"victim": pytest.approx(18), "bystander": 18}


@pytest.mark.lab
def test_a_real_cgroup_removed_between_listing_and_reading(lab_docker, lab_docker_image):
    script = Path(__file__).with_name("vanishing_cgroup.py").read_text()
    docker = "docker --host=tcp://127.0.0.1:19101 run --rm --interactive --entrypoint=python3"
    options = "--user=0 --cpus=2 --volume=/sys/fs/cgroup:/guest-cgroups"
    output = run(ROOT / "lab" / "lab", "ssh", docker, options, lab_docker_image, "-", input=script)
    assert output.splitlines() == ["doomed system.slice", "system.slice", "system.slice", "ENODEV 0"]


def test_an_unreadable_folder(node, paths):
    class Guarded(Disk):
        def folders(self, folder):
            if folder.endswith(os.path.dirname(paths[0])):
                raise PermissionError(errno.EACCES, "Permission denied")
            return super().folders(folder)

    scrape = node.agent(files=Guarded()).step().step().scrape()
    assert scrape.by("pod", "container_info") == {"bystander": 1}
    assert scrape.value("agent_errors_total", source="cgroup") > 0


def test_a_32_bit_count_that_wraps(node, paths):
    agent, counts = node.agent(), []
    for step, printed in enumerate([2**31 - 25, -(2**31) + 25, -(2**30), -25, 25]):
        text = f"usage_usec {step}\nnr_periods {printed}\nnr_throttled {printed}\nthrottled_usec {step}"
        node.write(paths[0], "cpu.stat", text)
        counts.append(agent.step().scrape().value("container_throttled_periods_total", pod="victim"))
    assert counts == [2**31 - 25, 2**31 + 25, 3 * 2**30, 2**32 - 25, 2**32 + 25]


def test_a_descriptor_limit_of_256(node):
    for index in range(150):
        node.start(pod(f"pod-{index}", container(limit="1")), pod_cores=1)
    node.publish()
    limited = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "-", *COMMAND, "serve")
    with serving(*node.options, command=limited) as agent:
        scrape = agent.scrape()
    assert scrape.value("process_max_fds") == 256
    assert len(scrape.series("container_pressure_seconds_total")) == 150
    assert scrape.value("agent_errors_total", source="cgroup") == 0


@pytest.mark.parametrize("shape", ["deep", "wide"])
def test_a_container_that_floods_its_own_subtree(node, paths, shape):
    folders = ["/".join("d" * 200)] if shape == "deep" else map(str, range(10 * walk.MAX_NESTED))
    for folder in folders:
        (node.folder(paths[0]) / folder).mkdir(parents=True)
    opened = set()

    class Counting(Disk):
        def stamp(self, folder):
            opened.add(folder)
            return super().stamp(folder)

    scrape = node.agent(files=Counting()).step().step().scrape()
    assert scrape.by("pod", "container_info") == {"victim": 1, "bystander": 1}
    assert len(opened) < 10 + (walk.MAX_DEPTH if shape == "deep" else walk.MAX_NESTED)
    assert scrape.value("agent_errors_total", source="cgroup") == 1


def test_a_step_of_the_clock_or_a_long_pause_is_no_stall(node, paths, monkeypatch):
    agent = node.agent().step()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    node.spend(paths[0], **BUSY)
    stalled = agent.step(3600).step().scrape().by("pod", "container_stalled_seconds_total")
    assert stalled == {"victim": 4.5, "bystander": 0}


def test_10000_containers_come_and_go_and_leave_nothing(node, paths):
    agent = node.agent().step()
    lasting = list(node.pods)

    def generation(number):
        made = [
            node.start(pod(f"pod-{number}-{index}", *(container(f"c{n}", limit="1") for n in range(10))))
            for index in range(10)
        ]
        node.publish()
        assert len(agent.step().snapshot.container_rows) == 102
        for each in made:
            node.remove(pod_path(each))
        node.pods = list(lasting)
        node.publish()

    def held():
        agent.step()
        gc.collect()
        return len(os.listdir("/dev/fd")), sys.getallocatedblocks()

    generation(-1)
    descriptors, blocks = held()
    for number in range(100):
        generation(number)
    descriptors_after, blocks_after = held()
    assert descriptors_after <= descriptors
    assert blocks_after - blocks < 1000  # one object kept of each pod would be more
