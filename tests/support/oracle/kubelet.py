"""As much of a kubelet as controllers need: a scheduled pod gets ready, and a deleted one goes."""

import threading
import time
from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

from tests.support.oracle.manifests import CLUSTER_LABEL, REVISION
from tests.support.writer import RefusedError, Writer


class Pod(NamedTuple):
    name: str
    uid: str
    app: str
    revision: int
    qos: str
    node: str | None
    pinned_to: str | None  # by its DaemonSet
    is_ready: bool
    is_terminating: bool
    why_unschedulable: str | None

    @classmethod
    def of(cls, pod):
        metadata, spec, status = pod["metadata"], pod["spec"], pod["status"]
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        scheduled = conditions.get("PodScheduled", {})
        affinity = spec.get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get(
            "nodeSelectorTerms", ()
        )
        return cls(
            metadata["name"],
            metadata["uid"],
            metadata["labels"]["app"],
            int(metadata.get("annotations", {}).get(REVISION, 0)),
            status["qosClass"],
            spec.get("nodeName"),
            next((field["values"][0] for term in terms for field in term.get("matchFields", ())), None),
            conditions.get("Ready", {}).get("status") == "True",
            "deletionTimestamp" in metadata,
            scheduled["message"] if scheduled.get("reason") == "Unschedulable" else None,
        )


class Kubelet:
    """Of all the nodes of these namespaces. Its one watch also spares everyone else from polling."""

    def __init__(self, api, namespaces):
        self._api, self._selector = api, f"{CLUSTER_LABEL} in ({','.join(namespaces)})"
        self._pods = defaultdict(dict)
        self._stopped, self._error = threading.Event(), None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._list()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def pods(self, namespace):
        if self._stopped.is_set():
            raise RuntimeError("the stand-in for the kubelet has stopped") from self._error
        return list(self._pods[namespace].copy().values())

    def _run(self):
        try:
            while not self._stopped.is_set():
                self._watch()
        except Exception as error:
            self._error = error
            self._stopped.set()

    def _list(self):
        found, pods = self._api.get("/api/v1/pods", labelSelector=self._selector), defaultdict(dict)
        for item in found["items"]:
            self._note(item, pods)
        self._pods, self._version = pods, found["metadata"]["resourceVersion"]

    def _watch(self):
        query = {"watch": 1, "labelSelector": self._selector, "resourceVersion": self._version}
        with closing(self._api.stream("/api/v1/pods", silence_seconds=2, **query)) as events:
            for event in filter(None, events):
                if event["type"] == "ERROR":  # a busy server forgets a version within seconds
                    assert event["object"]["reason"] == "Expired", event["object"]
                    self._list()
                    return
                metadata = event["object"]["metadata"]
                self._version = metadata["resourceVersion"]
                if event["type"] == "DELETED":
                    self._pods[metadata["namespace"]].pop(metadata["uid"], None)
                else:
                    self._note(event["object"], self._pods)

    def _note(self, item, pods):
        pod, namespace = Pod.of(item), item["metadata"]["namespace"]
        before, pods[namespace][pod.uid] = pods[namespace].get(pod.uid), pod
        if pod.node and pod != before:
            self._tend(Writer(self._api, namespace), pod)

    def _tend(self, writer, pod):
        """The uid guards a StatefulSet's next pod, which has the same name."""
        try:
            if pod.is_terminating:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
                writer.send("DELETE", "pods", options, pod.name)
            elif not pod.is_ready and pod.app != "spare":
                patch = {"metadata": {"uid": pod.uid}, "status": _running()}
                writer.send("PATCH", "pods", patch, f"{pod.name}/status")
        except RefusedError as error:
            is_gone = error.status in (404, 409) or "metadata.uid" in str(error)
            if not is_gone:
                raise


def _running():
    """Since before its history begins."""
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 30 * 86_400))
    conditions = [{"type": "Ready", "status": "True", "lastTransitionTime": since}]
    return {"phase": "Running", "startTime": since, "conditions": conditions}
