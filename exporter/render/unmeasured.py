"""What can be said of a time in which only cAdvisor counted, and what the agent would add."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from exporter.analysis.counters.throttling import Throttling
from exporter.words import counted, percent, some_of
from exporter.workload.workload import RestsOn

INSTALL = (
    "To install it, build its image and run `helm install throttlescope deploy/helm/throttlescope`, "
    "as docs/install.md describes."
)
_SOURCES: dict[RestsOn, str] = {
    "agents": "the agents' series",
    "cadvisor": "cAdvisor and kube-state-metrics",
    "both": "the agents' series and cAdvisor's",
}
_MOST_NAMED = 5


def source(rests_on: RestsOn) -> str:
    return _SOURCES[rests_on]


def sources(of_workloads: Iterable[RestsOn]) -> Iterator[str]:
    """Nothing where all rest on the agents."""
    counts = Counter(of_workloads)
    if len(counts) > 1:
        parts = (f"{source(each)} for {counted(count, 'workload')}" for each, count in counts.most_common())
        yield f"It rests on {'; on '.join(parts)}."
    elif counts.keys() - {"agents"}:
        yield f"It rests on {source(*counts)}."


def at_most(ratio: float) -> str:
    """Rounded up, so that it stays a bound."""
    return percent(min(1.0, ratio + (0.00049 if ratio < 0.0995 else 0.0049))) if ratio else "0%"


def bound(throttling: Throttling) -> str:
    if throttling.is_uncounted:
        return "Prometheus has no count of its throttled periods, so its stall is unknown."
    if not throttling.most_stalled_seconds:
        return "cAdvisor counted no throttled period."
    share = throttling.period_ratio
    ran_out = (
        f"Its quota ran out in {percent(share)} of its active periods" if share else "Its pod's quota ran out"
    )
    worst = f" (at most {at_most(throttling.worst_stall_ratio)} at the worst time)"
    is_uneven = throttling.worst_stall_ratio > 1.5 * throttling.most_stall_ratio
    return (
        f"{ran_out}, so it was stalled for at most {at_most(throttling.most_stall_ratio)} of the time"
        f"{worst * is_uneven}, and perhaps much less."
    )


def agent_would_tell(workloads: Sequence[str]) -> Iterator[str]:
    """About those that are in doubt and have a pod without an agent, the most throttled first."""
    if workloads:
        yield (
            f"A limit may stall {some_of(workloads, _MOST_NAMED)}. "
            f"The agent would measure the time lost, and size those limits. {INSTALL}"
        )
