"""All that is known about one container at one moment, whichever source it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from exporter.analysis.assess import Assessment
from exporter.analysis.counters.start_up import Restarts, StartUp
from exporter.kube.kinds import WorkloadName
from exporter.kube.model import Container, Pod, Replica
from exporter.kube.surroundings import Surroundings
from exporter.workload.load import Load, Use
from exporter.workload.policy import Policy
from exporter.workload.workload import Workload, described

# Whether more samples will come by themselves. `over` is a trace, a one-shot command or history.
Sampling = Literal["off", "due", "not_due", "over"]


class Names(NamedTuple):
    target: str  # what to pass to `explain`
    node: str | None = None
    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    workload: str | None = None
    workload_kind: str | None = None
    cgroup: str | None = None


class EarlierThrottling(NamedTuple):
    """What the kernel counted before the window."""

    periods: int
    calm_seconds: float
    at_start_up: bool


@dataclass(frozen=True)
class Event:
    timestamp_seconds: float
    """Unix time of the first step that shows the event."""
    kind: Literal["restart", "rollout", "limit"]
    pod: str
    """The first pod that it happened to."""
    from_cores: float | None = None
    """The limit before the change, if `kind` is limit. Null means no limit."""
    to_cores: float | None = None


@dataclass(frozen=True)
class Timeline:
    start_seconds: float
    """Unix time of the first step."""
    step_seconds: float
    stall_ratios: list[float | None]
    """The worst replica's stall ratio at each step. Null where nothing was scraped."""
    events: list[Event]


@dataclass(frozen=True, kw_only=True)
class Facts:
    names: Names
    assessment: Assessment
    pod: Pod
    container: Container | None  # None where only the pod is known, as under gVisor
    is_from_kubernetes: bool = True  # else the pod is made up: from a trace, or around a plain cgroup
    cpus: int | None = None
    quota_cores: float | None = None  # the smallest, which under shared_limit need not be the one that binds
    period_seconds: float | None = None
    lacks_own_quota: bool = False  # although the container states a limit
    has_burst: bool = False
    sampling: Sampling = "over"
    running: bool = True
    start_up: StartUp | None = None
    restarts: Restarts | None = None
    earlier: EarlierThrottling | None = None
    replay: bool = False
    is_coarse: bool = False  # its curve has only a few points
    has_agent: bool = True  # else it is known only from cAdvisor and kube-state-metrics

    @property
    def container_name(self) -> str | None:
        return self.container.name if self.container else None

    @property
    def starting(self) -> bool:
        return self.running and self.start_up is not None and self.start_up.phase != "finished"

    @property
    def stalled_start_up(self) -> StartUp | None:
        return self.start_up if self.start_up and self.start_up.was_stalled else None

    @property
    def suspect_restarts(self) -> Restarts | None:
        """Those that stalls may explain: not a crash, and not a lack of memory."""
        return self.restarts if self.container and self.container.was_stopped else None

    @property
    def exceeds_its_quota(self) -> bool:
        """Then the kernel's scheduler ignores the quota, as sched_ext can."""
        rates = self.assessment.rates
        if rates is None or self.quota_cores is None or self.has_burst or rates.stall_ratio:
            return False
        return rates.seconds >= 2 and rates.usage_cores > 1.2 * self.quota_cores + 0.01


def workload_of(
    containers: Sequence[Facts], policy: Policy, around: Surroundings, replicas: Sequence[Replica] = ()
) -> Workload:
    """From the containers of one pod. Without `replicas`, that pod is the only one."""
    pod = described(containers[0].pod, around)
    loads = {each.container_name: _load(each) for each in containers}
    name = WorkloadName("", pod.namespace, pod.workload, pod.workload_kind)
    return Workload(name, pod, loads, replicas or [Replica(pod.name, pod.node, pod)], policy, around)


def _load(facts: Facts) -> Load:
    rates = facts.assessment.rates
    is_steady = facts.running and not facts.starting and not facts.stalled_start_up
    use = Use.steady(rates.usage_cores, rates.seconds) if rates and is_steady else None
    is_unknown = not facts.running and facts.assessment.status == "calm"
    assessment = replace(facts.assessment, status="measuring") if is_unknown else facts.assessment
    return Load(assessment, use, facts.cpus, is_coarse=facts.is_coarse)
