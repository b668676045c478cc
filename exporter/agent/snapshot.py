"""What the agent knows at one moment. Immutable: every output reads this and nothing else."""

from dataclasses import dataclass
from typing import NamedTuple

from exporter.agent.host import CpuTimes
from exporter.agent.pool import Sampled
from exporter.analysis.assess import Assessment, assess
from exporter.analysis.counters.cause import Cause
from exporter.analysis.counters.rates import Rates, Totals, between
from exporter.analysis.counters.start_up import Restarts, StartUp
from exporter.analysis.model.curve import Target
from exporter.analysis.model.forecast import Forecast
from exporter.analysis.model.sums import EvidenceSums
from exporter.cgroup.parse import Bursts, Counters, Quota
from exporter.kube.model import Container, Inventory, Pod


class Identity(NamedTuple):
    """A container, a pod (no `container`) or a cgroup outside every known pod (neither)."""

    path: str
    pod: Pod | None = None
    container: Container | None = None

    @property
    def target(self) -> str:
        """How `explain` is asked for it."""
        if self.pod is None:
            # A folder's name need not be UTF-8, and every output is.
            return self.path.encode(errors="backslashreplace").decode()
        return f"{self.pod.namespace}/{self.pod.name}" + (f"/{self.container.name}" if self.container else "")

    @property
    def place_in_workload(self) -> str | None:
        """The same for a container in every replica."""
        _, pod, container = self
        return (
            f"{pod.namespace}/{pod.workload_kind}/{pod.workload}/{container.name}"
            if pod and container
            else None
        )


class Ended(NamedTuple):
    target: str
    place_in_workload: str | None


class Row(NamedTuple):
    identity: Identity
    quota: Quota | None  # the tightest, its own or an ancestor's
    shared_quota: Quota | None  # the tightest of those that it shares with others
    counters: Counters | None
    own_throttling: Counters | None  # of its own quota, where it has one
    stalled_seconds: float
    calm_since: float  # its last stall, or the first sight of it, by the clock of `latest`
    pressure_seconds: float | None
    bursts: Bursts | None
    threads: int | None
    cpus: int | None
    earlier: Totals
    latest: Totals
    cause: Cause | None
    forecast: Forecast | None
    sampled: Sampled | None
    evidence: EvidenceSums | None
    target: Target  # the agent's
    start_up: StartUp | None
    restarts: Restarts | None
    running: bool = True

    @property
    def rates(self) -> Rates | None:
        """Over the last minute, or since its quota changed or a heavy loss began."""
        rates = between(self.earlier, self.latest)
        return rates._replace(pressure_ratio=None) if rates and self.pressure_seconds is None else rates

    def assess(self, target: Target | None = None) -> Assessment:
        quota = self.shared_quota if self.cause == "shared_limit" else self.quota
        return assess(self.rates, self.cause, quota and quota.cores, target or self.target, self.forecast)


@dataclass(frozen=True)
class Node:
    name: str
    kernel: str
    cgroup_version: int
    psi: bool
    stat_local: bool
    cpus: int
    cpu_times: CpuTimes | None
    used_cores: float | None


@dataclass(frozen=True)
class Snapshot:
    node: Node
    inventory: Inventory | None  # None without Kubernetes
    pods: tuple[Pod, ...]  # those that have not finished
    container_rows: tuple[Row, ...]
    pod_rows: tuple[Row, ...]
    cgroup_rows: tuple[Row, ...]
    stopped_rows: tuple[Row, ...]  # the last readings of stalled containers that wait for their restart
    ended: tuple[Ended, ...]  # the containers that ended last, so that a link to one leads somewhere
    pod_cgroups: int
    target: Target
    replay: bool
    taken_at: float  # Unix time
    duration_seconds: float

    @property
    def knows_pods(self) -> bool:
        return bool(self.inventory and self.inventory.listed)

    @property
    def allocatable_cores(self) -> float | None:
        return self.inventory.allocatable_cores if self.inventory else None

    @property
    def reserved_cores(self) -> float | None:
        return round(sum(pod.reserved_cores for pod in self.pods), 3) if self.knows_pods else None

    @property
    def limit_cores(self) -> float | None:
        return round(sum(pod.total_limit_cores for pod in self.pods), 3) if self.knows_pods else None

    @property
    def running_pods(self) -> int | None:
        return sum(pod.phase == "Running" for pod in self.pods) if self.knows_pods else None

    @property
    def misses_pods(self) -> bool:
        return bool(self.running_pods) and not self.pod_cgroups

    def ranked_rows(self) -> list[Row]:
        """What people look at. A pod stands in for containers that do not run, or that gVisor hides."""
        containers = (*self.container_rows, *self.stopped_rows)
        seen = {row.identity.pod.uid for row in containers if row.identity.pod}
        sandboxes = [row for row in self.pod_rows if row.identity.pod and row.identity.pod.uid not in seen]
        return [*containers, *sandboxes, *self.cgroup_rows]
