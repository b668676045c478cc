"""One list and watch of this node's pods, kept up through every fault of the API server."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from exporter.kube import resources
from exporter.kube.client import Api, ApiError, MalformedError
from exporter.kube.model import Inventory, Json, Pod
from exporter.kube.pods import parse_pod
from exporter.logs import log

PODS = "/api/v1/pods"
SILENCE_SECONDS = 70  # a live watch gets a bookmark about once a minute
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.8, 30
NODE_SECONDS = 300
_VERSION_UNAVAILABLE = (410, 504)  # too old, or newer than the server's: etcd was restored


class PodWatch:
    def __init__(self, api: Api, node: str, labels: Sequence[str], on_error: Callable[[str], None]) -> None:
        self._api = api
        self._node = node
        self._labels = labels
        self._on_error = on_error
        self._selector = f"spec.nodeName={node}"
        self._pods: dict[str, Pod] = {}
        self._version = "0"  # the last one seen. 0 means any, and an empty one the newest
        self._must_list = True
        self._inventory = Inventory()
        self._node_due = 0.0
        self._heard_at = 0.0
        self.has_failed = False

    def inventory(self) -> Inventory:
        return self._inventory

    def list_once(self) -> None:
        """Raises ApiError."""
        # With a version, the API server answers from its cache and never with older pods. Without, it may
        # read every pod of the cluster from etcd, and a 410 comes to all agents at once.
        cached = {"resourceVersion": self._version} if self._version else {}
        try:
            listing = self._api.get(
                PODS, object_hook=self._parse_early, fieldSelector=self._selector, **cached
            )
        except ApiError as error:
            if error.status in _VERSION_UNAVAILABLE and self._version != "0":
                self._version = ""
            raise
        try:
            version, items = str(listing["metadata"]["resourceVersion"]), list(listing["items"] or ())
        except (KeyError, TypeError):
            raise ApiError(f"the answer for {PODS} is not a list of pods") from None
        pods = (item if isinstance(item, Pod) else self._parse(item) for item in items)
        self._pods = {pod.uid: pod for pod in pods if pod}
        self._version, self._must_list = version, False
        self._publish(synced=True)
        self._read_node()

    def run(self, sleep: Callable[[float], object] = time.sleep) -> None:
        self._api.retries = False  # they would hide a fault, and bring all agents back in step
        retry = FIRST_RETRY_SECONDS
        while True:
            began, asked_wait = time.monotonic(), 0.0
            try:
                if self._must_list:
                    self.list_once()
                self._watch()
            except ApiError as error:
                asked_wait = error.retry_after
                self._failed(error)
            except Exception as error:  # a watch that died would go on looking synced
                self._failed(MalformedError(f"unexpected {type(error).__name__}"))
            if time.monotonic() - began > LONGEST_RETRY_SECONDS and self._heard_at > began:
                retry = FIRST_RETRY_SECONDS
            # Even a clean end waits: thousands of agents must not come back in step.
            sleep(asked_wait + retry * random.uniform(0.5, 1))
            retry = min(retry * 2, LONGEST_RETRY_SECONDS)

    def _watch(self) -> None:
        for event in self._api.stream(
            PODS,
            silence_seconds=SILENCE_SECONDS,
            watch="true",
            fieldSelector=self._selector,
            resourceVersion=self._version,
            allowWatchBookmarks="true",
            timeoutSeconds=random.randint(300, 600),
        ):
            if event is not None:
                self._apply(event)
            elif not self._inventory.synced:
                log.info("In sync with the API server again")
            self._heard_at = time.monotonic()
            self._publish(synced=True)
            self._read_node()

    def _apply(self, event: Json) -> None:
        try:
            kind, subject = event["type"], event["object"]
            if kind == "ERROR":
                wait = min(float((subject.get("details") or {}).get("retryAfterSeconds", 0)), 300)
                raise ApiError(f"the watch ended with {subject.get('code')}", subject.get("code"), wait)
            if kind == "DELETED":
                self._pods.pop(subject["metadata"]["uid"], None)
            elif kind in ("ADDED", "MODIFIED") and (pod := self._parse(subject)):
                self._pods[pod.uid] = pod
            self._version = (subject.get("metadata") or {}).get("resourceVersion") or self._version
        except (KeyError, TypeError, AttributeError, ValueError):
            raise MalformedError("a watch event is malformed") from None

    def _failed(self, error: ApiError) -> None:
        # Anything else resumes the watch: a list is what a struggling API server can least afford.
        if error.status in _VERSION_UNAVAILABLE or isinstance(error, MalformedError):
            self._must_list = True
        if error.status == 410:
            return  # routine: the version is older than the server's history
        self.has_failed = True
        self._publish(synced=False)
        self._on_error("api")
        log.warning("Pod names are not being updated: %s. %s.", error, error.remedy)

    def _parse_early(self, part: Json) -> Json | Pod:
        """Drops each pod's JSON while the list is still being decoded, which sets the agent's peak memory."""
        if "spec" in part and isinstance(metadata := part.get("metadata"), dict) and "uid" in metadata:
            with suppress(ValueError):  # it is reported with the others that are no pods
                return parse_pod(part, self._labels)
        return part

    def _parse(self, pod: Json) -> Pod | None:
        try:
            return parse_pod(pod, self._labels)
        except ValueError as error:
            self._on_error("pod")
            log.warning("%s", error)
            return None

    def _read_node(self) -> None:
        if time.monotonic() < self._node_due:
            return
        self._node_due = time.monotonic() + NODE_SECONDS
        try:
            node = self._api.get(f"/api/v1/nodes/{quote(self._node, safe='')}")
            millicores = resources.amount_of(node["status"]["allocatable"])
        except (KeyError, TypeError, AttributeError, ValueError):
            return  # a node that has only just registered
        except ApiError as error:
            self._on_error("node")
            remedy = "Check --node-name" if error.status == 404 else error.remedy
            log.warning("The node's allocatable CPU is unknown: %s. %s.", error, remedy)
            return
        self._inventory = replace(self._inventory, allocatable_cores=millicores and millicores / 1000)

    def _publish(self, *, synced: bool) -> None:
        listed = synced or self._inventory.listed
        self._inventory = replace(
            self._inventory, pods=tuple(self._pods.values()), listed=listed, synced=synced
        )
