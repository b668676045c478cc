"""`top --json` and /api/v1/containers."""

from dataclasses import dataclass
from typing import Literal

from exporter.analysis.counters.cause import Cause
from exporter.analysis.model.curve import State
from exporter.api.document import SCHEMA_VERSION, Document

SourceName = Literal["agents", "prometheus"]


@dataclass(frozen=True, kw_only=True)
class Entry(Document):
    """One container. What is unknown is null."""

    target: str
    """What to pass to `explain`."""
    namespace: str | None
    pod: str | None
    container: str | None
    """Null for a pod that shows no containers, and outside pods."""
    workload: str | None
    workload_kind: str | None
    cgroup: str | None
    """Its path under the cgroup root."""
    status: Literal["calm", "measuring", "losing", "not_running"] | None = None
    """Only `calm` means that all is well. `measuring` means that there are no stall figures yet, or that
    the loss is too new to have a cause."""
    cause: Cause | Literal["none"]
    starting: bool = False
    """Whether it is, or probably is, in its start-up."""
    window_seconds: float | None
    """The time that the ratios and the usage cover."""
    stall_ratio: float | None
    """The share of time for which a CPU limit stalled it."""
    delay_ratio: float | None
    """The time stalled, as a share of the time that it wanted to run."""
    throttled_period_ratio: float | None
    """The share of periods in which its own or its pod's quota ran out, whichever is larger."""
    most_stall_ratio: float | None = None
    """An upper bound on the stall ratio in the time that only cAdvisor measured. Null if an agent measured
    all of the time."""
    pressure_ratio: float | None
    """The share of time for which it was stalled or waited for a free CPU (PSI)."""
    wait_ratio: float | None = None
    """The share of time for which it waited for a free CPU."""
    usage_cores: float | None
    request_cores: float | None
    limit_cores: float | None
    """The CPU limit, as Kubernetes applied it."""
    quota_cores: float | None
    """The smallest quota that the kernel has for it."""
    binding_limit_cores: float | None = None
    """The limit that the recommendation and the predictions are about: under shared_limit, the pod's."""
    recommendation: State | None
    """How far to trust the recommended limit."""
    recommended_limit_cores: float | None
    """The smallest limit that is predicted to meet the target. Under shared_limit, it is the pod's limit."""
    recommended_low_cores: float | None = None
    """The lower end of the range in which the smallest sufficient limit probably lies."""
    recommended_high_cores: float | None = None
    """The upper end of that range. Null where it is open."""
    added_latency_p99_seconds: float | None = None
    """The latency that today's limit adds at p99. Inferred from CPU demand, not measured on requests."""
    least_added_latency_p99_seconds: float | None = None
    """A lower bound on the added latency, where work piles up without end: the length of a typical stall."""


@dataclass(frozen=True, kw_only=True)
class EntryOnNode(Entry):
    node: str | None


@dataclass(frozen=True)
class Unanswered:
    """A node whose agent did not answer, or a pod without figures."""

    node: str | None
    pods: list[str]
    """Those of the pods asked about that are missing for this reason."""
    reason: str


@dataclass(frozen=True, kw_only=True)
class NodeCpu:
    name: str
    cpus: int
    allocatable_cores: float | None
    reserved_cores: float | None
    limit_cores: float | None
    used_cores: float | None


@dataclass(frozen=True, kw_only=True)
class Listing(Document):
    """`throttlescope top --json`, and /api/v1/containers. Later releases may add fields."""

    schema_version: Literal[1] = SCHEMA_VERSION
    replay: bool
    """True for the demo's recording."""
    timestamp_seconds: float
    """Unix time of the reading."""
    target_delay_ratio: float
    target_latency_seconds: float | None = None
    """If set, the recommended limits aim at this added p99 latency instead of the delay ratio."""
    node: NodeCpu
    warnings: list[str]
    containers: list[Entry]
    """Worst first, or as --sort says."""


@dataclass(frozen=True, kw_only=True)
class ClusterListing(Document):
    """`kubectl throttlescope top -o json`. Later releases may add fields."""

    schema_version: Literal[1] = SCHEMA_VERSION
    source: SourceName
    timestamp_seconds: float
    namespace: str | None
    """Null if the list covers all namespaces."""
    warnings: list[str]
    unanswered: list[Unanswered]
    containers: list[EntryOnNode]
    """Worst first, or as --sort says."""
