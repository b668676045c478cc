"""What a change does to an HPA, for the documents of `explain`, `recommend` and `report`."""

from collections.abc import Iterator

from exporter.advice.change import Change, HpaFinding, Scaling
from exporter.advice.hpa import HpaOutcome, request_of
from exporter.api import report
from exporter.api.plan import PlannedAutoscaler
from exporter.words import cores


def planned(change: Change) -> Iterator[PlannedAutoscaler]:
    for each in change.scalings:
        for metric in each.targets or [None]:
            yield PlannedAutoscaler(
                name=each.hpa.name,
                container=metric.container if metric else None,
                scaled_object=each.hpa.scaled_object,
                target_percent=metric.target if metric else None,
                recommended_target_percent=each.targets[metric] if metric else None,
                peak_replicas=each.peak_replicas,
                recommended_peak_replicas=each.peak_replicas_after,
                is_upper_bound=each.is_upper_bound,
                request_cores=request_of(change.workload.pod, metric) if metric else None,
                recommended_request_cores=request_of(change.pod, metric) if metric else None,
            )


def reported(scaling: Scaling, *, is_changed: bool) -> report.AutoscalerEntry:
    return report.AutoscalerEntry(
        name=scaling.hpa.name,
        min_replicas=scaling.hpa.min_replicas,
        max_replicas=scaling.hpa.max_replicas,
        current_replicas=scaling.current_replicas,
        target_percent=next((metric.target for metric in scaling.targets), None),
        proposed_target_percent=next(iter(scaling.targets.values()), None),
        ceiling_percent=scaling.ceiling_percent,
        today=_outcome(scaling.today, is_upper_bound=False),
        after=_outcome(scaling.after, is_upper_bound=scaling.is_upper_bound) if is_changed else None,
        findings=[
            report.AutoscalerFinding(topic=each.topic, text=_sentence(each)) for each in scaling.findings
        ],
    )


def _outcome(outcome: HpaOutcome, *, is_upper_bound: bool) -> report.Scaling:
    return report.Scaling(
        utilization_percent=outcome.percent,
        wanted_replicas=outcome.wanted_replicas,
        replicas=outcome.replicas,
        is_upper_bound=is_upper_bound,
    )


def _sentence(finding: HpaFinding) -> str:
    names, percent = " and ".join(finding.containers), finding.percent
    trigger = f"not above its target of {finding.target_percent}% plus the tolerance"
    if finding.topic == "missing_request":
        who = f"container {names}" if names else "a container"
        return f"It shows <unknown> and cannot scale on CPU: {who} has no CPU request."
    if finding.topic == "capped":
        return f"It can never scale up on CPU: limits cap it at {percent}%, {trigger}."
    dilutes = f"{names} reserves {cores(finding.idle_cores)} and is idle"
    remedy = "Use a ContainerResource metric, or lower that request."
    if finding.never:
        return (
            f"It can never scale up on CPU: {dilutes}, so it reaches at most {percent}%, {trigger}. {remedy}"
        )
    return f"It does not scale up, as {dilutes}. The other containers run at {percent}%. {remedy}"
