"""A curve as sums, which Prometheus can add over replicas, restarts, resizes and days.

Work that wants `g` cores and gets `x` is stalled for the share `1 - x / g` of its time. Any falling, convex
curve is a sum of such hinges, so a few weights describe it at every limit. Containers may use different
hinges, and their weights still add up to the curve of all of them together.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import GRID, Curve, Prediction

HINGES = 8  # for one container

SAMPLED = "evidence_sampled_seconds_total"
USAGE = "evidence_usage_seconds_total"
SATURATED = "evidence_saturated_seconds_total"
MEAN = "evidence_mean_weight_total"
DEMAND = "evidence_demand_seconds_total"
LATENCY = "evidence_latency_weight_total"
NAMES = (SAMPLED, USAGE, SATURATED, MEAN, DEMAND, LATENCY)

# A counter's name without its prefix, its `cores` label if it has one, and its value.
Count = tuple[str, str | None, float]

MOST_SATURATED_SHARE = 0.2
_UNREACHED_DELAY_RATIO = 0.005  # the most that may lie beyond the last hinge, where it counts as none
# The weights follow the curve down to this multiple of the usage. Below it they continue in a straight line.
_LOWEST_HEADROOM = 1.1


def label(cores: float) -> str:
    return f"{cores:g}"


_CORES_BY_LABEL = {label(cores): cores for cores in GRID}


@dataclass(frozen=True, slots=True)
class EvidenceSums:
    seconds: float = 0.0
    usage_seconds: float = 0.0
    saturated_seconds: float = 0.0
    # The usage, times the mean latency over the one that the p99 implies.
    mean_weight: float = 0.0
    # By the cores of their hinge.
    demand_seconds: Mapping[float, float] = field(default_factory=dict)
    latency_weights: Mapping[float, float] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: Iterable[Count]) -> "EvidenceSums":
        """Repeated series add up. Values and labels that no agent writes are left out."""
        plain = dict.fromkeys(NAMES, 0.0)
        hinged: dict[str, dict[float, float]] = {DEMAND: {}, LATENCY: {}}
        for name, cores_label, value in counts:
            if not 0 <= value < math.inf:
                continue
            if name not in hinged:
                plain[name] += value
            elif cores := _CORES_BY_LABEL.get(cores_label or ""):
                hinged[name][cores] = hinged[name].get(cores, 0.0) + value
        return cls(plain[SAMPLED], plain[USAGE], plain[SATURATED], plain[MEAN], *hinged.values())

    @classmethod
    def of_curve(cls, curve: Curve, hinges: tuple[float, ...]) -> "EvidenceSums":
        usage = curve.usage_cores * curve.seconds
        lowest = min(curve.usage_cores * _LOWEST_HEADROOM, hinges[0] / 1.05)

        finite = next((p.limit_cores for p in curve.points if p.added_latency_p99_seconds is not None), 0.0)
        return cls(
            curve.seconds,
            usage,
            curve.seconds * curve.saturated,
            usage * _mean_factor(curve),
            _weights(lambda limit: curve.seconds * curve.at(limit).stall_ratio, lowest, hinges),
            _weights(lambda limit: usage * _implied_mean(curve.at_least(max(limit, finite))), lowest, hinges),
        )

    def series(self, name: str) -> list[tuple[str | None, float]]:
        """One counter's values, each with its `cores` label if it has one."""
        if name in (DEMAND, LATENCY):
            weights = self.demand_seconds if name == DEMAND else self.latency_weights
            return [(label(cores), weight) for cores, weight in sorted(weights.items())]
        plain = self.seconds, self.usage_seconds, self.saturated_seconds, self.mean_weight
        return [(None, plain[NAMES.index(name)])]

    def counts(self) -> list[Count]:
        return [(name, cores, value) for name in NAMES for cores, value in self.series(name)]

    def __add__(self, other: "EvidenceSums") -> "EvidenceSums":
        return EvidenceSums.of([*self.counts(), *other.counts()])

    def curve(self, cpus: int | None = None) -> Curve:
        if not (self.seconds and self.demand_seconds):
            return Curve((Prediction(GRID[0], 0.0, 0.0, 0.0),), 0.0, 0.0, saturated=False, cpus=cpus)
        usage = self.usage_seconds / self.seconds
        saturated = self.saturated_seconds > MOST_SATURATED_SHARE * self.seconds
        top = max((cores for cores, seconds in self.demand_seconds.items() if seconds), default=GRID[0])

        def predict(limit: float) -> Prediction:
            # Nothing runs faster than on `top` cores, so a backlog without end is stalled for the rest.
            endless = max(0.0, 1 - limit / top)
            stall = min(endless, _sum_of_hinges(self.demand_seconds, limit) / self.seconds)
            delay = delay_ratio(stall, min(usage, limit))
            if limit <= usage or not usage:
                return Prediction(limit, stall, delay, endless if saturated else stall)
            implied = _sum_of_hinges(self.latency_weights, limit) / self.usage_seconds
            p99 = implied * _exponential_tail(delay)
            mean = min(p99, implied * self.mean_weight / self.usage_seconds)
            return Prediction(limit, stall, delay, endless if saturated else stall, mean, p99)

        limits = [cores for cores in GRID if min(top, usage / 2) <= cores <= top]
        return Curve(tuple(map(predict, limits)), self.seconds, usage, saturated, cpus)


def hinges_for(curve: Curve) -> tuple[float, ...]:
    """Evenly spread, on a logarithmic scale, from the usage to the limit at which nothing stalls."""
    calm = next(point.limit_cores for point in curve.points if not point.stall_ratio)
    # More samples will show larger bursts, and a change of hinges holds the counters up for two minutes.
    highest = min(1.1 * calm, curve.points[-1].limit_cores)
    last = min(len(GRID) - 1, max(HINGES - 1, bisect.bisect_left(GRID, highest)))
    lowest = min(last - HINGES, bisect.bisect_left(GRID, curve.usage_cores * _LOWEST_HEADROOM) - 1)
    return tuple(GRID[lowest + (last - lowest) * step // HINGES] for step in range(1, HINGES + 1))


def still_suit(hinges: tuple[float, ...], curve: Curve) -> bool:
    """Whether they reach as far as the stalls do, and are not too coarse for the load."""
    best = hinges_for(curve)
    reach = curve.at(hinges[-1]).delay_ratio < _UNREACHED_DELAY_RATIO or hinges[-1] >= best[-1]
    return reach and hinges[0] / 2 < best[0] < hinges[2] and best[-1] >= hinges[HINGES // 2]


def _sum_of_hinges(weights: Mapping[float, float], limit: float) -> float:
    return sum(weight * (1 - limit / cores) for cores, weight in weights.items() if cores > limit)


def _weights(value: Callable[[float], float], lowest: float, hinges: tuple[float, ...]) -> dict[float, float]:
    """The hinges' sum meets the value at each of them, or passes above it where the value is not convex."""
    weights: dict[float, float] = {}
    for cores, below in reversed([*zip(hinges, (lowest, *hinges), strict=False)]):
        weights[cores] = max(0.0, value(below) - _sum_of_hinges(weights, below)) / (1 - below / cores)
    return weights


def _exponential_tail(delayed_share: float) -> float:
    """The p99 over the mean, if this share of the work is delayed, and by exponential times."""
    return math.log1p(100 * delayed_share) / delayed_share if delayed_share else 0.0


def _implied_mean(point: Prediction) -> float:
    """Percentiles do not add up, but means do. So the p99 travels as the mean that it implies."""
    p99 = point.added_latency_p99_seconds
    return p99 / _exponential_tail(point.delay_ratio) if p99 and point.delay_ratio else 0.0


def _mean_factor(curve: Curve) -> float:
    logs = [
        math.log(mean / implied)
        for point in curve.points
        if point.delay_ratio >= 0.01
        and (mean := point.added_latency_mean_seconds)
        and (implied := _implied_mean(point))
    ]
    return math.exp(sum(logs) / len(logs)) if logs else 1.0
