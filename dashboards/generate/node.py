"""One node: what is reserved, by whom, and what is really used."""

from grafana_foundation_sdk.builders.stat import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generate.board import CLUSTER, board, from_row, variable
from dashboards.generate.panels import (
    CORES,
    MILLICORES,
    RATIO,
    STALL_COLOURS,
    Line,
    gauge,
    graph,
    number,
    rate,
)
from dashboards.generate.tables import Figure, Labels, listing

NODE = f'{CLUSTER}, node="$node"'
ALLOCATABLE = f"max({gauge('node_allocatable_cores', NODE)})"
RESERVED = f"max({gauge('node_reserved_cores', NODE)})"
LIMITS = f"max({gauge('node_limit_cores', NODE)})"
USED = f"max({rate('node_busy_seconds', NODE)})"


def requested_by(matcher: str) -> str:
    requests = f"max by (namespace, pod, container) ({gauge('container_request_cores', NODE)})"
    chosen = gauge("container_info", f"{NODE}, {matcher}")
    # Zero while the node reports, and nothing once it does not.
    return f"sum({requests} and on (namespace, pod, container) {chosen}) or 0 * {RESERVED}"


SIDECARS = requested_by('role="sidecar"')
DEFAULTS = requested_by('request_source="limitrange"')


def cores(title: str, description: str, query: str) -> Panel:
    return number(title, description, query, CORES, width=4, empty="Unknown")


def build() -> Dashboard:
    return board(
        "node",
        "One node's CPU: allocatable, reserved, limited and really used.",
        [variable("node", gauge("node_info", CLUSTER))],
        [
            cores("Allocatable", "CPU that the scheduler can give to pods.", ALLOCATABLE),
            cores("Reserved", "The sum of the pods' requests, as the scheduler counts it.", RESERVED),
            cores("Limits", "The sum of the pods' limits. It may exceed the node's CPU.", LIMITS),
            cores("Used", "CPU used by everything on the node, also outside pods.", USED),
            cores("Reserved by sidecars", "Requests of native and injected sidecars.", SIDECARS),
            cores("Reserved by defaults", "Requests that come from a LimitRange's default.", DEFAULTS),
            graph(
                "Reserved and used",
                "The node is full when reserved reaches allocatable, even if little CPU is used.",
                [
                    Line("used", USED),
                    Line("reserved", RESERVED, "red"),
                    Line("limits", LIMITS, "orange"),
                    Line("allocatable", ALLOCATABLE, "blue"),
                ],
                CORES,
                width=8,
            ),
            graph(
                "Reserved by sidecars and defaults",
                "A sidecar whose request is a LimitRange's default counts in both.",
                [
                    Line("sidecars", SIDECARS),
                    Line("LimitRange defaults", DEFAULTS),
                    Line("all", RESERVED, "red"),
                ],
                CORES,
                width=8,
            ),
            graph(
                "Steal",
                "Share of the node's CPU time that the hypervisor gave to other machines. No limit or "
                "request changes it.",
                [Line("steal", f"max({rate('node_steal_seconds', NODE)}) / max({gauge('node_cpus', NODE)})")],
                RATIO,
                width=8,
            ),
            listing(
                "Containers",
                "Everything that runs here, most stalled first. Pressure without stall means that the node "
                "is busy.",
                ["namespace", "pod", "container"],
                [
                    Figure("Stalled", rate("container_stalled_seconds", NODE), RATIO, STALL_COLOURS),
                    Figure("Pressure", rate("container_pressure_seconds", NODE), RATIO),
                    Figure("Usage", rate("container_usage_seconds", NODE), MILLICORES),
                    Figure("Request", gauge("container_request_cores", NODE), MILLICORES),
                    Labels({"request_source": "Request from", "role": "Role"}, gauge("container_info", NODE)),
                    Figure("Quota", gauge("container_quota_cores", NODE), MILLICORES),
                    Labels({"cause": "Cause"}, gauge("container_cause", NODE)),
                ],
                links={"pod": from_row("pod", "namespace", "pod")},
                height=12,
            ),
        ],
    )
