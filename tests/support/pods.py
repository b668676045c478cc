"""Made-up pods, as the API server would send them."""

import hashlib
import uuid

NODE = "node-a"
_STATUS_LISTS = {
    "containers": "containerStatuses",
    "initContainers": "initContainerStatuses",
    "ephemeralContainers": "ephemeralContainerStatuses",
}


def hex_id(seed):
    return hashlib.sha256(seed.encode()).hexdigest()


def resources(request=None, limit=None):
    return {side: {"cpu": cpu} for side, cpu in (("requests", request), ("limits", limit)) if cpu is not None}


def container(name="app", request=None, limit=None, **fields):
    return {"name": name, "image": "app:1", "resources": resources(request, limit), **fields}


def pod(name="web", *containers, namespace="shop", metadata=None, status=None, **spec):
    """Running and ready, each container with an id. Further keywords are fields of its spec."""
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    uid = metadata.setdefault("uid", str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{name}")))
    spec = {"nodeName": NODE, "containers": list(containers) or [container()], **spec}
    running = {
        listed: [
            {
                "name": c["name"],
                "containerID": f"containerd://{hex_id(uid + c['name'])}",
                "state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}},
            }
            for c in spec[field]
        ]
        for field, listed in _STATUS_LISTS.items()
        if field in spec
    }
    ready = {"phase": "Running", "qosClass": "Burstable", "conditions": [{"type": "Ready", "status": "True"}]}
    status = ready | running | (status or {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def status_of(pod, name="app"):
    return next(s for key in _STATUS_LISTS.values() for s in pod["status"].get(key, ()) if s["name"] == name)


def id_of(pod, name="app"):
    return status_of(pod, name)["containerID"].partition("://")[2]
