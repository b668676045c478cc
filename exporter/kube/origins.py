"""What admission left in a pod's annotations: who wrote which container and which amount."""

import json
import re

from exporter.kube.model import Json, Mesh

_LIMIT_RANGER_CLAUSE = re.compile(
    r"(?P<resources>.+) (?P<side>request|limit) for (?:init )?container (?P<name>\S+)"
)
_LINKERD_CONTAINERS = ("linkerd-proxy", "linkerd-init", "linkerd-network-validator", "linkerd-debug")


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
    try:
        status = json.loads(annotations.get("sidecar.istio.io/status", "{}"))
        for field in ("containers", "initContainers"):
            meshes |= dict.fromkeys(status.get(field) or (), "istio")
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass  # anyone may write an annotation, and a bad one must not cost the pod its name
    return meshes
