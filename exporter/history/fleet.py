"""The history of workloads over a window. None is "no series"."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from exporter.analysis.counters.cause import Cause
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.throttling import Throttling
from exporter.analysis.model.curve import State
from exporter.analysis.model.sums import EvidenceSums
from exporter.kube.kinds import WorkloadName
from exporter.workload.workload import RestsOn

_LONGEST_BACK_OFF_SECONDS = 600
SAME_TIME_SECONDS = 90  # agents are scraped at different moments


class Setting(NamedTuple):
    request_cores: float | None = None
    limit_cores: float | None = None
    quota_cores: float | None = None  # the tightest that the kernel enforces, which may be the pod's

    @property
    def stated(self) -> tuple[float | None, float | None]:
        """The request and the limit. In a resize the kernel's quota changes at another moment."""
        return self.request_cores, self.limit_cores or self.quota_cores


@dataclass(frozen=True, slots=True)
class Stretch:
    """A time in which one cgroup ran under one setting."""

    setting: Setting
    start: float  # Unix time
    end: float
    seen_seconds: float  # for which an agent saw it run
    stalled_seconds: float
    used_seconds: float
    throttling: Throttling | None = None  # in place of those three, where only cAdvisor saw it


class Spent(NamedTuple):
    """Some stretches, added up. Its ratios are of the time that they ran, not of the window."""

    seen_seconds: float
    stalled_seconds: float
    used_seconds: float
    throttling: Throttling | None = None  # in further time, which no agent saw

    @classmethod
    def over(cls, stretches: Iterable[Stretch]) -> "Spent":
        seen = stalled = used = 0.0
        unmeasured = []
        for each in stretches:
            seen += each.seen_seconds
            stalled += each.stalled_seconds
            used += each.used_seconds
            if each.throttling:
                unmeasured.append(each.throttling)
        return cls(seen, stalled, used, Throttling.over(unmeasured) if unmeasured else None)

    @property
    def seconds(self) -> float:
        return self.seen_seconds + (self.throttling.seconds if self.throttling else 0)

    @property
    def stall_ratio(self) -> float | None:
        """Of the time that an agent saw."""
        return min(1.0, self.stalled_seconds / self.seen_seconds) if self.seen_seconds else None

    @property
    def most_stall_ratio(self) -> float | None:
        """Of all the time. None if an agent saw all of it."""
        if not self.throttling:
            return None
        return min(1.0, (self.stalled_seconds + self.throttling.most_stalled_seconds) / self.seconds)

    @property
    def usage_cores(self) -> float | None:
        used = self.used_seconds + (self.throttling.used_seconds if self.throttling else 0)
        return used / self.seconds if self.seconds else None

    @property
    def rates(self) -> Rates | None:
        if self.stall_ratio is None:
            return None
        usage = self.used_seconds / self.seen_seconds
        return Rates(self.seen_seconds, usage, self.stall_ratio, None, None, cpus_held=1, shared_part=0)


class CauseCount(NamedTuple):
    cause: Cause
    since: float  # the scrapes were after this time
    seconds: float


@dataclass(slots=True)
class CgroupHistory:
    """Of one container in one pod, or of a pod as a whole."""

    stretches: tuple[Stretch, ...]  # by their ends; never empty
    recent: Spent | None = None  # in the last five minutes
    causes: tuple[CauseCount, ...] = ()
    was_reset: bool = False  # its usage began again in one series, as after a restart
    was_sampled: bool = False
    role: str = "app"
    request_source: str = "none"
    limit_source: str = "none"
    cpus: int | None = None  # known only where it was sampled

    @property
    def setting(self) -> Setting:
        """The last that it had."""
        return self.stretches[-1].setting

    @property
    def set_at(self) -> float:
        """Since when it has had that setting, as far as the window shows."""
        same = takewhile(lambda each: each.setting.stated == self.setting.stated, reversed(self.stretches))
        return min(each.start for each in same)

    def stretch_at(self, time: float) -> Stretch:
        return next((each for each in self.stretches if each.end >= time), self.stretches[-1])

    @property
    def was_resized(self) -> bool:
        return self.set_at > min(each.start for each in self.stretches)

    @property
    def spent(self) -> Spent:
        return Spent.over(self.stretches)

    @property
    def spent_since_set(self) -> Spent:
        since = self.set_at
        return Spent.over(each for each in self.stretches if each.start >= since)


@dataclass(slots=True)
class PodHistory:
    """Its settings are those at the window's end, or the last of a pod that has ended."""

    name: str
    node: str
    first_seen: float
    last_seen: float
    alive: bool = False
    containers: dict[str, CgroupHistory] = field(default_factory=dict)
    # Only where its workload has a pod that shows no containers, as under gVisor, or whose own limit binds.
    whole: CgroupHistory | None = None
    qos: str | None = None
    ready: bool = False
    was_ready: bool = False
    reserved_cores: float | None = None
    overhead_cores: float | None = None
    autoscaler_request_cores: float | None = None
    quota_cores: float | None = None
    has_agent: bool = True  # an agent saw it last, and not only kube-state-metrics

    @property
    def is_filled_in(self) -> bool:
        """Whether a part of its history is cAdvisor's."""
        return any(each.throttling for own in self.containers.values() for each in own.stretches)

    @property
    def cgroups(self) -> dict[str | None, CgroupHistory]:
        """Its containers, or else the pod itself, which stands in for them under None."""
        if self.containers or self.whole is None:
            return dict(self.containers.items())
        return {None: self.whole}

    def as_whole(self) -> CgroupHistory | None:
        """The pod under its own limit, with the causes that its containers carry for it."""
        shared = {
            name: [c for c in each.causes if c.cause == "shared_limit"]
            for name, each in self.containers.items()
        }
        causes = tuple(count for counts in shared.values() for count in counts)
        if self.whole or not causes:
            return self.whole and replace(self.whole, causes=causes)
        # Without the pod's counters, the sharer that lost most stands in, as they are stalled together.
        sharers = (self.containers[name] for name, counts in shared.items() if counts)
        worst = max(sharers, key=lambda each: each.spent.stalled_seconds)
        own = Setting(quota_cores=self.quota_cores)
        return CgroupHistory(tuple(replace(each, setting=own) for each in worst.stretches), causes=causes)

    @property
    def long_running(self) -> dict[str | None, CgroupHistory]:
        """Its apps and sidecars, but none that only an earlier pod of this name had."""
        return {
            name: each
            for name, each in self.cgroups.items()
            if each.role in ("app", "sidecar")
            and not (self.alive and each.stretches[-1].end < self.last_seen - _LONGEST_BACK_OFF_SECONDS)
        }


@dataclass(slots=True)
class GaugedAdvice:
    """What the agents' gauges advised in one slice of the window, for its neediest replica."""

    seconds: float = 0.0  # for which the advice stood
    state: State = "estimate"
    limit_cores: float | None = None
    quota_cores: float | None = None
    stall_by_factor: dict[float, float] = field(default_factory=dict)  # at multiples of that quota


@dataclass(slots=True)
class LimitEvidence:
    """What samples showed about one limit, over all replicas. The keys are the ends of the slices."""

    sums: dict[float, EvidenceSums] = field(default_factory=dict)
    gauges: dict[float, GaugedAdvice] = field(default_factory=dict)
    is_of_start_up: bool = False  # the gauges advised only while pods were starting


@dataclass(slots=True)
class WorkloadHistory:
    name: WorkloadName
    pods: dict[str, PodHistory] = field(default_factory=dict)
    evidence: dict[str | None, LimitEvidence] = field(default_factory=dict)  # None: the pod's own limit

    @property
    def alive(self) -> list[PodHistory]:
        return [pod for pod in self.pods.values() if pod.alive]

    @property
    def rests_on(self) -> RestsOn:
        pods = self.pods.values()
        if all(pod.has_agent and not pod.is_filled_in for pod in pods):
            return "agents"
        measured = (each.spent.seen_seconds for pod in pods for each in pod.cgroups.values())
        return "both" if any(pod.has_agent for pod in pods) or any(measured) else "cadvisor"

    @property
    def container_names(self) -> list[str | None]:
        return sorted(
            {name for pod in self.pods.values() for name in pod.cgroups}, key=lambda name: name or ""
        )

    def replicas(self, container: str | None) -> dict[str, CgroupHistory]:
        """By pod."""
        if container is None:
            return {name: pod.whole for name, pod in self.pods.items() if pod.whole}
        pods = self.pods.items()
        return {name: pod.containers[container] for name, pod in pods if container in pod.containers}

    def newest(self, container: str | None = None) -> PodHistory:
        """The pod whose settings are today's: the one set last, or of several the largest."""
        having = [pod for pod in self.pods.values() if container is None or container in pod.containers]

        def set_at(pod: PodHistory) -> float:
            if not pod.alive:
                return max((each.stretches[-1].end for each in pod.cgroups.values()), default=pod.last_seen)
            return max((each.set_at for each in pod.long_running.values()), default=pod.first_seen)

        def size(pod: PodHistory) -> tuple[int, float, float]:
            own = pod.containers[container].setting if container else Setting(None, None, pod.quota_cores)
            return len(pod.cgroups), own.request_cores or pod.reserved_cores or 0, own.quota_cores or 0

        # A pod that has not started shows none of its settings.
        started = [pod for pod in having if pod.cgroups] or having
        current = [(set_at(pod), pod) for pod in [pod for pod in started if pod.alive] or started]
        latest = max(at for at, _ in current)
        return max((pod for at, pod in current if at > latest - SAME_TIME_SECONDS), key=size)


def main_cause(counts: Iterable[CauseCount]) -> Cause | None:
    """The one seen most often. A limit goes before contention, as the lost time is a limit's."""
    seconds: dict[Cause, float] = defaultdict(float)
    for count in counts:
        seconds[count.cause] += count.seconds
    return max(sorted(seconds), key=lambda cause: (cause != "contention", seconds[cause]), default=None)
