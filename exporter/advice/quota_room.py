"""What is left in each ResourceQuota."""

from collections.abc import Iterator
from dataclasses import dataclass

from exporter.advice.change import Obstacle
from exporter.kube.model import Pod, Side
from exporter.workload.workload import Workload


@dataclass
class _Account:
    """One side of one quota."""

    name: str
    side: Side
    hard: float
    used: float
    next_pods: dict[tuple[str, str], float]  # by workload, if that fits today. They can take turns.
    booked: float = 0

    @property
    def left(self) -> float:
        return max(0, round(self.hard - max(0, self.used + self.booked), 3))  # only what is used can be freed

    def size(self, pod: Pod) -> float:
        return pod.reserved_cores if self.side == "requests" else pod.total_limit_cores

    def growth(self, workload: Workload, pod: Pod) -> float:
        return round(sum(self.size(pod) - self.size(each.pod) for each in workload.pods), 3)


class QuotaRoom:
    def __init__(self) -> None:
        self._accounts: dict[tuple[str, str, Side], _Account] = {}

    def obstacles(self, workload: Workload, pod: Pod) -> Iterator[Obstacle]:
        has_a_limit = pod.limit_cores or all(each.limit_cores for each in pod.long_running)
        for account, is_certain in self._covering(workload):
            size, growth, left = account.size(pod), account.growth(workload, pod), account.left
            asked = size * workload.extra_pods  # a shrinking rollout is fullest at its first step
            if growth > 0 or size > account.size(workload.pod):
                spare = max(asked, size * workload.later_pods, *account.next_pods.values())
                asked = growth if growth > left else growth + spare
            found = Obstacle("ResourceQuota", account.name, "no_room", account.side, is_certain=is_certain)
            if account.side == "limits" and not has_a_limit:
                yield found._replace(objection="needs_limit")
            elif (asked := round(asked, 3)) > left:
                found = found if asked == growth else found._replace(objection="no_room_for_rollout")
                fits_alone = asked <= round(account.hard - account.used, 3)
                yield found._replace(asked=asked, allowed=left, after_others=fits_alone)

    def book(self, workload: Workload, pod: Pod, *, may_free: bool) -> None:
        for account, is_certain in self._covering(workload):
            growth = account.growth(workload, pod)
            account.booked += growth if may_free and is_certain else max(0, growth)
            if (workload.extra_pods or workload.later_pods) and account.size(pod) <= account.left:
                account.next_pods[pod.workload_kind, pod.workload] = account.size(pod)

    def _covering(self, workload: Workload) -> Iterator[tuple[_Account, bool]]:
        """With whether that is certain."""
        around = workload.surroundings
        for quota in around.quotas:
            covers = quota.covers(around.placement)
            for side, hard, used in quota.allowances if covers is not False else ():
                if (key := (quota.namespace, quota.name, side)) not in self._accounts:
                    self._accounts[key] = account = _Account(quota.name, side, hard, used, {})
                    for name, pod, placement in around.next_pods:
                        size = account.size(around.with_defaults(pod))
                        if quota.covers(placement) is not False and size <= account.left:
                            account.next_pods[name] = size
                yield self._accounts[key], bool(covers)
