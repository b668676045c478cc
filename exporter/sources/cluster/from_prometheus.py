"""Prometheus as a source: a workload's replicas now, or at some time in the past."""

import difflib
from dataclasses import replace

from exporter import words
from exporter.analysis.model.curve import Target
from exporter.api import listing
from exporter.api.containers import EntryOnNode, SourceName
from exporter.errors import UserError
from exporter.history.fleet import SAME_TIME_SECONDS
from exporter.history.kubelet.missing import what_is_there
from exporter.history.prometheus import Prometheus
from exporter.history.reader import FleetReader
from exporter.history.replicas import read_figures, replica_facts
from exporter.history.selection import PodChoice, Selection
from exporter.history.timeline import last_seen, read_timeline
from exporter.history.workloads import WorkloadReader
from exporter.httpclient import Credentials
from exporter.kube.cluster import Cluster
from exporter.sources.cluster.overview import Overview, Wanted
from exporter.sources.source import Finding, Question
from exporter.workload.policy import Policy

WINDOW_SECONDS = 300  # as the alerts'
_MOST_NAMED = 500


class HistorySource:
    name: SourceName = "prometheus"
    settle_seconds = WINDOW_SECONDS + 30.0

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        selection: Selection,
        at: float | None,
        window: int | None = None,
    ) -> None:
        """Without `at`, each overview is about its own moment."""
        self._url, self._credentials, self._selection, self._at = url, credentials, selection, at
        self._window = window or WINDOW_SECONDS

    def overview(self, wanted: Wanted, target: Target | None, cluster: Cluster | None = None) -> Overview:
        prometheus = Prometheus(self._url, self._credentials, self._at)
        self._fleet = fleet = self._fleet_of(prometheus, wanted)
        judged = list(WorkloadReader(fleet, cluster, Policy(target or fleet.agents_target)))
        ends = (
            each.stretches[-1].end
            for one in judged
            for pod in one.history.pods.values()
            for each in pod.cgroups.values()
        )
        newest, figures = max(ends, default=prometheus.at), read_figures(fleet.scope)
        names = {each.pod.name for each in wanted.pods or ()}
        self._findings = {
            facts.names.target: Finding(facts, each.workload)
            for each in judged
            for facts in replica_facts(each, figures, newest - SAME_TIME_SECONDS)  # the others have ended
            if wanted.pods is None or facts.pod.name in names
        }
        warnings, found = fleet.warnings, [each.facts for each in self._findings.values()]
        if (age := prometheus.at - newest) > SAME_TIME_SECONDS:
            warnings.append(
                f"The last data is {words.duration(age)} old. The pods had ended, or were not scraped."
            )
        entries = listing.in_order(
            EntryOnNode(**vars(listing.row(each)), node=each.pod.node) for each in found
        )
        pods = {each.pod.name: each.pod for each in found}
        return Overview(
            prometheus.at, entries, pods, list(wanted.missing_from(entries)), warnings, fleet.nodes
        )

    def find(self, question: Question) -> Finding:
        (facts, workload, *_), scope = self._findings[question.name], self._fleet.scope
        # The commands are about the pod that is shown, unless a newer one has other amounts.
        is_like = all(workload.pod.amounts.get(each.name) == each.amounts for each in facts.pod.long_running)
        pod = replace(workload.pod, name=facts.pod.name, node=facts.pod.node) if is_like else workload.pod
        is_shared = facts.assessment.cause == "shared_limit"
        selection = replace(scope.selection, of_pods=None)
        timeline = None
        if workload.rests_on != "cadvisor":  # it is a picture of the stall
            container = facts.container_name
            timeline = read_timeline(scope.prometheus, selection, workload.name, container, shared=is_shared)
        return Finding(facts, replace(workload, pod=pod), timeline=timeline)

    def _fleet_of(self, prometheus: Prometheus, wanted: Wanted) -> FleetReader:
        tries = [
            replace(self._selection, namespace=wanted.namespace, of_pods=each) for each in _choices(wanted)
        ]
        for selection in tries:
            if (fleet := FleetReader(prometheus, selection, self._window)).names:
                fleet.require_one_cluster("each of them has matching pods")
                return fleet
        cause = f"Prometheus has no data for {wanted} at {words.clock(prometheus.at)}"
        if wanted.reference and (
            seen := next(filter(None, (last_seen(prometheus, each) for each in tries)), None)
        ):
            raise UserError(cause, f"Its last data is from {words.clock(seen)}, so pass --at {round(seen)}")
        around = FleetReader(prometheus, replace(tries[0], of_pods=None), self._window)
        if wanted.reference:
            others = {name.workload for name in around.names} - {wanted.reference.name}
            if near := difflib.get_close_matches(wanted.reference.name, others, 1):
                raise UserError(cause, f"Perhaps you mean {near[0]}")
        remedy = "Check the name and the time, and that the agents are scraped with honorLabels"
        found, other_remedy = ("", None) if around.names else what_is_there(around.scope)
        if other_remedy:
            raise UserError(
                f"{cause}, from the agents or from cAdvisor: {found}", f"{remedy}. Or: {other_remedy}"
            )
        raise UserError(cause, remedy)


def _choices(wanted: Wanted) -> list[PodChoice | None]:
    """The ways to find its series, in the order to try them. A workload's earlier pods count too."""
    reference, pods = wanted.reference, [each.pod for each in wanted.pods or ()]
    if reference and any(reference.names_pod(pod.name) for pod in pods):
        return [PodChoice(reference.name)]
    if wanted.pods is not None:
        names = frozenset(pod.workload for pod in pods)
        return [PodChoice(workloads=names) if len(names) <= _MOST_NAMED else None]
    if reference is None:
        return [None]
    as_workload = PodChoice(None, frozenset([reference.name]), reference.kind)
    as_pod = PodChoice(reference.name)
    if reference.kind is None:
        return [as_workload, as_pod]
    return [as_pod if reference.kind == "pod" else as_workload]
