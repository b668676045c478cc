"""One snapshot of this node as a source: what the agent's routes and a one-shot command answer from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from exporter.agent.snapshot import Row, Snapshot
from exporter.analysis.assess import Assessment, assess
from exporter.analysis.counters.start_up import LONGEST_READY_SECONDS
from exporter.analysis.model.curve import Target
from exporter.api import listing
from exporter.api.containers import Listing, NodeCpu
from exporter.api.document import rounded
from exporter.kube.model import Container, Pod
from exporter.kube.surroundings import Surroundings
from exporter.sources import lookup
from exporter.sources.source import Finding, Question
from exporter.workload.facts import EarlierThrottling, Facts, Names, Sampling, workload_of
from exporter.workload.policy import Policy

_CALM_SECONDS = 5


@dataclass(frozen=True)
class SnapshotSource:
    snapshot: Snapshot
    sampling: Sampling  # `due` stands for an agent with a sampler
    # By cgroup path: those that a one-shot command has sampled itself.
    assessments: Mapping[str, Assessment] = field(default_factory=dict)

    def listing(self, target: Target | None) -> Listing:
        snapshot, target = self.snapshot, target or self.snapshot.target
        return Listing(
            replay=snapshot.replay,
            timestamp_seconds=round(snapshot.taken_at, 3),
            target_delay_ratio=target.delay_ratio,
            target_latency_seconds=target.latency_seconds,
            node=NodeCpu(
                name=snapshot.node.name,
                cpus=snapshot.node.cpus,
                allocatable_cores=snapshot.allocatable_cores,
                reserved_cores=snapshot.reserved_cores,
                limit_cores=snapshot.limit_cores,
                used_cores=rounded(snapshot.node.used_cores),
            ),
            warnings=_warnings(snapshot),
            containers=listing.in_order(
                listing.row(self.facts(row, target)) for row in snapshot.ranked_rows()
            ),
        )

    def find(self, question: Question, rows: Sequence[Row] = ()) -> Finding:
        """The worst of the rows, by default of those that have the name."""

        def harm(facts: Facts) -> tuple[bool, float, float]:
            entry = listing.entry(facts)
            return listing.is_losing(entry), listing.loss(entry), entry.usage_cores or 0

        rows = rows or lookup.matching(self.snapshot, question.name)
        worst, row = max(
            ((self.facts(row, question.target), row) for row in rows), key=lambda pair: harm(pair[0])
        )
        pod = row.identity.pod
        beside = [
            each
            for each in self.snapshot.ranked_rows()
            if pod and each.identity.pod and each.identity.pod.uid == pod.uid
        ]
        containers = [*(self.facts(each, question.target) for each in beside), worst]
        return Finding(worst, workload_of(containers, policy_of(row, question.target), Surroundings()))

    def facts(self, row: Row, target: Target | None) -> Facts:
        _, pod, container = row.identity
        target = policy_of(row, target).target if pod and pod.annotations else target
        assessment, running = self.assessments.get(row.identity.path) or row.assess(target), row.running
        if pod and not container and not any(each.started_at for each in pod.containers):
            # This is the runtime's work, or a postStart hook's. Its stalls count, but size no steady limit.
            running = assessment.status != "calm" and assessment.rates is not None
            if assessment.recommendation.state != "at_least" or not running:
                rates, cause = (assessment.rates, assessment.cause) if running else (None, None)
                assessment = assess(rates, cause, assessment.limit_cores, assessment.target)
        sampling = self.sampling
        if sampling == "due" and target and row.assess().status == "calm":
            sampling = "not_due"
        return Facts(
            names=names_of(row, self.snapshot),
            assessment=assessment,
            pod=pod or (made_up := _around_a_cgroup(row)),
            container=container if pod else made_up.containers[0],
            is_from_kubernetes=pod is not None,
            cpus=row.cpus,
            quota_cores=row.quota and row.quota.cores,
            period_seconds=row.quota and row.quota.period_usec / 1e6,
            lacks_own_quota=pod is not None and row.counters is not None and row.own_throttling is None,
            has_burst=row.bursts is not None,
            sampling=sampling,
            running=running,
            start_up=row.start_up,
            restarts=row.restarts,
            earlier=_earlier(row, self.snapshot.taken_at),
            replay=self.snapshot.replay,
        )


def names_of(row: Row, snapshot: Snapshot) -> Names:
    path, pod, container = row.identity
    names = Names(
        row.identity.target, snapshot.node.name, cgroup=path.encode(errors="backslashreplace").decode()
    )
    if pod is None:
        return names
    return names._replace(
        namespace=pod.namespace,
        pod=pod.name,
        container=container.name if container else None,
        workload=pod.workload,
        workload_kind=pod.workload_kind,
    )


def policy_of(row: Row, target: Target | None) -> Policy:
    """A node sees the annotations of a pod, but not those of its workload or its namespace."""
    policy, pod = Policy(target or row.target), row.identity.pod
    return policy.of(pod, Surroundings()) if pod else policy


def _around_a_cgroup(row: Row) -> Pod:
    """A cgroup stands to its parent's quota as a container does to its pod's."""
    own = Container(
        row.identity.target, limit_cores=row.quota.cores if row.quota and row.own_throttling else None
    )
    return Pod("", "", "", "", (own,), limit_cores=row.shared_quota and row.shared_quota.cores)


def _earlier(row: Row, now: float) -> EarlierThrottling | None:
    container, calm = row.identity.container, row.latest.at - row.calm_since
    if calm < _CALM_SECONDS or not (row.own_throttling and row.own_throttling.throttled_periods):
        return None
    started = container.started_at if container else None
    at_start_up = started is not None and now - calm - started < LONGEST_READY_SECONDS
    return EarlierThrottling(row.own_throttling.throttled_periods, calm, at_start_up)


def _warnings(snapshot: Snapshot) -> list[str]:
    warnings = []
    if snapshot.misses_pods:
        warnings.append(
            f"The API lists {snapshot.running_pods} running pods, but the cgroup root holds none. "
            "Mount the host's /sys/fs/cgroup read-only and point --cgroup-root at it."
        )
    if snapshot.inventory and not snapshot.inventory.synced:
        warnings.append("Out of sync with the API server: new pods appear under their cgroup paths.")
    return warnings
