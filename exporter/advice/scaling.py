"""An HPA scales at request × target. A change keeps that product, and so the number of replicas."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from exporter.advice import hpa as controller
from exporter.advice.change import HIGHEST_TARGET, LOWEST_TARGET, HpaFinding, Objection, Obstacle, Scaling
from exporter.advice.hpa import request_of, whole_millicores
from exporter.kube.kinds import HPA
from exporter.kube.model import Amounts, Container, Pod, Replica
from exporter.workload.load import FULL
from exporter.workload.workload import Workload

if TYPE_CHECKING:
    from exporter.kube.autoscalers import Hpa, HpaMetric

_IDLE_SHARE = 0.25  # of its request
_ROUNDING_SHARE = 0.02  # of the replicas: the HPA's percentage is a whole number


def scaling(workload: Workload, hpa: Hpa, pod: Pod) -> Scaling:
    """With `pod` in place of today's."""
    targets, views = _targets(workload, hpa, pod), _Views(workload, pod, may_grow=True)
    return Scaling(
        hpa,
        targets,
        controller.current_replicas(hpa, views.now),
        controller.outcome(hpa, views.now, {}),
        controller.outcome(hpa, views.now_after, targets),
        controller.replicas_for_cpu(hpa, views.peak, {}),
        controller.replicas_for_cpu(hpa, views.peak_after, targets),
        is_upper_bound=views.growth != {},
        ceiling_percent=next((_ceiling(workload.pod, metric, {}) for metric in targets), None),
        findings=tuple(filter(None, (_finding(workload, hpa, metric) for metric in targets))),
    )


def obstacles(workload: Workload, pod: Pod) -> Iterator[Obstacle]:
    old, new = ([each.request_cores for each in of.amounts.values()] for of in (workload.pod, pod))
    for shared in workload.surroundings.shared_hpas if old != new else ():
        yield Obstacle(HPA, shared, "shared")
    for hpa in workload.surroundings.hpas:
        if objection := _objection(workload, hpa, pod):
            yield Obstacle(HPA, hpa.name, objection)
        for name, amounts in pod.amounts.items():
            if (limit := amounts.limit_cores) and limit < (least := limit_to_scale_up(workload, hpa, name)):
                yield Obstacle(HPA, hpa.name, "never_scales_up", "limits", name, limit, least)


def limit_to_scale_up(workload: Workload, hpa: Hpa, name: str | None) -> float:
    """Under it the HPA could not scale up, or only once the container is saturated. At most today's limit.

    Only the busiest container is taken to follow the load. A sidecar may never use its limit.
    """
    pod, least = workload.pod, 0.0
    for metric in filter(lambda metric: metric.is_cpu, hpa.metrics):
        usage = {each.name: workload.mean_usage(each.name) for each in _counted(pod, metric)}
        if name and name == max(usage, key=usage.__getitem__, default=None):
            point = metric.target * ((request_of(pod, metric) or 0) / 100 if metric.is_cpu_percent else 0.001)
            others = sum(usage.values()) - usage[name]
            least = max(least, (point * (1 + hpa.tolerance_up / 1000) - others) / FULL)
    return min(math.ceil(round(least * 100, 6)) / 100, pod.amounts[name].limit_cores or 0)


def _counted(pod: Pod, metric: HpaMetric) -> list[Container]:
    return [each for each in pod.long_running if metric.container in (None, each.name)]


def _objection(workload: Workload, hpa: Hpa, pod: Pod) -> Objection | None:
    if any(request_of(pod, each) and not request_of(workload.pod, each) for each in hpa.cpu_percentages):
        return "switches_on"  # at a scale point that nobody has chosen
    exact = _exact_targets(workload, hpa, pod)
    if not all(LOWEST_TARGET <= round(percent, 6) <= HIGHEST_TARGET for percent in exact.values()):
        return "target_range"
    error = _Views(workload, pod).error(hpa, _targets(workload, hpa, pod)) if exact else 0
    return "other_replicas" if error > _ROUNDING_SHARE else None


def _exact_targets(workload: Workload, hpa: Hpa, pod: Pod) -> dict[HpaMetric, float]:
    """Of the metrics whose request moves."""
    requests = ((each, request_of(workload.pod, each), request_of(pod, each)) for each in hpa.cpu_percentages)
    return {metric: metric.target * old / new for metric, old, new in requests if old and new and old != new}


def _targets(workload: Workload, hpa: Hpa, pod: Pod) -> dict[HpaMetric, int]:
    """The HPA rounds, so a percentage near the exact one is preferred if only that gives today's replicas."""
    exact, views = _exact_targets(workload, hpa, pod), _Views(workload, pod)
    targets = {metric: max(1, round(exact.get(metric, metric.target))) for metric in hpa.cpu_percentages}
    for metric, percent in exact.items():
        near = range(max(LOWEST_TARGET, targets[metric] - 2), min(HIGHEST_TARGET, targets[metric] + 2) + 1)
        errors = [(views.error(hpa, targets | {metric: each}), abs(each - percent), each) for each in near]
        targets[metric] = min(errors)[-1] if errors else targets[metric]
    return targets


class _Views:
    """The replicas as an HPA sees them: now and at the window's peak, before and after the change."""

    def __init__(self, workload: Workload, pod: Pod, *, may_grow: bool = False) -> None:
        peak, today = workload.peak, workload.pod
        self.growth = _growth(workload, pod) if may_grow else {}
        self.now = workload.replicas
        self.peak = [Replica("", None, today, "ready", peak.usage_cores)] * peak.replicas if peak else []
        self.now_after = [self._changed(each, pod) for each in self.now] if pod != today else self.now
        self.peak_after = [self._changed(each, pod) for each in self.peak]

    def error(self, hpa: Hpa, targets: Mapping[HpaMetric, int]) -> float:
        """How far the replicas that it asks for would move, as a share."""
        views = (self.now, self.now_after), (self.peak, self.peak_after)
        counts = [
            (controller.replicas_for_cpu(hpa, before, {}), controller.replicas_for_cpu(hpa, after, targets))
            for before, after in views
            # In a rollout, replicas with other requests make today's count a passing one.
            if len({each.pod.autoscaler_request_cores for each in before}) == 1
        ]
        return max((abs(new - old) / old for old, new in counts if old and new), default=0)

    def _changed(self, replica: Replica, pod: Pod) -> Replica:
        usage = {
            name: cores and cores * self.growth.get(name, 1) for name, cores in replica.usage_cores.items()
        }
        return replica._replace(pod=pod, usage_cores=usage)


def _growth(workload: Workload, pod: Pod) -> dict[str, float]:
    """Bursts only end sooner. But a container that takes all of its limit may take all of the new one."""
    growth = {}
    for container in pod.long_running:
        load = workload.load_on(binding := workload.binding(container.name))
        if load and load.is_capped and (today := workload.pod.amounts.get(binding, Amounts()).limit_cores):
            more = (pod.amounts.get(binding, Amounts()).limit_cores or load.cpus or math.inf) / today
            # It cannot use more than if it had run through all of its stalls.
            growth[container.name] = min(more, 1 / max(0.001, 1 - load.most_stall_ratio))
    return {name: factor for name, factor in growth.items() if factor > 1}


def _finding(workload: Workload, hpa: Hpa, metric: HpaMetric) -> HpaFinding | None:
    def is_too_low(percent: int | None) -> bool:
        return percent is not None and percent / metric.target <= 1 + hpa.tolerance_up / 1000

    pod, replicas = workload.pod, workload.replicas
    if lacking := next((each.pod for each in replicas if request_of(each.pod, metric) is None), None):
        names = sorted(each.name for each in _counted(lacking, metric) if each.request_cores is None)
        return HpaFinding("missing_request", metric.target, tuple(names or filter(None, [metric.container])))
    if is_too_low(ceiling := _ceiling(pod, metric, {})):
        return HpaFinding("capped", metric.target, percent=ceiling)
    if not (idle := _idle_sidecars(workload, metric)):
        return None
    idle_cores = sum(pod.amounts[name].request_cores or 0 for name in idle)
    diluted = HpaFinding("diluted", metric.target, tuple(sorted(idle)), idle_cores)
    if is_too_low(ceiling := _ceiling(pod, metric, idle)):
        return diluted._replace(percent=ceiling)
    if is_too_low(_percent(replicas, {})) and not is_too_low(rest := _percent(replicas, idle)):
        return diluted._replace(percent=rest, never=False)
    return None


def _ceiling(pod: Pod, metric: HpaMetric, idle: Mapping[str, float]) -> int | None:
    """The percentage with every container at its limit, but for the `idle` ones."""
    most = sum(idle.get(each.name, each.limit_cores or math.inf) for each in _counted(pod, metric))
    most = min(most or pod.total_limit_cores or math.inf, pod.limit_cores or math.inf)
    request = request_of(pod, metric)
    return math.floor(round(100 * most / request, 6)) if request and most < math.inf else None


def _idle_sidecars(workload: Workload, metric: HpaMetric) -> dict[str, float]:
    """Their usage. Few are declared as sidecars, so any but the busiest app container counts."""
    containers, usage = _counted(workload.pod, metric), workload.mean_usage
    main = max(containers, key=lambda each: (each.role == "app", usage(each.name)), default=None)
    idle = (each for each in containers if usage(each.name) < _IDLE_SHARE * (each.request_cores or 0))
    return {each.name: usage(each.name) for each in idle if each is not main}


def _percent(replicas: Sequence[Replica], without: Mapping[str, float]) -> int | None:
    ready = (each for each in replicas if each.state == "ready")
    counted = [(each, c) for each in ready for c in each.pod.long_running if c.name not in without]
    requested = sum(whole_millicores(container.request_cores or 0) for _, container in counted)
    used = sum(whole_millicores(each.usage_cores.get(container.name) or 0) for each, container in counted)
    return 100 * used // requested if requested else None
