"""The turns of samples under one limit, and the forecast that they give together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from exporter.agent.ledger import Ledger
from exporter.analysis.counters.cause import MEMORY_SECONDS
from exporter.analysis.model.curve import ENOUGH_SECONDS, Target
from exporter.analysis.model.demand import Shape
from exporter.analysis.model.forecast import STRIP_SECONDS, Forecast, forecast
from exporter.analysis.model.prediction import QUICK, Model
from exporter.analysis.model.tally import Tally
from exporter.analysis.samples.evidence import Evidence, observe, pool
from exporter.analysis.samples.sample import Sample, of_the_pod
from exporter.analysis.samples.timeline import strip

STALL_BUCKETS = (0.025, 0.05, 0.1, 0.25, 1.0)
POOLED_TURNS = 12  # whose samples are kept, to tell what the jobs are like
LIFETIME_SECONDS = 1800
_TURNS_PER_PICTURE = 6
_FAIR_SHARE = 0.7
_PATIENT_TURNS = 8
_ANOTHER_LOAD = math.log(1.25)


class Sampled(NamedTuple):
    """Totals over a container's life."""

    seconds: float = 0.0
    stalls_up_to: tuple[int, ...] = (0,) * len(STALL_BUCKETS)
    stalls: int = 0
    stalled_seconds: float = 0.0

    def plus(self, evidence: Evidence) -> "Sampled":
        stalls = evidence.stalls
        buckets = zip(STALL_BUCKETS, self.stalls_up_to, strict=True)
        return Sampled(
            self.seconds + evidence.seconds,
            tuple(count + sum(stall <= bound for stall in stalls) for bound, count in buckets),
            self.stalls + len(stalls),
            self.stalled_seconds + sum(stalls),
        )


class _Turn(NamedTuple):
    at: float
    usage_cores: float  # by the counters, over the minute before
    evidence: Evidence


class Pool:
    """Written by the sampler, read by the reader. A resize replaces the whole object, so a turn
    that was under way writes to one that nobody reads."""

    __slots__ = ("_added", "_fresh", "_tallied_at", "_tally", "_turns", "forecast", "gain", "has_advice")

    def __init__(self) -> None:
        self.forecast: Forecast | None = None
        self.has_advice = False
        self.gain = 0.0  # how much less doubt a minute more of samples would leave, as a share of the limit
        self._turns: tuple[_Turn, ...] = ()
        self._added = 0
        self._fresh: tuple[Evidence, ...] = ()  # not in the tally yet
        self._tally: Tally | None = None
        self._tallied_at = 0.0

    @property
    def turns(self) -> int:
        return len(self._turns)

    def holds(self, now: float, usage_cores: float) -> bool:
        """False once the evidence is old, or the load has outgrown it."""
        last = self._turns[-1]
        return now - last.at < LIFETIME_SECONDS and not _far_above(usage_cores, last.usage_cores)

    def add(
        self,
        samples: Sequence[Sample],
        *,
        now: float,
        usage_cores: float,
        stall_ratio: float,
        shared: bool,
        target: Target,
        ledger: Ledger | None,
    ) -> Evidence:
        """The usage and the stall are the counters' of the last minute. Returns the cgroup's own evidence."""
        own = observe(samples)
        evidence = observe(of_the_pod(samples)) if shared else own
        if not evidence.seconds:
            return own
        self._keep(_Turn(now, usage_cores, evidence))
        fresh, before = pool(self._fresh), self.forecast
        # Simulating costs as much as sampling, and a single turn seldom changes the answer.
        if fresh.seconds < ENOUGH_SECONDS:
            self.has_advice |= self.turns >= _PATIENT_TURNS
            return own

        pooled = pool([turn.evidence for turn in self._turns])
        model = Model(fresh, pooled, QUICK, seed=self._added)
        tally = model.tally
        if self._tally:
            tally = self._tally.plus(tally, self._weight_left(self._tally, now, usage_cores, model.shape))
        advised = before.curve.recommend(target).limit_cores if before else None
        # A rare job can cause most of the stall, and fall between the turns.
        seen, is_waiting = tally.observed, not self.has_advice and self.turns < _PATIENT_TURNS
        is_too_calm = is_waiting and seen.stalled < _FAIR_SHARE * stall_ratio * seen.sampled
        curve = replace(tally.curve(), advised_cores=advised, is_too_calm=is_too_calm)
        self._tally, self._tallied_at, self._fresh = tally, now, ()
        if ledger:
            ledger.add(model.curve(), curve)
        self.has_advice = curve.recommend(target).state != "insufficient" or self.turns >= _PATIENT_TURNS
        self.gain = 0.0 if curve.saturated else curve.doubt(target) - curve.doubt(target, more_seconds=60)
        picture = before and before.strip
        if not picture or (own.stalls and self._added % _TURNS_PER_PICTURE < 2):
            picture = strip(samples, STRIP_SECONDS)
        self.forecast = forecast(model, picture, shared=shared, curve=curve)
        return own

    def _keep(self, new: _Turn) -> None:
        turns = self._turns[1 - POOLED_TURNS :]
        alike = [
            turn
            for turn in turns
            if not _far_above(new.usage_cores, turn.usage_cores)
            and not _far_above(turn.usage_cores, new.usage_cores)
        ]
        if len(alike) < len(turns):
            self._tally, self.forecast, self.has_advice = None, None, False
            self._fresh = tuple(turn.evidence for turn in alike if turn.evidence in self._fresh)
        self._turns = (*(turn for turn in alike if new.at - turn.at < LIFETIME_SECONDS), new)
        self._fresh += (new.evidence,)
        self._added += 1

    def _weight_left(self, tally: Tally, now: float, usage_cores: float, shape: Shape) -> float:
        """Evidence fades slowly, and fast once the usage has moved by more than chance explains."""
        weight = math.exp((self._tallied_at - now) / LIFETIME_SECONDS)
        seen = tally.observed
        if not (seen.usage and usage_cores):
            return weight
        chance = math.sqrt(shape.job_seconds * (1 / seen.usage + 1 / (usage_cores * MEMORY_SECONDS)))
        if abs(math.log(usage_cores * seen.sampled / seen.usage)) > max(_ANOTHER_LOAD, 3 * chance):
            return min(weight, ENOUGH_SECONDS / seen.sampled)
        return weight


def _far_above(usage_cores: float, other: float) -> bool:
    """Wide enough that the chance swings of a bursty service do not count as another load."""
    return usage_cores > 2.5 * other + 0.02
