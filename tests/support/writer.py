"""Writes to the lab's API server. kubectl would take a process for each pod's status."""

import json
from urllib.parse import urlencode

_GROUPS = {
    "cronjobs": "apis/batch/v1",
    "daemonsets": "apis/apps/v1",
    "deployments": "apis/apps/v1",
    "horizontalpodautoscalers": "apis/autoscaling/v2",
    "priorityclasses": "apis/scheduling.k8s.io/v1",
    "replicasets": "apis/apps/v1",
    "runtimeclasses": "apis/node.k8s.io/v1",
    "statefulsets": "apis/apps/v1",
}


class RefusedError(AssertionError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Writer:
    def __init__(self, api, namespace=None):
        """Without a namespace, it writes what belongs to the whole cluster."""
        self.api, self._scope = api, f"namespaces/{namespace}/" if namespace else ""

    def path(self, plural):
        return f"/{_GROUPS.get(plural, 'api/v1')}/{self._scope}{plural}"

    def send(self, method, plural, body, name="", **query):
        """Returns the object as the server stored it. A patch is merged, unless it is a list of steps."""
        patch = "json-patch+json" if isinstance(body, list) else "merge-patch+json"
        connection, kind = self.api.connection, patch if method == "PATCH" else "json"
        headers = dict(connection.headers()) | {"Content-Type": f"application/{kind}"}
        url = f"{connection.server}{self.path(plural)}/{name}".rstrip("/")
        url = f"{url}?{urlencode(query)}".rstrip("?")
        reply = connection.pool.request(method, url, body=json.dumps(body), headers=headers, timeout=120)
        if reply.status >= 300:
            raise RefusedError(reply.status, reply.json()["message"])
        return reply.json()

    def items(self, plural, **query):
        return list(self.api.items(self.path(plural), **query))
