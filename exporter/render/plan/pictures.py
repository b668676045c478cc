"""The lines and scales of the plan's pictures, on a square of 100 by 100. The template draws them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from exporter import words
from exporter.advice.change import Sizing
from exporter.analysis.model.curve import Prediction, Target
from exporter.history.pooled import Steps
from exporter.history.usage_chart import UsageChart
from exporter.render import pages
from exporter.units import millicores

# The share of the width that shows the window. The rest shows what is proposed.
PAST = 86
_CURVE_POINTS = 60


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    label: str


class OverTime(NamedTuple):
    lines: dict[str, str]  # SVG paths, by what they show
    x_ticks: list[Tick]
    y_ticks: list[Tick]


class OverLimits(NamedTuple):
    measure: str
    line: str
    target_y: float
    marks: dict[str, Mark]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def over_time(sizing: Sizing, chart: UsageChart, steps: Steps) -> OverTime:
    series = {"mean": chart.mean, "highest": chart.highest, "limit": chart.limit, "request": chart.request}
    proposed = {"limit": sizing.proposed.limit_cores, "request": sizing.proposed.request_cores}
    known = (cores for cores in itertools.chain(*series.values()) if not math.isnan(cores))
    axis = pages.axis(round(max(0.01, *known, *filter(None, proposed.values())), 4))
    lines = {name: _stairs(cores, axis.end, filled=name == "mean") for name, cores in series.items()}
    for name, cores in proposed.items():
        lines[f"{name} proposed"] = f"M{PAST + 2},{_y(cores, axis.end)}H100" if cores else ""
    layout = "%b %d" if steps.window > 3 * 86_400 else "%a %H:%M" if steps.window > 43_200 else "%H:%M"
    x_ticks = [
        Tick(
            PAST * third / 3,
            datetime.fromtimestamp(steps.end - steps.window * (1 - third / 3), UTC).strftime(layout),
        )
        for third in range(3)
    ]
    y_ticks = [Tick(_y(cores, axis.end), millicores(cores)) for cores in axis.ticks]
    return OverTime(lines, [*x_ticks, Tick((PAST + 102) / 2, "new")], y_ticks)


def over_limits(sizing: Sizing, target: Target) -> OverLimits | None:
    """The curve of what the target is about."""
    today, new, load = sizing.today.limit_cores, sizing.proposed.limit_cores, sizing.load
    if not (today and load and load.predicted(today)):
        return None

    def value(prediction: Prediction | None) -> float:
        if prediction is None:
            return math.inf
        added = prediction.added_latency_p99_seconds
        return (
            prediction.delay_ratio if target.latency_seconds is None else math.inf if added is None else added
        )

    wanted = load.assessment.recommendation.limit_cores
    x_axis = pages.axis(1.25 * max(today, new or 0, wanted or 0))
    first = min(today, new or today)
    limits = [first + (x_axis.end - first) * step / _CURVE_POINTS for step in range(_CURVE_POINTS + 1)]
    points = [(limit, height) for limit in limits if math.isfinite(height := value(load.predicted(limit)))]
    goal = target.latency_seconds or target.delay_ratio
    y_axis = pages.axis(max([2 * goal, *(height for _, height in points)]))
    marks = {
        name: Mark(
            _x(limit, x_axis.end),
            _y(value(load.predicted(limit)), y_axis.end),
            f"{name} {millicores(limit)}",
        )
        for name, limit in (("today", today), ("new", new if new != today else None))
        if limit
    }
    label = words.percent if target.latency_seconds is None else words.duration
    return OverLimits(
        "Delay ratio" if target.latency_seconds is None else "Added latency at p99",
        _path((_x(limit, x_axis.end), _y(height, y_axis.end)) for limit, height in points),
        _y(goal, y_axis.end),
        marks,
        [Tick(_x(cores, x_axis.end), millicores(cores)) for cores in x_axis.ticks],
        [Tick(_y(height, y_axis.end), label(height)) for height in y_axis.ticks],
    )


def _stairs(values: Sequence[float], top: float, *, filled: bool) -> str:
    """With a gap wherever there is no value."""
    path, start, width, is_open = [], 0, PAST / len(values), False
    for y, run in itertools.groupby(None if math.isnan(cores) else _y(cores, top) for cores in values):
        left, start = start * width, start + len(list(run))
        if y is not None:
            path.append(f"V{y}" if is_open else f"M{left:.1f},100V{y}" if filled else f"M{left:.1f},{y}")
            path.append(f"H{start * width:.1f}")
        elif is_open and filled:
            path.append("V100")
        is_open = y is not None
    return "".join(path) + "V100" * (is_open and filled)


def _path(points: Iterable[tuple[float, float]]) -> str:
    return "".join(f"{'L' if index else 'M'}{x},{y}" for index, (x, y) in enumerate(points))


def _x(value: float, end: float) -> float:
    return round(100 * value / end, 1)


def _y(value: float, end: float) -> float:
    return round(100 - 100 * min(1, value / end), 1)
