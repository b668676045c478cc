"""Judges a workload's history once for each of its limits, over all replicas."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from exporter.analysis.assess import assess
from exporter.analysis.counters.cause import Cause, diagnose
from exporter.analysis.model.curve import Prediction
from exporter.analysis.model.forecast import Forecast
from exporter.history.busy_time import Aim, busy_time
from exporter.history.evidence import evidence_slice_seconds
from exporter.history.fleet import CgroupHistory, LimitEvidence, Setting, WorkloadHistory
from exporter.history.pooled import Steps
from exporter.history.review import Review, UnderOneSetting, review
from exporter.kube.model import Amounts, Pod
from exporter.workload.load import Load, Use


@dataclass(frozen=True, slots=True)
class LimitHistory:
    """One limit: a container's own, or the pod's."""

    load: Load
    today: UnderOneSetting  # since the limit was last changed
    review: Review | None  # of the last change in the window
    predicted: Prediction | None  # for that change, from the samples before it
    # The limit's own last change and its prediction, where a new request came after it.
    of_limit: tuple[Review, Prediction | None] | None = None


def judge(
    workload: WorkloadHistory, pod: Pod, uses: Mapping[str | None, Use | None], aim: Aim, steps: Steps
) -> dict[str | None, LimitHistory]:
    """Every container, and under None the pod itself where its amounts matter."""
    judging, limits = _Judging(workload, uses, aim, steps), dict[str | None, LimitHistory]()
    for name in filter(None, workload.container_names):
        setting = workload.newest(name).containers[name].setting
        limits[name] = judging.limit(name, workload.replicas(name).values(), setting)
    is_shared = any(each.today.cause == "shared_limit" for each in limits.values())
    if is_shared or workload.replicas(None) or None in workload.evidence or None in uses:
        replicas = [whole for each in workload.pods.values() if (whole := each.as_whole())]
        newest = workload.newest()
        quota = newest.quota_cores if newest.has_agent else pod.limit_cores  # only the API server has it then
        of_pod = judging.limit(None, replicas, Setting(quota_cores=quota))
        # cAdvisor's count for the pod is part of each container's.
        counted = (each.load.assessment.throttling for each in limits.values())
        worst = max(filter(None, counted), key=lambda each: each.most_stall_ratio, default=None)
        load = replace(of_pod.load, assessment=of_pod.load.assessment.with_throttling(worst))
        limits[None] = replace(of_pod, load=load)
    return limits


class _Judging:
    def __init__(
        self, workload: WorkloadHistory, uses: Mapping[str | None, Use | None], aim: Aim, steps: Steps
    ) -> None:
        self._workload, self._uses, self._aim = workload, uses, aim
        self._slice_seconds = evidence_slice_seconds(steps.window)
        cgroups = (each for pod in workload.pods.values() for each in pod.containers.values())
        self._cpus = max((each.cpus for each in cgroups if each.cpus), default=None)
        stretches = (
            s for pod in workload.pods.values() for each in pod.cgroups.values() for s in each.stretches
        )
        since = min((each.start for each in stretches if each.seen_seconds), default=0)
        self._watched_seconds = max(1, min(steps.window, steps.end - since))  # by the agents

    def limit(self, name: str | None, replicas: Collection[CgroupHistory], setting: Setting) -> LimitHistory:
        causes = [count for each in replicas for count in each.causes]
        whole = UnderOneSetting.of(setting, [s for each in replicas for s in each.stretches], causes)
        of_limit, last_change = review(replicas, setting, of_limit=True), review(replicas, setting)
        today = of_limit.after if of_limit else whole
        # Once it has its new request, an earlier wait is no reason to raise that again.
        waits = whole.waits and (last_change is None or last_change.after.cause == "contention")
        own_cause = self._cause(today, waits=waits)
        is_named_by_agents = own_cause and own_cause == today.cause
        cause = own_cause if is_named_by_agents else _earlier_cause(today, of_limit) or own_cause

        evidence = self._workload.evidence.get(name)
        if name and cause == "shared_limit":  # the pod's limit has the advice, once for all containers
            evidence = None
        busy = busy_time(evidence, self._aim, whole.spent.usage_cores or 0, self._cpus) if evidence else None
        forecast = Forecast(busy.curve, shared=cause == "shared_limit") if busy and busy.curve else None
        judged = today.spent.rates, cause, setting.quota_cores, self._aim.target
        if busy and busy.is_coarse:  # its few points are too few to find the limit again
            assessment = replace(assess(*judged, recommendation=busy.recommendation), forecast=forecast)
        else:
            assessment = assess(*judged, forecast)
        use = self._uses.get(name)
        is_a_lower_bound = busy and not busy.is_of_start_up and busy.recommendation.state == "at_least"
        load = Load(
            assessment.with_throttling(today.spent.throttling),
            use,
            self._cpus,
            lost_seconds=today.spent.stalled_seconds,
            busy_hours=len(busy.slices) if busy else 0,
            busy_share=min(1, len(busy.slices) * self._slice_seconds / self._watched_seconds) if busy else 1,
            is_coarse=bool(busy and busy.is_coarse),
            is_of_start_up=bool(busy and busy.is_of_start_up),
            has_earlier_cause=bool(cause and not own_cause),
            has_waited=bool(whole.waited_share),
            was_saturated=bool((use and use.filled_its_limit) or is_a_lower_bound),
            highest=self._highest(name, replicas),
        )
        evidence = self._workload.evidence.get(name)
        is_hidden = of_limit and last_change and not last_change.moved_limit
        return LimitHistory(
            load,
            today,
            last_change,
            self._predicted(evidence, last_change) if evidence and last_change else None,
            (of_limit, self._predicted(evidence, of_limit) if evidence else None)
            if is_hidden and of_limit
            else None,
        )

    def _highest(self, name: str | None, replicas: Collection[CgroupHistory]) -> Amounts:
        stated = [each.setting.stated for replica in replicas for each in replica.stretches]
        if name is None:
            stated += [(pod.reserved_cores, pod.quota_cores) for pod in self._workload.pods.values()]
        requests, limits = (filter(None, side) for side in zip((None, None), *stated, strict=True))
        return Amounts(max(requests, default=None), max(limits, default=None))

    def _cause(self, today: UnderOneSetting, *, waits: bool) -> Cause | None:
        cause = None if today.cause == "contention" and not waits else today.cause
        if cause or not (rates := today.spent.rates):
            return cause
        return diagnose(rates, today.setting.quota_cores, self._aim.target.delay_ratio)

    def _predicted(self, evidence: LimitEvidence, change: Review) -> Prediction | None:
        usage, limit = change.before.spent.usage_cores or 0, change.after.setting.stated[1]
        if not change.moved_limit:
            return None
        # The slice of the change also holds samples from after it, so it serves only if there is no other.
        for until in (change.changed_at, change.changed_at + self._slice_seconds):
            busy = busy_time(evidence, self._aim, usage, self._cpus, until)
            if busy and busy.curve and busy.curve.seconds:
                return busy.curve.at(limit) if busy.curve.reaches(limit) else None
        return None


def _earlier_cause(today: UnderOneSetting, change: Review | None) -> Cause | None:
    """A short calm after a new limit may only be a quiet time, so it does not clear the earlier cause."""
    if not change or change.before.cause in ("saturated", "contention"):
        return None
    is_short = 0 < today.spent.seen_seconds < change.before.spent.seen_seconds
    return change.before.cause if is_short else None
