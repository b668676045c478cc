"""The HorizontalPodAutoscaler's arithmetic.

It follows the controller of Kubernetes in whole millicores and in floats, as those decide close cases.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from exporter.kube.model import Pod, PodState, Replica

if TYPE_CHECKING:
    from exporter.kube.autoscalers import Hpa, HpaMetric


class Proposal(NamedTuple):
    value: int  # percent of the requests, or thousandths for each pod
    replicas: int


class HpaOutcome(NamedTuple):
    percent: int | None  # of its first CPU utilisation metric; None where the HPA shows <unknown>
    wanted_replicas: int  # the largest proposal of its metrics
    replicas: int  # within its minimum and maximum


class _Load(NamedTuple):
    usage: int | None
    request: int | None
    state: PodState


def whole_millicores(cores: float) -> int:
    """Rounded up, as the HPA does for each container, but not for a float's last digits."""
    return math.ceil(round(cores * 1000, 3))


def current_replicas(hpa: Hpa, pods: Sequence[Replica]) -> int:
    return hpa.current_replicas or sum(pod.state != "terminating" for pod in pods)


def request_of(pod: Pod, metric: HpaMetric) -> float | None:
    """What the metric divides by."""
    if metric.container is None:
        return pod.autoscaler_request_cores
    return next((each.request_cores for each in pod.containers if each.name == metric.container), None)


def outcome(hpa: Hpa, pods: Sequence[Replica], targets: Mapping[HpaMetric, int]) -> HpaOutcome:
    """Where the HPA is heading, with `targets` in place of its own. Stabilisation only delays that."""
    replicas = current_replicas(hpa, pods)
    if replicas == 0 and hpa.min_replicas:  # scaled to zero by hand or by KEDA, which turns the HPA off
        return HpaOutcome(None, 0, 0)
    by_cpu = _by_cpu(hpa, pods, targets, replicas)
    counts = [proposal.replicas if proposal else None for proposal in by_cpu.values()]
    if others := [metric for metric in hpa.metrics if not metric.is_cpu]:
        counts += _by_other_metrics(hpa, others, pods)
    # While a metric is unknown, nothing is scaled down.
    wanted = max(replicas if count is None else count for count in counts)
    shown = next((proposal for metric, proposal in by_cpu.items() if metric.is_cpu_percent), None)
    return HpaOutcome(shown.value if shown else None, wanted, _allowed(hpa, wanted, replicas))


def replicas_for_cpu(hpa: Hpa, pods: Sequence[Replica], targets: Mapping[HpaMetric, int]) -> int | None:
    """For another time than now, at which the readings of its other metrics are not known."""
    counts = [each.replicas for each in _by_cpu(hpa, pods, targets, len(pods)).values() if each]
    return _allowed(hpa, max(counts), len(pods)) if counts else None


def is_tolerated(hpa: Hpa, ratio: float) -> bool:
    return 1 - hpa.tolerance_down / 1000 <= ratio <= 1 + hpa.tolerance_up / 1000


def _allowed(hpa: Hpa, wanted: int, replicas: int) -> int:
    is_disabled = (hpa.policy_up if wanted > replicas else hpa.policy_down) == "Disabled"
    return min(max(replicas if is_disabled else wanted, hpa.min_replicas), hpa.max_replicas)


def _by_cpu(
    hpa: Hpa, pods: Sequence[Replica], targets: Mapping[HpaMetric, int], replicas: int
) -> dict[HpaMetric, Proposal | None]:
    """None where the HPA shows <unknown>."""

    def propose(metric: HpaMetric) -> Proposal | None:
        loads, target = [_load(pod, metric) for pod in pods], targets.get(metric, metric.target)
        return _propose(hpa, loads, target, replicas, of_requests=metric.is_cpu_percent)

    return {metric: propose(metric) for metric in hpa.metrics if metric.is_cpu}


def _load(replica: Replica, metric: HpaMetric) -> _Load:
    usages = [cores for name, cores in replica.usage_cores.items() if metric.container in (None, name)]
    usage = None if None in usages or not usages else sum(whole_millicores(cores or 0) for cores in usages)
    request = request_of(replica.pod, metric)
    return _Load(usage, None if request is None else whole_millicores(request), replica.state)


def _propose(
    hpa: Hpa, pods: Sequence[_Load], target: int, replicas: int, *, of_requests: bool
) -> Proposal | None:
    def value_of(counted: Sequence[_Load]) -> int:
        usage = sum(pod.usage or 0 for pod in counted)
        return (
            100 * usage // sum(pod.request or 0 for pod in counted) if of_requests else usage // len(counted)
        )

    running = [pod for pod in pods if pod.state not in ("pending", "terminating")]
    measured = [pod for pod in running if pod.usage is not None and pod.state != "starting"]
    if not measured:
        return None
    if of_requests and (any(pod.request is None for pod in pods) or not any(pod.request for pod in measured)):
        return None
    value = value_of(measured)
    ratio = value / target

    # Pods without a usable figure are assumed to argue against the change.
    missing = [pod for pod in running if pod.usage is None]
    assumed = []
    if ratio > 1:
        unready = [pod for pod in pods if pod.state in ("pending", "starting") and pod not in missing]
        assumed = [pod._replace(usage=0) for pod in missing + unready]
    elif ratio < 1:
        assumed = [
            pod._replace(usage=(pod.request or 0) * max(100, target) // 100 if of_requests else target)
            for pod in missing
        ]
    if not assumed:
        return Proposal(value, replicas if is_tolerated(hpa, ratio) else math.ceil(ratio * len(measured)))
    cautious = value_of(measured + assumed) / target
    wanted = math.ceil(cautious * len(measured + assumed))
    turned = (cautious > 1) != (ratio > 1) or (wanted > replicas) != (cautious > 1)
    return Proposal(value, replicas if is_tolerated(hpa, cautious) or turned else wanted)


def _by_other_metrics(hpa: Hpa, metrics: Sequence[HpaMetric], pods: Sequence[Replica]) -> list[int | None]:
    """Only the HPA's rounded readings of these are known, so its own result goes first where it shows."""
    rebuilt = [_from_reading(hpa, metric, pods) for metric in metrics]
    said = hpa.proposed_replicas
    if said is None:
        return rebuilt
    if hpa.decided_by_cpu:
        return [count if count is None else min(count, said) for count in rebuilt]
    return [said, *(count for count in rebuilt if count is None)]


def _from_reading(hpa: Hpa, metric: HpaMetric, pods: Sequence[Replica]) -> int | None:
    if metric.current is None:
        return None
    replicas = current_replicas(hpa, pods)
    if metric.kind not in ("External", "Object"):  # a mean over the pods, which count whether ready or not
        loads = [
            _Load(
                None if None in pod.usage_cores.values() else metric.current,  # too new for any figure
                None,
                "ready" if pod.state == "starting" else pod.state,
            )
            for pod in pods
        ]
        proposal = _propose(hpa, loads, metric.target, replicas, of_requests=False)
        return proposal.replicas if proposal else None
    if is_tolerated(hpa, metric.current / metric.target):
        return replicas
    if metric.unit == "Value":
        return math.ceil(metric.current / metric.target * sum(pod.state == "ready" for pod in pods))
    least_total = max(0, (metric.current - 1) * replicas + 1)  # the status rounds the average up
    return math.ceil(least_total / metric.target)
