"""Finds the pods that a user names as kubectl would: `deploy/web`, `sts/db`, `web-0` or a label selector."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from exporter.errors import UserError
from exporter.kube.client import Api, ApiError
from exporter.kube.kinds import KubectlName, kind_of
from exporter.kube.model import Json, Pod
from exporter.kube.pods import parse_pod
from exporter.logs import log

_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


@dataclass(frozen=True)
class FoundPod:
    pod: Pod
    trouble: str | None  # why nothing of it runs, in kubectl's word: Pending, CrashLoopBackOff, Completed

    @property
    def may_have_figures(self) -> bool:
        """The agent remembers a run that was stalled and then stopped, as by a liveness probe."""
        return not self.trouble or (
            not self.pod.finished and any(each.restarts for each in self.pod.containers)
        )


class ForbiddenError(UserError):
    def __init__(self, verb: str, resource: str, namespace: str | None, refusal: ApiError) -> None:
        right = f"`{verb}` on {resource} in " + (f"namespace {namespace}" if namespace else "all namespaces")
        remedy = f"Ask for that permission, or pass {'another -n' if namespace else '-n NAMESPACE'}"
        super().__init__(f"Your account lacks {right}", refusal.login_remedy or remedy)


def path_of(plural: str, namespace: str | None, api_version: str = "v1") -> str:
    root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def listed(api: Api, plural: str, namespace: str | None, **query: object) -> Iterator[Json]:
    """Objects of the core group. Every failure is a UserError."""
    try:
        yield from api.items(path_of(plural, namespace), **query)
    except ApiError as error:
        if error.status == 403:
            raise ForbiddenError("list", plural, namespace, error) from None
        remedy = "Check the selector, such as -l app=web" if error.status == 400 else error.remedy
        raise UserError(f"Cannot list {plural}: {error}", remedy) from None


def require_access(api: Api, namespace: str | None) -> None:
    """Agents and Prometheus know every namespace. A user is shown only those whose pods they may list."""
    next(listed(api, "pods", namespace, limit=1), None)


def pods_matching(api: Api, namespace: str | None, selector: str | None = None) -> list[FoundPod]:
    return list(_parsed(listed(api, "pods", namespace, labelSelector=selector or "")))


def pods_of(api: Api, namespace: str, reference: KubectlName) -> list[FoundPod]:
    """Never empty. A name without a kind is a pod's, or else a workload's."""
    manifest = _read_object(api, namespace, reference)
    if manifest and reference.kind in (None, "pod"):
        return list(_parsed([manifest]))
    # The selector spares listing a large namespace. It may select too much, so the owner decides.
    selector = label_selector(manifest["spec"].get("selector")) if manifest else ""
    items = list(listed(api, "pods", namespace, labelSelector=selector))
    if reference.kind == "service" and selector and items:
        return list(_parsed(items))
    by_owner = {item["metadata"]["name"] for item in items if _is_controlled_by(item, reference)}
    candidates = list(_parsed(items))
    if named := [each for each in candidates if reference.names_pod(each.pod.name)]:
        return named
    found = [
        each
        for each in candidates
        if each.pod.name in by_owner or reference.names(each.pod.workload_kind, each.pod.workload)
    ]
    if manifest and selector and not found:
        # An Argo Rollout runs the template of the Deployment that it refers to.
        found = [each for each in candidates if each.pod.workload_kind == "Rollout"]
    if found:
        return found
    if manifest:
        raise UserError(
            f"{reference} has no pods in namespace {namespace}",
            f"See why with `kubectl describe {reference} -n {namespace}`, or pass --at to look at the past",
        )
    raise UserError(
        f"There is no {reference} with pods in namespace {namespace}", _hint(reference, candidates)
    )


def _read_object(api: Api, namespace: str, reference: KubectlName) -> Json | None:
    """None if it does not exist, may not be read, or is of a kind that we do not know."""
    kind = reference.kind or "pod"
    if not (version := kind_of(kind).api_version):
        return None
    try:
        found = api.get(f"{path_of(f'{kind}s', namespace, version)}/{quote(reference.name, safe='')}")
    except ApiError as error:
        if error.status in (403, 404):
            return None
        raise UserError(f"Cannot read {reference}: {error}", error.remedy) from None
    return found if "spec" in found else None


def label_selector(selector: Json | None) -> str:
    """A workload's or a Service's `spec.selector`, as the API takes it in a query."""
    selector = selector or {}
    if not selector.keys() & {"matchLabels", "matchExpressions"}:
        selector = {"matchLabels": selector}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for term in selector.get("matchExpressions") or ():
        terms.append(_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values") or ())))
    return ",".join(terms)


def _is_controlled_by(pod: Json, reference: KubectlName) -> bool:
    """For a ReplicaSet or a Job, whose pods count as a Deployment's or a CronJob's."""
    owners = pod["metadata"].get("ownerReferences") or ()
    return any(reference.names(owner["kind"], owner["name"]) for owner in owners if owner.get("controller"))


def _parsed(items: Iterable[Json]) -> Iterator[FoundPod]:
    for item in items:
        try:
            yield FoundPod(parse_pod(item), _trouble(item))
        except ValueError as error:
            log.warning("%s", error)


def _trouble(pod: Json) -> str | None:
    status = pod.get("status") or {}
    statuses = [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]
    states = [each.get("state") or {} for each in statuses]
    if any("running" in state for state in states):
        return None
    waiting = (state["waiting"].get("reason") for state in states if "waiting" in state)
    return str(status.get("reason") or next(filter(None, waiting), None) or status.get("phase", "Pending"))


def _hint(reference: KubectlName, candidates: list[FoundPod]) -> str:
    known = {
        f"{each.pod.workload_kind.lower()}/{each.pod.workload}": each.pod.workload for each in candidates
    }
    near = difflib.get_close_matches(reference.name, known.values(), n=1)
    if guess := next((name for name, workload in known.items() if [workload] == near), None):
        return f"Perhaps you mean {guess}"
    return "Check the name, -n and --context"
