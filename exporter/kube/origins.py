"""What a pod's metadata tells of its workload, and of who wrote its containers and their amounts."""

import json
import re
from datetime import datetime
from typing import NamedTuple

from exporter.kube.model import Json, Mesh

_TEMPLATE_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_ROLLOUTS = "argoproj.io"
_DEPLOYMENT_CONFIG = "openshift.io/deployment-config.name"
_SCHEDULED_JOB = re.compile(r"(?P<cronjob>.+)-(?P<minutes>[0-9]{8})")
# Generous, for retries and late starts. A date such as 20261225 is still decades of minutes away.
_SCHEDULE_SLACK_SECONDS = 30 * 86400
_LIMIT_RANGER_CLAUSE = re.compile(
    r"(?P<resources>.+) (?P<side>request|limit) for (?:init )?container (?P<name>\S+)"
)
MESH_BY_PROXY: dict[str, Mesh] = {"istio-proxy": "istio", "linkerd-proxy": "linkerd"}
_LINKERD_CONTAINERS = ("linkerd-proxy", "linkerd-init", "linkerd-network-validator", "linkerd-debug")
_OPERATOR = re.compile("operator|controller", re.IGNORECASE)
# Argo CD and Flux go first, as they also install Helm charts.
_DEPLOY_TOOLS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "meta.helm.sh/release-name": "Helm",
    "helm.sh/chart": "Helm",
}


def unix_time(timestamp: object) -> float | None:
    """YAML hands over a datetime where JSON has text."""
    return datetime.fromisoformat(str(timestamp)).timestamp() if timestamp else None


def workload_of(metadata: Json) -> tuple[str, str, str | None]:
    """From the pod alone: its name, its kind and, where known, its API group."""
    owner = next((o for o in metadata.get("ownerReferences") or () if o.get("controller")), None)
    if owner is None or owner["kind"] == "Node":
        return str(metadata["name"]), "Pod", ""
    name, kind = str(owner["name"]), str(owner["kind"])
    group = str(owner["apiVersion"]).rpartition("/")[0] if "apiVersion" in owner else None
    if kind == "ReplicaSet":
        for label, parent_kind in _TEMPLATE_HASH_LABELS.items():
            suffix = f"-{(metadata.get('labels') or {}).get(label)}"
            if name.endswith(suffix):
                return (
                    name.removesuffix(suffix),
                    parent_kind,
                    _ROLLOUTS if parent_kind == "Rollout" else group,
                )
    elif kind == "Job" and (created := unix_time(metadata.get("creationTimestamp"))):
        if cronjob := cronjob_of(name, created, created):
            return cronjob, "CronJob", group
    elif kind == "ReplicationController" and _DEPLOYMENT_CONFIG in (metadata.get("annotations") or {}):
        return str(metadata["annotations"][_DEPLOYMENT_CONFIG]), "DeploymentConfig", None
    return name, kind, group


def cronjob_of(job: str, earliest: float, latest: float) -> str | None:
    """A CronJob names each job after its scheduled minute. This one ran between those two times."""
    match = _SCHEDULED_JOB.fullmatch(job)
    scheduled = int(match["minutes"]) * 60 if match else 0
    is_near = earliest - _SCHEDULE_SLACK_SECONDS < scheduled < latest + _SCHEDULE_SLACK_SECONDS
    return match["cronjob"] if match and is_near else None


def limitrange_defaults(annotations: Json) -> set[tuple[str, str]]:
    """(container, "requests" or "limits") for each CPU amount that a LimitRange filled in."""
    text = str(annotations.get("kubernetes.io/limit-ranger", "")).removeprefix("LimitRanger plugin set: ")
    clauses = (_LIMIT_RANGER_CLAUSE.fullmatch(clause) for clause in text.split("; "))
    return {(c["name"], c["side"] + "s") for c in clauses if c and "cpu" in c["resources"].split(", ")}


def injected(annotations: Json) -> dict[str, Mesh]:
    """The mesh that added each container, by the container's name."""
    meshes: dict[str, Mesh] = {}
    if "linkerd.io/proxy-version" in annotations or "linkerd.io/created-by" in annotations:
        meshes |= dict.fromkeys(_LINKERD_CONTAINERS, "linkerd")
    templates = str(annotations.get("inject.istio.io/templates", "")).replace(",", " ").split()
    if "gateway" not in templates:  # a gateway's proxy is the app
        names = _istio_lists(annotations, "sidecar.istio.io/status")
        meshes |= {name: "istio" for name, _ in names if isinstance(name, str)}
    return meshes


def hand_written(annotations: Json) -> dict[str, str]:
    """Containers that Istio took over from the template, each with the list that it stood in there."""
    entries = _istio_lists(annotations, "proxy.istio.io/overrides")
    return {str(entry.get("name")): field for entry, field in entries if isinstance(entry, dict)}


def _istio_lists(annotations: Json, key: str) -> list[tuple[object, str]]:
    """Anyone may write an annotation, and a bad one must not cost the pod its name."""
    try:
        lists = json.loads(str(annotations.get(key, "{}")))
    except (ValueError, RecursionError):
        return []
    fields = [
        f
        for f in ("containers", "initContainers")
        if isinstance(lists, dict) and isinstance(lists.get(f), list)
    ]
    return [(entry, field) for field in fields for entry in lists[field]]


class Managers(NamedTuple):
    operator: str | None  # undoes a patch at once
    deployed_by: str | None  # undoes it at its next run
    is_from_chart: bool = False


def managers(metadata: Json) -> Managers:
    """Of any object: a pod has only those markers that its template was given."""
    labels = metadata.get("labels") or {}
    markers = {*labels, *(metadata.get("annotations") or ())}
    named = str(labels.get("app.kubernetes.io/managed-by") or labels.get("managed-by") or "")[:63]
    if _OPERATOR.search(named):
        return Managers(named, None)
    tool = next((tool for marker, tool in _DEPLOY_TOOLS.items() if marker in markers), None)
    is_helms = "Helm" in (named, labels.get("heritage"))
    is_from_chart = is_helms or any(marker in markers for marker in _DEPLOY_TOOLS if "helm" in marker)
    return Managers(None, tool or named or ("Helm" if is_helms else None), is_from_chart)
