"""One workload: its replicas side by side, and what its autoscaler sees."""

from grafana_foundation_sdk.builders.dashboard import Row
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.generate.board import CLUSTER, NAMESPACE, board, drill_down, from_row, variable
from dashboards.generate.curve import pooled_curve
from dashboards.generate.limits import added_latency, limit_changes, start_up
from dashboards.generate.panels import (
    COUNT,
    MILLICORES,
    RATIO,
    STALL_COLOURS,
    Line,
    gauge,
    graph,
    number,
    rate,
    throttled_share,
)
from dashboards.generate.tables import Figure, Labels, listing

NAMED = f'{NAMESPACE}, workload="$workload"'
SCOPE = f'{NAMED}, workload_kind="$kind"'
TO_POD = from_row("pod", "pod", namespace="$namespace")


def by_container(query: str) -> str:
    return f"max by (pod, container) ({query})"


def by_replica(counter: str) -> str:
    """A pod that shows no containers (gVisor, Kata) stands in for them."""
    containers = rate(f"container_{counter}", SCOPE)
    return f"{containers} or on (pod) {rate(f'pod_{counter}', SCOPE)}"


READY = f"({gauge('pod_ready', SCOPE)} == 1)"
REQUESTS = gauge("pod_autoscaler_request_cores", SCOPE)
# One such pod, ready or not, makes the autoscaler give up on the whole workload.
WITHOUT_REQUEST = f"({gauge('pod_info', SCOPE)} unless on (pod) {REQUESTS})"
USAGE = f"sum by (pod) ({by_container(by_replica('usage_seconds'))})"
# The most that a pod can use: its own quota, or its containers' together if that is less and each has one.
QUOTAS = gauge("container_quota_cores", SCOPE)
UNLIMITED = f"({gauge('container_info', SCOPE)} unless on (pod, container) {QUOTAS})"
CAPS = (
    f"min by (pod) ({gauge('pod_quota_cores', SCOPE)}"
    f" or (sum by (pod) ({by_container(QUOTAS)}) unless on (pod) {UNLIMITED}))"
)


def share_of_requests(cores_by_pod: str) -> str:
    used = f"sum({cores_by_pod} and on (pod) {READY})"
    requested = f"sum(max by (pod) ({REQUESTS}) and on (pod) {READY} and on (pod) {cores_by_pod})"
    return f"{used} / ({requested} > 0) unless on () {WITHOUT_REQUEST}"


UTILISATION = share_of_requests(USAGE)
CEILING = f"{share_of_requests(CAPS)} unless on () ({READY} unless on (pod) {CAPS})"


def build() -> Dashboard:
    to_pod = drill_down("pod", namespace="$namespace", pod="${__field.labels.pod}")
    legend = "{{pod}} {{container}}"
    counted = gauge("container_info", f'{SCOPE}, role=~"app|sidecar"')
    return board(
        "workload",
        "One workload's replicas side by side, and the CPU percentage that its autoscaler sees.",
        [
            variable("namespace", gauge("pod_info", CLUSTER)),
            variable("workload", gauge("pod_info", NAMESPACE)),
            variable("workload_kind", gauge("pod_info", NAMED)).name("kind"),
        ],
        [
            listing(
                "Replicas",
                "Each container of each pod. If one replica is stalled, look at its node or its traffic. If "
                "all are, look at the limit.",
                ["pod", "container", "node"],
                [
                    Figure("Stalled", by_replica("stalled_seconds"), RATIO, STALL_COLOURS),
                    Figure("Usage", by_replica("usage_seconds"), MILLICORES),
                    Figure("Request", gauge("container_request_cores", SCOPE), MILLICORES),
                    Figure("Quota", QUOTAS, MILLICORES),
                    Labels({"cause": "Cause"}, gauge("container_cause", SCOPE)),
                ],
                links={"pod": TO_POD, "node": from_row("node", "node")},
                height=7,
            ),
            graph(
                "Stalled",
                "Share of time for which each container was stalled by its own or its pod's quota.",
                [Line(legend, by_container(by_replica("stalled_seconds")))],
                RATIO,
                width=8,
                link=to_pod,
            ),
            graph(
                "Throttled periods",
                "The share of each container's active periods in which its own quota ran out.",
                [Line(legend, by_container(throttled_share("container", SCOPE)))],
                RATIO,
                width=8,
                empty="No quota, or idle",
                link=to_pod,
            ),
            graph(
                "Usage",
                "CPU used by each replica. An average hides the bursts that cause stalls.",
                [
                    Line(legend, by_container(by_replica("usage_seconds"))),
                    Line(
                        "{{container}} request",
                        f"max by (container) ({gauge('container_request_cores', SCOPE)})",
                        "red",
                    ),
                    Line("{{container}} quota", f"max by (container) ({QUOTAS})", "orange"),
                ],
                MILLICORES,
                width=8,
                link=to_pod,
            ),
            Row("What another limit would do"),
            pooled_curve(SCOPE),
            added_latency(SCOPE, width=12),
            Row("Start-up and restarts"),
            start_up(SCOPE, ["pod", "container"], width=16, height=7, links={"pod": TO_POD}),
            graph(
                "Restarts",
                "How often each container has restarted. A step soon after stalls can mean that they made a "
                "liveness probe time out.",
                [Line(legend, by_container(gauge("container_restarts_total", SCOPE)))],
                COUNT,
                width=8,
                empty="None reported",
                link=to_pod,
            ).height(7),
            Row("As the autoscaler sees it"),
            number(
                "CPU utilisation",
                "Usage over requests, both summed over the ready pods, sidecars included. "
                "Unknown while any pod lacks a request, or none is ready.",
                UTILISATION,
                RATIO,
                width=8,
                empty="Unknown",
            ),
            number(
                "Ceiling under the limits",
                "The highest CPU utilisation that the limits allow. Unless it is over 1.1 times the "
                "autoscaler's target, the autoscaler never adds a replica because of CPU. There is no "
                "ceiling if a container has no limit.",
                CEILING,
                RATIO,
                width=8,
                empty="None",
            ),
            number(
                "Ready pods",
                "The number of pods that count in the CPU utilisation.",
                f"sum(max by (pod) ({gauge('pod_ready', SCOPE)}))",
                COUNT,
                width=8,
                empty="No pods",
            ),
            graph(
                "CPU utilisation and its ceiling",
                "Near the ceiling, the limits hide demand from the autoscaler. A gap means that the "
                "utilisation is unknown.",
                [Line("utilisation", UTILISATION), Line("ceiling", CEILING, "orange")],
                RATIO,
                empty="Unknown: a request is missing, or no pod is ready",
            ),
            listing(
                "Containers without a request",
                "While any of these has no CPU request, the autoscaler shows <unknown>. Give each a request.",
                ["pod", "container"],
                [
                    Labels(
                        {"role": "Role"},
                        f"{counted} and on (pod) {WITHOUT_REQUEST}"
                        f" unless on (pod, container) {gauge('container_request_cores', SCOPE)}",
                    )
                ],
                links={"pod": TO_POD},
                width=12,
                height=8,
            ),
        ],
        markers=[limit_changes(SCOPE)],
    )
