"""Facts as the rows of `top`, and the orders that those can be in."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from exporter.api.containers import Entry
from exporter.api.document import rounded
from exporter.workload.facts import Facts

AnyEntry = TypeVar("AnyEntry", bound=Entry)


def entry(facts: Facts) -> Entry:
    names, assessment, rates = facts.names, facts.assessment, facts.assessment.rates
    amounts = facts.container or facts.pod
    counted, known = assessment.throttling, rates or assessment.throttling
    periods = rates.throttled_period_ratio if rates else counted and counted.period_ratio
    state, limit, low, high = assessment.recommendation
    today = assessment.predicted(assessment.limit_cores) if state in ("estimate", "remove") else None
    return Entry(
        target=names.target,
        namespace=names.namespace,
        pod=names.pod,
        container=names.container,
        workload=names.workload,
        workload_kind=names.workload_kind,
        cgroup=names.cgroup,
        status=assessment.status if facts.running else "not_running",
        cause=assessment.cause or "none",
        starting=facts.starting,
        window_seconds=rounded(known and known.seconds),
        stall_ratio=rounded(rates and rates.stall_ratio),
        delay_ratio=rounded(rates and rates.delay_ratio),
        throttled_period_ratio=rounded(periods),
        most_stall_ratio=rounded(counted and counted.most_stall_ratio),
        pressure_ratio=rounded(rates and rates.pressure_ratio),
        wait_ratio=rounded(rates and rates.wait_ratio),
        usage_cores=rounded(assessment.usage_cores),
        request_cores=amounts.request_cores,
        limit_cores=amounts.limit_cores if facts.is_from_kubernetes else None,
        quota_cores=rounded(facts.quota_cores),
        binding_limit_cores=rounded(assessment.limit_cores),
        recommendation=state,
        recommended_limit_cores=limit,
        recommended_low_cores=low,
        recommended_high_cores=high,
        added_latency_p99_seconds=rounded(today and today.added_latency_p99_seconds),
        least_added_latency_p99_seconds=rounded(assessment.least_added_latency_seconds),
    )


def row(facts: Facts) -> Entry:
    """A list gives a recommendation only where a limit is the cause, as the metrics do."""
    whole = entry(facts)
    if facts.assessment.advises_on_a_stall:
        return whole
    return replace(
        whole,
        recommendation=None,
        recommended_limit_cores=None,
        recommended_low_cores=None,
        recommended_high_cores=None,
    )


def is_losing(entry: Entry) -> bool:
    return entry.cause != "none"


def loss(entry: Entry) -> float:
    """Every container waits a little, so a wait counts only once it is a problem."""
    in_trouble = is_losing(entry) or entry.status == "measuring"
    return (entry.stall_ratio or 0) + ((entry.wait_ratio or 0) if in_trouble else 0)


ORDERS: dict[str, Callable[[Entry], tuple[float, ...]]] = {
    "stall": lambda entry: (
        -loss(entry),
        not is_losing(entry),
        -(entry.most_stall_ratio or 0),
        -(entry.usage_cores or 0),
    ),
    "delay": lambda entry: (-(entry.delay_ratio or 0),),
    "throttled": lambda entry: (-(entry.throttled_period_ratio or 0),),
    "usage": lambda entry: (-(entry.usage_cores or 0),),
    "name": lambda entry: (),
}


def in_order(entries: Iterable[AnyEntry], order: str = "stall") -> list[AnyEntry]:
    return sorted(entries, key=lambda entry: (ORDERS[order](entry), entry.target))
