"""What the sampler gets for its default budget on a node of 110 throttled containers.

Each container plays a real service's trace, with its pod's counters. The sampler really sleeps between
samples, and each read also reads a file of this machine's kernel. Only the budget's waits are skipped.
"""

import gc
import os
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from benchmarks.targets import Targets
from exporter.agent.host import CpuTimes
from exporter.agent.probe import SAMPLE_SECONDS
from exporter.agent.sampler import Sampler
from exporter.analysis.samples.sample import Sample
from exporter.cgroup.disk import Disk
from exporter.cgroup.hierarchy import Read
from tests.support.node import Node, container_path, pod_path
from tests.support.pods import container, pod
from tests.support.services import real_trace

CONTAINERS = 110
TRACES = ("nginx-250m", "nginx-400m", "node-400m", "node-650m", "postgres-400m", "postgres-650m")
KERNEL_FILES = ("/sys/fs/cgroup/cpu.stat", "/sys/fs/cgroup/cpu/cpu.stat")  # cgroup v2, v1
_STAT = (
    b"usage_usec %d\nuser_usec 0\nsystem_usec 0\ncore_sched.force_idle_usec 0\n"
    b"nr_periods %d\nnr_throttled %d\nthrottled_usec %d\nnr_bursts 0\nburst_usec 0\n"
)
_PRESSURE = b"".join(kind + b" avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n" for kind in (b"some", b"full"))
_CPUS = 64
_LAPS = 17  # of 45 s
_MINUTES = (5, 10)


def texts_of(samples: list[Sample]) -> dict[str, list[bytes]]:
    """What its files hold at each sample."""
    first, last = ([figure or 0 for figure in sample] for sample in (samples[0], samples[-1]))
    rows = [
        [(figure or 0) + lap * (end - start) for figure, start, end in zip(sample, first, last, strict=True)]
        for lap in range(_LAPS)
        for sample in samples
    ]
    return {
        "own": [_STAT % tuple(row[3:7]) for row in rows],
        "local": [b"throttled_usec %d\n" % row[7] for row in rows],
        "pod": [_STAT % tuple(row[9:13]) for row in rows],
        "pressure": [_PRESSURE % (row[14], row[14]) for row in rows],
    }


class CrowdedNode(Disk):
    def __init__(self, folder: Path, busy_share: float) -> None:
        super().__init__()
        self.seconds = self._readers_seconds = self._next_reading = 0.0
        self._texts: dict[str, tuple[list[bytes], int]] = {}  # and the sample that each starts at
        self._kernel_file = os.open(next(filter(os.path.exists, KERNEL_FILES)), os.O_RDONLY)
        node, texts = Node(folder, _CPUS), {name: texts_of(real_trace(name)) for name in TRACES}
        for index, name in zip(range(CONTAINERS), cycle(TRACES)):
            limit = name.partition("-")[2]
            made = node.run(pod(f"pod-{index}", container(limit=limit)), int(limit[:-1]) / 1000)
            for kind, path, file in (
                ("own", container_path(made), "cpu.stat"),
                ("local", container_path(made), "cpu.stat.local"),
                ("pod", pod_path(made), "cpu.stat"),
                ("pressure", container_path(made), "cpu.pressure"),
            ):
                self._texts[f"{node.folder(path)}/{file}"] = texts[name][kind], index * 37
        self.agent = node.agent(files=self)
        host = self.agent.reader.host
        host.now, host.sleep = lambda: self.seconds, self.sleep
        host.thread_cpu_seconds = lambda: time.thread_time() - self._readers_seconds
        host.cpu_times = lambda: CpuTimes(busy_share * _CPUS * self.seconds, 0.0)
        self._index = 0

    def open(self, path: str) -> Read:
        if path not in self._texts:
            return super().open(path)
        texts, first = self._texts[path]

        def play() -> bytes:
            os.pread(self._kernel_file, 4096, 0)
            return texts[first + self._index]

        return play

    def sleep(self, seconds: float) -> None:
        if seconds <= 2 * SAMPLE_SECONDS:
            time.sleep(seconds)
        self.seconds += seconds
        self._index = int(self.seconds / SAMPLE_SECONDS)
        if self.seconds >= self._next_reading:
            began = time.thread_time()
            self._next_reading += 5
            self.agent.read()
            self._readers_seconds += time.thread_time() - began


def main() -> int:
    targets, figures = Targets(), {}
    for title, busy_share in (("On a node with free CPUs", 0.4), ("On a busy node, with pressure", 0.9)):
        print(title)
        figures[title] = measure(busy_share, targets)
    return targets.finish("sampler", figures)


def measure(busy_share: float, targets: Targets) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        node = CrowdedNode(Path(folder), busy_share)
        gc.freeze()  # the traces are no part of the agent, and would slow its garbage collections
        agent, advised = node.agent, dict.fromkeys(_MINUTES, 0)
        sampler = Sampler(agent.reader, budget_cores=0.015)
        while node.seconds < 60 * _MINUTES[-1]:
            if not sampler.take_turn():
                node.sleep(5)
            rows = agent.snapshot.container_rows if agent.snapshot else ()
            count = sum(row.assess().recommendation.state != "insufficient" for row in rows)
            advised |= {minutes: count for minutes in _MINUTES if node.seconds <= 60 * minutes}
        sampled = sum(row.sampled.seconds for row in agent.read().container_rows if row.sampled)
    rate = sampled / sampler.cpu_seconds
    targets.at_most(
        "CPU to sample a container for a second", 1000 / rate, 2.5, "ms", f"{rate:.0f} s for each"
    )
    targets.at_least("With advice after five minutes", advised[5], CONTAINERS, "", f"{advised[10]} after ten")
    targets.at_most("The sampler's CPU", 1000 * sampler.cpu_seconds / node.seconds, 15, "millicores")
    return {
        "container_seconds_for_a_cpu_second": rate,
        **{f"advised_after_{minutes}_minutes": count for minutes, count in advised.items()},
    }


if __name__ == "__main__":
    sys.exit(main())
