"""Verdicts in plain sentences: what was lost, why, the cost in latency, and whether a change worked."""

from collections.abc import Iterator, Sequence

from exporter.analysis.counters.cause import NOTICEABLE_STALL_RATIO
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.throttling import Throttling
from exporter.api.containers import Entry
from exporter.api.explain import WatchState
from exporter.render import unmeasured
from exporter.words import about, cores, duration, percent
from exporter.workload.facts import Facts

_OTHER_LOAD = 0.6  # of the earlier usage


def headline(facts: Facts) -> str:
    rates, status = facts.assessment.rates, facts.assessment.status
    if not facts.running:
        stalled = (
            f" Before it stopped, it was stalled {percent(rates.stall_ratio)} of the time." if rates else ""
        )
        return ("It is not running." if facts.names.container else "No container is running.") + stalled
    if rates is None and (counted := facts.assessment.throttling):
        return _unmeasured(facts, counted)
    if rates is None:
        return "Still measuring: there is only one reading so far."
    if status == "calm":
        if rates.stall_ratio >= NOTICEABLE_STALL_RATIO:
            return f"Lost little time: stalled {percent(rates.stall_ratio)} of {duration(rates.seconds)}."
        if facts.quota_cores is None:
            return "No CPU limit applies to it."
        return f"Lost no time to a CPU limit in {duration(rates.seconds)}."
    window, wait = duration(rates.seconds), rates.wait_ratio or 0.0
    cause = facts.assessment.cause
    if cause == "contention" or (cause is None and wait > rates.stall_ratio):
        loss = f"Waited for a free CPU {percent(wait)} of {window}."
    else:
        lost = duration(rates.stall_ratio * rates.seconds)
        loss = f"Stalled {percent(rates.stall_ratio)} of the time: {lost} of {window} lost to a CPU limit."
    if facts.starting:
        is_sure = facts.start_up and facts.start_up.phase == "unready"
        return f"{loss} {'It is still starting' if is_sure else 'It may still be starting'}."
    return f"{loss} Still measuring." if status == "measuring" else loss


def _unmeasured(facts: Facts, counted: Throttling) -> str:
    if counted.is_uncounted:
        return "Its stall is unknown."
    if counted.most_stalled_seconds:
        most = unmeasured.at_most(counted.most_stall_ratio)
        stalled = "Stalled" if counted.uncounted_seconds else "Throttled, and stalled"
        return f"{stalled} for at most {most} of {duration(counted.seconds)}."
    if facts.quota_cores is None:
        return "No CPU limit applies to it."
    return f"Not throttled in {duration(counted.seconds)}."


def evidence(facts: Facts) -> list[str]:
    rates, cause, found = facts.assessment.rates, facts.assessment.cause, facts.assessment.forecast
    counted, limit = facts.assessment.throttling, facts.assessment.limit_cores
    if rates is None and counted:
        under = f" under a limit of {cores(limit)}" if limit else ""
        unseen = "Without the agent, a wait for a free CPU cannot be seen."
        return [f"It averages {cores(counted.usage_cores)}{under}.", unmeasured.bound(counted), unseen]
    if rates is None:
        return []
    sentences = [_why(facts, rates)]
    if counted and facts.assessment.may_be_stalled:
        sentences.append(
            f"For another {duration(counted.seconds)}, no agent measured it. {unmeasured.bound(counted)}"
        )
    if cause in (None, "contention"):
        return sentences
    if rates.delay_ratio > rates.stall_ratio + 0.02:
        sentences.append(
            f"It was stalled for {percent(rates.delay_ratio)} of the time that it wanted to run."
        )
    if rates.throttled_period_ratio:
        sentences.append(f"The quota ran out in {percent(rates.throttled_period_ratio)} of active periods.")
    if found and found.typical_stall_seconds and found.longest_stall_seconds:
        typical, longest = duration(found.typical_stall_seconds), duration(found.longest_stall_seconds)
        sentences.append(f"A typical stall lasted {typical}, the longest {longest}.")
    if (rates.wait_ratio or 0) >= 0.1:
        sentences.append(f"It also waited for a free CPU {percent(rates.wait_ratio)} of the time.")
    return sentences


def _why(facts: Facts, rates: Rates) -> str:
    assessment, used = facts.assessment, cores(rates.usage_cores)
    if assessment.cause == "contention":
        return f"It got {used}. The node's CPUs are busy, and requests decide which container runs first."
    if assessment.limit_cores is None:
        return f"It uses {used} on average."
    limit, period = cores(assessment.limit_cores), facts.period_seconds or 0.1
    quota = assessment.limit_cores * period
    allowance = f"{duration(quota)} per {duration(period)} period"
    whose = "its pod's" if facts.container and facts.container.limit_source == "pod" else "a"
    averages = f"It averages {used} under {whose} limit of {limit}"
    match assessment.cause:
        case "shared_limit":
            owner = "parent cgroup's" if facts.names.cgroup and not facts.names.pod else "pod's"
            return f"The {owner} limit of {limit} is shared. Once it is spent, everything under it stops."
        case "saturated":
            return f"It uses {used} under {whose} limit of {limit}: it wants more CPU than the limit allows."
        case "parallel_bursts":
            # Its threads take at least this many CPUs at once, or they could not spend the quota.
            cpus = max(assessment.parallelism, assessment.limit_cores)
            if cpus < 1.1:  # counters alone, as in Prometheus, can miss it
                return f"{averages}, but runs on several CPUs at once, which spends its {allowance} early."
            spends = f"which spends its {allowance} in {duration(quota / cpus)}"
            return f"{averages}, but runs on {cpus:.1f} CPUs at once, {spends}."
        case "bursts":
            return f"{averages}, but its work comes in pieces longer than its {allowance}."
    return f"{averages}."


def latency(facts: Facts) -> str | None:
    assessment = facts.assessment
    state, limit, *_ = assessment.recommendation
    today = assessment.predicted(assessment.limit_cores)
    if today is None or assessment.limit_cores is None or state == "insufficient":
        return None
    if today.added_latency_p99_seconds is None or state == "at_least":
        least = assessment.least_added_latency_seconds
        adds = (
            f"This limit adds at least {duration(least)} at p99, the length of a typical stall. "
            if least
            else ""
        )
        return f"{adds}Its work can pile up under this limit, so the added latency has no upper bound."
    text = f"This limit adds {about(today.added_latency_p99_seconds)} at p99"
    then = assessment.predicted(limit)
    if limit and limit != assessment.limit_cores and then and then.added_latency_p99_seconds is not None:
        text += f"; at {cores(limit)} it would add {about(then.added_latency_p99_seconds)}"
    return f"{text}. This is inferred from CPU demand, not measured on requests."


def watch_summary(
    state: WatchState, before: Entry | None, after: Entry | None, unchanged: int, troubles: Sequence[str]
) -> str:
    """The state of a watched change, in a sentence or two."""
    if after is None:
        return " ".join(["Waiting for the change.", *troubles[:1]])
    stalled = f"stalled {percent(after.stall_ratio)} of the time"
    if "contention" in (after.cause, before and before.cause):
        stalled += f", and waits for a CPU {percent(after.wait_ratio)}"
    sentences = {
        "confirmed": [f"Confirmed: it is now {stalled}."],
        "not_enough": [
            f"The change is not enough: it is still {stalled}. Run explain again for the next step."
        ],
    }.get(state, ["Still measuring.", *troubles[:1]])
    if unchanged:
        sentences.append(
            f"{unchanged} {'replica does' if unchanged == 1 else 'replicas do'} not have the change yet."
        )
    if state == "confirmed" and before is None:
        sentences.append("There is no data from before a change.")
    elif state == "confirmed" and before:
        sentences += less_load(before.usage_cores, after.usage_cores)
    return " ".join(sentences)


def less_load(before_cores: float | None, after_cores: float | None) -> Iterator[str]:
    """A doubt about a change that seems to have worked."""
    if (after_cores or 0) < _OTHER_LOAD * (before_cores or 0):
        fell = f"from {cores(before_cores)} to {cores(after_cores)}"
        yield f"Its usage fell {fell}, so less load may be the reason."
