"""The options that say which node to read, and the reader that they lead to."""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from exporter.analysis.model.curve import Target
from exporter.cli import options
from exporter.cli.options import option
from exporter.errors import UserError
from exporter.kube.model import Inventory
from exporter.logs import log

if TYPE_CHECKING:
    from exporter.agent.reader import Reader

FIRST_LIST_SECONDS = 2


@dataclass(frozen=True)
class NodeOptions:
    cgroup_root: str
    node_name: str | None
    kubeconfig: str | None
    pods_file: Path | None
    no_kubernetes: bool

    def __post_init__(self) -> None:
        if sum(map(bool, (self.kubeconfig, self.pods_file, self.no_kubernetes))) > 1:
            raise click.UsageError("Pass only one of --kubeconfig, --pods-file and --no-kubernetes.")

    @property
    def in_cluster(self) -> bool:
        chosen = self.kubeconfig or self.pods_file or self.no_kubernetes
        return not chosen and "KUBERNETES_SERVICE_HOST" in os.environ


node_options = options.bundle(
    "node",
    NodeOptions,
    option(
        "--cgroup-root",
        default="/sys/fs/cgroup",
        metavar="DIR",
        help="The folder in which the host's cgroup file system is mounted.",
    ),
    option(
        "--node-name",
        envvar=["NODE_NAME"],
        metavar="NAME",
        help="This node's name in Kubernetes.  [default: $NODE_NAME, or outside a pod the host name]",
    ),
    options.kubeconfig(
        "Read pods from the API server with this kubeconfig. In a pod, the default is its service account."
    ),
    option(
        "--pods-file",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="Read pods from this file instead of the API server. It holds the output of "
        "`kubectl get pods -A -o json`, or up to 4 MiB of `-o yaml`.",
    ),
    option("--no-kubernetes", is_flag=True, help="Do not use Kubernetes, and name cgroups by their paths."),
)


def open_reader(
    node: NodeOptions, target: Target | None, *, pod_labels: Sequence[str] = (), watch: bool = False
) -> "Reader":
    """With `watch` the names stay current and the API server may be away. Without, it must answer now."""
    from exporter.agent.host import Host
    from exporter.agent.reader import Errors, Reader
    from exporter.cgroup import hierarchy

    if os.name != "posix":
        raise UserError("Only Linux has cgroups", "Try `throttlescope demo`, or --url for an agent elsewhere")
    from exporter.cgroup.disk import Disk

    cgroups, errors = hierarchy.detect(Disk(), node.cgroup_root), Errors()
    name, inventory = node.node_name, None
    if node.pods_file:
        from exporter.kube.podsfile import PodsFile

        pods_file = PodsFile(node.pods_file, name, pod_labels, errors.count)
        name, inventory = pods_file.node, pods_file.inventory
    elif node.kubeconfig or node.in_cluster:
        if node.in_cluster and not name:
            raise UserError("The node's name is unknown", "Set NODE_NAME from the pod's spec.nodeName")
        name = name or socket.gethostname().lower()  # as the kubelet does
        inventory = _from_api(node.kubeconfig, name, pod_labels, errors.count, watch=watch)
    elif not node.no_kubernetes:
        log.info("No Kubernetes here, so running standalone: cgroups with a quota are named by their paths.")
    name = (name or socket.gethostname()).encode(errors="replace").decode()
    return Reader(cgroups, Host(), errors, node=name, inventory=inventory, target=target or Target())


def _from_api(
    kubeconfig: str | None, node: str, labels: Sequence[str], on_error: Callable[[str], None], *, watch: bool
) -> Callable[[], Inventory]:
    from exporter.kube.client import Api, ApiError
    from exporter.kube.watch import PodWatch

    pods = PodWatch(Api(kubeconfig), node, labels, on_error)
    if not watch:
        try:
            pods.list_once()
        except ApiError as error:
            raise UserError(f"Cannot list this node's pods: {error}", error.remedy) from None
        return pods.inventory

    threading.Thread(target=pods.run, name="watch", daemon=True).start()
    # A short wait spares Prometheus a first scrape with every pod under its path.
    deadline = time.monotonic() + FIRST_LIST_SECONDS
    while not (pods.inventory().listed or pods.has_failed) and time.monotonic() < deadline:
        time.sleep(0.02)
    return pods.inventory
