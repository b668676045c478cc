"""Time spent waiting for a CPU on a busy node, which the usage alone shows as idle time."""

from collections.abc import Sequence
from itertools import pairwise
from operator import or_

from exporter.analysis.samples.intervals import Intervals, ranges
from exporter.analysis.samples.stalls import Stall

# Of an interval, and of the usage. Every wake-up waits a little, on an idle node too.
_NOTICEABLE_SHARE = 1 / 3
_FEWEST_LATE = 3
_SMALLEST_LATE_SHARE = 0.15


def find_waits(series: Intervals, stalls: Sequence[Stall], running: bytes, held: bytes) -> list[float]:
    """The seconds that it waited in each interval, outside the stalls. Empty if it did not wait."""
    if series.pressure is None:
        return _pauses_like_late_releases(series, stalls, bytes(map(or_, running, held)))
    lengths = map(series.length, range(len(held)))
    waits = [
        min(seconds, length) if not is_held and seconds > _NOTICEABLE_SHARE * length else 0.0
        for seconds, length, is_held in zip(series.pressure, lengths, held, strict=False)
    ]
    return waits if sum(waits) > _NOTICEABLE_SHARE * sum(series.usage) else []


def _pauses_like_late_releases(series: Intervals, stalls: Sequence[Stall], wanting: bytes) -> list[float]:
    """The kernel releases only threads that want to run. If they then do not run, they are waiting, and
    pauses of the same length elsewhere are taken to be waits too."""
    usage, lags = series.usage, []
    for stall, following in zip(stalls, (*(each.release for each in stalls[1:]), len(usage)), strict=False):
        ran = next((index for index in range(stall.release, following) if usage[index]), None)
        # A release late in its interval runs in the next one, even on an idle node.
        if ran is not None and ran - stall.release > 1:
            lags.append(ran - stall.release)
    if len(lags) < max(_FEWEST_LATE, _SMALLEST_LATE_SHARE * len(stalls)):
        return []
    # A release comes in the middle of a wait, on average.
    longest = 2 * sorted(lags)[len(lags) // 2]
    waits = [0.0] * len(wanting)
    for (_, start), (end, _) in pairwise(ranges(wanting)):
        if end - start <= longest:
            waits[start:end] = map(series.length, range(start, end))
    return waits
