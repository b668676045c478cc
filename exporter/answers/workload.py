"""One answer for a workload: its replicas side by side, the worst one's evidence, and one checked fix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from exporter.advice.decide import decide
from exporter.api.containers import EntryOnNode
from exporter.api.explain import Explanation
from exporter.errors import UserError
from exporter.kube.client import Api
from exporter.kube.cluster import Cluster, UnreadError
from exporter.render.checks import without_a_cluster
from exporter.render.explanation import explanation
from exporter.render.fix import with_change
from exporter.sources.cluster.overview import ClusterSource, Overview, Wanted
from exporter.sources.source import Question


@dataclass(frozen=True)
class WorkloadQuestion:
    wanted: Wanted
    container: str | None
    question: Question  # for its target and its limits to predict
    api: Api | None = None
    kubectl: Sequence[str] = ("kubectl",)

    def answer(self, source: ClusterSource) -> Explanation:
        try:
            cluster = Cluster(self.api, self.wanted.namespace) if self.api else None
            return self._answer(source, cluster, "Pass --kubeconfig to check them.")
        except UnreadError as error:  # the answer itself is still worth having
            return self._answer(source, None, str(error))

    def _answer(self, source: ClusterSource, cluster: Cluster | None, remedy: str) -> Explanation:
        overview = source.overview(self.wanted, self.question.target, cluster)
        worst = worst_entry(overview, self.wanted, self.container)
        facts, workload, described, timeline = source.find(self.question._replace(name=worst.target))
        (change,) = decide([workload])
        if change.resizes:  # else spare the list of all pods
            (change,) = decide([workload], cluster.nodes(overview.nodes) if cluster else overview.nodes)
        unread = cluster.warnings if cluster else without_a_cluster(remedy)
        document = described or explanation(facts, self.question.what_if)
        document = with_change(document, facts, change, unread, self.kubectl, is_about_all=not self.container)
        if overview.unanswered and document.action in ("none", "could_lower_limit"):
            advice = "The replicas that were measured need no change, but the others are unknown."
            document = replace(document, action="measure", advice=advice, fix=None)
        own = [each for each in overview.entries if _workload(each) == _workload(worst)]
        return replace(
            document,
            source=source.name,
            rests_on=workload.rests_on,
            timestamp_seconds=round(overview.at, 3),
            timeline=timeline,
            replicas=_replicas(document, worst, own),
            unanswered=overview.unanswered,
            warnings=list(dict.fromkeys([*overview.warnings, *document.warnings, *_others(overview, worst)])),
        )


def _replicas(document: Explanation, worst: EntryOnNode, own: list[EntryOnNode]) -> list[EntryOnNode]:
    """The worst one's figures may be newer than the overview's, if it was sampled meanwhile."""
    newest = replace(worst, **{name: getattr(document, name) for name in vars(worst)})
    return [newest, *(each for each in own if each.container == worst.container and each is not worst)]


def _others(overview: Overview, worst: EntryOnNode) -> Iterator[str]:
    if others := sorted({_workload(each) for each in overview.entries} - {_workload(worst)}):
        yield f"This is the worst of {len(others) + 1} workloads. Among the others: {', '.join(others[:5])}."
    # Under a shared limit the pod's other containers lose time too, and the same fix is theirs.
    if losing := {
        each.container or ""
        for each in overview.entries
        if _workload(each) == _workload(worst) and each.cause not in ("none", "shared_limit")
    } - {worst.container or ""}:
        yield f"Other containers lose time too. Ask about each by name: {', '.join(sorted(losing))}."


def worst_entry(overview: Overview, wanted: Wanted, container: str | None) -> EntryOnNode:
    """A pod that shows no containers, as under gVisor, stands in for each of them."""
    names = {each.name for pod in overview.pods.values() for each in pod.containers}
    if container and names and container not in names:
        raise UserError(
            f"{wanted} has no container named {container}", f"Choose one of: {', '.join(sorted(names))}"
        )
    stopped = {each.pod.name for each in wanted.pods or () if each.trouble}
    chosen = [
        each
        for each in overview.entries
        if (container is None or each.container in (container, None))
        and (each.pod not in stopped or each.cause != "none")
    ]
    if not chosen:
        what = f"Container {container} of {wanted}" if container else str(wanted)
        remedy = "Check with `kubectl get pods`, and try again"
        raise wanted.not_running() or UserError(f"{what} is not running, or has only just started", remedy)
    return min(chosen, key=_rank)


def _rank(entry: EntryOnNode) -> int:
    """One that is not running, or is still being measured, must not hide behind a calm one."""
    if entry.cause != "none":
        return 0
    return 1 if entry.status == "measuring" else 2 if entry.status == "not_running" else 3


def _workload(entry: EntryOnNode) -> str:
    return f"{(entry.workload_kind or '').lower()}/{entry.workload}"
