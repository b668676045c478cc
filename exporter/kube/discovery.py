"""Finds the pods to forward to: the agents, and Prometheus behind one of the usual Services."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from exporter.errors import UserError
from exporter.kube.client import Api
from exporter.kube.lookup import ForbiddenError, label_selector, listed
from exporter.kube.model import Json

# Searched when the account may not list in all namespaces. They also come first among several installs.
USUAL_NAMESPACES = ("throttlescope", "monitoring", "observability", "prometheus", "kube-system")

_AGENT_CONTAINER = "throttlescope"
_AGENT_PORT = 9737
# The second finds a release with a `nameOverride`.
_AGENT_SELECTORS = ("app.kubernetes.io/name=throttlescope", "app.kubernetes.io/component=metrics")
# A Service's name, its usual ports, and the path of the query API. The first is tried first.
_STORES = (
    (r"(.+-)?prometheus(-k8s|-server|-operated)?", (9090, 80), ""),
    (r"(.+-)?thanos-(query|querier)", (9090, 10902), ""),
    (r"vmsingle-.+|(.+-)?victoria-metrics-single-server", (8428, 8429), ""),
    (r"vmselect-.+|.+-vmselect", (8481,), "/select/0/prometheus"),
    (r"(.+-)?mimir-query-frontend", (8080,), "/prometheus"),
)
_HTTP_PORT_NAMES = ("http-web", "web", "http")


@dataclass(frozen=True)
class PodPort:
    namespace: str
    pod: str
    port: int
    scheme: str = "http"
    path: str = ""
    running: bool = True


def agents(api: Api, namespace: str | None, near: str, node: str | None = None) -> dict[str, PodPort]:
    """By node. `near` is the user's own namespace."""
    for selector in _AGENT_SELECTORS:
        query = {"labelSelector": selector, "fieldSelector": f"spec.nodeName={node}" if node else ""}
        pods = [pod for pod in _search(api, "pods", namespace, near, query) if _agent_container(pod)]
        # During a rollout a node has two. The last one wins.
        pods.sort(key=lambda pod: (_is_running(pod), -_rank(pod)))
        if found := {pod["spec"]["nodeName"]: _agent(pod) for pod in pods if pod["spec"].get("nodeName")}:
            return found
    return {}


def stores(api: Api, near: str) -> Iterator[PodPort]:
    """A running pod of each Service that looks like Prometheus, the likeliest first."""
    services = sorted(_search(api, "services", None, near, {}), key=_rank)
    seen = set()
    for pattern, ports, path in _STORES:
        for service in services:
            metadata = service["metadata"]
            names = (metadata["name"], (metadata.get("labels") or {}).get("app.kubernetes.io/name", ""))
            if any(re.fullmatch(pattern, name) for name in names):
                found = _behind(api, service, ports, path)
                if found and found not in seen:
                    seen.add(found)
                    yield found


def _search(api: Api, plural: str, namespace: str | None, near: str, query: dict[str, str]) -> list[Json]:
    """In one namespace, else in all, else in the usual ones that the account may read."""
    try:
        return list(listed(api, plural, namespace, **query))
    except ForbiddenError:
        if namespace:
            raise
    found, refused = list[Json](), list[str]()
    for usual in dict.fromkeys((*USUAL_NAMESPACES, near)):
        try:
            found += listed(api, plural, usual, **query)
        except ForbiddenError:
            refused.append(usual)
    if not found and set(USUAL_NAMESPACES) - {near} <= set(refused):
        raise HiddenError(plural)
    return found


class HiddenError(UserError):
    """What is looked for may exist, in a namespace that the account cannot see."""

    def __init__(self, plural: str) -> None:
        where = "the agents' namespace" if plural == "pods" else "Prometheus's namespace"
        super().__init__(
            f"Your account lacks `list` on {plural} in {where}",
            "Ask for that permission, or pass --prometheus URL",
        )


def _rank(item: Json) -> int:
    namespace = item["metadata"]["namespace"]
    return USUAL_NAMESPACES.index(namespace) if namespace in USUAL_NAMESPACES else len(USUAL_NAMESPACES)


def _is_running(pod: Json) -> bool:
    is_terminating = pod["metadata"].get("deletionTimestamp")
    return (pod.get("status") or {}).get("phase") == "Running" and not is_terminating


def _agent_container(pod: Json) -> Json | None:
    return next((each for each in pod["spec"]["containers"] if each["name"] == _AGENT_CONTAINER), None)


def _agent(pod: Json) -> PodPort:
    container = _agent_container(pod) or {}
    ports = {each.get("name"): each["containerPort"] for each in container.get("ports") or ()}
    # Behind a proxy the declared port is the proxy's, and only the probe has the agent's own.
    probed = _probe(container).get("port")
    port = probed if isinstance(probed, int) else ports.get(probed) or next(iter(ports.values()), _AGENT_PORT)
    return _pod_port(pod, port, container, "")


def _behind(api: Api, service: Json, usual_ports: Sequence[int], path: str) -> PodPort | None:
    ports = service["spec"].get("ports") or ()
    selector = label_selector(service["spec"].get("selector"))
    if not (ports and selector):
        return None
    chosen = min(ports, key=lambda p: (p["port"] not in usual_ports, p.get("name") not in _HTTP_PORT_NAMES))
    target = chosen.get("targetPort", chosen["port"])
    pods = listed(api, "pods", service["metadata"]["namespace"], labelSelector=selector)
    for pod in filter(_is_running, pods):
        for container in pod["spec"]["containers"]:
            for port in container.get("ports") or ():
                if target in (port.get("name"), port["containerPort"]):
                    return _pod_port(pod, port["containerPort"], container, _route_prefix(container) or path)
        if isinstance(target, int):  # a pod need not declare its ports
            first = pod["spec"]["containers"][0]
            return _pod_port(pod, target, first, _route_prefix(first) or path)
    return None


def _pod_port(pod: Json, port: int, container: Json, path: str) -> PodPort:
    """The kubelet's probe shows whether the container speaks TLS."""
    scheme = _probe(container).get("scheme", "HTTP").lower()
    return PodPort(
        pod["metadata"]["namespace"], pod["metadata"]["name"], port, scheme, path, _is_running(pod)
    )


def _probe(container: Json) -> Json:
    return (container.get("readinessProbe") or {}).get("httpGet") or {}


def _route_prefix(container: Json) -> str:
    flags = dict(argument.partition("=")[::2] for argument in container.get("args") or ())
    prefix = flags.get("--web.route-prefix") or urlsplit(flags.get("--web.external-url", "")).path
    return str(prefix).rstrip("/")
