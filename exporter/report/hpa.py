"""The HorizontalPodAutoscaler's arithmetic, in millicores.

It follows replica_calculator.go and horizontal.go of Kubernetes, floats included: they decide close cases.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple


class PodLoad(NamedTuple):
    usage: int | None  # None: no figure yet
    request: int | None
    ready: bool = True


class Tolerance(NamedTuple):
    down: float = 0.1
    up: float = 0.1

    def covers(self, ratio: float) -> bool:
        return 1 - self.down <= ratio <= 1 + self.up


class Proposal(NamedTuple):
    value: int  # percent of the requests, or millicores a pod
    replicas: int


def millicores(cores: float) -> int:
    """Rounded up, as the HPA does for each container, but not for a float's dust."""
    return math.ceil(round(cores * 1000, 3))


def propose(
    pods: Sequence[PodLoad], target: int, replicas: int, tolerance: Tolerance, *, of_requests: bool = True
) -> Proposal | None:
    """None where the HPA shows <unknown>."""

    def value_of(counted: Sequence[PodLoad]) -> int:
        usage = sum(pod.usage or 0 for pod in counted)
        return (
            100 * usage // sum(pod.request or 0 for pod in counted) if of_requests else usage // len(counted)
        )

    measured = [pod for pod in pods if pod.ready and pod.usage is not None]
    if not measured:
        return None
    if of_requests and (any(pod.request is None for pod in pods) or not any(pod.request for pod in measured)):
        return None
    value = value_of(measured)
    ratio = value / target

    # Pods without a usable figure are assumed to argue against the change.
    assumed = []
    if ratio > 1:
        assumed = [pod._replace(usage=0) for pod in pods if not pod.ready or pod.usage is None]
    elif ratio < 1:
        assumed = [
            pod._replace(usage=(pod.request or 0) * max(100, target) // 100 if of_requests else target)
            for pod in pods
            if pod.ready and pod.usage is None
        ]
    if not assumed:
        return Proposal(value, replicas if tolerance.covers(ratio) else math.ceil(ratio * len(measured)))
    cautious = value_of(measured + assumed) / target
    wanted = math.ceil(cautious * len(measured + assumed))
    turned = (cautious > 1) != (ratio > 1) or (wanted > replicas) != (cautious > 1)
    return Proposal(value, replicas if tolerance.covers(cautious) or turned else wanted)


def in_proportion(ratio: float, replicas: int, tolerance: Tolerance) -> int:
    """For a metric of which only the HPA's own last reading is known."""
    return replicas if tolerance.covers(ratio) else math.ceil(ratio * replicas)


def wanted_replicas(proposals: Sequence[int | None], replicas: int) -> int:
    """The largest proposal wins, and while a metric is unknown nothing is scaled down."""
    if replicas == 0:  # scaled to zero by hand, which turns the HPA off
        return 0
    return max((replicas if proposal is None else proposal for proposal in proposals), default=replicas)
