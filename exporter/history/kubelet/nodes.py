"""The nodes as kube-state-metrics has them at the window's end."""

from dataclasses import replace

from exporter.history.kubelet.series import AMOUNTS, CPU, FINISHED, USAGE, KubeletSelection
from exporter.history.scope import Scope
from exporter.history.selection import NodeName
from exporter.kube.surroundings import Node


def read_nodes(scope: Scope, selection: KubeletSelection) -> list[Node]:
    every = selection.with_every_pod()
    scope, by_node = replace(scope, selection=every), f"by ({every.cluster}, node)"

    def of_nodes(expression: str) -> dict[NodeName, float]:
        return {every.node_of(labels): value for labels, value in scope.query(expression)}

    allocatable = of_nodes(f"max {by_node} ({scope.series('kube_node_status_allocatable', CPU)})")
    reserved = of_nodes(f"sum {by_node} ({_reserved(every)})")
    # kube-prometheus-stack drops this row, which is the whole machine's.
    machines = scope.matching('id="/"', 'cpu=~"total|"').over("rate", USAGE)
    used = of_nodes(f"max {by_node} ({machines})")
    is_named = any(node for _, node in reserved)
    return [
        Node(name[1], cores, round(reserved.get(name, 0), 3) if is_named else None, used.get(name), name[0])
        for name, cores in sorted(allocatable.items())
        if selection.labels.get("node", name[1]) == name[1]
    ]


def _reserved(every: KubeletSelection) -> str:
    """The scheduler's sum for each pod that has not finished, but for the order of its init containers."""
    by_pod, by_container = every.by("node"), every.by("node", "container")
    apps, inits = (f"max {by_container} ({every.series(name, CPU)})" for name in AMOUNTS["requests"])
    restarting = every.series("kube_pod_init_container_info", 'restart_policy="Always"')
    sidecars = f"{inits} and on ({every.cluster}, namespace, pod, container) {restarting}"
    running, starting = f"sum {by_pod} ({apps} or {sidecars})", f"max {by_pod} ({inits})"
    pod = f"({running} > {starting} or {starting} or {running})"
    overhead = f"max {every.by()} ({every.series('kube_pod_overhead_cpu_cores')})"
    finished = every.series("kube_pod_status_phase", FINISHED)
    return (
        f"({pod} + {every.same_pod} group_left {overhead} or {pod}) unless {every.same_pod} {finished} == 1"
    )
