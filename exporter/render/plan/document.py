"""The plan as its JSON document, from which the other formats are laid out."""

from collections.abc import Mapping
from dataclasses import replace

from exporter.advice.change import (
    LEAST_CHANGE_CORES,
    LEAST_CHANGE_SHARE,
    LEAST_FALL_CORES,
    LEAST_FALL_SHARE,
    Change,
    Sizing,
)
from exporter.advice.plan import Plan
from exporter.api.document import SCHEMA_VERSION, rounded
from exporter.api.plan import PlanDocument, PlannedContainer, PlannedWorkload, PlanRules, Written
from exporter.kube.fields import ObjectName
from exporter.kube.model import Amounts
from exporter.render import autoscalers, obstacles
from exporter.render.plan import reasons, reviews


def document(
    plan: Plan, written: Mapping[ObjectName, Written], helm_values: Mapping[ObjectName, str]
) -> PlanDocument:
    basis = plan.basis
    policy, steps = basis.policy, basis.steps
    rules = PlanRules(
        target_delay_ratio=policy.target.delay_ratio if policy.target.latency_seconds is None else None,
        target_latency_seconds=policy.target.latency_seconds,
        limits=policy.limits,
        request_percentile=policy.percentile,
        usage_step_seconds=steps.seconds,
        min_history_seconds=policy.min_history_seconds,
        min_change_cores=LEAST_CHANGE_CORES,
        min_change_ratio=LEAST_CHANGE_SHARE,
        min_fall_cores=LEAST_FALL_CORES,
        min_fall_ratio=LEAST_FALL_SHARE,
        core_price=basis.core_price,
    )
    chosen = ({"namespace": basis.namespace} if basis.namespace else {}) | dict(basis.selector)
    return PlanDocument(
        SCHEMA_VERSION,
        steps.window,
        basis.history_seconds,
        steps.end,
        tuple(basis.clusters),
        basis.context,
        ", ".join(f"{label}={value}" for label, value in chosen.items()) or None,
        basis.is_partial,
        basis.sees_waits,
        rules,
        plan.totals,
        tuple(plan.warnings),
        tuple(_workload(each, plan, written, helm_values) for each in plan.changes),
    )


def _workload(
    change: Change, plan: Plan, files: Mapping[ObjectName, Written], helm_values: Mapping[ObjectName, str]
) -> PlannedWorkload:
    workload, written = change.workload, files.get(change.workload.manifest_name) if change.resizes else None
    containers = {name: _container(each, change) for name, each in change.sizings.items()}
    basis, way_back = plan.basis, plan.ways_back.get(workload.name)
    return PlannedWorkload(
        name="/".join(workload.name[0 if len(basis.clusters) > 1 else 1 : 3]),
        cluster=workload.name.cluster or None,
        namespace=workload.name.namespace,
        workload=workload.name.workload,
        workload_kind=workload.name.workload_kind,
        rests_on=workload.rests_on,
        qos=workload.pod.qos or None,
        replicas=len(change.placed),
        changed=bool(change.resizes),
        withheld=change.is_withheld,
        held_by=tuple(dict.fromkeys(each.kind for each in change.obstacles)),
        is_off=workload.policy.is_off,
        reserved_cores=change.reserved_cores,
        recommended_reserved_cores=round(change.reserved_cores + change.growth_cores, 3),
        monthly_saving=None
        if basis.core_price is None
        else round(0 - change.growth_cores * basis.core_price, 2),
        pod_level=containers.pop(None, None),
        sandbox=_sandbox(change),
        containers=tuple(containers[name] for name in sorted(filter(None, containers))),
        autoscalers=tuple(autoscalers.planned(change)),
        obstacles=tuple(dict.fromkeys(obstacles.sentence(each, change) for each in change.obstacles)),
        notes=tuple(reasons.notes_on(change)),
        helm_values=helm_values.get(workload.manifest_name) if written else None,
        written=written,
        reviews=tuple(reviews.reviewed(plan.verdicts.get(workload.name, {}), basis.steps.end)),
        way_back=reviews.way_back(way_back, basis.kubectl, is_changed_again=bool(change.resizes))
        if way_back
        else None,
    )


def _sandbox(change: Change) -> PlannedContainer | None:
    if change.workload.is_gone or not (load := change.workload.sandbox_load):
        return None
    amounts = Amounts(change.pod.reserved_cores or None, load.assessment.limit_cores)
    unchanged = Sizing(None, amounts, amounts, amounts, "pod_level", "not_sampled", load, load, None)
    return replace(_container(unchanged, change), reason=reasons.SANDBOX)


def _container(sizing: Sizing, change: Change) -> PlannedContainer:
    own, load, container = sizing.own, sizing.load, change.pod.container(sizing.container)
    use, curve = own and own.use, load and load.curve
    counted = own.assessment.throttling if own else None
    today, after = (load and load.predicted(each.limit_cores) for each in (sizing.today, sizing.proposed))
    judged = own if own and (own.waits or not load) else load
    rates = judged.assessment.rates if judged else None
    return PlannedContainer(
        container=sizing.container,
        role=container.role if container else "app",
        request_cores=sizing.today.request_cores,
        limit_cores=sizing.today.limit_cores,
        recommended_request_cores=sizing.proposed.request_cores,
        recommended_limit_cores=sizing.proposed.limit_cores,
        wanted_request_cores=sizing.wanted.request_cores,
        wanted_limit_cores=sizing.wanted.limit_cores,
        request_reason=sizing.request_reason,
        limit_reason=sizing.limit_reason,
        reason=" ".join(filter(None, reasons.why(sizing, change.workload))),
        usage_cores=use.sized if use else None,
        median_usage_cores=use.median if use else None,
        peak_usage_cores=use.peak if use else None,
        usage_is_lower_bound=bool(own and (own.use_is_lower_bound or own.is_losing)),
        hours=round(use.span_seconds / 3600, 3) if use else 0,
        covered_hours=round(use.covered_seconds / 3600, 3) if use else 0,
        replica_hours=round(use.seconds / 3600, 3) if use else 0,
        most_replicas=use.most_replicas if use else 0,
        needed_limit_low_cores=load.assessment.recommendation.low_cores if load else None,
        needed_limit_high_cores=load.assessment.recommendation.high_cores if load else None,
        busy_hours=load.busy_hours if load else 0,
        sampled_seconds=round(curve.seconds, 1) if load and curve and not load.is_coarse else None,
        is_coarse=bool(load and load.is_coarse),
        cause=(judged.assessment.cause if judged and not judged.has_earlier_cause else None) or "none",
        stall_ratio=rounded(rates and rates.stall_ratio),
        misses_target=bool(load and load.misses_target),
        may_miss_target=bool(load and load.assessment.may_be_stalled),
        throttled_period_ratio=rounded(counted and counted.period_ratio),
        most_stall_ratio=rounded(counted and counted.most_stall_ratio),
        lost_seconds=round(sizing.lost_seconds, 1),
        regained_seconds=rounded(sizing.regained_seconds),
        predicted_stall_ratio=rounded(after.stall_ratio) if after else None,
        added_latency_p99_seconds=rounded(today.added_latency_p99_seconds) if today else None,
        predicted_added_latency_p99_seconds=rounded(after.added_latency_p99_seconds) if after else None,
        may_starve_others=sizing.may_starve_others,
        request_if_burstable_cores=sizing.request_if_burstable,
    )
