"""The report's entries for a workload's containers, and for a limit that they share."""

import math
from collections.abc import Mapping

from exporter.analysis.model.curve import Prediction
from exporter.api.document import by_field, rounded
from exporter.api.report import (
    ContainerEntry,
    LastChange,
    LimitEntry,
    PodLimitEntry,
    UnderSetting,
    Unmeasured,
)
from exporter.history.fleet import CgroupHistory, Spent
from exporter.history.limits import LimitHistory
from exporter.history.review import Review, UnderOneSetting
from exporter.history.workloads import Judged


def containers(judged: Judged) -> list[ContainerEntry]:
    entries = [_container(judged, name) for name in judged.history.container_names]
    return sorted(entries, key=lambda entry: -(entry.lost_seconds or 0))


def pod_limit(judged: Judged) -> PodLimitEntry | None:
    limit = judged.limits.get(None)
    held = [
        name
        for name, each in judged.limits.items()
        if name and "shared_limit" in (each.today.cause, each.review and each.review.before.cause)
    ]
    if limit is None or not (held or (limit.review and limit.review.before.cause)):
        return None
    replicas = {name: whole for name, pod in judged.history.pods.items() if (whole := pod.as_whole())}
    entry = _limit(replicas, limit, limit)
    return PodLimitEntry(containers=held, **by_field(entry))


def _container(judged: Judged, name: str | None) -> ContainerEntry:
    limit, pods = judged.limits[name], judged.history.pods
    replicas = {pod: each.cgroups[name] for pod, each in pods.items() if name in each.cgroups}
    entry = _limit(replicas, limit, judged.limits[None] if limit.today.cause == "shared_limit" else limit)
    return ContainerEntry(
        container=name,
        request_cores=rounded(limit.today.setting.request_cores),
        limit_cores=rounded(limit.today.setting.limit_cores),
        sampled=any(each.was_sampled for each in replicas.values()),
        **by_field(entry),
    )


def _limit(replicas: Mapping[str, CgroupHistory], own: LimitHistory, binding: LimitHistory) -> LimitEntry:
    spent = Spent.over(stretch for each in replicas.values() for stretch in each.stretches)
    ratios = {
        pod: ratio for pod, each in sorted(replicas.items()) if (ratio := each.spent.stall_ratio) is not None
    }
    worst = max(ratios, key=ratios.__getitem__, default=None)
    recommendation = binding.load.assessment.recommendation if binding.load.needs_more else None
    return LimitEntry(
        cause=own.today.cause or "none",
        lost_seconds=rounded(spent.stalled_seconds) if ratios else None,
        stall_ratio=rounded(spent.stall_ratio),
        worst_pod=worst,
        worst_stall_ratio=None if worst is None else rounded(ratios[worst]),
        unmeasured=_unmeasured(replicas, spent, own),
        usage_cores=rounded(spent.usage_cores),
        quota_cores=rounded(own.today.setting.quota_cores),
        recommendation=recommendation.state if recommendation else None,
        recommended_limit_cores=recommendation.limit_cores if recommendation else None,
        is_coarse=binding.load.is_coarse,
        last_change=last_change(own.review, own.predicted) if own.review else None,
    )


def _unmeasured(
    replicas: Mapping[str, CgroupHistory], spent: Spent, limit: LimitHistory
) -> Unmeasured | None:
    if (counted := spent.throttling) is None:
        return None
    most = {pod: each.spent.most_stall_ratio or 0 for pod, each in sorted(replicas.items())}
    return Unmeasured(
        seconds=round(counted.seconds, 1),
        throttled_period_ratio=rounded(counted.period_ratio),
        most_stall_ratio=round(counted.most_stall_ratio, 4),
        worst_pod=max(most, key=most.__getitem__),
        worst_most_stall_ratio=math.ceil(round(max(most.values()) * 1e4, 6)) / 1e4,
        may_miss_target=limit.load.assessment.may_be_stalled,
    )


def last_change(review: Review, predicted: Prediction | None) -> LastChange:
    return LastChange(
        timestamp_seconds=round(review.changed_at),
        before=_under(review.before),
        predicted_stall_ratio=rounded(predicted.stall_ratio) if predicted else None,
        predicted_is_lower_bound=bool(predicted and predicted.highest_stall_ratio > predicted.stall_ratio),
        after=_under(review.after),
    )


def _under(time: UnderOneSetting) -> UnderSetting:
    request, limit = time.setting.stated
    return UnderSetting(
        request_cores=rounded(request),
        limit_cores=rounded(limit),
        seconds=round(time.spent.seconds, 1),
        stall_ratio=rounded(time.spent.stall_ratio),
        most_stall_ratio=rounded(time.spent.most_stall_ratio),
        usage_cores=rounded(time.spent.usage_cores),
        cause=time.cause or "none",
    )
