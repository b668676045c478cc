"""What a cgroup did in an unbroken series of samples: when it ran, on how many CPUs, and when it stalled."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from exporter.analysis.holds import Hold, find_holds
from exporter.analysis.intervals import Intervals

# Finer runs would cost replay time and tell little more about a period.
_INTERVALS_PER_RUN = 4
# Start, CPU seconds, CPUs (0 if too short to tell), kind. Packed: an agent keeps a minute per container.
_RUN = struct.Struct("dffB")


class Kind(IntEnum):
    """A run's place in a stretch, which is a time in which work was always running or waiting."""

    BACKGROUND = 0  # too light to be a stretch
    OPENS = 1
    JOINED_LATE = 2  # the stretch began before the samples did
    CONTINUES = 3
    RELEASED = 4  # continues after a stall


class Activity(NamedTuple):
    """A series' runs, timed from its start, and the sums that pool with other series'."""

    seconds: float
    packed_runs: bytes
    usage_seconds: float
    stalled_seconds: float
    # CPU time and wall time of the stalls, and of the intervals spent running from end to end.
    held_cpu_seconds: float
    running_cpu_seconds: float
    running_seconds: float
    # Time in any stretch; in stretches with a stall; and in such a one that outlasted the samples.
    busy_seconds: float
    backlog_seconds: float
    unfinished_seconds: float

    def runs(self) -> Iterator[tuple[float, float, float, int]]:
        return _RUN.iter_unpack(self.packed_runs)


@dataclass(frozen=True, slots=True)
class Reading:
    """A series with each interval judged."""

    series: Intervals
    rates: list[float]
    holds: list[Hold]
    busy_rate: float


def judge(series: Intervals, quota_cores: float | None) -> Reading:
    rates = series.rates()
    usage = sum(series.usage)
    usual_rate = sum(map(float.__mul__, rates, series.usage)) / usage if usage else 1.0
    holds = find_holds(series, rates, usual_rate / 4)
    # A backlog drains faster than the quota, or it would not be throttled: slower than that, there is none.
    busy_rate = max(usual_rate / 4, min(quota_cores or 0.0, 0.6 * usual_rate))
    return Reading(series, rates, holds, busy_rate)


def summarise(reading: Reading, period_seconds: float) -> tuple[Activity, list[Hold]] | None:
    """The activity and its stalls, without the last period: a stall in progress is not posted yet."""
    edges, usage, rates = reading.series.edges, reading.series.usage, reading.rates
    count = len(usage)
    while count and edges[count] > edges[-1] - period_seconds:
        count -= 1
    holds = [hold for hold in reading.holds if hold.first < count]
    if holds:
        count = max(count, holds[-1].release + 1)
    if not count:
        return None

    held = [False] * count
    for hold in holds:
        held[hold.first : hold.release + 1] = [True] * (hold.release + 1 - hold.first)
    released = {hold.release for hold in holds}
    running = [rate >= reading.busy_rate for rate in rates]
    busy = list(map(bool.__or__, running, held))
    throughout = [False] * count
    for index in range(1, count - 1):
        throughout[index] = running[index - 1] and running[index] and running[index + 1] and not held[index]
    stalled_seconds = sum(hold.seconds for hold in holds)
    held_cpu_seconds = sum(hold.seconds * hold.cpus for hold in holds)

    runs = bytearray()
    busy_seconds = backlog_seconds = unfinished_seconds = running_seconds = running_cpu_seconds = 0.0
    cpus = max(1.0, held_cpu_seconds / stalled_seconds if holds else max(rates))

    def add_runs(start: int, end: int, kind: Kind) -> None:
        nonlocal running_seconds, running_cpu_seconds
        index = start
        while index < end:
            if not usage[index] and index not in released:
                index += 1
                continue
            begin = max(edges[index], edges[index + 1] - usage[index] / cpus) - edges[0]
            if index in released and index > start and kind == Kind.CONTINUES:
                kind = Kind.RELEASED
            work = full_work = full_seconds = 0.0
            stop = min(end, index + _INTERVALS_PER_RUN)
            while True:
                work += usage[index]
                if throughout[index]:
                    full_work += usage[index]
                    full_seconds += edges[index + 1] - edges[index]
                index += 1
                if index == stop or index in released:
                    break
            running_seconds += full_seconds
            running_cpu_seconds += full_work
            runs.extend(_RUN.pack(begin, work, full_work / full_seconds if full_seconds else 0.0, kind))
            if kind != Kind.BACKGROUND:
                kind = Kind.CONTINUES

    done = 0
    for start, end in _stretches(busy):
        seconds = edges[end] - edges[start]
        busy_seconds += seconds
        if any(held[start:end]):
            backlog_seconds += seconds
            unfinished_seconds = seconds if end == count else 0.0
        # The quiet interval on either side holds the stretch's first or last moments.
        opening, closing = max(done, start - 1), min(count, end + 1)
        add_runs(done, opening, Kind.BACKGROUND)
        add_runs(opening, closing, Kind.OPENS if start else Kind.JOINED_LATE)
        done = closing
    add_runs(done, count, Kind.BACKGROUND)

    activity = Activity(
        seconds=edges[count] - edges[0],
        packed_runs=bytes(runs),
        usage_seconds=sum(usage[:count]),
        stalled_seconds=stalled_seconds,
        held_cpu_seconds=held_cpu_seconds,
        running_cpu_seconds=running_cpu_seconds,
        running_seconds=running_seconds,
        busy_seconds=busy_seconds,
        backlog_seconds=backlog_seconds,
        unfinished_seconds=unfinished_seconds,
    )
    return activity, holds


def _stretches(busy: list[bool]) -> Iterator[tuple[int, int]]:
    marks = bytes(busy) + b"\0"
    end = 0
    while (start := marks.find(1, end)) >= 0:
        end = marks.find(0, start)
        yield start, end
