"""Why a container is losing time, and a cause that stays steady."""

from typing import Literal, NamedTuple

from exporter.analysis.counters.rates import Rates, Totals, between

Cause = Literal["bursts", "parallel_bursts", "saturated", "shared_limit", "contention"]

FIRST_VERDICT_SECONDS = 15  # of trouble, before it gets a name
KIND_SECONDS = 30  # the window that names it
MEMORY_SECONDS = 60  # the window that must be clean before the name goes

NOTICEABLE_STALL_RATIO = 0.0005  # less is shown as 0%
MIN_STALL_RATIO = 0.005
MIN_WAIT_RATIO = 0.1
_PARALLEL_EXCESS = 0.3  # CPUs beyond the first
STARVED_WAIT_RATIO = 0.2  # the default of the alert ContainerCPUStarved


class FromSamples(NamedTuple):
    """What samples show better than counters."""

    parallelism: float
    saturated: bool


def is_held_back(rates: Rates, target_delay: float, leniency: float = 1.0) -> bool:
    """A twentieth of the clock is worth a name even under a lax target."""
    harmful = rates.delay_ratio >= target_delay * leniency or rates.stall_ratio >= 0.05 * leniency
    return harmful and rates.stall_ratio >= MIN_STALL_RATIO * leniency


def diagnose(
    rates: Rates,
    quota_cores: float | None,
    target_delay: float,
    sampled: FromSamples | None = None,
    current: Cause | None = None,
) -> Cause | None:
    """The `current` cause clears at half the threshold."""
    leniency = 0.5 if current else 1.0
    waiting = rates.wait_ratio or 0.0
    # The larger loss names the cause. A stall that would raise its own alert is never passed over.
    starved = waiting > STARVED_WAIT_RATIO * (leniency if current == "contention" else 1.0)
    if starved and rates.stall_ratio <= STARVED_WAIT_RATIO / 2:
        return "contention"
    if is_held_back(rates, target_delay, 1.0 if current == "contention" else leniency):
        if rates.shared_part > (0.3 if current == "shared_limit" else 0.5):
            return "shared_limit"
        share = 0.9 if current == "saturated" else 0.95
        # On a busy node even an endless loop may not get its whole quota.
        always_runnable = rates.runnable_ratio >= share - 0.05 or (sampled and sampled.saturated)
        if fills(rates, quota_cores, share) or (starved and always_runnable):
            return "saturated"
        # Counters understate parallelism, as they cannot see when in the period a burst began.
        # On a busy node two threads often share a CPU, and average little more than 1.4.
        excess = (sampled.parallelism - 1) / _PARALLEL_EXCESS if sampled else (rates.cpus_held - 1) / 0.2
        parallel = excess >= (0.5 if current == "parallel_bursts" else 1) or (quota_cores or 0) >= 1
        return "parallel_bursts" if parallel else "bursts"
    # Every wake-up waits a little, so the wait must also matter beside the work done.
    if waiting >= leniency * max(MIN_WAIT_RATIO, min(STARVED_WAIT_RATIO, rates.usage_cores / 3)):
        return "contention"
    return None


def is_parallel(sampled_cpus: float) -> bool:
    """By the threshold at which the cause clears."""
    return sampled_cpus >= 1 + _PARALLEL_EXCESS / 2


def fills(rates: Rates, quota_cores: float | None, share: float) -> bool:
    return quota_cores is not None and rates.usage_cores >= share * quota_cores


class Diagnosis:
    """Follows one cgroup's totals under one quota."""

    __slots__ = ("_before_onset", "_doubted_at", "_history", "_onset", "cause")

    def __init__(self, start: Totals, cause: Cause | None = None) -> None:
        """A `cause` is the last run's. It stands until this run has lasted long enough to be judged."""
        self.cause = cause
        self._history = [start]
        self._onset = start if cause else None
        self._before_onset = start
        self._doubted_at: float | None = None

    @property
    def oldest(self) -> Totals:
        return self._history[0]

    @property
    def window_start(self) -> Totals:
        """A minute ago, but the calm before a heavy loss must not dilute it."""
        oldest = self._history[0]
        return self._before_onset if self._before_onset.at > oldest.at else oldest

    @property
    def trouble_start(self) -> Totals:
        return max(self.oldest, self._onset or self.oldest)

    @property
    def in_trouble(self) -> bool:
        """True from the first sign, before there is a cause."""
        return self._onset is not None

    def update(
        self, now: Totals, quota_cores: float | None, target: float, sampled: FromSamples | None
    ) -> None:
        history = self._history
        last = history[-1]
        if now.at - last.at < 0.9:  # a short --interval must not lengthen the history
            return
        history.append(now)
        while now.at - history[1].at >= MEMORY_SECONDS:
            del history[0]

        if self._onset is None:
            if now.stalled == last.stalled and now.pressure - last.pressure < MIN_WAIT_RATIO:
                return
            latest = between(last, now)
            if not (latest and diagnose(latest, quota_cores, target)):
                return
            if latest.stall_ratio >= MIN_WAIT_RATIO or (latest.wait_ratio or 0) > STARVED_WAIT_RATIO:
                self._before_onset = last
            # The trouble began somewhere inside that interval, which would dilute its figures.
            self._onset = last if latest.seconds >= FIRST_VERDICT_SECONDS else now

        if now.at - self._onset.at >= FIRST_VERDICT_SECONDS - 0.5:
            verdict = self._verdict(self._onset, now, quota_cores, target, sampled)
            if verdict is None and (self.cause or now.at - self._onset.at >= MEMORY_SECONDS):
                self.cause = self._onset = self._doubted_at = None
            elif verdict:
                self._adopt(verdict, now.at)

    def _verdict(
        self,
        onset: Totals,
        now: Totals,
        quota_cores: float | None,
        target: float,
        sampled: FromSamples | None,
    ) -> Cause | None:
        def over(start: Totals) -> Cause | None:
            rates = between(max(start, onset), now)
            return rates and diagnose(rates, quota_cores, target, sampled, self.cause)

        recent = next((t for t in reversed(self._history) if now.at - t.at >= KIND_SECONDS), self.oldest)
        if self.cause is None:
            return over(recent)
        lasting, latest = over(self.oldest), over(recent)
        if lasting is None:
            return None
        # Trouble that is over dilutes the window as it leaves; it has not become another kind.
        ongoing = now.stalled > self._history[-2].stalled or latest == "contention"
        # Few bursts make a noisy count of CPUs, so between these two the longer window decides.
        if {self.cause, latest} == {"bursts", "parallel_bursts"}:
            latest = lasting
        return latest if latest and ongoing else self.cause

    def _adopt(self, verdict: Cause, at: float) -> None:
        """A cause gives way to another only after being contradicted for a while."""
        if self.cause in (None, verdict):
            self.cause, self._doubted_at = verdict, None
        elif self._doubted_at is None:
            self._doubted_at = at
        elif at - self._doubted_at >= FIRST_VERDICT_SECONDS - 0.5:
            self.cause, self._doubted_at = verdict, None
