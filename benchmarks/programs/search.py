"""Finds the smallest limit under which a program meets the target, from runs on either side of it."""

import math
from collections.abc import Sequence

from benchmarks.programs.traffic import Measurement

TARGET_DELAY = 0.05
MOST_EXCESS = 1.5
GUEST_MILLICORES = 2000


def crossing(runs: Sequence[Measurement]) -> int:
    """Where the delay meets the target: between the runs on either side of it, or else a step past them."""
    if around := bracket(runs):
        low, high = around
        # The delay falls about exponentially as the limit rises.
        fall = math.log(low.delay_ratio / max(high.delay_ratio, 0.001))
        share = math.log(low.delay_ratio / TARGET_DELAY) / fall
        return round(_limit(low) + share * (_limit(high) - _limit(low)))
    lowest, highest = min(runs, key=_limit), max(runs, key=_limit)
    if lowest.delay_ratio <= TARGET_DELAY:
        return round(_limit(lowest) / MOST_EXCESS)
    return round(_limit(highest) * MOST_EXCESS)


def bracket(runs: Sequence[Measurement]) -> tuple[Measurement, Measurement] | None:
    """The run with the lowest limit that met the target, and the one just under it."""
    ordered = sorted(runs, key=_limit)
    first = next((at for at, each in enumerate(ordered) if each.delay_ratio <= TARGET_DELAY), None)
    return (ordered[first - 1], ordered[first]) if first else None


def _limit(measurement: Measurement) -> int:
    return measurement.millicores or GUEST_MILLICORES
