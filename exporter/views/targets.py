"""Finds what a user named: NAMESPACE/POD[/CONTAINER] or a cgroup's path."""

import difflib

from exporter.agent.snapshot import Row, Snapshot
from exporter.errors import UserError


def matching(snapshot: Snapshot, target: str) -> list[Row]:
    """Never empty. A pod stands for all its containers."""
    rows = snapshot.ranked_rows()
    path = "/" + target.strip("/")
    found = [row for row in rows if target in (row.identity.target, row.identity.path)] or [
        row
        for row in rows
        if (row.identity.pod and row.identity.target.startswith(f"{target}/") and "/" in target)
        or row.identity.path == path
    ]
    if found := found or [row for row in snapshot.pod_rows if row.identity.path == path]:
        return found
    known = [row.identity.target for row in rows]
    near = [name for name in known if target in name] or difflib.get_close_matches(target[:300], known, n=1)
    if near:
        remedy = f"Perhaps you mean {near[0]}"
    elif snapshot.inventory is None and not target.startswith("/"):
        remedy = "Pods have names only with --kubeconfig, --pods-file or --url"
    else:
        remedy = "`throttlescope top` lists what is here; a pod is seen only from its own node"
    raise UserError(f"Nothing called {target} is running on node {snapshot.node.name}", remedy)


def worst(rows: list[Row]) -> Row:
    def harm(row: Row) -> tuple[bool, float, float]:
        rates = row.rates
        return row.cause is not None, rates.stall_ratio if rates else 0, rates.usage_cores if rates else 0

    return max(rows, key=harm)
