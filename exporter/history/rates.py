"""The queries for usage at each step, from the agents' series."""

from collections.abc import Collection

from exporter.history.fleet import WorkloadHistory
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope
from exporter.history.selection import matcher
from exporter.history.usage import YOUNG_STEPS, UsageQueries, slope
from exporter.kube.kinds import KINDS, WorkloadName, kind_of

_USAGE = "container_usage_seconds_total"


def agents_usage(
    scope: Scope, step: int, workloads: Collection[WorkloadHistory], starting: Collection[WorkloadName]
) -> UsageQueries:
    """For `starting`, the work of a start is measured too."""
    names = {each.name for each in workloads}

    def workload_of(labels: Labels) -> WorkloadName | None:
        return name if (name := scope.selection.workload_of(labels)) in names else None

    has_jobs, own = any(kind_of(name.workload_kind).is_job for name in names), scope.only(names)
    restarted = _restarted(own, step, workloads)
    starts = _starts(scope, step, starting, restarted.intersection(starting)) if starting else None
    unsteady = _unsteady(own, step, restarted)
    return UsageQueries(workload_of, _rates(own, step, has_jobs=has_jobs), unsteady, starts)


def _restarted(scope: Scope, step: int, workloads: Collection[WorkloadHistory]) -> set[WorkloadName]:
    """Only these are searched for resets at each step. The first steps also look back before the window."""
    resets = f"group {scope.selection.by()} (resets({scope.series(_USAGE)}[{2 * YOUNG_STEPS * step}s]) > 0)"
    before = scope.prometheus.query(resets, scope.start + YOUNG_STEPS * step)
    return {scope.selection.workload_of(labels) for labels, _ in before} | {
        workload.name
        for workload in workloads
        if any(each.was_reset for pod in workload.pods.values() for each in pod.containers.values())
    }


def _rates(scope: Scope, step: int, *, has_jobs: bool) -> str:
    kinds = "|".join(name for name, kind in KINDS.items() if kind.is_job)
    services, jobs = (scope.series(_USAGE, matcher("workload_kind", kinds, each)) for each in ("!~", "=~"))
    rates = f"rate({services}[{step}s])"
    if has_jobs:
        rates += f" or {slope(jobs, step)}"
    # `max`, so that two scrapes of one agent do not count twice.
    return (
        f"round(max {scope.selection.by('pod', 'container')} ({scope.selection.narrow(rates, step)}), 0.001)"
    )


def _unsteady(scope: Scope, step: int, restarted: Collection[WorkloadName]) -> str:
    """Older agents show a restart only as a reset."""
    signs = [
        f"min_over_time({scope.series('pod_ready')}[{step}s]) == 0",
        f"present_over_time({scope.series('container_starting')}[{step}s])",
    ]
    if restarted:
        signs.append(f"resets({scope.only(restarted).series(_USAGE)}[{YOUNG_STEPS * step}s]) > 0")
    return f"max {scope.selection.by('pod')} ({' or '.join(signs)})"


def _starts(
    scope: Scope, step: int, names: Collection[WorkloadName], restarted: Collection[WorkloadName]
) -> str:
    """A start can end within a step. Its work is what a young counter holds beyond its steady rate."""
    counter, interval = scope.only(names).series(_USAGE), scope.longest_scrape_seconds
    rate, earlier = f"rate({counter}[{step}s])", f"last_over_time({counter}[{step}s] offset {3 * step}s)"
    work = f"({counter} unless {earlier}) - {rate} * count_over_time({counter}[{4 * step}s]) * {interval}"
    if restarted:  # such a container keeps its series, and its counter starts again
        counter = scope.only(restarted).series(_USAGE)
        work += f" or ({counter} and resets({counter}[{2 * step}s]) > 0) - rate({counter}[{step}s]) * {step}"
    return f"max {scope.selection.by('container')} ({scope.selection.narrow(work, step)})"
