"""Which of the agents' series a command is about, and how PromQL says so."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from exporter.history.prometheus import Labels
from exporter.kube.kinds import WorkloadName

_OF_PODS = ("namespace", "workload", "workload_kind", "pod")
_ONLY_ON_POD_INFO = ("uid", "qos", "alerts")


def matcher(label: str, value: str, operator: str = "=") -> str:
    """Whatever the value holds, it stays one string."""
    return f"{label}{operator}{json.dumps(value, ensure_ascii=False)}"


def any_of(label: str, values: Iterable[str]) -> str:
    """Escapes no more than it must, as Prometheus looks a plain list of names up in its index."""
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(set(values)))
    return matcher(label, "|".join(escaped), "=~")


@dataclass(frozen=True)
class Selection:
    namespace: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    cluster_label: str = "cluster"
    of_pods: tuple[str, ...] = ()  # further matchers, for the series of pods and containers

    @property
    def same_pod(self) -> str:
        """For joining series."""
        return f"on ({self.cluster_label}, namespace, pod)"

    @property
    def of_nodes(self) -> dict[str, str]:
        """The chosen labels that choose agents, and not pods."""
        return {label: value for label, value in self.labels.items() if _can_have("node_", label)}

    def by(self, *labels: str) -> str:
        """For grouping by workload, and by these labels."""
        return f"by ({', '.join([self.cluster_label, 'namespace', 'workload', 'workload_kind', *labels])})"

    def workload_of(self, labels: Labels) -> WorkloadName:
        names = (self.cluster_label, "namespace", "workload", "workload_kind")
        return WorkloadName(*(labels.get(name, "") for name in names))

    def series(self, name: str, *matchers: str) -> str:
        """A metric, named without its prefix, with those of the chosen labels that it can have.

        A pod's own labels are on `pod_info` alone, so pass the finished expression through `narrow`.
        """
        chosen = [*self.labels.items(), *([("namespace", self.namespace)] if self.namespace else [])]
        own = [matcher(label, value) for label, value in chosen if _can_have(name, label)]
        own += self.of_pods if _can_have(name, "pod") else ()
        return f"throttlescope_{name}{{{', '.join([*own, *matchers])}}}"

    def narrow(self, expression: str, seconds: float) -> str:
        """Keeps the results for pods that had the chosen pod labels at some time in the last `seconds`."""
        if not any(map(_is_pod_label, self.labels)):
            return expression
        chosen = f"present_over_time({self.series('pod_info')}[{round(seconds)}s])"
        return f"({expression}) and {self.same_pod} {chosen}"


def _is_pod_label(label: str) -> bool:
    return label.startswith("label_") or label in _ONLY_ON_POD_INFO


def _can_have(name: str, label: str) -> bool:
    if _is_pod_label(label):
        return name == "pod_info"
    if label == "container":
        return name.startswith("container_")
    return label not in _OF_PODS or name.startswith(("container_", "pod_"))
