"""A container's usage, request and limit over the window, in few enough points to draw."""

import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from exporter.history.prometheus import Point
from exporter.history.usage import PooledUsage, Steps, Usage, UsageReader
from exporter.kube.kinds import WorkloadName

_COLUMNS = 84


@dataclass(frozen=True, slots=True)
class UsageChart:
    """In cores, for equal parts of the window. NaN is no value."""

    mean: Sequence[float]  # of the replicas
    highest: Sequence[float]  # of one replica in one step
    request: Sequence[float]
    limit: Sequence[float]

    @classmethod
    def of(
        cls, usage: PooledUsage, steps: Steps, request: Iterable[Point], limit: Iterable[Point]
    ) -> "UsageChart":
        count = min(_COLUMNS, steps.count)
        parts = [slice(steps.count * at // count, steps.count * (at + 1) // count) for at in range(count)]
        mean, highest = array("f", [math.nan]) * count, array("f", [math.nan]) * count
        for column, part in enumerate(parts):
            if replicas := sum(usage.replicas[part]):
                mean[column], highest[column] = sum(usage.total[part]) / replicas, max(usage.highest[part])

        def placed(points: Iterable[Point]) -> Sequence[float]:
            cores = array("f", [math.nan]) * count
            for at, value in points:
                cores[((steps.index(at) + 1) * count - 1) // steps.count] = value
            return cores

        return cls(mean, highest, placed(request), placed(limit))


UsageCharts = dict[tuple[WorkloadName, str | None], UsageChart]  # by workload and container


def charts(reader: UsageReader, usage: Mapping[WorkloadName, Usage], steps: Steps) -> UsageCharts:
    of_containers = [reader.gauge(f"container_{side}_cores", _COLUMNS) for side in ("request", "limit")]
    has_pods = any(None in each for each in usage.values())
    of_pods = [reader.gauge(f"pod_{side}_cores", _COLUMNS) for side in ("reserved", "quota") if has_pods]
    return {
        (name, container): UsageChart.of(
            each,
            steps,
            *(gauge[name].get(container, ()) for gauge in (of_containers if container else of_pods)),
        )
        for name, pooled in usage.items()
        for container, each in pooled.items()
        if each.occurrences
    }
