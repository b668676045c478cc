"""Plays the recording without end. The agent reads it as it would read a kernel."""

import bisect
import errno
import gzip
import json
import time
from importlib import resources
from itertools import accumulate
from typing import Any

from exporter.agent.host import CpuTimes, Host
from exporter.agent.reader import Errors, Reader
from exporter.agent.runtime import Agent
from exporter.analysis.model.curve import Target
from exporter.cgroup import hierarchy
from exporter.cgroup.hierarchy import Read, Stamp
from exporter.kube.model import Inventory
from exporter.kube.pods import parse_pod
from exporter.units import parse_millicores

ROOT = "/sys/fs/cgroup"
INTERVAL_SECONDS = 5
SAMPLER_BUDGET = 0.1
HEAD_START_SECONDS = 55


class ReplayHost(Host):
    """While `hurrying`, sleep moves the clock and takes no time."""

    replays = True

    def __init__(self, recording: dict[str, Any]) -> None:
        self.kernel, self.cpus = recording["kernel"], recording["cpus"]
        self.hurrying = True
        self._recording = recording
        self._skipped = 0.0
        self._began = 0.0

    def slow_down(self) -> None:
        self.hurrying, self._began = False, time.perf_counter()

    def now(self) -> float:
        return self._skipped + (0.0 if self.hurrying else time.perf_counter() - self._began)

    def sleep(self, seconds: float) -> None:
        if self.hurrying:
            self._skipped += max(0.0, seconds)
        else:
            super().sleep(seconds)

    def cpu_times(self) -> CpuTimes:
        return CpuTimes(
            self._recording["busy_cores"] * self.now(), self._recording["steal_cores"] * self.now()
        )


class ReplayFiles:
    def __init__(self, recording: dict[str, Any], host: Host) -> None:
        self._files: dict[str, Read] = {path: text.encode for path, text in recording["fixed"].items()}
        for path, steps in recording["counting"].items():
            self._files[path] = _looping(steps, recording["seconds"], host)

    def stamp(self, folder: str) -> Stamp:
        return 0, 0, 0

    def folders(self, folder: str) -> list[str]:
        prefix = folder.rstrip("/") + "/"
        below = (path.removeprefix(prefix).partition("/") for path in self._files if path.startswith(prefix))
        return sorted({name for name, slash, _ in below if slash})

    def open(self, path: str) -> Read:
        if path not in self._files:
            raise FileNotFoundError(errno.ENOENT, "not recorded", path)
        return self._files[path]

    def close(self, read: Read) -> None:
        """Nothing is held open."""


def _looping(steps: dict[str, Any], seconds: float, host: Host) -> Read:
    """Each lap adds the recording's whole growth, so that no counter steps back."""
    template = steps["template"].encode()
    milliseconds, *columns = (list(accumulate(column)) for column in steps["columns"])

    def read() -> bytes:
        laps, at = divmod(host.now(), seconds)
        index = bisect.bisect_right(milliseconds, at * 1000) - 1
        return bytes(template % tuple(c[index] + int(laps) * (c[-1] - c[0]) for c in columns))

    return read


def replaying_agent(target: Target) -> Agent:
    """An agent that has already watched the recording for a while, at full speed."""
    recording = json.loads(gzip.decompress((resources.files("exporter.demo") / "node.json.gz").read_bytes()))
    host = ReplayHost(recording)
    allocatable = parse_millicores(recording["allocatable"]) / 1000
    inventory = Inventory(tuple(map(parse_pod, recording["pods"])), allocatable, listed=True, synced=True)
    cgroups = hierarchy.detect(ReplayFiles(recording, host), ROOT)
    reader = Reader(cgroups, host, Errors(), node="replay", inventory=lambda: inventory, target=target)
    agent = Agent(reader, INTERVAL_SECONDS, SAMPLER_BUDGET)
    agent.read()
    while host.now() < HEAD_START_SECONDS:
        if not (agent.sampler and agent.sampler.take_turn()):
            host.sleep(INTERVAL_SECONDS)
        agent.read()
    host.slow_down()
    return agent
