"""Sends a program seeded requests under one limit, and measures what the limit cost."""

import csv
import itertools
import math
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from benchmarks.programs import guest
from benchmarks.programs.catalog import Program
from benchmarks.programs.clients import Ask
from benchmarks.programs.guest import Running
from exporter.analysis.counters.rates import delay_ratio

_USAGE_CORES = 0.13
_MOST_PER_SECOND = 25
_CONNECTIONS = 16
_TRIAL_PER_SECOND, _TRIAL_SECONDS = 7.6, 15  # six whole rounds of the mix


@dataclass(frozen=True)
class Measurement:
    millicores: int | None
    usage_cores: float
    stall_ratio: float
    latencies_ms: list[float] = field(repr=False)  # in the order of the requests
    trace: Path = field(repr=False)

    @property
    def delay_ratio(self) -> float:
        return delay_ratio(self.stall_ratio, self.usage_cores)

    def __str__(self) -> str:
        limit = f"{self.millicores}m" if self.millicores else "no limit"
        delay = f"delay {self.delay_ratio:.3f}, p99 {p99(self.latencies_ms):.0f} ms"
        return f"{limit}, using {self.usage_cores:.3f}: {delay}"


def p99(figures: list[float]) -> float:
    return sorted(figures)[math.ceil(0.99 * len(figures)) - 1]


class _Row(NamedTuple):
    time_usec: int
    usage_usec: int
    local_throttled_usec: int
    pressure_some_usec: int


def warm_up(program: Program) -> None:
    with program.connect(program.port) as ask:
        for request in (*program.set_up, *_mixed(program, program.warm_up_requests)):
            ask(request)


def rate_for(running: Running, trace: Path) -> float:
    """The requests a second at which it uses about 130m, however fast this machine emulates."""
    usage = measure(running, None, _TRIAL_PER_SECOND, _TRIAL_SECONDS, 0, trace).usage_cores
    return round(min(_MOST_PER_SECOND, _TRIAL_PER_SECOND * _USAGE_CORES / usage), 1)


def measure(
    running: Running, millicores: int | None, per_second: float, seconds: float, seed: int, trace: Path
) -> Measurement:
    """Requests arrive at random, whether or not the earlier ones have been answered."""
    program, rng = running.program, random.Random(seed)
    requests = _mixed(program, round(per_second * seconds))
    rng.shuffle(requests)
    arrivals = sorted(rng.uniform(0, seconds - 1) for _ in requests)

    def latency(request: str, due: float) -> float:
        ask = idle.get()
        try:
            ask(request)
        finally:
            idle.put(ask)
        return time.monotonic() - due

    with _connections(program) as idle, ThreadPoolExecutor(_CONNECTIONS) as pool:
        running.set_limit(millicores)
        with guest.tracing(running, seconds, trace):
            began, answers = time.monotonic(), []
            for request, arrival in zip(requests, arrivals, strict=True):
                time.sleep(max(0, began + arrival - time.monotonic()))
                answers.append(pool.submit(latency, request, began + arrival))
        latencies_ms = [1000 * answer.result() for answer in answers]
    return Measurement(millicores, *_usage_and_stall(trace), latencies_ms, trace)


def _mixed(program: Program, count: int) -> list[str]:
    """Twelve small and six medium requests to each large one."""
    small, medium, large = program.requests
    return list(itertools.islice(itertools.cycle([small, small, medium] * 6 + [large]), count))


@contextmanager
def _connections(program: Program) -> Iterator[SimpleQueue[Ask]]:
    idle: SimpleQueue[Ask] = SimpleQueue()
    with ExitStack() as stack:
        for _ in range(_CONNECTIONS):
            ask = stack.enter_context(program.connect(program.port))
            ask(program.requests.medium)  # a connection's first request costs more
            idle.put(ask)
        yield idle


def _usage_and_stall(trace: Path) -> tuple[float, float]:
    """From the kernel's counters, without the product's analysis.

    Throttled time is summed over CPUs and posted as a stall ends. Pressure is wall time, but includes waits
    for a CPU. So a stall counts as the smaller of its throttled time and the pressure while it lasted.
    """
    with trace.open() as lines:
        rows = [_Row(*(int(row[column]) for column in _Row._fields)) for row in csv.DictReader(lines)]
    stalled = 0
    recent_pressure: dict[int, int] = {}
    for before, now in itertools.pairwise(rows):
        recent_pressure[now.time_usec] = now.pressure_some_usec - before.pressure_some_usec
        if throttled := now.local_throttled_usec - before.local_throttled_usec:
            began = before.time_usec - throttled
            stalled += min(throttled, sum(usec for at, usec in recent_pressure.items() if at > began))
            recent_pressure.clear()
    length = rows[-1].time_usec - rows[0].time_usec
    return (rows[-1].usage_usec - rows[0].usage_usec) / length, stalled / length
