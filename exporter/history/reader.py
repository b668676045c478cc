"""Reads the history of a whole fleet, a part at a time, so that neither side needs much memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from exporter.errors import UserError
from exporter.history.agents import Agents, read_nodes, read_target
from exporter.history.evidence import has_evidence, slice_count
from exporter.history.fleet import WorkloadHistory
from exporter.history.kubelet.missing import what_is_there
from exporter.history.kubelet.source import Kubelet
from exporter.history.pods import PodReading
from exporter.history.prometheus import Labels, Prometheus, TooLargeError
from exporter.history.scope import Scope
from exporter.history.selection import NodeName, Selection
from exporter.kube.kinds import WorkloadName

# Sizes are in points of a reply, of which each takes some 200 bytes here.
_POINTS_IN_A_PART = 300_000
_POINTS_OF_A_POD = 200
_SERIES_OF_A_LIMIT = 10
_WHOLE = 0.99  # of a window


class FleetReader:
    def __init__(self, prometheus: Prometheus, selection: Selection, window_seconds: int) -> None:
        """Finds out which workloads there are."""
        self.scope = scope = Scope(prometheus, selection, window_seconds)
        self._sizes = self._read_sizes()
        self._measured = set(self._sizes)  # by the agents
        self.kubelet = Kubelet(scope, self._measured)
        for name, pods in self.kubelet.pod_counts.items():
            points = pods * (_POINTS_OF_A_POD + 3 * slice_count(scope.seconds))
            self._sizes[name] = self._sizes.get(name, 0) + points
        self.names = sorted(self._sizes)
        found = (*self.kubelet.nodes(), *read_nodes(scope)) if self.names else ()
        nodes = {(each.cluster, each.name): each for each in found}
        self.nodes = [nodes[name] for name in sorted(nodes)]
        self._earliest = scope.end
        self.agents_target = read_target(scope)
        self._agents = Agents(scope)
        self._nodes_met: set[NodeName] = set()
        self._label_values: dict[tuple[str, str], set[str]] = defaultdict(set)  # by cluster and label

    @property
    def clusters(self) -> list[str]:
        return sorted({name.cluster for name in self.names})

    @property
    def shortest_rate_seconds(self) -> float:
        return 2 * self.scope.longest_scrape_seconds if self._measured else self.kubelet.shortest_rate_seconds

    @property
    def history_seconds(self) -> int:
        """How far back the parts that have been read reach: the window, unless they clearly fall short."""
        seconds, window = max(1, self.scope.end - self._earliest), self.scope.seconds
        return round(
            seconds if self.names and seconds < _WHOLE * window - 2 * self.shortest_rate_seconds else window
        )

    def names_in_cluster(self) -> list[WorkloadName]:
        """With those that the namespace and the selector leave out."""
        chosen = self.scope.selection
        if (whole := Selection(None, chosen.of_cluster, chosen.cluster_label)) == chosen:
            return self.names
        everything = FleetReader(self.scope.prometheus, whole, round(self.scope.seconds))
        clusters = self.clusters
        return [name for name in everything.names if name.cluster in clusters]

    def require_series(self) -> None:
        if self.names:
            return
        prometheus, selection = self.scope.prometheus, self.scope.selection
        chosen = " that match the --namespace and --selector" * bool(selection.labels or selection.namespace)
        found, remedy = what_is_there(self.scope)
        raise UserError(
            f"Prometheus at {prometheus.url} has no throttlescope series of pods in the window{chosen}, "
            f"and no other series to use instead: {found}",
            remedy or "Check the --namespace and --selector, or pass a longer --window",
        )

    def require_one_cluster(self, why: str) -> None:
        if len(self.clusters) > 1:
            label = self.scope.selection.cluster_label
            raise UserError(
                f"Prometheus holds {len(self.clusters)} clusters, and {why}",
                f"Choose it with --selector, such as {label}={self.clusters[-1]} (the plugin's --series)",
            )

    def parts(self) -> Iterator[tuple[Scope, list[WorkloadHistory]]]:
        """Each workload once, with a scope for further queries about the same part."""
        return self._parts(self._sizes, _POINTS_IN_A_PART)

    @property
    def warnings(self) -> list[str]:
        """About the parts that have been read."""
        found = [*self.scope.prometheus.warnings, *self._agents.warnings(self._nodes_met)]
        found += self.kubelet.warnings()
        if any(label == "exported_namespace" for _, label in self._label_values):
            found.append(
                "Prometheus renames the labels to exported_*. Scrape the agents with honorLabels: true."
            )
        if label := self.merged_by:
            found.append(f"Several clusters seem to be merged into one. Pass --cluster-label {label}.")
        return found

    @property
    def merged_by(self) -> str | None:
        """A label that seems to tell clusters apart which are taken for one."""
        differing = (label for (_, label), values in self._label_values.items() if len(values) > 1)
        return next((label for label in differing if "cluster" in label.lower()), None)

    def _parts(
        self, sizes: dict[WorkloadName, int], most: int
    ) -> Iterator[tuple[Scope, list[WorkloadHistory]]]:
        for scope, names in self.scope.split(sizes, most):
            try:
                workloads = self._read(scope, names)
            except TooLargeError:
                if len({(name.namespace, name.workload) for name in names}) == 1:
                    raise
                refused = {name: sizes[name] for name in names}
                yield from self._parts(refused, sum(refused.values()) // 2)
                continue
            chosen = [each for each in workloads.values() if self._is_chosen(each)]
            starts = (pod.first_seen for each in chosen for pod in each.pods.values() if pod.cgroups)
            self._earliest = min([self._earliest, *starts])
            yield scope, chosen

    def _read(self, scope: Scope, names: list[WorkloadName]) -> dict[WorkloadName, WorkloadHistory]:
        workloads = {name: WorkloadHistory(name) for name in names}
        if self._measured.intersection(names):
            reading = PodReading(scope, names, self._agents)
            workloads = reading.workloads
            for info in reading.pod_infos:
                self._note(info.labels)
        self.kubelet.fill(workloads, self._note)
        return workloads

    def _is_chosen(self, workload: WorkloadHistory) -> bool:
        if "container" in self.scope.selection.labels:
            workload.pods = {name: pod for name, pod in workload.pods.items() if pod.containers}
        return bool(workload.pods)

    def _note(self, labels: Labels) -> None:
        cluster, node = self.scope.selection.node_of(labels)
        self._nodes_met.add((cluster, node))
        for label, value in labels.items():
            names_a_cluster = "cluster" in label.lower() and not label.startswith("label_")
            if names_a_cluster or label == "exported_namespace":
                self._label_values[cluster, label].add(value)

    def _read_sizes(self) -> dict[WorkloadName, int]:
        scope, sizes = self.scope, Counter[WorkloadName]()
        by, workload_of = scope.selection.by, scope.selection.workload_of
        for labels, pods in scope.query(f"count {by()} ({scope.over('present_over_time', 'pod_info')})"):
            sizes[workload_of(labels)] += round(pods) * _POINTS_OF_A_POD
        sampled = f"count {by()} (group {by('container')} ({has_evidence(scope)}))"
        for labels, limits in scope.query(sampled) if sizes else ():
            if (name := workload_of(labels)) in sizes:
                sizes[name] += round(limits) * _SERIES_OF_A_LIMIT * slice_count(scope.seconds)
        return sizes
