"""A container's usage, request and limit over the window, in few enough points to draw."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from exporter.history.fleet import WorkloadHistory
from exporter.history.pooled import PooledUsage, Usage
from exporter.kube.kinds import WorkloadName

_COLUMNS = 84

_Lasting = tuple[float, float, float | None, float | None]  # from when until when, a request and a limit


@dataclass(frozen=True, slots=True)
class UsageChart:
    """In cores, for equal parts of the window. NaN is no value."""

    mean: Sequence[float]  # of the replicas
    highest: Sequence[float]  # of one replica in one step
    request: Sequence[float]  # the highest of the replicas
    limit: Sequence[float]

    @classmethod
    def of(cls, usage: PooledUsage, settings: Iterable[_Lasting]) -> "UsageChart":
        steps = usage.steps
        count = min(_COLUMNS, steps.count)
        parts = [slice(steps.count * at // count, steps.count * (at + 1) // count) for at in range(count)]
        mean, highest, request, limit = (array("f", [math.nan]) * count for _ in range(4))
        for column, part in enumerate(parts):
            if replicas := sum(usage.replicas[part]):
                mean[column], highest[column] = sum(usage.total[part]) / replicas, max(usage.highest[part])

        def column_at(time: float) -> int:
            return min(count - 1, max(0, ((steps.index(time) + 1) * count - 1) // steps.count))

        known: set[int] = set()
        for start, end, *amounts in settings:
            known.update(columns := range(column_at(start), column_at(end) + 1))
            for line, cores in zip((request, limit), amounts, strict=True):
                for column in columns:
                    if cores and not line[column] >= cores:
                        line[column] = cores
        # A brief life is placed at the end of the part of the window that it fell in.
        for column in reversed(range(count - 1)):
            if column not in known and not math.isnan(mean[column]):
                request[column], limit[column] = request[column + 1], limit[column + 1]
        return cls(mean, highest, request, limit)


UsageCharts = dict[tuple[WorkloadName, str | None], UsageChart]  # by workload and container


def charts(history: WorkloadHistory, usage: Usage) -> UsageCharts:
    return {
        (history.name, container): UsageChart.of(each, _settings(history, container))
        for container, each in usage.items()
        if each.occurrences
    }


def _settings(history: WorkloadHistory, container: str | None) -> Iterator[_Lasting]:
    if container is None:
        for pod in history.pods.values():
            yield pod.first_seen, pod.last_seen, pod.reserved_cores, pod.quota_cores
        return
    for replica in history.replicas(container).values():
        for each in replica.stretches:
            yield each.start, each.end, each.setting.request_cores, each.setting.limit_cores
