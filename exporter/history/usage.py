"""Reads what each container used while it was ready and past its start-up, from any kind of series."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exporter.history.fleet import CgroupHistory, WorkloadHistory
from exporter.history.pooled import PooledUsage, Steps, Usage
from exporter.history.prometheus import Labels, Prometheus, TooLargeError
from exporter.history.scope import span
from exporter.kube.kinds import WorkloadName, kind_of
from exporter.workload.load import FULL

# Far under Prometheus's default of 50 million samples. It is the command's own memory that sets this.
MOST_POINTS = 200_000
# A series' first step covers only a moment of its life, so the second can still hold its start-up.
YOUNG_STEPS = 2
_MOST_STEPS = 2500

_Pod = tuple[WorkloadName, str]


def slope(counter: str, seconds: float) -> str:
    """Where `rate` would spread a short life over the whole range. VictoriaMetrics gives 0 for one sample."""
    return f"(deriv({counter}{span(seconds)}) and count_over_time({counter}{span(seconds)}) > 1)"


class UsageQueries(NamedTuple):
    """How one kind of series tells the usage of some workloads, at each step."""

    workload_of: Callable[[Labels], WorkloadName | None]  # None for a series that was not asked for
    rates: str  # by pod and container, which may have several series
    unsteady: str | None = None  # the pods that were unready or starting
    starts: str | None = None  # by container, the CPU seconds that a start took


@dataclass(slots=True)
class _Replica:
    steady: dict[int, float] = field(default_factory=dict)  # cores, by step
    left_out: dict[int, float] = field(default_factory=dict)


def points_of(workload: WorkloadHistory, steps: Steps) -> int:
    """How large a reply about its usage is. A series' labels weigh as much as ten points."""
    lives = (each.spent.seconds for pod in workload.pods.values() for each in pod.containers.values())
    return sum(10 + math.ceil(seconds / steps.seconds) for seconds in lives)


class UsageReader:
    """For workloads that are few enough to be read together."""

    def __init__(self, prometheus: Prometheus, steps: Steps, sources: Sequence[UsageQueries]) -> None:
        """A step that several sources have counts once, as the first of them has it."""
        self._prometheus, self._steps, self._sources = prometheus, steps, sources

    def usage(
        self, histories: Sequence[WorkloadHistory], whole_pods: Collection[WorkloadName]
    ) -> dict[WorkloadName, Usage]:
        """For `whole_pods`, each pod's sum is pooled too."""
        points = sum(points_of(each, self._steps) for each in histories)
        pods = {(each.name, name): pod for each in histories for name, pod in each.pods.items()}
        found: dict[WorkloadName, Usage] = defaultdict(dict)
        count = self._steps.count
        length = max(1, min(_MOST_STEPS, math.floor(count * MOST_POINTS / max(1, points))))
        parts = [range(first, min(count, first + length)) for first in range(0, count, length)]
        while parts:
            part = parts.pop()
            try:
                starts, replicas = self._starts(part), self._replicas(part)
            except TooLargeError:
                if len(part) == 1:
                    raise
                parts += [part[: len(part) // 2], part[len(part) // 2 :]]
                continue
            self._pool(replicas, whole_pods, found)
            for (pod, container), replica in replicas.items():
                if cgroup := pod in pods and pods[pod].containers.get(container):
                    full = (self._full_steps(cgroup, each) for each in (replica.steady, replica.left_out))
                    found[pod[0]][container].count_full(*full)
            for name, container, seconds in starts:
                if pooled := found.get(name, {}).get(container):
                    pooled.start_up_cpu_seconds = max(pooled.start_up_cpu_seconds, seconds)
        return found

    def _starts(self, part: range) -> list[tuple[WorkloadName, str, float]]:
        times = self._steps.time(part[0]), self._steps.time(part[-1]), self._steps.seconds
        return [
            (name, labels.get("container", ""), max((seconds for _, seconds in points), default=0))
            for source in self._sources
            if source.starts
            for labels, points in self._prometheus.query_range(source.starts, *times)
            if (name := source.workload_of(labels))
        ]

    def _replicas(self, part: range) -> dict[tuple[_Pod, str], _Replica]:
        steps = self._steps
        # A few steps more, to tell a series that starts in this part from one that continues.
        times = steps.time(part[0] - YOUNG_STEPS), steps.time(part[-1]), steps.seconds
        unsteady: dict[_Pod, set[int]] = defaultdict(set)
        for source in self._sources:
            for labels, points in (
                self._prometheus.query_range(source.unsteady, *times) if source.unsteady else ()
            ):
                if name := source.workload_of(labels):
                    unsteady[name, labels.get("pod", "")].update(steps.index(at) for at, _ in points)

        found: dict[tuple[_Pod, str], _Replica] = {}
        for source in self._sources:
            own: dict[tuple[_Pod, str], _Replica] = {}
            for labels, points in self._prometheus.query_range(source.rates, *times):
                if name := source.workload_of(labels):
                    pod = name, labels.get("pod", "")
                    rates = {steps.index(at): cores for at, cores in points}
                    key, series = (pod, labels.get("container", "")), _sorted_out(pod, rates, part, unsteady)
                    own[key] = _beside(own[key], series) if key in own else series
            for key, replica in own.items():
                found[key] = _filled(found[key], replica) if key in found else replica
        return found

    def _pool(
        self,
        replicas: dict[tuple[_Pod, str], _Replica],
        whole_pods: Collection[WorkloadName],
        into: dict[WorkloadName, Usage],
    ) -> None:
        sums: dict[_Pod, dict[int, float]] = defaultdict(dict)
        for (pod, container), replica in replicas.items():
            pooled = self._pooled(into[pod[0]], container)
            pooled.add(replica.steady)
            pooled.start_up_peak = max([pooled.start_up_peak, *replica.left_out.values()])
            if pod[0] in whole_pods:
                summed = sums[pod]
                summed |= {
                    step: round(summed.get(step, 0) + cores, 3) for step, cores in replica.steady.items()
                }
        for (name, _), steady in sums.items():
            self._pooled(into[name], None).add(steady)

    def _full_steps(self, cgroup: CgroupHistory, cores_by_step: Mapping[int, float]) -> int:
        """In which it used all of the limit that it had then. An agent would have named the cause."""
        limits = [each.setting.limit_cores for each in cgroup.stretches if each.throttling]
        if not any(limits):
            return 0
        lowest, count = FULL * min(filter(None, limits)), 0
        for step in [step for step, cores in cores_by_step.items() if cores >= lowest]:
            then = cgroup.stretch_at(self._steps.time(step))
            if then.throttling and cores_by_step[step] >= FULL * (then.setting.limit_cores or math.inf):
                count += 1
        return count

    def _pooled(self, usage: Usage, container: str | None) -> PooledUsage:
        if container not in usage:
            usage[container] = PooledUsage.empty(self._steps)
        return usage[container]


def _sorted_out(pod: _Pod, rates: dict[int, float], part: range, unsteady: dict[_Pod, set[int]]) -> _Replica:
    if kind_of(pod[0].workload_kind).is_job:  # a job's whole life is its work
        return _Replica({step: cores for step, cores in rates.items() if step in part and cores >= 0})
    unready = unsteady.get(pod, ())
    steady = {
        step: cores for step, cores in rates.items() if step - YOUNG_STEPS in rates and step not in unready
    }
    return _Replica(steady, {step: rates[step] for step in rates.keys() - steady.keys() if step in part})


def _beside(one: _Replica, other: _Replica) -> _Replica:
    """Two series of one container: its runs before and after a restart, or two scrapes of one run."""
    left_out, steady = _highest(one.left_out, other.left_out), _highest(one.steady, other.steady)
    return _Replica({step: cores for step, cores in steady.items() if step not in left_out}, left_out)


def _highest(one: dict[int, float], other: dict[int, float]) -> dict[int, float]:
    return one | {step: max(cores, one.get(step, 0)) for step, cores in other.items()}


def _filled(first: _Replica, second: _Replica) -> _Replica:
    """What is young to a new agent may be steady to a source that has seen the container for longer."""
    steady, left_out = second.steady | first.steady, second.left_out | first.left_out
    return _Replica(steady, {step: cores for step, cores in left_out.items() if step not in steady})
