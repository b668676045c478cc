"""`explain --json`, with and without --watch, and /api/v1/explain."""

from dataclasses import dataclass, field
from typing import Literal

from exporter.advice.change import Action, Resize
from exporter.analysis.counters.start_up import Phase
from exporter.analysis.samples.timeline import Span
from exporter.api.containers import Entry, EntryOnNode, SourceName, Unanswered
from exporter.api.document import SCHEMA_VERSION, Document
from exporter.api.plan import PlannedAutoscaler
from exporter.workload.facts import Timeline
from exporter.workload.workload import RestsOn


@dataclass(frozen=True, kw_only=True)
class Periods:
    """A few periods of samples."""

    seconds: float
    period_starts_seconds: list[float]
    spans: list[Span]


@dataclass(frozen=True, kw_only=True)
class AtLimit:
    """The sampled work, simulated under one limit."""

    limit_cores: float | None
    """Null only for `--what-if none`."""
    stall_ratio: float | None
    """The predicted share of time stalled. It is a lower bound if the full demand was never seen."""
    highest_stall_ratio: float | None = None
    """An upper bound on the stall ratio, if the full demand was never seen."""
    delay_ratio: float | None
    added_latency_mean_seconds: float | None = None
    """How much later work ends than without a limit. Null where a backlog grows without end."""
    added_latency_p99_seconds: float | None = None
    """The added latency of the slowest 1% of the work. Inferred from CPU demand, not measured on requests."""
    start_up_seconds: float | None = None
    """How long its start-up would take, or would have taken so far."""


@dataclass(frozen=True)
class ShellCommand:
    purpose: str
    command: str
    """For a POSIX shell."""


@dataclass(frozen=True, kw_only=True)
class Fix:
    summary: str
    manifest: str | None = None
    """A YAML snippet of the workload or, where its kind is unknown, of the pod's template."""
    commands: list[ShellCommand] = field(default_factory=list)
    changes: list[Resize] = field(default_factory=list)
    """What the manifest and the commands set, for the whole workload. Empty if the change is withheld."""
    autoscalers: list[PlannedAutoscaler] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    """The result of checking the fix against the cluster."""

    topic: str
    """Such as limitrange, quota, vpa, room, hpa, pod, policy or manager."""
    result: Literal["passed", "caution", "blocked", "unchecked"]
    """What is `blocked` is left out of the fix. A `caution` may have bounded it."""
    text: str


@dataclass(frozen=True)
class Note:
    topic: str
    """Such as unenforced, limitrange, parallelism, start_up, restarts, probe or burst."""
    text: str


@dataclass(frozen=True, kw_only=True)
class StartUpTime:
    phase: Phase
    """With `unready` and `likely`, the start-up is not over. `likely` means that the container is ready, but
    has filled its limit since it started."""
    seconds: float
    stalled_seconds: float


@dataclass(frozen=True, kw_only=True)
class Explanation(Entry):
    """`throttlescope explain --json`, and /api/v1/explain. Later releases may add fields."""

    schema_version: Literal[1] = SCHEMA_VERSION
    replay: bool
    """True for the demo's recording."""
    node: str | None
    period_seconds: float | None
    cpus: int | None
    sampled_seconds: float
    """The length of the samples on which the predictions are based."""
    parallelism: float | None
    """The CPUs that it runs on at once while busy."""
    target_delay_ratio: float
    target_latency_seconds: float | None = None
    """If set, the recommended limit aims at this added p99 latency instead of the delay ratio."""
    verdict: str
    """A sentence for people. Its wording may change, like that of every text in this document."""
    evidence: list[str]
    latency: str | None = None
    """What the limit costs in latency, for people."""
    start_up: StartUpTime | None = None
    """Only for a start-up that was stalled."""
    restarts: int | None = None
    restarts_after_stalls: int | None = None
    """The restarts after stalls that the agent saw in the last half hour. The stalls are their likely cause,
    but that is not proven."""
    strip: Periods | None
    predictions: list[AtLimit]
    """Sorted by limit, the lowest first."""
    action: Action | None = None
    """Only `none` and `could_lower_limit` say that nothing has to change."""
    advice: str = "This agent is older than this command, and proposes no change."
    """The fix's summary, or why there is no fix."""
    fix: Fix | None
    notes: list[Note]
    checks: list[Check] = field(default_factory=list)
    # The rest is filled in only for a workload, where `pod` names its worst replica.
    source: SourceName | None = None
    rests_on: RestsOn | None = None
    """The source of the workload's series. `cadvisor` includes kube-state-metrics."""
    timestamp_seconds: float | None = None
    """The Unix time that the answer is about."""
    replicas: list[EntryOnNode] = field(default_factory=list)
    """The same container in each of the workload's pods, worst first."""
    unanswered: list[Unanswered] = field(default_factory=list)
    timeline: Timeline | None = None
    """Null unless the source is Prometheus."""
    warnings: list[str] = field(default_factory=list)


WatchState = Literal["waiting", "measuring", "confirmed", "not_enough"]


@dataclass(frozen=True, kw_only=True)
class WatchReport(Document):
    """`explain --watch --json`, after the explanation. Later releases may add fields."""

    schema_version: Literal[1] = SCHEMA_VERSION
    state: WatchState
    """`waiting` means that no change was seen yet. `confirmed` and `not_enough` end the watch."""
    summary: str
    before: Entry | None
    """The worst replica before the change. Null if no data from before the change is known."""
    predicted: AtLimit | None
    """The prediction for the new limit, from the samples before the change."""
    after: EntryOnNode | None
    """The worst replica that has the change."""
    changed_replicas: int
    replicas: int
