"""The series of cAdvisor and kube-state-metrics, and how PromQL chooses those of some pods."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import NamedTuple

from exporter.history.prometheus import Labels
from exporter.history.scope import Scope
from exporter.history.selection import Selection, any_of, escaped, is_pod_label, matcher

USAGE = "container_cpu_usage_seconds_total"
PERIODS, THROTTLED = "container_cpu_cfs_periods_total", "container_cpu_cfs_throttled_periods_total"
OWNER, READY = "kube_pod_owner", "kube_pod_status_ready"
REQUESTS = "kube_pod_container_resource_requests"
# The amounts of apps, and of init containers and sidecars.
AMOUNTS = {
    side: (f"kube_pod_container_resource_{side}", f"kube_pod_init_container_resource_{side}")
    for side in ("requests", "limits")
}

# cAdvisor also has a row for each pod, one for its pause container, and in some set-ups one for each CPU.
OF_CONTAINERS = ('container!=""', 'container!="POD"', 'cpu=~"total|"')
OF_PODS = ('container=""', 'image=""', 'pod!=""')
CPU, IS_TRUE, FINISHED = 'resource="cpu"', 'condition="true"', 'phase=~"Succeeded|Failed"'

_MOST_LISTED = 200  # names, which Prometheus looks up in its index


class PodName(NamedTuple):
    cluster: str
    namespace: str
    pod: str


@dataclass(frozen=True)
class KubeletSelection(Selection):
    """These series name no workload, so that part of a choice is made once they are read."""

    def metric(self, name: str) -> str:
        return name

    def pod_of(self, labels: Labels) -> PodName:
        return PodName(labels.get(self.cluster_label, ""), labels.get("namespace", ""), labels.get("pod", ""))

    def by(self, *labels: str) -> str:
        """For grouping by pod, and by these labels."""
        return f"by ({', '.join([self.cluster, 'namespace', 'pod', *labels])})"

    def series(self, name: str, *matchers: str) -> str:
        chosen = {**self.labels, **({"namespace": self.namespace} if self.namespace else {})}
        if self.of_pods and self.of_pods.pod:
            chosen["pod"] = self.of_pods.pod
        shared = set(self.of_cluster)
        shared |= set() if name.startswith("kube_node_") else {"namespace"}
        shared |= {"pod"} if name.startswith(("kube_pod_", "container_")) else set()
        shared |= {"container"} if name.startswith("container_") else set()
        own = [matcher(label, value) for label, value in chosen.items() if label in shared]
        # Scraped without honorLabels, every series would seem to be about kube-state-metrics's own pod.
        return f"{name}{{{', '.join([*own, matcher('exported_namespace', ''), *matchers])}}}"

    def narrow(self, expression: str, seconds: float) -> str:
        """Keeps the results for pods that had the chosen node, QoS class or pod labels."""
        where = {"node": ("kube_pod_info", "node"), "uid": (OWNER, "uid")}
        where["qos"] = "kube_pod_status_qos_class", "qos_class"
        for label, value in self.labels.items():
            if label in where or is_pod_label(label):
                name, its_label = where.get(label, ("kube_pod_labels", label))
                chosen = f"max_over_time({self.series(name, matcher(its_label, value))}[{round(seconds)}s])"
                expression = f"({expression}) and {self.same_pod} {chosen} == 1"
        return expression


def of_pods(scope: Scope, pods: Mapping[PodName, Hashable]) -> Scope:
    """Each comes with its workload. The scope may also match a few pods of others."""
    groups = defaultdict(list)
    for pod, workload in pods.items():
        groups[workload].append(pod.pod)
    namespaces = any_of("namespace", (pod.namespace for pod in pods))
    return replace(scope, matchers=(namespaces, like("pod", groups.values())))


def like(label: str, groups: Collection[Collection[str]]) -> str:
    """A matcher for all of these names, which is short even for the thousands of runs of a CronJob."""
    if sum(map(len, groups)) <= _MOST_LISTED:
        return any_of(label, (name for each in groups for name in each))
    return matcher(label, "|".join(sorted(set(map(_pattern, groups)))), "=~")


def _pattern(names: Collection[str]) -> str:
    """It counts the dashes, so that `web`'s pods are told from those of `web-api`."""
    start = commonprefix(list(names))  # noqa: RUF071 - they are no paths
    dashes = max(name.count("-", len(start)) for name in names)
    return escaped(start) + ("[^-]*" + "(-[^-]*)?" * dashes) * (len(names) > 1)
