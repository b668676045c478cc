"""The machine under the agent: its clocks and its CPUs. The demo and the tests supply their own."""

import platform
import time
from typing import NamedTuple

import psutil


class CpuTimes(NamedTuple):
    busy_seconds: float
    steal_seconds: float | None


class Host:
    replays = False

    def __init__(self) -> None:
        self.kernel = platform.release()
        self.cpus = psutil.cpu_count() or 1

    def now(self) -> float:
        """Monotonic, so that a step of the clock is no stall."""
        return time.monotonic()

    def unix_time(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(0.0, seconds))

    def thread_cpu_seconds(self) -> float:
        return time.thread_time()

    def cpu_times(self) -> CpuTimes | None:
        try:
            times = psutil.cpu_times()._asdict()
        except OSError:
            return None
        # Guests' time is part of `user` already.
        busy = sum(times.get(mode, 0) for mode in ("user", "nice", "system", "irq", "softirq"))
        return CpuTimes(busy, times.get("steal"))
