"""Reads the objects that react to a change of CPU, and tells "there is none" from "it was not read"."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import TypeVar

from pydantic import ValidationError

from exporter.errors import UserError
from exporter.kube import flagger
from exporter.kube.autoscalers import Hpa, ScaledObject, Vpa
from exporter.kube.client import Api, ApiError
from exporter.kube.kinds import HPA, VPA, WorkloadName, kind_of
from exporter.kube.live import LiveObject, parse_live
from exporter.kube.lookup import path_of
from exporter.kube.manifests import Manifest, parse_manifest
from exporter.kube.model import Json
from exporter.kube.pods import own_annotations
from exporter.kube.quotas import LimitRange, ResourceQuota
from exporter.kube.running import UNFINISHED, RunningPods, parse_node
from exporter.kube.shapes import Namespaced
from exporter.kube.surroundings import NextPod, Node, Surroundings

Parsed = TypeVar("Parsed")
Shape = TypeVar("Shape", bound=Namespaced)

_VERSIONS = {HPA: "autoscaling/v2", VPA: "autoscaling.k8s.io/v1", "ScaledObject": "keda.sh/v1alpha1"}
_ADD_ONS = (VPA, "ScaledObject", "Rollout")


class UnreadError(UserError):
    """The API server failed, which is more than a refusal."""


class Cluster:
    def __init__(self, api: Api, namespace: str | None, now: float | None = None) -> None:
        """Reads the objects of one namespace, or of all. Raises UnreadError, as does every method."""
        self.warnings: dict[str, str] = {}  # each with the kind that it is about
        self.context = api.context
        self.hidden_elsewhere: list[
            str
        ] = []  # the kinds that `live_objects` could not list in all namespaces
        self._api, self._namespace, self._now = api, namespace, now or time.time()
        self._unread: set[tuple[str, str | None]] = set()  # a kind, in one namespace or in all
        self._manifests = cache(self._read_manifests)  # by kind, once a workload has it
        self._shared_hpas, self._next_pods = cache(self._find_shared_hpas), cache(self._find_next_pods)

        self.hpas, self.vpas = self._by_namespace(HPA, Hpa), self._by_namespace(VPA, Vpa)
        self._limit_ranges = self._by_namespace("LimitRange", LimitRange)
        self._quotas = self._by_namespace("ResourceQuota", ResourceQuota)
        has_keda = any(hpa.scaled_object for hpas in self.hpas.values() for hpa in hpas)
        self._scaled_objects = self._by_namespace("ScaledObject", ScaledObject) if has_keda else {}
        self._annotations = {each.get("name"): own_annotations(each) for each in self._namespaces()}
        self._pods = self._read_pods(namespace)
        self.settled_pods = self._pods.settled

    @property
    def unread(self) -> frozenset[str]:
        """The kinds that were refused, or of which an object could not be parsed."""
        return frozenset(kind for kind, _ in self._unread)

    def around(self, name: WorkloadName) -> Surroundings:
        _, namespace, workload, kind = name
        manifest = self._manifest(namespace, kind, workload)
        running = self._pods.of(namespace, kind, workload)
        # An autoscaler may name the workload, or the operator's object that owns it.
        names = {(kind, workload), *(owner.key for owner in (manifest.owners if manifest else ()))}
        hpas = tuple(each for each in self.hpas.get(namespace, ()) if each.workload.key in names)
        scaled = {each.name: each for each in self._scaled_objects.get(namespace, ())}
        # A pod also has what admission has added. But a DaemonSet's pod is tied to its one node.
        of_template, of_pod = manifest.placement if manifest else None, running.placement
        return Surroundings(
            is_read=True,
            manifest=manifest,
            pods=tuple(replica for _, replica in sorted(running.replicas, key=lambda pair: pair[0])),
            pod_states=self._pods.states[namespace],
            placement=(of_template or of_pod) if kind == "DaemonSet" else (of_pod or of_template),
            pod_memory_bytes=running.memory_bytes,
            namespace_annotations=self._annotations.get(namespace, {}),
            hpas=tuple(flagger.as_in_git(each, self.hpas[namespace], scaled) for each in hpas),
            shared_hpas=tuple(self._shared_hpas(namespace).get((kind, workload), ())),
            scaled_objects=scaled,
            vpas=tuple(each for each in self.vpas.get(namespace, ()) if each.workload.key in names),
            limit_ranges=tuple(self._limit_ranges.get(namespace, ())),
            quotas=tuple(self._quotas.get(namespace, ())),
            next_pods=self._next_pods(namespace) if namespace in self._quotas else (),
            can_resize=self._can_resize,
            unread=frozenset(kind for kind, where in self._unread if where in (None, namespace)),
        )

    def nodes(self, scraped: Sequence[Node] = ()) -> list[Node]:
        """It lists the pods of all namespaces. The `scraped` nodes stand in for what it may not read."""
        nodes = list(self._list("Node", parse_node, None))
        pods = self._read_pods(None) if self._namespace and nodes else self._pods
        known, cluster = {node.name: node for node in scraped}, scraped[0].cluster if scraped else ""
        for index, node in enumerate(nodes):
            seen = known.get(node.name, node)
            cores, reserved = node.allocatable_cores or seen.allocatable_cores, seen.reserved_cores
            node = replace(node, cluster=cluster, allocatable_cores=cores, reserved_cores=reserved)
            nodes[index] = (
                replace(node, memory_bytes=None) if ("Pod", None) in self._unread else pods.filling(node)
            )
        if not (nodes or scraped or "Node" in self.unread):
            self.warnings["Free capacity on the nodes was not checked, because no node was found."] = "Node"
        return nodes or list(scraped)

    def live_objects(self, kinds: Iterable[str]) -> Iterator[LiveObject]:
        """Of all namespaces where that is allowed, as any of them may share a file with the chosen one."""
        for kind in kinds:
            if kind in _VERSIONS or _has_a_manifest(kind):
                yield from self._list(kind, partial(parse_live, kind), None)
                if self._namespace and (kind, None) in self._unread:
                    self.hidden_elsewhere.append(kind)
                    yield from self._list(kind, partial(parse_live, kind), self._namespace)

    def _manifest(self, namespace: str, kind: str, name: str) -> Manifest | None:
        found = self._manifests(kind).get((namespace, name))
        if found and (reference := found.spec.workload_ref):
            holder = self._manifests(reference.kind).get((namespace, reference.name))
            return found.with_template_of(holder) if holder else found
        if found and (original := flagger.original_of(name, found.owners)):
            canary = self._manifests(kind).get((namespace, original))
            return found.promoted_from(canary) if canary else found
        primary = self._manifests(kind).get((namespace, flagger.primary_of(kind, name) or ""))
        if found and primary and flagger.original_of(primary.name, primary.owners):
            return replace(found, is_only_a_template=True)
        is_referred_to = found and kind == "Deployment" and (namespace, name) in self._templates_of_rollouts
        return replace(found, is_only_a_template=True) if found and is_referred_to else found

    @cached_property
    def _templates_of_rollouts(self) -> set[tuple[str, str]]:
        references = (
            (where, each.spec.workload_ref) for (where, _), each in self._manifests("Rollout").items()
        )
        return {(where, reference.name) for where, reference in references if reference}

    def _read_manifests(self, kind: str) -> dict[tuple[str, str], Manifest]:
        if not _has_a_manifest(kind):
            return {}
        found = self._list(kind, partial(parse_manifest, kind), self._namespace)
        return {(each.namespace, each.name): each for each in found}

    def _find_shared_hpas(self, namespace: str) -> dict[tuple[str, str], list[str]]:
        """An HPA counts every pod that its workload's selector chooses, whoever owns it."""
        shared = defaultdict(list)
        for hpa in filter(lambda hpa: hpa.cpu_percentages, self.hpas.get(namespace, ())):
            manifest = self._manifest(namespace, *(own := hpa.workload.key))
            selector = manifest and manifest.spec.selector
            if selector and (others := self._pods.chosen_by(namespace, selector) - {own}):
                for workload in (own, *others):
                    shared[workload].append(hpa.name)
        return shared

    def _find_next_pods(self, namespace: str) -> list[NextPod]:
        found, scaled = [], {hpa.workload.key for hpa in self.hpas.get(namespace, ())}
        kinds = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Rollout")
        for each in (
            one for kind in kinds for one in self._manifests(kind).values() if one.namespace == namespace
        ):
            key, running = (each.kind, each.name), self._pods.of(namespace, each.kind, each.name)
            count = len(running.replicas)
            pod = running.replicas[-1][1].pod if count else each.template
            if pod and (each.kind == "CronJob" or key in scaled or (count and each.extra_pods(count))):
                found.append(NextPod(key, pod, running.placement or each.placement))
        return found

    def _read_pods(self, namespace: str | None) -> RunningPods:
        pods = RunningPods(self._now, self._namespace)
        for _ in self._list("Pod", pods.add, namespace, fieldSelector=UNFINISHED):
            pass
        return pods

    def _namespaces(self) -> Iterator[Json]:
        """A role in one namespace can allow `get` on it, but not `list`."""
        if self._namespace is None:
            yield from self._list("Namespace", itemgetter("metadata"), None)
            return
        try:
            yield self._api.get(f"/api/v1/namespaces/{self._namespace}").get("metadata") or {}
        except ApiError as error:
            if error.status != 404:
                self._refused("Namespace", self._namespace, error, verb="get")

    @cached_property
    def _can_resize(self) -> bool:
        """Only a server that lists its resources without the one for resizing is taken for too old."""
        with suppress(ApiError):
            served = {each["name"] for each in self._api.get("/api/v1").get("resources") or ()}
            return "pods/resize" in served or not served
        return True

    def _by_namespace(self, kind: str, shape: type[Shape]) -> dict[str, list[Shape]]:
        grouped = defaultdict(list)
        for each in self._list(kind, shape.model_validate, self._namespace):
            grouped[each.namespace].append(each)
        return grouped

    def _list(
        self, kind: str, parse: Callable[[Json], Parsed], namespace: str | None, **query: str
    ) -> Iterable[Parsed]:
        version = _VERSIONS.get(kind) or kind_of(kind).api_version or "v1"
        try:
            for item in self._api.items(path_of(f"{kind.lower()}s", namespace, version), **query):
                try:
                    yield parse(item)
                except (ValueError, KeyError, TypeError, AttributeError) as error:
                    self._leave_out(kind, item, error)
        except ApiError as error:
            if not (kind in _ADD_ONS and (error.status == 404 or not self._is_served(version))):
                self._refused(kind, namespace, error)

    def _is_served(self, version: str) -> bool:
        """Permissions are checked first, so a kind that does not exist is refused too. Discovery is open."""
        try:
            self._api.get(f"/apis/{version}")
        except ApiError as error:
            return error.status != 404
        return True

    def _refused(self, kind: str, namespace: str | None, error: ApiError, verb: str = "list") -> None:
        plural = f"{kind.lower()}s"
        if error.status not in (403, 404):
            raise UnreadError(f"Cannot list {plural}: {error}", error.remedy) from None
        where = f"namespace {namespace}" if namespace else "the whole cluster"
        grant = f"grant `{verb}` on {plural} in {where}"
        reason = grant if error.status == 403 else "the API server does not serve their version"
        if kind not in self.unread:
            why = f". {error.login_remedy}" if error.login_remedy else f": {reason}"
            self.warnings[f"{kind}s could not be read{why}."] = kind
        self._unread.add((kind, namespace))

    def _leave_out(self, kind: str, item: object, error: Exception) -> None:
        try:
            named = Namespaced.model_validate(item)
            namespace, name = named.namespace, f"{named.namespace}/{named.name}"
        except ValidationError:
            namespace, name = None, "without a name"
        self._unread.add((kind, namespace))
        place = error.errors()[0]["loc"] if isinstance(error, ValidationError) else ()
        field = ".".join(map(str, place)) or "spec"
        self.warnings[f"{kind} {name} is left out: the format of {field} is not supported."] = kind


def _has_a_manifest(kind: str) -> bool:
    return bool(kind_of(kind).api_version) and kind != "Pod"
