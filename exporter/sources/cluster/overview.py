"""A look at many pods at once, which the agents or Prometheus can give."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from exporter.analysis.model.curve import Target
from exporter.api.containers import EntryOnNode, SourceName, Unanswered
from exporter.errors import UserError
from exporter.kube.cluster import Cluster
from exporter.kube.kinds import KubectlName
from exporter.kube.lookup import FoundPod
from exporter.kube.model import Pod
from exporter.kube.surroundings import Node
from exporter.sources.source import Finding, Question


@dataclass(frozen=True)
class Wanted:
    namespace: str | None  # None is all
    reference: KubectlName | None = None
    pods: Sequence[FoundPod] | None = None  # those that the API server has for it, if it was asked

    @classmethod
    def named(cls, name: str) -> tuple["Wanted", str | None]:
        """With the container, from NAMESPACE/WORKLOAD[/CONTAINER]. A pod's name works too."""
        match name.split("/"):
            case [namespace, workload, *rest] if namespace and workload and len(rest) < 2 and name.isascii():
                return cls(namespace, KubectlName(None, workload)), rest[0] if rest and rest[0] else None
        raise UserError(f"{name} is not the name of a workload", "Write it as NAMESPACE/WORKLOAD[/CONTAINER]")

    def __str__(self) -> str:
        where = f"namespace {self.namespace}" if self.namespace else "the cluster"
        return f"{self.reference} in {where}" if self.reference else where

    def not_running(self) -> UserError | None:
        """The error to give if none of its pods runs."""
        if not self.pods or not all(each.trouble for each in self.pods):
            return None
        last = self.pods[-1]
        others = f", and neither is any other pod of {self}" if len(self.pods) > 1 else ""
        return UserError(
            f"Pod {last.pod.name} is not running ({last.trouble}){others}",
            f"See why with `kubectl describe pod {last.pod.name} -n {last.pod.namespace}`, or try --at 10m",
        )

    def missing_from(
        self, entries: Sequence[EntryOnNode], skipped_nodes: Collection[str] = ()
    ) -> Iterator[Unanswered]:
        measured = {(entry.namespace, entry.pod) for entry in entries}
        for found in self.pods or ():
            pod = found.pod
            if pod.finished or pod.node in skipped_nodes:
                continue
            if found.trouble:
                yield Unanswered(pod.node, [pod.name], f"Pod {pod.name} is not running ({found.trouble}).")
            elif (pod.namespace, pod.name) not in measured:
                yield Unanswered(pod.node, [pod.name], f"Pod {pod.name} has no data yet.")


@dataclass(frozen=True)
class Overview:
    at: float
    entries: list[EntryOnNode]  # worst first
    pods: Mapping[str, Pod] = field(default_factory=dict)  # by name, if they are of one namespace
    unanswered: list[Unanswered] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    nodes: Sequence[Node] = ()  # all of the cluster, or none


class ClusterSource(Protocol):
    """Each method raises UserError."""

    name: SourceName
    settle_seconds: float  # after a change, until its figures hold nothing of a start-up

    def overview(self, wanted: Wanted, target: Target | None, cluster: Cluster | None = None) -> Overview:
        """`cluster` is needed only if `find` follows."""

    def find(self, question: Question) -> Finding:
        """About an entry of the last overview."""
