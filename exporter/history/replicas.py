"""The facts of each replica, for the commands that show them one by one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import get_args

from exporter.analysis.assess import assess
from exporter.analysis.counters.cause import FIRST_VERDICT_SECONDS, Cause, diagnose
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.start_up import StartUp
from exporter.history.described import pod_of
from exporter.history.fleet import CgroupHistory, PodHistory, main_cause
from exporter.history.resizes import SETTINGS
from exporter.history.scope import Scope
from exporter.history.stretches import CgroupName, name_of
from exporter.history.workloads import Judged
from exporter.workload.facts import Facts, Names

_COUNTERS = ("pressure_seconds", "stalled_seconds", "throttled_seconds", "periods", "throttled_periods")
_GAUGES = (
    "period_seconds",
    "restarts_total",
    "burst_allowance_seconds",
    "startup_seconds",
    "startup_stalled_seconds",
)
_CAUSES: tuple[Cause, ...] = get_args(Cause)

Figures = Mapping[str, float]  # by the name of a metric, or of a cause


def read_figures(scope: Scope) -> dict[CgroupName, dict[str, float]]:
    """What no decision needs. Of the cause and of a start-up, only the last scrape counts."""
    found: dict[CgroupName, dict[str, float]] = defaultdict(dict)
    latest = scope.last(1.5 * scope.longest_scrape_seconds)
    by = scope.selection.by("pod", "container", "cause")
    for level in SETTINGS:
        asked = {name: scope.over("increase", f"{level}_{name}_total") for name in _COUNTERS}
        if level == "container":
            asked |= {name: scope.over("last_over_time", f"container_{name}") for name in _GAUGES}
            asked |= {
                name: latest.over("last_over_time", f"container_{name}") for name in ("starting", "cause")
            }
        for name, expression in asked.items():
            for labels, value in scope.query(f"max {by} ({expression})"):
                found[name_of(scope, labels, level)][labels.get("cause", name)] = value
    return found


def replica_facts(judged: Judged, figures: Mapping[CgroupName, Figures], since: float) -> Iterator[Facts]:
    """Of the containers that still ran at that time."""
    for pod in judged.history.pods.values():
        of_pod = figures.get(CgroupName(judged.history.name, pod.name, None), {})
        for name, cgroup in pod.cgroups.items():
            if cgroup.stretches[-1].end > since:
                own = figures.get(CgroupName(judged.history.name, pod.name, name), {})
                yield _facts(judged, pod, name, own, of_pod)


def _facts(judged: Judged, history: PodHistory, name: str | None, own: Figures, of_pod: Figures) -> Facts:
    cgroup, workload, target = history.cgroups[name], judged.history.name, judged.workload.policy.target
    pod, quota = pod_of(workload, history), cgroup.setting.quota_cores
    rates, cause = _rates(cgroup, own, of_pod), next((each for each in _CAUSES if each in own), None)
    if cause is None and rates:
        cause = _cause_over_the_window(cgroup, rates, target.delay_ratio)
    limit = history.quota_cores if cause == "shared_limit" else quota
    # One limit gets one recommendation, from the samples of all replicas.
    pooled = judged.limits.get(None if cause == "shared_limit" else name, judged.limits[name]).load
    assessment = assess(rates, cause, limit, target, recommendation=pooled.assessment.recommendation)
    today = cgroup.spent_since_set
    assessment = replace(assessment, forecast=pooled.assessment.forecast).with_throttling(today.throttling)
    container = pod.container(name)
    return Facts(
        names=Names(
            "/".join(filter(None, (pod.namespace, pod.name, name))),
            pod.node,
            pod.namespace,
            pod.name,
            name,
            pod.workload,
            pod.workload_kind,
        ),
        assessment=assessment,
        pod=pod,
        container=container and replace(container, restarts=round(own.get("restarts_total", 0))),
        cpus=pooled.cpus,
        quota_cores=quota,
        period_seconds=own.get("period_seconds"),
        has_burst="burst_allowance_seconds" in own,
        start_up=_start_up(own, rates, limit, is_ready=history.ready),
        is_coarse=pooled.is_coarse,
        has_agent=history.has_agent,
    )


def _cause_over_the_window(cgroup: CgroupHistory, rates: Rates, target_delay_ratio: float) -> Cause | None:
    """The agent looks at one minute. Like the alert, this counts a loss that comes and goes."""
    named = main_cause(
        count for count in cgroup.causes if count.since >= cgroup.set_at or not cgroup.was_resized
    )
    if not named and rates.seconds < 4 * FIRST_VERDICT_SECONDS:
        return None
    found = diagnose(rates, cgroup.setting.quota_cores, target_delay_ratio)
    return (named or found) if found else None


def _rates(cgroup: CgroupHistory, own: Figures, of_pod: Figures) -> Rates | None:
    """Since its last resize. The other counters are of the whole window, so only their ratios are used."""
    rates = cgroup.spent_since_set.rates
    if rates is None:
        return None
    stalled, levels = own.get("stalled_seconds", 0), (own, of_pod)
    waited = max(0, own["pressure_seconds"] - stalled) if "pressure_seconds" in own else None
    shares = [
        min(1.0, each.get("throttled_periods", 0) / each["periods"]) for each in levels if each.get("periods")
    ]
    return rates._replace(
        pressure_ratio=None if waited is None else rates.stall_ratio + waited / cgroup.spent.seen_seconds,
        throttled_period_ratio=None if cgroup.was_resized else max(shares, default=None),
        cpus_held=max(1.0, *(each.get("throttled_seconds", 0) / stalled for each in levels))
        if stalled
        else 1.0,
    )


def _start_up(own: Figures, rates: Rates | None, limit: float | None, *, is_ready: bool) -> StartUp | None:
    seconds, stalled = own.get("startup_seconds"), own.get("startup_stalled_seconds")
    cpus = rates.cpus_held if rates else 1.0
    if own.get("starting"):
        seconds = seconds or (rates.seconds if rates else 0)
        stalled = stalled or (rates.stall_ratio * seconds if rates else 0)
        return StartUp("likely" if is_ready else "unready", seconds, stalled, limit, cpus)
    return StartUp("finished", seconds, stalled, limit, cpus) if seconds and stalled else None
