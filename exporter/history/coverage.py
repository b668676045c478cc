"""Notices the pods that run and of which Prometheus has no data, as when only one shard answers."""

from collections import Counter
from collections.abc import Collection, Iterator

from exporter.history.fleet import PodHistory, WorkloadHistory
from exporter.history.reader import FleetReader
from exporter.kube.cluster import Cluster
from exporter.kube.kinds import kind_of
from exporter.kube.running import SETTLED_SECONDS, SettledPod
from exporter.kube.surroundings import Surroundings
from exporter.words import counted, some_of

_OF_WORKLOADS = {"namespace", "workload", "workload_kind"}

_PodName = tuple[str, str]  # with its namespace


class Coverage:
    def __init__(self, fleet: FleetReader, cluster: Cluster | None) -> None:
        self._fleet, self._running = fleet, cluster.settled_pods if cluster else {}
        # Pods that a choice leaves out are not missing.
        chosen = fleet.scope.selection
        narrowing = {label for label in chosen.labels if label == "node" or label not in chosen.of_nodes}
        self._has_every_replica = narrowing <= _OF_WORKLOADS and not (chosen.of_pods and chosen.of_pods.pod)
        self._expected = set() if narrowing or chosen.of_pods else set(self._running)
        self._measured: set[_PodName] = set()
        self._short = Counter[str]()  # of their replica count, by workload

    def count_unseen(self, history: WorkloadHistory, around: Surroundings) -> int:
        """Of one workload's pods. The rest of this class is about the workloads that it was called for."""
        if not self._has_every_replica:
            return 0
        scope, (_, namespace, workload, kind) = self._fleet.scope, history.name
        measured = {(namespace, pod.name) for pod in history.alive if _is_measured(pod)}
        self._measured |= {name for name in measured if name in self._running}
        if around.pods or (around.is_read and "Pod" not in around.unread):
            own = {name for each in around.pods if (name := (namespace, each.name)) in self._running}
            self._expected |= own
            return len(own - measured)
        # kube-state-metrics also lists the pods on the nodes of other shards.
        settled = scope.end - min(SETTLED_SECONDS, scope.seconds / 2)
        listed = sum(
            pod.ready and pod.first_seen < settled and not _is_measured(pod) for pod in history.alive
        )
        short = 0 if kind_of(kind).is_job else max(0, _replica_count(around) - len(history.alive))
        if short:
            self._short[f"{namespace}/{workload}"] += short
        return listed + short

    @property
    def unseen_pods(self) -> list[str]:
        """As NAMESPACE/POD. A replica count names none."""
        return sorted({*self._fleet.kubelet.unseen_pods, *self._missing()})

    def warnings(self) -> Iterator[str]:
        """About what only the API server shows. The fleet has its own warning for the rest."""
        told = set(self._fleet.kubelet.unseen_pods)
        missing = {name: each for name, each in self._missing().items() if name not in told}
        named = Counter(f"{name.partition('/')[0]}/{each.workload}" for name, each in missing.items())
        if workloads := self._short + named:
            yield (
                f"Prometheus has no data for {counted(workloads.total(), 'pod')} of "
                f"{some_of(sorted(workloads))}{_on({each.node for each in missing.values()})}. "
                "Check that it scrapes every node, and that it is not one shard of several."
            )

    def _missing(self) -> dict[str, SettledPod]:
        return {"/".join(name): self._running[name] for name in self._expected - self._measured}


def _is_measured(pod: PodHistory) -> bool:
    """Without an agent, kube-state-metrics says that a pod is alive, also after cAdvisor's series end."""
    return any(pod.has_agent or each.recent for each in pod.cgroups.values())


def _replica_count(around: Surroundings) -> int:
    stated = around.manifest.spec.replicas if around.manifest else None
    return next((hpa.current_replicas for hpa in around.hpas), None) or stated or 0


def _on(nodes: Collection[str]) -> str:
    return f", on node{'s' * (len(nodes) > 1)} {some_of(sorted(nodes))}" if nodes else ""
