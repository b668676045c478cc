import json

import pytest

from tests.support.pods import container
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


def test_pods_of_one_node_come_change_and_go(lab_api, lab_namespace, watching):
    def create(name, node):
        spec = {
            "nodeName": node,
            "containers": [container()],
            "initContainers": [container("setup", "1", "1")],
        }
        lab_namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})

    defaults = {
        "limits": [{"type": "Container", "defaultRequest": {"cpu": "100m"}, "default": {"cpu": "300m"}}]
    }
    lab_namespace.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "cpu"}, "spec": defaults}
    )
    for name in ("watched", "elsewhere"):
        status = {"allocatable": {"cpu": "3900m"}}
        lab_namespace.create(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}
        )
    try:
        create("listed", "watched")
        watch = watching(lab_api.kubeconfig, "watched")
        eventually(lambda: watch.names == ["listed"])
        create("stranger", "elsewhere")
        create("late", "watched")
        eventually(lambda: watch.names == ["late", "listed"])

        lab_namespace.kubectl("delete", "pod/listed", "--force")
        status = {"containerStatuses": [{"name": "app", "containerID": "containerd://abc"}]}
        lab_namespace.kubectl(
            "patch", "pod/late", "--subresource=status", "-p", json.dumps({"status": status})
        )
        eventually(lambda: [pod.containers[1].id for pod in watch.inventory().pods] == ["abc"])

        (late,) = watch.inventory().pods
        assert (late.containers[1].limit_cores, late.containers[1].limit_source) == (0.3, "limitrange")
        assert (late.reserved_cores, late.autoscaler_request_cores) == (1, 0.1)
        assert (watch.inventory().allocatable_cores, watch.errors) == (3.9, {})
    finally:
        lab_api.kubectl("delete", "node", "watched", "elsewhere")
