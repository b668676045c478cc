"""A service under CFS bandwidth control, simulated CPU by CPU, for machines larger than the lab's.

It shares nothing with the product's simulation, which treats the quota as a fluid. Here each CPU draws
5 ms slices from the pool, is charged at 4 ms ticks, keeps 1 ms when it idles, and can run into debt.
"""

import heapq
import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from exporter.analysis.samples.sample import Sample

SLICE_USEC = 5_000
TICK_USEC = 4_000
KEPT_WHEN_IDLE_USEC = 1_000
SLACK_DELAY_USEC = 5_000
SAMPLE_USEC = 10_000


class Requests(NamedTuple):
    """A stream of requests, each needing `work_ms` on every one of `threads` threads."""

    threads: int
    work_ms: float
    per_second: float
    on_a_timer: bool = False
    # The sigma of a log-normal factor on each request's work.
    spread: float = 0.0
    # Factors on the rate, each for `swing_seconds`, in a circle.
    swings: tuple[float, ...] = (1,)
    swing_seconds: float = 60
    # If given, this many clients each wait for their answer, and then think for as long as the rate implies.
    clients: int = 0

    def tasks(self, rng: random.Random) -> list[int]:
        work = self.work_ms * rng.lognormvariate(-(self.spread**2) / 2, self.spread)
        return [max(1, round(work * 1e3))] * self.threads

    def arrivals(self, seconds: float, rng: random.Random) -> Iterator[tuple[int, list[int]]]:
        at = 0.0
        while not self.clients:
            rate = self.per_second * self.swings[int(at / self.swing_seconds) % len(self.swings)]
            if (at := at + (1 if self.on_a_timer else rng.expovariate(1)) / rate) >= seconds:
                return
            yield round(at * 1e6), self.tasks(rng)


class Outcome(NamedTuple):
    samples: list[Sample]
    # Over time, the share of the CPUs with work that were throttled: what the kernel's pressure measures.
    stall_ratio: float
    latencies: list[float]  # of each request, in seconds


def simulate(
    load: list[Requests],
    cpus: int,
    limit_cores: float | None,
    seconds: float,
    *,
    period_usec: int = 100_000,
    burst: bool = False,
    seed: int = 1,
) -> Outcome:
    """Runs until the last request is served. One seed gives the same requests under every limit."""
    arrivals = [each.arrivals(seconds, random.Random(f"{seed}/{index}")) for index, each in enumerate(load)]
    quota = round(limit_cores * period_usec) if limit_cores else None
    kernel = _Kernel(cpus, quota, period_usec, burst, random.Random(f"{seed}/{limit_cores}"))
    for index, each in enumerate(load):
        for client in range(each.clients):
            kernel.think(each, random.Random(f"{seed}/{index}/{client}"), round(seconds * 1e6))
    return kernel.run(heapq.merge(*arrivals), round(seconds * 1e6))


@dataclass(slots=True, eq=False)
class _Cpu:
    runtime: int = 0
    request: int = 0
    task_left: int = 0
    # When it was last charged, while it runs; when it was throttled, while it is.
    since: int = 0


class _Kernel:
    def __init__(self, cpus: int, quota: int | None, period: int, burst: bool, rng: random.Random) -> None:
        self.cpus, self.quota, self.period, self.rng = cpus, quota, period, rng
        self.capacity = quota * (2 if burst else 1) if quota else 2**62
        self.pool = self.capacity
        self.idle = [_Cpu() for _ in range(cpus)]
        self.running = 0
        self.throttled: deque[_Cpu] = deque()
        self.tasks: deque[tuple[int, int]] = deque()  # the request, and its work
        self.arrived: list[int] = []
        self.ended: dict[int, int] = {}
        self.awaited: dict[int, list[Callable[[], None] | None]] = {}  # what follows each task of a request
        self.events: list[tuple[int, int, Callable[[], None]]] = []
        self.order = itertools.count()
        self.now = self.usage = self.periods = self.throttled_periods = self.throttled_time = 0
        self.timer_running = self.drawn = False
        self.samples: list[Sample] = []

    def at(self, time: int, action: Callable[[], None]) -> None:
        heapq.heappush(self.events, (time, next(self.order), action))

    def think(self, requests: Requests, rng: random.Random, until: int) -> None:
        def ask() -> None:
            others = [None] * (requests.threads - 1)
            self.awaited[len(self.arrived)] = [lambda: self.think(requests, rng, until), *others]
            self.accept(requests.tasks(rng))

        if (at := self.now + round(rng.expovariate(requests.per_second / requests.clients) * 1e6)) < until:
            self.at(at, ask)

    def accept(self, tasks: list[int]) -> None:
        if tasks:
            self.tasks.extend((len(self.arrived), work) for work in tasks)
            self.arrived.append(self.now)
        self.wake()

    def run(self, arrivals: Iterator[tuple[int, list[int]]], until: int) -> Outcome:
        def arrive(tasks: list[int]) -> None:
            self.accept(tasks)
            if upcoming := next(arrivals, None):
                self.at(upcoming[0], lambda: arrive(upcoming[1]))

        self.at(0, self.sample)
        self.at(0, lambda: arrive([]))
        if self.quota:
            self.at(self.rng.randrange(self.period), self.refill)
        stalled = 0.0
        while self.now < until or len(self.idle) < self.cpus:
            time, _, action = heapq.heappop(self.events)
            if held := len(self.throttled):
                stalled += (time - self.now) * held / (held + self.running)
            self.now = time
            action()
        latencies = [(self.ended[request] - at) / 1e6 for request, at in enumerate(self.arrived)]
        return Outcome(self.samples, stalled / self.now, latencies)

    def sample(self) -> None:
        counters = self.usage, self.periods, self.throttled_periods, self.throttled_time
        self.samples.append(Sample(self.now, self.quota, self.period, *counters, cpus=self.cpus))
        self.at((self.now // SAMPLE_USEC + 1) * SAMPLE_USEC + self.rng.randrange(200, 1200), self.sample)

    def wake(self) -> None:
        while self.tasks and self.idle:
            cpu = self.idle.pop()
            cpu.request, cpu.task_left = self.tasks.popleft()
            self.resume(cpu)

    def resume(self, cpu: _Cpu) -> None:
        cpu.since = self.now
        if cpu.runtime <= 0:
            self.draw(cpu, SLICE_USEC)
        if cpu.runtime <= 0:
            self.throttled.append(cpu)
            return
        self.running += 1
        next_tick = (self.now // TICK_USEC + 1) * TICK_USEC
        self.at(min(next_tick, self.now + cpu.task_left), lambda: self.charge(cpu))

    def charge(self, cpu: _Cpu) -> None:
        ran = self.now - cpu.since
        self.usage += ran
        cpu.runtime -= ran
        cpu.task_left -= ran
        self.running -= 1
        self.ended[cpu.request] = self.now
        if not cpu.task_left and (awaited := self.awaited.get(cpu.request)) and (then := awaited.pop()):
            then()
        if not cpu.task_left and self.tasks:
            cpu.request, cpu.task_left = self.tasks.popleft()
        if cpu.task_left:
            self.resume(cpu)
            return
        if cpu.runtime <= 0:
            self.draw(cpu, SLICE_USEC)
        if cpu.runtime > KEPT_WHEN_IDLE_USEC:
            self.pool += cpu.runtime - KEPT_WHEN_IDLE_USEC
            cpu.runtime = KEPT_WHEN_IDLE_USEC
            if self.throttled and self.pool > SLICE_USEC:
                self.at(self.now + SLACK_DELAY_USEC, self.release)
        self.idle.append(cpu)

    def draw(self, cpu: _Cpu, target: int) -> None:
        amount = min(self.pool, target - cpu.runtime)
        self.pool -= amount
        cpu.runtime += amount
        self.timer_running = self.drawn = True

    def refill(self) -> None:
        assert self.quota
        self.pool = min(self.capacity, self.pool + self.quota)
        if self.timer_running:
            self.periods += 1
            self.throttled_periods += bool(self.throttled)
            self.timer_running, self.drawn = self.drawn or bool(self.throttled), False
            self.release()
        self.at(self.now + self.period, self.refill)

    def release(self) -> None:
        """Pays each throttled CPU's debt, in turn, for as long as the pool lasts."""
        released = []
        while self.throttled and self.pool:
            self.draw(self.throttled[0], 1)
            if self.throttled[0].runtime > 0:
                released.append(self.throttled.popleft())
        for cpu in released:
            self.throttled_time += self.now - cpu.since
            self.resume(cpu)
