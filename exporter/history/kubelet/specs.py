"""What kube-state-metrics last said of a pod: whether it runs, where, and what its manifest states."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from exporter.history.kubelet.series import (
    AMOUNTS,
    FINISHED,
    IS_TRUE,
    OWNER,
    READY,
    KubeletSelection,
    PodName,
    of_pods,
)
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope
from exporter.kube.model import Amounts, Role


@dataclass(slots=True)
class Spec:
    uid: str | None = None  # None for a pod that is gone
    is_alive: bool = False
    is_ready: bool | None = None
    node: str = ""
    stated_qos: str | None = None
    overhead_cores: float | None = None
    roles: dict[str, Role] = field(default_factory=dict)  # of all but the apps
    stated: dict[str, dict[tuple[str, str], float]] = field(default_factory=dict)  # by side and resource

    def amounts(self, container: str) -> Amounts:
        own = self.stated.get(container, {})
        return Amounts(own.get(("requests", "cpu")), own.get(("limits", "cpu")) or None)

    def qos(self, containers: Collection[str]) -> str:
        """Older versions do not export it. Without any series of memory, it follows from the CPU alone."""
        if self.stated_qos or not self.stated:
            return self.stated_qos or "BestEffort"
        resources = {"cpu", *(resource for own in self.stated.values() for _, resource in own)}
        pairs = (
            (own.get(("requests", resource)), own.get(("limits", resource)))
            for own in (self.stated.get(name, {}) for name in {*containers, *self.stated, *self.roles})
            for resource in resources
        )
        return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def read_alive(scope: Scope, selection: KubeletSelection, since: float) -> dict[PodName, Spec]:
    """The pods that were scraped since that time and have not finished."""
    stamps = scope.query(f"max {selection.by('uid')} (timestamp({scope.series(OWNER)})) >= {since:.3f}")
    # A StatefulSet's new pod has the name of the old one.
    specs = {
        selection.pod_of(labels): Spec(labels.get("uid", ""), is_alive=True)
        for labels, _ in sorted(stamps, key=lambda each: each[1])
    }
    reading = _Reading(scope, selection, specs, is_now=True)
    for spec, _, _ in reading.rows("kube_pod_status_phase", FINISHED, only_true=True):
        spec.is_alive = False
    for spec, _, value in reading.rows(READY, IS_TRUE):
        spec.is_ready = bool(value)
    reading.fill()
    return {pod: spec for pod, spec in specs.items() if spec.is_alive}


def read_ended(scope: Scope, selection: KubeletSelection, pods: Collection[PodName]) -> dict[PodName, Spec]:
    specs = {pod: Spec() for pod in pods}
    if pods:
        _Reading(of_pods(scope, {pod: pod for pod in pods}), selection, specs, is_now=False).fill()
    return specs


@dataclass(frozen=True)
class _Reading:
    scope: Scope
    selection: KubeletSelection
    specs: dict[PodName, Spec]
    is_now: bool

    def fill(self) -> None:
        for spec, labels, _ in self.rows("kube_pod_info", 'node!=""', by=["node"]):
            spec.node = labels["node"]
        for spec, labels, _ in self.rows("kube_pod_status_qos_class", by=["qos_class"], only_true=True):
            spec.stated_qos = labels.get("qos_class")
        for spec, _, cores in self.rows("kube_pod_overhead_cpu_cores"):
            spec.overhead_cores = cores
        for side, metrics in AMOUNTS.items():
            for metric in metrics:
                by = ["container", "resource", "node"]
                for spec, labels, amount in self.rows(metric, 'resource=~"cpu|memory"', by=by):
                    name, spec.node = labels.get("container", ""), spec.node or labels.get("node", "")
                    spec.stated.setdefault(name, {})[side, labels["resource"]] = amount
                    spec.roles |= {name: "init"} if "_init_" in metric else {}
        for spec, labels, _ in self.rows("kube_pod_init_container_info", by=["container", "restart_policy"]):
            is_sidecar = labels.get("restart_policy") == "Always"
            spec.roles[labels.get("container", "")] = "sidecar" if is_sidecar else "init"

    def rows(
        self, metric: str, *matchers: str, by: Collection[str] = (), only_true: bool = False
    ) -> Iterator[tuple[Spec, Labels, float]]:
        series = self.scope.series(metric, *matchers)
        last = series if self.is_now else f"last_over_time({series}[{round(self.scope.seconds)}s])"
        for labels, value in self.scope.query(
            f"max {self.selection.by('uid', *by)} ({last}){' == 1' * only_true}"
        ):
            spec = self.specs.get(self.selection.pod_of(labels))
            if spec and (not spec.uid or labels.get("uid", spec.uid) == spec.uid):
                yield spec, labels, value
