"""Which of the agents' series a command is about, and how PromQL says so."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from exporter.history.prometheus import Labels
from exporter.kube.kinds import WorkloadName

_OF_PODS = ("namespace", "workload", "workload_kind", "pod")
_ONLY_ON_POD_INFO = ("uid", "qos", "alerts")

NodeName = tuple[str, str]  # with its cluster


def is_plain(label: str) -> bool:
    return bool(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", label))


def quoted(label: str) -> str:
    """Prometheus 3 allows any name, such as OpenTelemetry's k8s.cluster.name, if it stands in quotes."""
    return label if is_plain(label) else json.dumps(label, ensure_ascii=False)


def matcher(label: str, value: str, operator: str = "=") -> str:
    """Whatever the value holds, it stays one string."""
    return f"{quoted(label)}{operator}{json.dumps(value, ensure_ascii=False)}"


def escaped(text: str) -> str:
    """No more than it must be, as Prometheus looks a plain list of names up in its index."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def any_of(label: str, values: Iterable[str]) -> str:
    return matcher(label, "|".join(map(escaped, sorted(set(values)))), "=~")


class PodChoice(NamedTuple):
    """What is not given chooses all."""

    pod: str | None = None
    workloads: frozenset[str] = frozenset()
    kind: str | None = None  # in lower case

    @property
    def matchers(self) -> list[str]:
        found = [matcher("pod", self.pod)] if self.pod else []
        found += [any_of("workload", self.workloads)] if self.workloads else []
        return found + ([matcher("workload_kind", f"(?i){escaped(self.kind)}", "=~")] if self.kind else [])


@dataclass(frozen=True)
class Selection:
    namespace: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    cluster_label: str = "cluster"
    of_pods: PodChoice | None = None

    @property
    def cluster(self) -> str:
        """The label that tells clusters apart, as PromQL spells it."""
        return quoted(self.cluster_label)

    @property
    def same_pod(self) -> str:
        """For joining series."""
        return f"on ({self.cluster}, namespace, pod)"

    @property
    def of_nodes(self) -> dict[str, str]:
        """The chosen labels that choose agents, and not pods."""
        return {label: value for label, value in self.labels.items() if _can_have("node_", label)}

    @property
    def of_cluster(self) -> dict[str, str]:
        """The same without the node."""
        return {label: value for label, value in self.of_nodes.items() if label != "node"}

    def with_every_pod(self) -> Self:
        """Of the chosen agents."""
        return replace(self, namespace=None, labels=self.of_nodes, of_pods=None)

    def by(self, *labels: str) -> str:
        """For grouping by workload, and by these labels."""
        return f"by ({', '.join([self.cluster, 'namespace', 'workload', 'workload_kind', *labels])})"

    def workload_of(self, labels: Labels) -> WorkloadName:
        names = (self.cluster_label, "namespace", "workload", "workload_kind")
        return WorkloadName(*(labels.get(name, "") for name in names))

    def node_of(self, labels: Labels) -> NodeName:
        return labels.get(self.cluster_label, ""), labels.get("node", "")

    def has(self, name: WorkloadName) -> bool:
        """For series that have no label for their workload."""
        chosen, own = self.of_pods or PodChoice(), name._asdict()
        return (
            all(self.labels.get(label, own[label]) == own[label] for label in ("workload", "workload_kind"))
            and (name.workload in chosen.workloads or not chosen.workloads)
            and chosen.kind in (None, name.workload_kind.lower())
        )

    def metric(self, name: str) -> str:
        return f"throttlescope_{name}"

    def series(self, name: str, *matchers: str) -> str:
        """A metric, named without its prefix, with those of the chosen labels that it can have.

        A pod's own labels are on `pod_info` alone, so pass the finished expression through `narrow`.
        """
        chosen = [*self.labels.items(), *([("namespace", self.namespace)] if self.namespace else [])]
        own = [matcher(label, value) for label, value in chosen if _can_have(name, label)]
        own += self.of_pods.matchers if self.of_pods and _can_have(name, "pod") else ()
        return f"{self.metric(name)}{{{', '.join([*own, *matchers])}}}"

    def narrow(self, expression: str, seconds: float) -> str:
        """Keeps the results for pods that had the chosen pod labels at some time in the last `seconds`."""
        if not any(map(is_pod_label, self.labels)):
            return expression
        chosen = f"present_over_time({self.series('pod_info')}[{round(seconds)}s])"
        return f"({expression}) and {self.same_pod} {chosen}"


def is_pod_label(label: str) -> bool:
    return label.startswith("label_") or label in _ONLY_ON_POD_INFO


def _can_have(name: str, label: str) -> bool:
    if is_pod_label(label):
        return name == "pod_info"
    if label == "container":
        return name.startswith("container_")
    return label not in _OF_PODS or name.startswith(("container_", "pod_"))
