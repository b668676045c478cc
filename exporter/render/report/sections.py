"""The report's tables and sentences."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from exporter import words
from exporter.api.report import LastChange, LimitEntry, NodeEntry, Report, Scaling, WorkloadEntry
from exporter.render import unmeasured
from exporter.render.sections import Section
from exporter.words import cores, duration, percent

LEAST_LOST_SECONDS = 0.05

_Named = Sequence[tuple[str, WorkloadEntry]]


class _Row(NamedTuple):
    name: str
    workload: WorkloadEntry
    limit: LimitEntry

    @property
    def label(self) -> str:
        return self.name if self.workload.pods else f"{self.name} (ended)"


def sections(report: Report, most_rows: int) -> list[Section]:
    """Only the rankings are cut to `most_rows`."""
    with_cluster = len({workload.cluster for workload in report.workloads}) > 1
    named = [
        (f"{each.cluster or '-'}:" * with_cluster + f"{each.namespace}/{each.workload}", each)
        for each in report.workloads
    ]
    rows = sorted(_rows(named), key=lambda row: -(row.limit.lost_seconds or 0))
    found = [
        _summary(report),
        _lost_time(rows, report).cut(most_rows),
        _throttled(rows).cut(most_rows),
        _changes(rows, report.window_seconds).cut(most_rows),
        _unused(named).cut(most_rows),
        _idle_nodes(report.nodes, with_cluster).cut(most_rows),
        _autoscalers(named, report),
        _obstacles(named),
    ]
    return [section for section in found if section.rows or section.sentences]


def _rows(named: _Named) -> Iterator[_Row]:
    """One for each limit, however many containers share it."""
    for name, workload in named:
        shared = workload.pod_limit
        if shared:
            yield _Row(f"{name} (pod)", workload, shared)
        for each in workload.containers:
            is_sharing = shared and each.container in shared.containers
            if not (is_sharing and each.cause in ("shared_limit", "none")):
                yield _Row("/".join(filter(None, (name, each.container))), workload, each)


def _summary(report: Report) -> Section:
    end, sampling = datetime.fromtimestamp(report.timestamp_seconds, UTC), report.sampling
    lost = sum(workload.lost_seconds or 0 for workload in report.workloads)
    seen = (
        f"{sampling.held_back} of {sampling.containers} containers were held back by a CPU limit, "
        f"and {sampling.sampled} were sampled."
    )
    if sampling.lost_time_ratio is not None:
        seen += f" Those account for {percent(sampling.lost_time_ratio)} of the {duration(lost)} lost."
    title = f"CPU throttling in the {words.span(report.history_seconds)} to {end:%Y-%m-%d %H:%M} UTC"
    sentences = list(unmeasured.sources(each.rests_on for each in report.workloads))
    if sampling.containers or not sentences:
        sentences.append(f"Of what the agents saw, {seen}" if sentences else seen)
    if report.history_seconds < report.window_seconds:
        sentences.append(f"The window is {words.span(report.window_seconds)}, but there is no earlier data.")
    return Section(title, sentences=[*sentences, *(f"Warning: {warning}" for warning in report.warnings)])


def _lost_time(rows: Sequence[_Row], report: Report) -> Section:
    losing = [row for row in rows if (row.limit.lost_seconds or 0) >= LEAST_LOST_SECONDS]
    if not losing:
        is_known = any(row.limit.lost_seconds is not None for row in rows) and not report.is_partial
        said = "No container lost time to a CPU limit." if is_known else "Unknown: there is too little data."
        if any(row.limit.unmeasured for row in rows) or report.unseen_pods:
            said = "None while an agent watched." if is_known else "Unknown: only the agent measures it."
        return Section("Lost time", sentences=[said])
    legend = [
        "Lost is summed over replicas, and Stall is the worst replica's. "
        "Needs is the limit that the busy time needs (+ means at least). "
        "If the plan sets another limit, that follows in brackets."
    ]
    if any(_limit_change(row.limit) for row in losing):
        legend.append("An arrow shows the mean before and after the limit changed.")
    if any(not row.workload.pods for row in losing):
        legend.append(
            "An ended workload has no pod now: it was deleted, is scaled to zero or is between runs."
        )
    if any(row.limit.is_coarse for row in losing):
        legend.append(
            "Some agents export no evidence counters, so "
            + (
                "they give no limit for a latency."
                if report.target_latency_seconds
                else "their advice is coarser."
            )
        )
    headings = ("Container", "Lost", "Stall", "Use", "Limit", "Cause", "Needs")
    return Section("Lost time", headings, list(map(_lost_row, losing)), [" ".join(legend)], wordy=["Cause"])


def _throttled(rows: Sequence[_Row]) -> Section:
    title = "Throttled, where no agent ran"
    counted = [(row, each) for row in rows if (each := row.limit.unmeasured)]
    table = [
        (
            row.label,
            percent(each.throttled_period_ratio),
            unmeasured.at_most(each.worst_most_stall_ratio),
            cores(row.limit.usage_cores),
            cores(row.limit.quota_cores),
            "maybe" if each.may_miss_target else "no",
        )
        for row, each in sorted(counted, key=lambda pair: -pair[1].most_stall_ratio * pair[1].seconds)
        if each.most_stall_ratio or each.may_miss_target
    ]
    if not table:
        return Section(title, sentences=["cAdvisor counted no throttled period."] * bool(counted))
    legend = (
        "Periods is the share of active periods in which its quota ran out. That is not a share of time: a "
        "container can be stalled for all of such a period, or for almost none of it. Most stall is an upper "
        "bound on the share of time that the worst replica lost."
    )
    return Section(
        title, ("Container", "Periods", "Most stall", "Use", "Limit", "Over target"), table, [legend]
    )


def _limit_change(limit: LimitEntry) -> LastChange | None:
    change = limit.last_change
    return change if change and change.before.limit_cores != change.after.limit_cores else None


def _lost_row(row: _Row) -> Sequence[str]:
    entry = row.limit
    stall, limit, cause = percent(entry.worst_stall_ratio), cores(entry.quota_cores), entry.cause
    if change := _limit_change(entry):
        stall = f"{percent(change.before.stall_ratio)}→{percent(change.after.stall_ratio)}"
        limit = _moved(change.before.limit_cores, change.after.limit_cores)
    is_held = entry.recommendation and entry.proposed_limit_cores not in (None, entry.recommended_limit_cores)
    planned = f" ({cores(entry.proposed_limit_cores)})" if is_held else ""
    was = change.before.cause if change else "none"
    return (
        row.label,
        duration(entry.lost_seconds or 0),
        stall,
        cores(entry.usage_cores),
        limit,
        cause if cause != "none" else f"was {was}" if was != "none" else words.UNKNOWN,
        words.recommendation(entry.recommendation, entry.recommended_limit_cores) + planned,
    )


def _moved(before: float | None, after: float | None) -> str:
    return "→".join(dict.fromkeys(cores(each, "none") for each in (before, after)))


def _changes(rows: Sequence[_Row], window_seconds: int) -> Section:
    clock = "%H:%M" if window_seconds <= 86_400 else "%m-%d %H:%M"
    table = [
        (
            row.name,
            datetime.fromtimestamp(change.timestamp_seconds, UTC).strftime(clock),
            _moved(change.before.request_cores, change.after.request_cores)
            if change.before.request_cores or change.after.request_cores
            else words.UNKNOWN,
            _moved(change.before.limit_cores, change.after.limit_cores),
            percent(change.before.stall_ratio),
            percent(change.predicted_stall_ratio) + "+" * change.predicted_is_lower_bound,
            percent(change.after.stall_ratio),
        )
        for row in rows
        if (change := row.limit.last_change)
        and (change.before.stall_ratio is not None or change.after.stall_ratio is not None)
    ]
    legend = (
        "Before, Predicted and After are the share of time stalled, as the mean over replicas. Predicted is "
        "for the busy time before the change, so compare it with a time that is equally busy."
    )
    headings = ("Container", "At (UTC)", "Request", "Limit", "Before", "Predicted", "After")
    return Section("Did it work?", headings, table, [legend] if table else [])


def _unused(named: _Named) -> Section:
    rows = []
    for name, workload in sorted(named, key=lambda pair: -(pair[1].unused_cores or 0)):
        if workload.unused_cores and (pod := workload.reserved_per_pod):
            sources = {
                "app": pod.app_cores,
                "sidecar": pod.sidecar_cores,
                "LimitRange": pod.limitrange_cores,
                "overhead": pod.overhead_cores,
                "other": pod.other_cores,
            }
            parts = " + ".join(f"{cores(amount)} {source}" for source, amount in sources.items() if amount)
            rows.append(
                (
                    name,
                    cores(workload.unused_cores),
                    cores(workload.reserved_cores),
                    str(workload.pods),
                    parts,
                )
            )
    headings = ("Workload", "Unused", "Reserved", "Pods", "Each pod reserves")
    return Section("Reserved and unused", headings, rows, wordy=headings[-1:])


def _idle_nodes(nodes: Sequence[NodeEntry], with_cluster: bool) -> Section:
    rows = [
        (
            f"{node.cluster or '-'}:" * with_cluster + node.node,
            *map(cores, (node.allocatable_cores, node.reserved_cores, node.used_cores)),
        )
        for node in sorted(nodes, key=lambda node: (node.used_cores or 0) - (node.reserved_cores or 0))
        if node.full_but_idle
    ]
    return Section(
        "Nodes that are full by requests, yet idle", ("Node", "Allocatable", "Reserved", "Used"), rows
    )


def _autoscalers(named: _Named, report: Report) -> Section:
    if report.unread_kinds is None:
        return Section(
            "Autoscalers", sentences=["Pass --kubeconfig to see how the HPAs scale these workloads."]
        )
    rows, sentences = [], []
    for name, workload in named:
        for each in workload.autoscalers or ():
            target = each.target_percent
            today, after = (_scaling(scaling, target) for scaling in (each.today, each.after))
            targets = "→".join(
                dict.fromkeys(f"{percent}%" for percent in (target, each.proposed_target_percent))
            )
            rows.append(
                (name, targets if target else words.UNKNOWN, str(each.current_replicas), today, after)
            )
            sentences += [f"{name}: {finding.text}" for finding in each.findings]
    if "HorizontalPodAutoscaler" in report.unread_kinds:
        sentences.append("Not all HPAs could be read, so one may scale any of these workloads.")
    if report.unmatched_autoscalers:
        unmatched = ", ".join(report.unmatched_autoscalers)
        remedy = " Grant `list` on deployments, statefulsets and daemonsets." * (
            "Deployment" in report.unread_kinds
        )
        sentences.append(f"Not matched to a workload, and may still control one: {unmatched}.{remedy}")
    headings = ("Workload", "Target", "Pods", "Today", "After the change")
    said = sentences if rows or sentences else ["No HPA scales these workloads."]
    return Section("Autoscalers", headings, rows, said, wordy=headings[-2:])


def _scaling(scaling: Scaling | None, target_percent: int | None) -> str:
    if scaling is None:
        return words.UNKNOWN
    seen, wanted = scaling.utilization_percent, scaling.wanted_replicas
    asks = f"wants {wanted}" + f", gets {scaling.replicas}" * (scaling.replicas != wanted)
    if not target_percent:
        return asks
    return "<unknown>" if seen is None else f"{'up to ' * scaling.is_upper_bound}{seen}%: {asks}"


def _obstacles(named: _Named) -> Section:
    sentences = [
        f"{name}: {obstacle.text}"
        for name, each in named
        for obstacle in (*(each.obstacles or ()), *(each.obstacles_together or ()))
    ]
    return Section("In the way of the change", sentences=sentences)
