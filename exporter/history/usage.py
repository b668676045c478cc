"""What each container used while it was ready and past its start-up, pooled over a workload's replicas."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from exporter.history.fleet import WorkloadHistory
from exporter.history.prometheus import Labels, Matrix, Point, TooLargeError
from exporter.history.scope import Scope, span
from exporter.history.selection import matcher
from exporter.kube.kinds import KINDS, WorkloadName, kind_of
from exporter.workload.load import Use
from exporter.workload.workload import Peak

STEP_SECONDS = 300

# Far under Prometheus's default of 50 million samples. It is the command's own memory that sets this.
MOST_POINTS = 200_000
_MOST_STEPS = 2500
_FEWEST_STEPS = 4
# A series' first step covers only a moment of its life, so the second can still hold its start-up.
_YOUNG_STEPS = 2
_LAST_STEPS = 3  # in which a higher use is more than a moment


@dataclass(frozen=True)
class Steps:
    """The window in parts. Each is known by the time at which it ends."""

    window: int
    end: float
    seconds: int
    count: int

    @classmethod
    def of(cls, scope: Scope) -> "Steps":
        window, two_scrapes = round(scope.seconds), round(2 * scope.longest_scrape_seconds)  # for a rate
        seconds = max(1, two_scrapes, min(STEP_SECONDS, window // _FEWEST_STEPS))
        return cls(window, scope.end, seconds, max(1, window // seconds))

    def time(self, index: int) -> float:
        return self.end - (self.count - 1 - index) * self.seconds

    def index(self, time: float) -> int:
        return self.count - 1 - round((self.end - time) / self.seconds)


@dataclass
class PooledUsage:
    """Of one container, or of whole pods. The arrays have one entry for each step."""

    total: "array[float]"
    highest: "array[float]"  # of one replica
    replicas: "array[int]"
    occurrences: Counter[float] = field(default_factory=Counter)  # by cores, in whole millicores
    start_up_peak: float = 0  # in the steps that are left out
    start_up_cpu_seconds: float = 0

    @classmethod
    def empty(cls, steps: Steps) -> "PooledUsage":
        return cls(
            array("d", [0]) * steps.count, array("d", [0]) * steps.count, array("l", [0]) * steps.count
        )

    def add(self, cores_by_step: Mapping[int, float]) -> None:
        self.occurrences.update(cores_by_step.values())
        total, highest, replicas = self.total, self.highest, self.replicas
        for step, cores in cores_by_step.items():
            total[step] += cores
            replicas[step] += 1
            if cores > highest[step]:
                highest[step] = cores

    def use(self, steps: Steps, share: float) -> Use | None:
        """`share` is that of the steps which a request is to cover."""
        if not (seen := [step for step, replicas in enumerate(self.replicas) if replicas]):
            return None
        hour, count = max(1, 3600 // steps.seconds), self.occurrences.total()
        hours = (slice(first, first + hour) for first in range(seen[0], seen[-1] + 1, hour))
        highest = [self.highest[step] for step in seen]
        return Use(
            sized=_quantile(self.occurrences, share),
            median=_quantile(self.occurrences, 0.5),
            peak=max(self.occurrences),
            busiest_hour=max(sum(self.total[each]) / max(1, sum(self.replicas[each])) for each in hours),
            busiest_replica=_quantile(Counter(highest), share),
            lately=max(_quantile(Counter(highest[-24 * hour :]), share), min(highest[-_LAST_STEPS:])),
            steps=count,
            seconds=count * steps.seconds,
            span_seconds=(seen[-1] - seen[0] + 1) * steps.seconds,
            most_replicas=max(self.replicas),
            start_up_peak=self.start_up_peak,
            start_up_cpu_seconds=self.start_up_cpu_seconds,
        )


def _quantile(occurrences: Counter[float], share: float) -> float:
    """The smallest usage that this share of the steps stays within."""
    left = math.ceil(round(share * occurrences.total(), 6))
    return next(cores for cores in sorted(occurrences) if (left := left - occurrences[cores]) <= 0)


Usage = dict[str | None, PooledUsage]  # by container; None is the whole pod
Gauge = dict[str | None, list[Point]]


def peak_of(usage: Usage) -> Peak | None:
    containers = {name: each for name, each in usage.items() if name and each.occurrences}
    if not containers:
        return None
    totals = list(map(sum, zip(*(each.total for each in containers.values()), strict=True)))
    step = totals.index(max(totals))
    replicas = max(each.replicas[step] for each in containers.values())
    return (
        Peak(replicas, {name: each.total[step] / replicas for name, each in containers.items()})
        if replicas
        else None
    )


def points_of(workload: WorkloadHistory, steps: Steps) -> int:
    """How large a reply about its usage is. A series' labels weigh as much as ten points."""
    lives = (each.spent.seen_seconds for pod in workload.pods.values() for each in pod.containers.values())
    return sum(10 + math.ceil(seconds / steps.seconds) for seconds in lives)


class UsageReader:
    """For workloads that are few enough to be read together."""

    def __init__(self, scope: Scope, steps: Steps, names: Collection[WorkloadName]) -> None:
        self._source, self._selection = scope.prometheus, scope.selection
        self._scope, self._series = scope, scope.only(names).series
        self._steps, self._names = steps, set(names)

    def usage(
        self, points: float, whole_pods: Iterable[WorkloadName], starting: Collection[WorkloadName]
    ) -> dict[WorkloadName, Usage]:
        """`points` is how many to expect.

        For `whole_pods`, each pod's sum is pooled too. For `starting`, the work of a start is measured.
        """
        found: dict[WorkloadName, Usage] = defaultdict(dict)
        count, summed = self._steps.count, set(whole_pods)
        length = max(1, min(_MOST_STEPS, math.floor(count * MOST_POINTS / max(1, points))))
        parts = [range(first, min(count, first + length)) for first in range(0, count, length)]
        while parts:
            part = parts.pop()
            try:
                starts = self._starts(part, starting) if starting else []
                self._pool(part, summed, found)
            except TooLargeError:
                if len(part) == 1:
                    raise
                parts += [part[: len(part) // 2], part[len(part) // 2 :]]
                continue
            for labels, works in starts:
                if pooled := found.get(self._selection.workload_of(labels), {}).get(labels.get("container")):
                    pooled.start_up_cpu_seconds = max(pooled.start_up_cpu_seconds, 0, *(w for _, w in works))
        return found

    def gauge(self, name: str, count: int) -> dict[WorkloadName, Gauge]:
        """At about `count` times, as the highest of the replicas."""
        steps, found = self._steps, defaultdict[WorkloadName, Gauge](dict)
        stride = max(1, steps.count // count) * steps.seconds
        start = steps.end - (steps.end - steps.time(0)) // stride * stride
        highest = f"max {self._selection.by('container')} ({self._narrow(self._series(name))})"
        for labels, points in self._source.query_range(highest, start, steps.end, stride):
            found[self._selection.workload_of(labels)][labels.get("container")] = points
        return found

    def _starts(self, part: range, names: Collection[WorkloadName]) -> Matrix:
        """A start can end within a step. Its work is what a young counter holds beyond its steady rate."""
        step, interval = self._steps.seconds, self._scope.longest_scrape_seconds
        counter = self._scope.only(names).series("container_usage_seconds_total")
        rate, earlier = f"rate({counter}[{step}s])", f"last_over_time({counter}[{step}s] offset {3 * step}s)"
        new = f"({counter} - {rate} * count_over_time({counter}[{4 * step}s]) * {interval}) unless {earlier}"
        # A restarted container keeps its series, and its counter starts again.
        again = f"({counter} - {rate} * {step}) and resets({counter}[{2 * step}s]) > 0"
        highest = f"max {self._selection.by('container')} ({self._narrow(f'({new}) or ({again})')})"
        return self._source.query_range(highest, self._steps.time(part[0]), self._steps.time(part[-1]), step)

    def _pool(self, part: range, summed: set[WorkloadName], into: dict[WorkloadName, Usage]) -> None:
        steps = self._steps
        # A few steps more, to tell a series that starts in this part from one that continues.
        span = steps.time(part[0] - _YOUNG_STEPS), steps.time(part[-1]), steps.seconds
        unsteady = {
            self._pod(labels): {steps.index(at) for at, _ in points}
            for labels, points in self._source.query_range(self._unsteady(), *span)
        }
        replicas: Matrix = self._source.query_range(self._rates(), *span)

        pods: dict[tuple[WorkloadName, str], dict[int, float]] = defaultdict(dict)
        for labels, points in replicas:
            name, _ = pod = self._pod(labels)
            if name not in self._names:
                continue
            rates = {steps.index(at): cores for at, cores in points}
            if kind_of(name.workload_kind).is_job:  # a job's whole life is its work
                steady = {step: cores for step, cores in rates.items() if step in part and cores >= 0}
            else:
                left_out = unsteady.get(pod, ())
                steady = {
                    step: cores
                    for step, cores in rates.items()
                    if step - _YOUNG_STEPS in rates and step not in left_out
                }
            pooled = self._pooled(into[name], labels.get("container", ""))
            pooled.add(steady)
            left = (cores for step, cores in rates.items() if step in part and step not in steady)
            pooled.start_up_peak = max([pooled.start_up_peak, *left])
            if name in summed:
                pods[pod] |= {
                    step: round(pods[pod].get(step, 0) + cores, 3) for step, cores in steady.items()
                }
        for (name, _), steady in pods.items():
            self._pooled(into[name], None).add(steady)

    def _pooled(self, usage: Usage, container: str | None) -> PooledUsage:
        if container not in usage:
            usage[container] = PooledUsage.empty(self._steps)
        return usage[container]

    def _rates(self) -> str:
        step, kinds = self._steps.seconds, "|".join(name for name, kind in KINDS.items() if kind.is_job)
        services, jobs = (
            self._series("container_usage_seconds_total", matcher("workload_kind", kinds, operator))
            for operator in ("!~", "=~")
        )
        rates = f"rate({services}[{step}s])"
        if any(kind_of(name.workload_kind).is_job for name in self._names):
            # `rate` would spread a short life over the whole step. `deriv` takes the slope where it lived.
            # One sample has no slope, but VictoriaMetrics gives 0 for it.
            rates += f" or deriv({jobs}{span(step)}) and count_over_time({jobs}{span(step)}) > 1"
        # `max`, so that two scrapes of one agent do not count twice.
        return f"round(max {self._selection.by('pod', 'container')} ({self._narrow(rates)}), 0.001)"

    def _unsteady(self) -> str:
        """Pods that were unready or starting in a step. Older agents show a restart only as a reset."""
        step = self._steps.seconds
        signs = (
            f"min_over_time({self._series('pod_ready')}[{step}s]) == 0",
            f"present_over_time({self._series('container_starting')}[{step}s])",
            f"resets({self._series('container_usage_seconds_total')}[{_YOUNG_STEPS * step}s]) > 0",
        )
        return f"max {self._selection.by('pod')} ({' or '.join(signs)})"

    def _narrow(self, expression: str) -> str:
        return self._selection.narrow(expression, self._steps.seconds)

    def _pod(self, labels: Labels) -> tuple[WorkloadName, str]:
        return self._selection.workload_of(labels), labels.get("pod", "")
