"""The stall and the added latency at other limits, by simulating the work that the samples showed."""

import bisect
import math
import random
from itertools import pairwise
from operator import sub
from typing import NamedTuple

from exporter.analysis.model.curve import GRID, Curve
from exporter.analysis.model.demand import Demand, Shape
from exporter.analysis.model.simulation import Bucket, Course, Queue
from exporter.analysis.model.tally import Observed, Outcome, Tally
from exporter.analysis.samples.evidence import Evidence
from exporter.analysis.samples.intervals import TICK_SECONDS

_MOST_DRAWS = 24
# Steps of these sizes spread the timers' phases and the ticks evenly, for any number of draws.
_OWN_STEP, _POD_STEP, _TICK_STEP = (math.sqrt(5) - 1) / 2, math.sqrt(3), math.sqrt(2)
# Where the stall falls faster than this, no limit of the grid is skipped.
_STEEP_FALL = 3
# A job that ends less than this much later has only been served in another order.
_SMALLEST_DELAY_SECONDS = 0.001


class Effort(NamedTuple):
    # Jobs and periods to simulate for one limit. Sparse evidence gets more draws out of them.
    steps: int
    grid: tuple[float, ...]  # of limits
    stride: int  # along it


# Jobs of one size make a curve with steps, which fall between the limits of the exported grid.
_FINE_GRID = tuple(sorted([*GRID, *(round((low + high) / 2, 4) for low, high in pairwise(GRID))]))

THOROUGH = Effort(steps=8000, grid=_FINE_GRID, stride=1)
QUICK = Effort(steps=300, grid=GRID, stride=2)  # for a turn of the sampler, whose luck evens out over many


class Model:
    """Fixed draws of the demand and of the timers' phases, so that every limit meets the same ones.

    `pooled` is more evidence of the same load, this included. It says what the jobs are like.
    """

    def __init__(
        self, evidence: Evidence, pooled: Evidence | None = None, effort: Effort = THOROUGH, seed: int = 0
    ) -> None:
        self._evidence, self.pooled = evidence, pooled or evidence
        self.shape = Shape.of(self.pooled)
        demand = Demand(evidence, self.shape)
        timers = 1 if evidence.quotas.pod_cores is None else 2
        refills = timers * evidence.times.busy / evidence.period_seconds
        draws = max(1, min(_MOST_DRAWS, int(effort.steps / (1 + demand.job_count + refills))))
        rng = random.Random(seed)
        self._queues = {seed * draws + index: Queue(demand.draw(rng), self.shape) for index in range(draws)}
        cpus = (cpus for queue in self._queues.values() for _, _, cpus in queue.jobs)
        most_cpus = max(self.shape.most_cpus, max(cpus, default=1.0))
        self._never_stalled = round(max(most_cpus, evidence.usage_cores) + evidence.sibling_usage_cores, 1)
        self._unlimited = {
            draw: self._run(queue, draw, 2 * self._never_stalled + 1).ends
            for draw, queue in self._queues.items()
        }
        self.tally = self._tally(effort)

    def curve(self) -> Curve:
        return self.tally.curve()

    def share_of_stall_left(self, *, threads: int | None = None, burst: bool = False) -> float:
        """At today's limit: with at most `threads` at once, or with `cpu.max.burst` equal to the quota.

        Fewer threads turn stalled time into running time: the pauses shrink, but no work ends sooner.
        """
        limit, shape = self._evidence.quota_cores or math.inf, self.shape
        most = threads or math.inf
        capped = Shape(shape.job_seconds, min(shape.lone_cpus, most), min(shape.most_cpus, most))
        stalled = running = 0.0
        for draw, queue in self._queues.items():
            jobs = [(arrival, work, min(cpus, most)) for arrival, work, cpus in queue.jobs]
            course = self._run(Queue(jobs, capped), draw, limit, burst)
            stalled += course.stalled / len(self._queues)
            running += course.running / len(self._queues)
        today = self.tally.stall_ratio(self.tally.at(limit))
        return min(1.0, self.tally.stall_ratio(Outcome(stalled, running)) / today) if today else 1.0

    def _tally(self, effort: Effort) -> Tally:
        evidence, times = self._evidence, self._evidence.times
        today, top = evidence.quota_cores, self._never_stalled
        if today and evidence.stall_ratio:
            top = max(top, round(1.1 * today, 2))
        outcomes = self._ladder(top, effort.grid, effort.stride)
        if today and today < top and today not in outcomes:
            outcomes[today] = self._outcome(today)
        seconds = times.sampled
        observed = Observed(
            sampled=seconds,
            work=times.usage,
            usage=evidence.usage_cores * seconds,
            stalled=evidence.stall_ratio * seconds,
            waited=times.waited,
            saturated=self.pooled.saturated * seconds,
        )
        limits = tuple(sorted(outcomes))
        return Tally(
            observed, limits, tuple(outcomes[limit] for limit in limits), today, evidence.quotas.cpus
        )

    def _ladder(self, top: float, grid: tuple[float, ...], stride: int) -> dict[float, Outcome]:
        """From a little under the usage, up to the limit from which nothing stalls."""
        lowest = max(0, bisect.bisect(grid, self._evidence.usage_cores / 1.3) - 1)
        limits = [*(limit for limit in grid[lowest - lowest % stride :] if limit < top), top]
        outcomes: dict[float, Outcome] = {}
        below = None
        for index in range(0, len(limits), stride):
            calm = below if below and not below.stalled else None
            outcomes[limits[index]] = outcome = calm or self._outcome(limits[index])
            if below and below.stalled > max(_STEEP_FALL * outcome.stalled, 0.02 * below.running):
                outcomes |= {limit: self._outcome(limit) for limit in limits[index - stride + 1 : index]}
            below = outcome
        return outcomes | {top: Outcome(running=outcome.running)}

    def _outcome(self, limit: float) -> Outcome:
        stalled = running = mean_delay = delayed = delays = squares = 0.0
        for draw, queue in self._queues.items():
            course = self._run(queue, draw, limit)
            stalled += course.stalled
            running += course.running
            work_per_job = self._evidence.times.usage / max(1, len(queue.jobs))
            for job, delay in zip(queue.jobs, map(sub, course.ends, self._unlimited[draw]), strict=True):
                if delay > _SMALLEST_DELAY_SECONDS:
                    _, work, _ = job
                    mean_delay += work_per_job * delay
                    delayed += work
                    delays += work * delay
                    squares += work * delay * delay
        totals = stalled, running, mean_delay, delayed, delays, squares
        return Outcome(*(total / len(self._queues) for total in totals))

    def _run(self, queue: Queue, draw: int, limit: float, burst: bool = False) -> Course:
        period = self._evidence.period_seconds
        own_cores, pod_cores = self._quotas_at(limit)
        overrun = _overrun_seconds(self.shape.lone_cpus, luck=(draw * _TICK_STEP + 0.5) % 1)
        own = Bucket.of(own_cores, period, (draw * _OWN_STEP + 0.5) % 1, overrun, burst)
        pod = Bucket.of(pod_cores, period, (draw * _POD_STEP + 0.25) % 1, overrun, burst)
        return queue.run(period, own, pod)

    def _quotas_at(self, limit: float) -> tuple[float | None, float | None]:
        """The cores left to this cgroup at each level, once the smallest quota has moved to `limit`."""
        evidence = self.pooled
        own, pod = evidence.quotas.own_cores, evidence.quotas.pod_cores
        if pod is None:
            return limit, None
        change = limit - min(pod, own or pod)
        usage, siblings = evidence.usage_cores, evidence.sibling_usage_cores
        # Siblings take what they took before, but no more than their share of a pod that is too small.
        left = max(pod + change - siblings, (pod + change) * usage / (usage + siblings) if usage else limit)
        # Far under the usage the backlog never clears, and a simulation would only take long to say so.
        return own and own + change, max(left, usage / 2)


def _overrun_seconds(cpus: float, luck: float) -> float:
    """How much more than its quota a cgroup gets before it is stopped. `luck` is from 0 to 1.

    A lone CPU runs on until the next tick. Several can also stop early, with slices left on one CPU
    while another is throttled.
    """
    stranded = TICK_SECONDS * min(1.0, cpus - 1)
    return luck * TICK_SECONDS - (1 - luck) * stranded
