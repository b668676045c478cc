"""The one judgement of a container, for the agent, the one-shot commands, traces and history alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from exporter.analysis.counters.cause import (
    NOTICEABLE_STALL_RATIO,
    Cause,
    FromSamples,
    diagnose,
    is_held_back,
    is_parallel,
)
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.throttling import Throttling
from exporter.analysis.model.curve import Prediction, Recommendation, Target
from exporter.analysis.model.forecast import STRIP_SECONDS, Forecast, forecast
from exporter.analysis.model.prediction import Model
from exporter.analysis.samples.evidence import Evidence, observe
from exporter.analysis.samples.intervals import growth, since_last_change
from exporter.analysis.samples.sample import Sample, of_the_pod
from exporter.analysis.samples.timeline import strip

# `measuring` has no figures yet, or figures over the threshold that have not lasted long enough for a cause.
Status = Literal["calm", "measuring", "losing"]

_INSUFFICIENT = Recommendation("insufficient")


@dataclass(frozen=True, slots=True)
class Assessment:
    rates: Rates | None
    cause: Cause | None
    status: Status
    limit_cores: float | None  # the one that binds: under shared_limit the pod's
    target: Target
    forecast: Forecast | None
    recommendation: Recommendation
    throttling: Throttling | None = None  # in a time that the rates do not cover

    @property
    def usage_cores(self) -> float | None:
        known = self.rates or self.throttling
        return known.usage_cores if known else None

    @property
    def may_be_stalled(self) -> bool:
        """Whether cAdvisor's counters leave open that it missed the target."""
        return bool(self.throttling and misses(self.throttling.at_worst, self.target))

    def with_throttling(self, throttling: Throttling | None) -> "Assessment":
        """Without any rates, it is calm if even the most that it can have lost meets the target."""
        found = replace(self, throttling=throttling)
        is_cleared = throttling and not (self.rates or self.cause or found.may_be_stalled)
        return replace(found, status="calm") if is_cleared else found

    @property
    def advises_on_a_stall(self) -> bool:
        """Whether a limit is the cause, and there is more to say than that."""
        has_more = self.forecast is not None or self.recommendation.state != "insufficient"
        return has_more and self.cause not in (None, "contention")

    @property
    def parallelism(self) -> float:
        """The figure that gave the cause: from the samples or else from the counters."""
        sampled = (self.forecast and self.forecast.parallelism) or 1.0
        return sampled if is_parallel(sampled) or not self.rates else max(sampled, self.rates.cpus_held)

    @property
    def least_added_latency_seconds(self) -> float | None:
        """At p99, where a backlog leaves no upper bound. All of that backlog waits through each stall."""
        found = self.forecast
        has_backlog = found and (found.curve.saturated or self.cause == "saturated")
        return found.typical_stall_seconds if found and has_backlog and self.cause != "contention" else None

    def predicted(self, limit_cores: float | None) -> Prediction | None:
        """None without samples. A limit of None is no limit."""
        curve = self.forecast and self.forecast.curve
        return curve.at(limit_cores) if curve and curve.seconds else None


def misses(rates: Rates, target: Target) -> bool:
    if target.latency_seconds is not None:  # counters cannot show that a stall adds little latency
        return rates.stall_ratio >= NOTICEABLE_STALL_RATIO
    return is_held_back(rates, target.delay_ratio)


def assess(
    rates: Rates | None,
    cause: Cause | None,
    limit_cores: float | None,
    target: Target,
    forecast: Forecast | None = None,
    recommendation: Recommendation | None = None,
) -> Assessment:
    """`recommendation` stands in for a forecast where history has kept only the number."""
    if forecast and forecast.shared != (cause == "shared_limit"):
        forecast = None  # it is about another limit
    if forecast and cause == "saturated" and not forecast.curve.saturated:
        # Samples can mistake waiting for a CPU for idle time. The counters have the kernel's pressure.
        forecast = replace(forecast, curve=forecast.curve.as_saturated(), with_burst=None)
    status: Status = "losing" if cause else "calm"
    if not cause and (rates is None or diagnose(rates, limit_cores, target.delay_ratio)):
        status = "measuring"

    found = forecast.curve.recommend(target) if forecast else recommendation or _INSUFFICIENT
    is_spared = rates and not diagnose(rates, limit_cores, target.delay_ratio)
    works = is_spared and forecast and target.is_met_by(forecast.curve.at(limit_cores))
    if works and limit_cores and found.state == "estimate" and limit_cores < (found.limit_cores or 0):
        found = found._replace(limit_cores=limit_cores)  # a safety margin is no reason to change it
    if cause == "saturated" and found.state == "estimate":
        found = found._replace(state="at_least", high_cores=None)
    if found.limit_cores and limit_cores and found.limit_cores <= limit_cores:
        # Samples that call today's limit enough count only if the counters agree.
        sampled = forecast.curve.at(limit_cores) if forecast else None
        if status == "measuring" or found.state == "at_least" or _missed_the_stalls(rates, sampled, target):
            found = _INSUFFICIENT
    if cause == "contention":  # time spent waiting hides how the work arrives, and no limit is to blame
        found = _INSUFFICIENT
    return Assessment(rates, cause, status, limit_cores, target, forecast, found)


def _missed_the_stalls(rates: Rates | None, sampled: Prediction | None, target: Target) -> bool:
    if rates is None or not diagnose(rates, None, target.delay_ratio):
        return False
    if target.latency_seconds is None:
        return rates.delay_ratio > target.delay_ratio
    return sampled is None or sampled.stall_ratio < rates.stall_ratio / 2


def assess_samples(samples: Sequence[Sample], target: Target) -> Assessment:
    """One window of samples, judged at once."""
    own = observe(samples)
    rates = _rates(own, since_last_change(samples))
    sampled = FromSamples(own.parallelism, own.saturated) if own.stalls else None
    cause = rates and diagnose(rates, own.quota_cores, target.delay_ratio, sampled)
    shared = cause == "shared_limit"
    evidence = observe(of_the_pod(samples)) if shared else own
    found = (
        forecast(Model(evidence), strip(samples, STRIP_SECONDS), shared=shared) if evidence.seconds else None
    )
    return assess(rates, cause, own.quotas.pod_cores if shared else own.quota_cores, target, found)


def _rates(evidence: Evidence, samples: Sequence[Sample]) -> Rates | None:
    seconds, stall = evidence.totals.time_usec / 1e6, evidence.stall_ratio
    if not seconds:
        return None
    first, last = samples[0].pressure_some_usec, samples[-1].pressure_some_usec
    return Rates(
        seconds=seconds,
        usage_cores=evidence.usage_cores,
        stall_ratio=stall,
        pressure_ratio=None if first is None or last is None else growth(first, last) / 1e6 / seconds,
        throttled_period_ratio=evidence.throttled_period_ratio,
        cpus_held=evidence.totals.all_throttled_usec / 1e6 / seconds / stall if stall else 1.0,
        shared_part=float(evidence.pod_binds),
    )
