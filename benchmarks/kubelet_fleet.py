"""The made-up fleet as cAdvisor and kube-state-metrics would have written it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from benchmarks import fleet
from benchmarks.lab_node import Json
from tests.support import pods
from tests.support.history import History
from tests.support.kubelet import Counted, Kubelet

_MEMORY = "container_memory_working_set_bytes"
_THROTTLED_PERIODS_PER_STALL = 2  # a throttled period loses half its length


class KubeletHistory(History):  # type: ignore[misc]  # the tests have no types
    """Takes the agents' figures. A sidecar is listed under `containers`, as KRR sizes no others."""

    def __init__(self, seconds: int, scrape_seconds: int) -> None:
        super().__init__(seconds, scrape_seconds)
        self.deployments: dict[str, Json] = {}
        self._kubelet = Kubelet(self, {"cluster": "prod"})

    def add(self, name: str, labels: Json, value: Any, life: Any = None, missed: Any = (0, 0)) -> None:
        super().add(name, labels, value, life, missed)
        if name == "container_cpu_usage_seconds_total":
            cores = value if isinstance(value, dict) else {0: value}
            used = {at: round((100 + 200 * each) * 2**20) for at, each in cores.items()}
            super().add(_MEMORY, {key: text for key, text in labels.items() if key != "cpu"}, used, life)

    def pod(self, workload: str, containers: Json, **more: Any) -> None:
        specs = [_spec(name, figures) for name, figures in containers.items()]
        namespace, node = more["labels"]["namespace"], more["labels"]["node"]
        template_hash = hashlib.sha256(repr(specs).encode()).hexdigest()[:10]
        owner = {"kind": "ReplicaSet", "name": f"{workload}-{template_hash}", "controller": True}
        metadata = {"labels": {"pod-template-hash": template_hash}, "ownerReferences": [owner]}
        counted = {
            name: Counted(
                each["usage_seconds_total"], _THROTTLED_PERIODS_PER_STALL * each["stalled_seconds_total"]
            )
            for name, each in containers.items()
        }
        pod = pods.pod(more["name"], *specs, namespace=namespace, metadata=metadata, nodeName=node)
        self._kubelet.pod(pod, counted, more["life"])
        self.deployments[workload] = {
            "kind": "Deployment",
            "metadata": {"name": workload, "namespace": namespace},
            "spec": {
                "selector": {"matchLabels": {"app": workload}},
                "template": {"spec": {"containers": specs}},
            },
        }

    def node(self, name: str, allocatable: float, *_: Any, **__: Any) -> None:
        self._kubelet.node(name, allocatable)


def _spec(name: str, figures: Json) -> Json:
    spec: Json = pods.container(name, str(figures["request_cores"]), str(figures["limit_cores"]))
    for amounts in spec["resources"].values():
        amounts["memory"] = "256Mi"
    return spec


@contextmanager
def in_kubelets_form() -> Iterator[None]:
    """Meanwhile `fleet` makes up and serves this kind of history."""
    with patch.object(fleet, "History", KubeletHistory):
        yield
