"""What a cgroup did in an unbroken series of samples, in a form small enough to keep.

A *stretch* is a time in which work was always running or waiting. A *run* is a piece of it without a stall.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from operator import gt, mul, or_
from typing import NamedTuple

from exporter.analysis.samples.intervals import TICK_SECONDS, Intervals, marks, ranges
from exporter.analysis.samples.parallelism import Reading, running_readings, stall_readings
from exporter.analysis.samples.stalls import Stall
from exporter.analysis.samples.waiting import find_waits

# Finer runs would cost simulation time and tell little more about a period.
_INTERVALS_PER_RUN = 4
_RUN = struct.Struct("dffB")
_READING = struct.Struct("ff?")


class Kind(IntEnum):
    """A run's place in its stretch."""

    BACKGROUND = 0  # too light to be part of one
    OPENS = 1
    JOINED_LATE = 2  # the stretch began before the samples did
    CONTINUES = 3
    RELEASED = 4  # continues after a stall, or a wait for a CPU


class Times(NamedTuple):
    """Sums in seconds, which add up across series."""

    sampled: float = 0.0
    usage: float = 0.0
    # The stalls seen from their start: by the wall clock, and as the kernel summed them over CPUs.
    stalled: float = 0.0
    throttled: float = 0.0
    # In any stretch, and in those with a stall or a wait.
    busy: float = 0.0
    backlogged: float = 0.0
    # For a free CPU, outside the stalls.
    waited: float = 0.0
    # Three views of parallelism, each the numerator of a mean: the CPUs held over `stalled`, those in use
    # over `usage`, and those in use over `steady_usage`, which is of intervals spent running throughout.
    cpus_by_stall: float = 0.0
    cpus_by_usage: float = 0.0
    cpus_by_steady_usage: float = 0.0
    steady_usage: float = 0.0


class Activity(NamedTuple):
    times: Times
    # How long a stretch with a stall had lasted when the samples ended, if one had.
    unfinished_seconds: float
    packed_runs: bytes
    packed_readings: bytes

    def runs(self) -> Iterator[tuple[float, float, float, int]]:
        """Each run's start from the series', its CPU seconds, the CPUs it surely reached, and its kind."""
        return _RUN.iter_unpack(self.packed_runs)

    def readings(self) -> Iterator[Reading]:
        return map(Reading._make, _READING.iter_unpack(self.packed_readings))


def settled(series: Intervals, stalls: list[Stall], period_seconds: float) -> tuple[int, list[Stall]]:
    """How many intervals can be judged, and their stalls. The last period may hide one not yet posted."""
    count = len(series.usage)
    while count and series.edges[count] > series.edges[-1] - period_seconds:
        count -= 1
    stalls = [stall for stall in stalls if stall.first < count]
    return (max(count, stalls[-1].release + 1) if stalls else count), stalls


def summarise(
    series: Intervals, count: int, stalls: list[Stall], quota_cores: float, period: float
) -> Activity:
    """The activity in the series' first `count` intervals."""
    edges, usage, rates = series.edges, series.usage, series.rates
    # A backlog drains faster than the quota, or it would not be throttled: slower than that, there is none.
    busy_rate = max(series.usual_rate / 4, min(quota_cores, 0.6 * series.usual_rate))
    running = bytes([rate >= busy_rate for rate in rates[:count]])
    held = marks(count, [(stall.first, stall.release + 1) for stall in stalls])
    steady: list[int] = []
    readings = list(stall_readings(series, stalls, quota_cores * period))
    for start, end in ranges(bytes(map(gt, running, held))):  # running, and not held
        steady += range(start + 1, end - 1)
        readings += running_readings(series, start + 1, end - 1, bool(start and held[start - 1]))
    blocked, releases = held, {stall.release for stall in stalls}
    if waits := find_waits(series, stalls, running, held):
        # A wait hides when work arrives, just as a stall does.
        waiting = bytes(map(bool, waits))
        blocked = bytes(map(or_, held, waiting))
        releases.update(end for _, end in ranges(waiting))
    whole = [stall for stall in stalls if stall.first]
    stalled = sum(stall.seconds for stall in whole)
    cpus_by_stall = sum(stall.seconds * stall.cpus for stall in whole)
    packer = _RunPacker(series, releases, cpus=max(1.0, cpus_by_stall / stalled if whole else max(rates)))

    busy = backlogged = unfinished = 0.0
    done = 0
    reach = round(1.5 * period * count / (edges[count] - edges[0]))
    for start, end in _stretches(bytes(map(or_, running, blocked)), blocked, reach):
        seconds = edges[end] - edges[start]
        busy += seconds
        if any(blocked[start:end]):
            backlogged += seconds
            unfinished = seconds if end == count else 0.0
        # The quiet interval on either side holds the stretch's first or last moments.
        opening, closing = max(done, start - 1), min(count, end + 1)
        packer.add(done, opening, Kind.BACKGROUND)
        packer.add(opening, closing, Kind.OPENS if start else Kind.JOINED_LATE)
        done = closing
    packer.add(done, count, Kind.BACKGROUND)

    times = Times(
        sampled=edges[count] - edges[0],
        usage=sum(usage[:count]),
        stalled=stalled,
        throttled=sum(series.throttled[stall.release] for stall in whole),
        busy=busy,
        backlogged=backlogged,
        waited=sum(waits),
        cpus_by_stall=cpus_by_stall,
        cpus_by_usage=sum(map(mul, rates[:count], usage)),
        cpus_by_steady_usage=sum(rates[index] * usage[index] for index in steady),
        steady_usage=sum(usage[index] for index in steady),
    )
    return Activity(
        times, unfinished, bytes(packer.runs), b"".join(_READING.pack(*each) for each in readings)
    )


def _stretches(wanting: bytes, blocked: bytes, reach: int) -> Iterator[tuple[int, int]]:
    """A backlog is held up in every period, so it ends within `reach` intervals of the last time."""
    near = marks(len(blocked), [(start - reach, end + reach) for start, end in ranges(blocked)])
    for start, end in ranges(wanting):
        if any(blocked[start:end]):
            yield from ((start + first, start + last) for first, last in ranges(near[start:end]))
        else:
            yield start, end


class _RunPacker:
    def __init__(self, series: Intervals, releases: set[int], cpus: float) -> None:
        self.runs = bytearray()
        self._series, self._releases, self._cpus = series, releases, cpus

    def add(self, start: int, end: int, kind: Kind) -> None:
        """Adds the work of these intervals, as one stretch or as background."""
        edges, usage, releases = self._series.edges, self._series.usage, self._releases
        index = start
        while index < end:
            if not usage[index] and index not in releases:
                index += 1
                continue
            if index in releases and kind == Kind.CONTINUES:
                kind = Kind.RELEASED
            begin = max(edges[index], edges[index + 1] - usage[index] / self._cpus) - edges[0]
            work = peak = 0.0
            stop = min(end, index + _INTERVALS_PER_RUN)
            while True:
                work += usage[index]
                peak = max(peak, usage[index] / (edges[index + 1] - edges[index] + TICK_SECONDS))
                index += 1
                if index == stop or index in releases:
                    break
            self.runs += _RUN.pack(begin, work, peak, kind)
            if kind != Kind.BACKGROUND:
                kind = Kind.CONTINUES
