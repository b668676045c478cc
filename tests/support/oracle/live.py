"""A made-up cluster inside the real API server: one namespace, and nodes that only its pods may use."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from exporter.units import parse_millicores
from tests.support.oracle import manifests
from tests.support.waiting import eventually
from tests.support.writer import RefusedError, Writer

# Only a fault of the lab lasts this long. A controller sends 20 requests a second for all clusters together.
PATIENCE_SECONDS = 240
_FORBIDDEN, _GONE, _INVALID = 403, 404, 422


class Failure(NamedTuple):
    workload: str
    kind: str
    detail: str

    def __str__(self):
        return f"{self.workload}: {self.kind}: {self.detail}"


class LiveCluster:
    def __init__(self, cluster, namespace, api, kubelet):
        self.cluster, self.namespace, self._kubelet = cluster, namespace, kubelet
        self._inside, self._outside = Writer(api, namespace), Writer(api)
        self.workloads = {each.name: each for each in cluster.workloads}  # as their templates are now
        self.revisions = Counter()
        self._recounts = 0

    def create(self):
        self._outside.send("POST", "namespaces", {"metadata": {"name": self.namespace}})
        nodes = [manifests.node(self.namespace, each) for each in self.cluster.nodes]
        for node in nodes:
            self._outside.send("POST", "nodes", node)
            # A new node is also tainted as not ready, and the controller that lifts that is slow.
            self._outside.send("PATCH", "nodes", {"spec": node["spec"]}, node["metadata"]["name"])
        for rule in self.cluster.limit_rules:
            self._inside.send("POST", "limitranges", manifests.limit_range(rule))
        eventually(lambda: self._inside.items("serviceaccounts"), PATIENCE_SECONDS, 0.5)
        for workload in self.cluster.workloads:
            assert not (refusal := self.refusal(workload)), f"the seed made a bad pod: {refusal}"
            self._inside.send("POST", _plural(workload), manifests.workload(self.namespace, workload))
        self._place_pods()
        opened = {"status": {"allocatable": {"pods": str(manifests.MANY_PODS)}}}
        for node in nodes:
            self._outside.send("PATCH", "nodes", opened, f"{node['metadata']['name']}/status")
        self._create_quotas()

    def delete(self):
        """The namespace lingers for some seconds."""
        for plural in ("deployments", "replicasets", "statefulsets", "daemonsets"):
            self._inside.send("DELETE", plural, {})
        with suppress(RefusedError):  # `create` may not have come so far
            self._outside.send("DELETE", "namespaces", {}, self.namespace)
        self._inside.send("DELETE", "pods", {"gracePeriodSeconds": 0})
        self._outside.send("DELETE", "nodes", {}, labelSelector=f"{manifests.CLUSTER_LABEL}={self.namespace}")

    def pods(self, workload=None):
        pods = self._kubelet.pods(self.namespace)
        return [pod for pod in pods if workload is None or pod.app == workload.name]

    def patch(self, workload):
        """Starts its rollout, or returns why the template is not valid."""
        patch = manifests.template_patch(self.namespace, workload, self.revisions[workload.name] + 1)
        try:
            self._inside.send("PATCH", _plural(workload), patch, workload.name)
        except RefusedError as error:
            return _as_failure(workload, error)
        self.workloads[workload.name] = workload
        self.revisions[workload.name] += 1
        return None

    def refusal(self, workload):
        """Why the API server would not admit one more of its pods now, if so."""
        try:
            self._inside.send("POST", "pods", manifests.spare_pod(self.namespace, workload), dryRun="All")
        except RefusedError as error:
            return _as_failure(workload, error)
        return None

    def try_spare_pod(self, workload):
        """Why one more of its pods cannot run, or runs in another QoS class, if so."""
        if self.refusal(workload):
            self.recount_quotas()
        try:
            created = self._inside.send("POST", "pods", manifests.spare_pod(self.namespace, workload))
        except RefusedError as error:
            return _as_failure(workload, error)

        def judged():
            own = (pod for pod in self.pods() if pod.uid == created["metadata"]["uid"])
            return next((pod for pod in own if pod.node or pod.why_unschedulable), None)

        pod = eventually(judged, PATIENCE_SECONDS, 0.1)
        self.delete_pod(pod)
        return changed_class(workload, pod) if pod.node else unschedulable(pod, workload)

    def delete_pod(self, pod):
        try:
            self._inside.send("DELETE", "pods", {"gracePeriodSeconds": 0}, pod.name)
        except RefusedError as error:
            if error.status != _GONE:
                raise
        eventually(lambda: all(each.uid != pod.uid for each in self.pods()), PATIENCE_SECONDS, 0.1)

    def recount_quotas(self):
        """`status.used` lags behind deletions. A new `hard` reaches the status with a fresh count."""
        self._recounts += 1
        patch = {"spec": {"hard": {"pods": str(manifests.MANY_PODS + self._recounts)}}}
        for quota in self._inside.items("resourcequotas"):
            self._inside.send("PATCH", "resourcequotas", patch, quota["metadata"]["name"])
        self._counted_quotas()

    def _place_pods(self):
        """Where the seed says: the scheduler would place them differently in each run."""
        homes = {
            each.name: [manifests.node_name(self.namespace, node) for node in each.nodes]
            for each in self.cluster.workloads
        }
        placed = set()

        def all_are_ready():
            for pod in sorted(self.pods()):
                if pod.uid not in placed:
                    placed.add(pod.uid)
                    target = {"kind": "Node", "name": pod.pinned_to or homes[pod.app].pop()}
                    binding = {"metadata": {"name": pod.name}, "target": target}
                    self._inside.send("POST", "pods", binding, f"{pod.name}/binding")
            wanted = sum(each.replicas for each in self.cluster.workloads)
            return sum(pod.is_ready for pod in self.pods()) == wanted

        eventually(all_are_ready, PATIENCE_SECONDS)
        assert all(pod.qos == self.workloads[pod.app].qos for pod in self.pods()), "the seed's QoS is wrong"

    def _create_quotas(self):
        for number, quota in enumerate(self.cluster.quotas):
            self._inside.send("POST", "resourcequotas", manifests.quota(number, quota))
        self.recount_quotas()
        for quota, real in zip(self.cluster.quotas, self._counted_quotas(), strict=True):
            used = {resource: parse_millicores(real["status"]["used"][resource]) for resource in quota.used}
            assert used == quota.used, f"Kubernetes counts {used}, and the seed {quota.used}"

    def _counted_quotas(self):
        def counted():
            quotas = self._inside.items("resourcequotas")
            return all(each["status"].get("hard") == each["spec"]["hard"] for each in quotas) and quotas

        return eventually(counted, PATIENCE_SECONDS, 0.3) if self.cluster.quotas else []


def unschedulable(pod, workload):
    # The rest of the message counts the nodes of the other clusters.
    full = re.search(r"\d+ Insufficient \w+", pod.why_unschedulable)
    detail = f"it reserves {workload.charge('request')}m: {full[0] if full else pod.why_unschedulable}"
    return Failure(workload.name, "unschedulable", detail)


def changed_class(workload, pod):
    return None if pod.qos == workload.qos else Failure(workload.name, "other QoS class", pod.qos)


def _as_failure(workload, error):
    if error.status not in (_FORBIDDEN, _INVALID):
        raise error
    kind = "invalid" if error.status == _INVALID else "refused"
    return Failure(workload.name, kind, str(error).split(" is forbidden: ")[-1])


def _plural(workload):
    return f"{workload.kind.lower()}s"
