"""The answer of `report`, and the verdict of --max-stall."""

from collections import Counter
from collections.abc import Iterator, Sequence

from exporter.advice.decide import decide
from exporter.api.report import Report
from exporter.errors import UserError
from exporter.history.workloads import WorkloadReader
from exporter.kube.cluster import Cluster
from exporter.kube.kinds import KINDS
from exporter.render import unmeasured
from exporter.render.report import document
from exporter.words import counted, percent
from exporter.workload.workload import Workload


def make_report(reader: WorkloadReader, max_stall: float | None) -> Report:
    workloads, entries, tally = [], {}, Counter[str]()
    for judged in reader:
        workloads.append(judged.workload)
        entries[judged.workload.name] = document.workload(judged)
        tally += document.tally(judged)
    changed = (
        document.with_change(entries[each.workload.name], each) for each in decide(workloads, reader.nodes())
    )
    fleet, cluster, target = reader.fleet, reader.cluster, reader.policy.target
    return Report(
        timestamp_seconds=round(fleet.scope.end, 3),
        window_seconds=round(fleet.scope.seconds),
        history_seconds=fleet.history_seconds,
        target_delay_ratio=None if target.latency_seconds else target.delay_ratio,
        target_latency_seconds=target.latency_seconds,
        max_stall_ratio=max_stall,
        is_partial=fleet.scope.prometheus.is_partial,
        unseen_pods=reader.coverage.unseen_pods,
        warnings=[*reader.warnings, *unmeasured.agent_would_tell(reader.lacking_an_agent)],
        unread_kinds=sorted(cluster.unread) if cluster else None,
        unmatched_autoscalers=list(_unmatched(cluster, workloads)) if cluster else [],
        sampling=document.sampling(tally),
        workloads=sorted(
            changed,
            key=lambda each: (-(each.lost_seconds or 0), each.namespace, each.workload, each.cluster or ""),
        ),
        nodes=list(map(document.node, fleet.nodes)),
    )


def _unmatched(cluster: Cluster, workloads: Sequence[Workload]) -> Iterator[str]:
    """Autoscalers of an operator's object, which may still own one of these workloads."""
    matched = {
        id(scaler) for each in workloads for scaler in (*each.surroundings.hpas, *each.surroundings.vpas)
    }
    for kind, by_namespace in (("HPA", cluster.hpas), ("VPA", cluster.vpas)):
        for namespace in sorted({each.name.namespace for each in workloads}):
            for each in by_namespace.get(namespace, ()):
                if id(each) not in matched and each.workload.kind not in KINDS:
                    yield f"{kind} {namespace}/{each.name}"


def over_max_stall(report: Report) -> str | None:
    """Names the worst container over it. Raises UserError where the data cannot show that there is none."""
    if (most := report.max_stall_ratio) is None:
        return None
    ratios = [
        (each.worst_stall_ratio, _joined(workload.namespace, each.worst_pod, each.container))
        for workload in report.workloads
        for each in workload.containers
        if each.worst_stall_ratio is not None
    ]
    if over := [pair for pair in ratios if pair[0] > most]:
        ratio, name = max(over)
        others = f", like {counted(len(over) - 1, 'other container')}" * (len(over) > 1)
        return f"{name} was stalled {percent(ratio)} of the time: over --max-stall {most:g}{others}."
    if report.is_partial:
        raise UserError(
            "--max-stall cannot pass on partial data", "Try again when Prometheus gives no warning"
        )
    bounds = [
        (known.worst_most_stall_ratio, _joined(workload.namespace, known.worst_pod, each.container))
        for workload in report.workloads
        for each in workload.containers
        if (known := each.unmeasured)
    ]
    if in_doubt := [pair for pair in bounds if pair[0] > most]:
        ratio, name = max(in_doubt)
        others = f", and {len(in_doubt) - 1} more may be over it too" * (len(in_doubt) > 1)
        raise UserError(
            f"--max-stall cannot pass: no agent measured {name}, which may have been stalled for up to "
            f"{unmeasured.at_most(ratio)} of the time{others}",
            "Install the agent, and choose a --window in which it ran",
        )
    if unseen := report.unseen_pods:
        cause = f"--max-stall cannot pass, as {counted(len(unseen), 'pod')} could not be measured"
        raise UserError(
            f"{cause}, such as {unseen[0]}",
            "Have Prometheus scrape every node, or narrow --namespace or --selector",
        )
    if not (ratios or bounds):
        remedy = "Wait until Prometheus has scraped the agents twice, or pass a longer --window"
        raise UserError("--max-stall cannot pass, as no container's stall is known", remedy)
    return None


def _joined(*names: str | None) -> str:
    return "/".join(filter(None, names))
