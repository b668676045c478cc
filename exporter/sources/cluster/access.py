"""One command's use of a cluster: its API server, its agents, and Prometheus when they are out of reach."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

from exporter.errors import UserError
from exporter.history.selection import Selection
from exporter.httpclient import Credentials
from exporter.kube import lookup
from exporter.kube.client import Api
from exporter.kube.kinds import KubectlName
from exporter.sources.cluster.forwarding import find_prometheus
from exporter.sources.cluster.from_agents import UnreachedError
from exporter.sources.cluster.from_prometheus import HistorySource
from exporter.sources.cluster.overview import ClusterSource, Wanted

Answer = TypeVar("Answer")

# Prometheus does not know these as workloads, so even for the past their pods are today's.
_ONLY_THE_API_KNOWS = ("service", "replicaset")


def wanted_pods(
    api: Api,
    namespace: str | None,
    reference: KubectlName | None,
    selector: str | None,
    *,
    past: bool = False,
) -> Wanted:
    """Also makes sure that the account may see them, and that one of them runs."""
    by_name_alone = past and reference is not None and reference.kind not in _ONLY_THE_API_KNOWS
    if by_name_alone or not (namespace or selector):
        lookup.require_access(api, namespace)
        return Wanted(namespace, reference)
    if namespace and reference:
        pods = lookup.pods_of(api, namespace, reference)
    else:
        pods = lookup.pods_matching(api, namespace, selector)
    wanted = Wanted(namespace, reference, pods)
    if not pods:
        which = f" that match {selector}" if selector else ""
        raise UserError(f"There are no pods{which} in {wanted}", "Check -n, -l and --context")
    if not past and not any(each.may_have_figures for each in pods) and (error := wanted.not_running()):
        raise error
    return wanted


def in_one_namespace(wanted: Wanted) -> Wanted:
    """One answer is about one workload, so a search of all namespaces has to end in one."""
    found = sorted({each.pod.namespace for each in wanted.pods or ()})
    if len(found) > 1:
        raise UserError(
            f"The matching pods are in {len(found)} namespaces", f"Pass -n one of: {', '.join(found[:8])}"
        )
    return replace(wanted, namespace=found[0]) if found else wanted


@dataclass
class ClusterAccess:
    api: Api
    stack: ExitStack  # holds the forward to Prometheus
    credentials: Credentials  # for Prometheus
    url: str | None  # of Prometheus, once it is known
    selection: Selection

    def prometheus_url(self, at: float | None) -> str:
        if self.url is None:
            self.credentials = replace(self.credentials, through_api_server=True)
            near = self.selection.namespace or self.api.namespace
            self.url = find_prometheus(self.api, near, self.credentials, at, self.stack)
        return self.url

    def history(self, at: float | None, window: int | None = None) -> ClusterSource:
        return HistorySource(self.prometheus_url(at), self.credentials, self.selection, at, window)

    def ask(
        self, agents: ClusterSource, ask: Callable[[ClusterSource], Answer]
    ) -> tuple[ClusterSource, Answer, list[str]]:
        """The source that answered, its answer, and a warning if that is not the agents."""
        try:
            return agents, ask(agents), []
        except UnreachedError as unreached:
            try:
                history = self.history(None)
                return history, ask(history), [f"{unreached.cause}, so this comes from Prometheus."]
            except UserError as error:
                cause = f"{unreached.cause}. Prometheus cannot be used instead: {error.cause}"
                raise UserError(cause, unreached.remedy) from None
