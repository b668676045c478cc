"""Lists the objects that react to a change of limits."""

from dataclasses import dataclass, field

from exporter.errors import UserError
from exporter.kube.client import Api, ApiError
from exporter.kube.model import Json
from exporter.report.fleet import Fleet, WorkloadName

# By kind: the API, and the field that names the one workload that it is about.
_KINDS = {
    "HorizontalPodAutoscaler": ("/apis/autoscaling/v2", "scaleTargetRef"),
    "LimitRange": ("/api/v1", None),
    "ResourceQuota": ("/api/v1", None),
    "VerticalPodAutoscaler": ("/apis/autoscaling.k8s.io/v1", "targetRef"),
}


@dataclass
class Objects:
    # By kind and namespace, then for an autoscaler its workload's name and kind.
    found: dict[tuple[str, ...], list[Json]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, kind: str, item: Json) -> None:
        key = [kind, item["metadata"]["namespace"]]
        if reference := _KINDS[kind][1]:
            target = (item.get("spec") or {}).get(reference) or {}
            key += [target.get("name"), target.get("kind")]
        self.found.setdefault(tuple(key), []).append(item)

    def about(self, kind: str, name: WorkloadName) -> list[Json]:
        return self.found.get((kind, *(name[1:] if _KINDS[kind][1] else [name.namespace])), [])


def read_objects(kubeconfig: str, fleet: Fleet, namespace: str | None) -> Objects:
    if len(fleet.clusters) > 1:
        raise UserError(
            f"Prometheus holds {len(fleet.clusters)} clusters, and a kubeconfig describes one",
            f"Choose it with --selector, such as cluster={fleet.clusters[-1]}",
        )
    api, objects = Api(kubeconfig), Objects()
    for kind, (group, _) in _KINDS.items():
        plural = f"{kind.lower()}s"
        path = f"{group}/namespaces/{namespace}/{plural}" if namespace else f"{group}/{plural}"
        page = {"limit": "500"}
        try:
            while listing := api.get(path, object_hook=None, **page):
                for item in listing.get("items") or ():
                    objects.add(kind, item)
                page["continue"] = (listing.get("metadata") or {}).get("continue") or ""
                if not page["continue"]:
                    break
        except ApiError as error:
            if error.status == 403:
                objects.warnings.append(
                    f"{kind}s are left out: grant `list` on {plural}, or pass --namespace."
                )
            elif error.status != 404:  # most clusters have no VPA
                raise UserError(f"Cannot list {plural}: {error}", error.remedy) from None
    return objects
