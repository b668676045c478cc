"""Finds what a user named: NAMESPACE/POD[/CONTAINER], NAMESPACE/WORKLOAD or a cgroup's path."""

import difflib

from exporter.agent.snapshot import Identity, Row, Snapshot
from exporter.errors import UserError


class EndedError(UserError):
    def __init__(self, name: str, successor: str | None) -> None:
        remedy = f"{successor} runs in its place" if successor else "Nothing runs in its place on this node"
        super().__init__(f"{name} has ended", remedy)
        self.successor = successor


def matching(snapshot: Snapshot, name: str) -> list[Row]:
    """Never empty. A pod or a workload stands for all its containers, the worst first."""
    rows, path = snapshot.ranked_rows(), "/" + name.strip("/")
    found = (
        [row for row in rows if name in (row.identity.target, row.identity.path)]
        or [row for row in rows if _is_in_pod(row.identity, name) or row.identity.path == path]
        or [row for row in snapshot.pod_rows if row.identity.path == path]
        or [row for row in rows if _stands_in_for(row.identity, name)]
        or [row for row in rows if _is_in_workload(row.identity, name)]
    )
    if not found:
        raise _not_running(snapshot, name, [row.identity for row in rows])
    return found


def _is_in_pod(identity: Identity, name: str) -> bool:
    return identity.pod is not None and f"{identity.pod.namespace}/{identity.pod.name}" == name


def _is_in_workload(identity: Identity, name: str) -> bool:
    return identity.pod is not None and f"{identity.pod.namespace}/{identity.pod.workload}" == name


def _stands_in_for(identity: Identity, name: str) -> bool:
    containers = identity.pod.containers if identity.pod and not identity.container else ()
    return any(f"{identity.target}/{container.name}" == name for container in containers)


def _not_running(snapshot: Snapshot, name: str, running: list[Identity]) -> UserError:
    for pod in snapshot.pods:
        for container in pod.containers:
            if Identity("", pod, container).target == name:
                if container.ended and not container.will_restart:
                    return EndedError(name, None)
                return UserError(f"{name} is not running", "`kubectl describe pod` shows why")
    for ended in reversed(snapshot.ended):
        if name in (ended.target, ended.target.rpartition("/")[0]):
            successors = (
                each.target for each in running if each.place_in_workload == ended.place_in_workload
            )
            return EndedError(name, next(successors, None))

    known = [identity.target for identity in running]
    near = [each for each in known if name in each] or difflib.get_close_matches(name[:300], known, 1, 0.85)
    if near:
        remedy = f"Perhaps you mean {near[0]}"
    elif snapshot.inventory is None and not name.startswith("/"):
        remedy = "Pods have names only with --kubeconfig, --pods-file or --url"
    else:
        remedy = "It has ended, or it runs on another node; `throttlescope top` lists what is here"
    return UserError(f"Nothing called {name} is running on node {snapshot.node.name}", remedy)
