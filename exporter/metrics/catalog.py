"""Every metric: its name, its type, its meaning, and where its value comes from. None gives no series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from exporter import __version__
from exporter.agent.pool import STALL_BUCKETS, Sampled
from exporter.agent.snapshot import Row, Snapshot
from exporter.analysis.assess import Assessment
from exporter.analysis.counters.start_up import StartUp
from exporter.analysis.model import sums
from exporter.analysis.model.curve import Target
from exporter.kube.model import Pod

PREFIX = "throttlescope_"
LIMIT_FACTORS = (1, 1.5, 2, 4)


class Series(NamedTuple):
    """A value with labels beyond those of its owner."""

    labels: dict[str, str]
    value: float = 1
    suffix: str = ""


class Health(NamedTuple):
    """The agent itself, which has figures even while its snapshot is missing or stale."""

    snapshot: Snapshot | None
    errors: dict[str, int]
    sampler_cpu_seconds: float
    target: Target


class Troubled(NamedTuple):
    """A container with a cause, a start-up or restarts. It need not be running."""

    row: Row
    advice: Assessment | None  # while a limit is the cause and there are samples

    @classmethod
    def of(cls, row: Row) -> Self:
        assessment = row.assess() if row.cause else None
        return cls(row, assessment if assessment and assessment.advises_on_a_stall else None)


Owner = Literal["container", "troubled", "pod", "pod_cgroup", "shared_limit", "cgroup", "node", "agent"]
Type = Literal["counter", "gauge", "histogram"]
Value = Callable[[Any], float | list[Series] | None]


@dataclass(frozen=True)
class Metric:
    owner: Owner
    name: str  # without the prefix
    type: Type
    help: str
    value: Value


def _table(owner: Owner, prefix: str, *entries: tuple[str, Type, str, Callable[[Any], Any]]) -> list[Metric]:
    return [Metric(owner, prefix + name, type, help, value) for name, type, help, value in entries]


def _container_info(row: Row) -> list[Series]:
    container = row.identity.container
    assert container
    sources = {"limit_source": container.limit_source, "request_source": container.request_source}
    return [Series({"role": container.role, **sources})]


def _advised(value: Callable[[Assessment], Any], *, of_own_limit: bool = False) -> Callable[[Troubled], Any]:
    """A shared limit's figures are exported once, for the pod."""
    return lambda t: (
        value(t.advice) if t.advice and not (of_own_limit and t.row.cause == "shared_limit") else None
    )


def _curve(advice: Assessment) -> list[Series] | None:
    if advice.limit_cores is None or advice.recommendation.state == "insufficient":
        return None
    predicted = {factor: advice.predicted(factor * advice.limit_cores) for factor in LIMIT_FACTORS}
    return [Series({"limit_factor": str(f)}, point.stall_ratio) for f, point in predicted.items() if point]


def _added_latency(advice: Assessment) -> list[Series] | None:
    if advice.recommendation.state not in ("estimate", "remove"):
        return None
    limits = {"today": advice.limit_cores, "recommended": advice.recommendation.limit_cores}
    return [
        Series({"at": name}, point.added_latency_p99_seconds)
        for name, limit in limits.items()
        if (point := advice.predicted(limit)) and point.added_latency_p99_seconds is not None
    ]


def _of_start_up(value: Callable[[StartUp], float]) -> Callable[[Troubled], float | None]:
    return lambda t: value(s) if (s := t.row.start_up) and s.phase == "finished" else None


def _stall_histogram(sampled: Sampled) -> list[Series]:
    buckets = zip((*map(str, STALL_BUCKETS), "+Inf"), (*sampled.stalls_up_to, sampled.stalls), strict=True)
    return [
        *(Series({"le": bound}, count, "_bucket") for bound, count in buckets),
        Series({}, sampled.stalls, "_count"),
        Series({}, sampled.stalled_seconds, "_sum"),
    ]


def _evidence(name: str) -> Callable[[Row], list[Series] | None]:
    def series(row: Row) -> list[Series] | None:
        if row.evidence is None:
            return None
        return [
            Series({"cores": cores} if cores else {}, value) for cores, value in row.evidence.series(name)
        ]

    return series


def label_name(kubernetes_label: str) -> str:
    return "label_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in kubernetes_label)


def _pod_info(pod: Pod) -> list[Series]:
    labels = {label_name(name): value for name, value in pod.labels.items()}
    return [Series({"uid": pod.uid, "qos": pod.qos, "alerts": "on" if pod.alerts else "off", **labels})]


def _node_info(snapshot: Snapshot) -> list[Series]:
    node = snapshot.node
    offers = {"psi": str(node.psi).lower(), "stat_local": str(node.stat_local).lower()}
    return [Series({"cgroup_version": str(node.cgroup_version), "kernel": node.kernel, **offers})]


# fmt: off
def _of_any_cgroup(owner: Owner, prefix: str) -> Iterable[Metric]:
    return _table(
        owner, prefix,
        ("usage_seconds_total", "counter", "CPU time used.",
            lambda r: r.counters and r.counters.usage_seconds),
        ("periods_total", "counter", "Number of periods in which the cgroup used its own quota.",
            lambda r: r.own_throttling and r.own_throttling.periods),
        ("throttled_periods_total", "counter", "Number of periods in which the cgroup's quota ran out.",
            lambda r: r.own_throttling and r.own_throttling.throttled_periods),
        ("throttled_seconds_total", "counter", "Time throttled by the cgroup's quota, summed over CPUs.",
            lambda r: r.own_throttling and r.own_throttling.throttled_seconds),
        ("stalled_seconds_total", "counter",
            "Estimated time stalled by the CPU limit of the cgroup or an ancestor.",
            lambda r: r.stalled_seconds),
        ("quota_cores", "gauge", "Smallest CPU quota of the cgroup and its ancestors.",
            lambda r: r.quota and r.quota.cores),
    )


def _of_any_limit(owner: Owner, prefix: str) -> Iterable[Metric]:
    return [Metric(owner, prefix + name, "counter", help, _evidence(name)) for name, help in (
        (sums.SAMPLED, "Time sampled for the evidence counters. Start-up is left out."),
        (sums.USAGE, "CPU time used during the sampled time."),
        (sums.SATURATED, "Sampled time in which the backlog of work never cleared."),
        (sums.DEMAND, "Sampled time in which the work wanted the number of cores in the cores label."),
        (sums.LATENCY, "Weight of the cores label's value in the curve of added p99 latency."),
        (sums.MEAN, "Weight that converts the curve of added p99 latency to added mean latency."),
    )]


_LATENCY_HELP = "Latency that today's or the recommended limit adds at p99. Inferred from CPU demand."

METRICS = (
    *_of_any_cgroup("container", "container_"),
    *_table(
        "container", "container_",
        ("info", "gauge", "Role of the container, and the sources of its limit and request.",
            _container_info),
        ("pressure_seconds_total", "counter",
            "Time for which some of the container's threads waited for a CPU (PSI).",
            lambda r: r.pressure_seconds),
        ("request_cores", "gauge", "CPU request of the container, as applied.",
            lambda r: r.identity.container.request_cores),
        ("limit_cores", "gauge", "CPU limit of the container, as applied.",
            lambda r: r.identity.container.limit_cores),
        ("period_seconds", "gauge", "CFS period of the container's smallest quota.",
            lambda r: r.quota and r.quota.period_usec / 1e6),
        ("burst_allowance_seconds", "gauge", "Unused quota that the container may save for a burst.",
            lambda r: r.bursts and r.bursts.allowance_seconds),
        ("burst_periods_total", "counter", "Number of periods in which the container used saved quota.",
            lambda r: r.bursts and r.bursts.periods),
        ("burst_seconds_total", "counter", "Saved quota that the container used.",
            lambda r: r.bursts and r.bursts.seconds),
        ("threads", "gauge", "Number of threads in the container.", lambda r: r.threads),
        ("cpus", "gauge", "Number of CPUs that the container may run on.", lambda r: r.cpus),
    ),
    *_table(
        "troubled", "container_",
        ("cause", "gauge", "Why the container is losing time.",
            lambda t: t.row.cause and [Series({"cause": t.row.cause})]),
        ("recommendation_info", "gauge", "State of the recommendation, which says how far to trust it.",
            _advised(lambda a: [Series({"state": a.recommendation.state})])),
        ("recommended_limit_cores", "gauge", "Smallest CPU limit that is predicted to meet the target.",
            _advised(lambda a: a.recommendation.limit_cores, of_own_limit=True)),
        ("added_latency_p99_seconds", "gauge", _LATENCY_HELP, _advised(_added_latency, of_own_limit=True)),
        ("predicted_stall_ratio", "gauge", "Predicted share of time stalled at a multiple of today's limit.",
            _advised(_curve)),
        ("stall_duration_seconds", "histogram", "Lengths of single stalls, from sampled time only.",
            lambda t: t.row.cause and t.row.sampled and _stall_histogram(t.row.sampled)),
        ("sampled_seconds_total", "counter", "Time for which the container has been sampled.",
            lambda t: t.row.cause and t.row.sampled and t.row.sampled.seconds),
        ("starting", "gauge", "1 while the container is in its start-up.",
            lambda t: 1 if t.row.running and t.row.start_up and t.row.start_up.phase != "finished" else None),
        ("startup_seconds", "gauge", "How long the container's start-up took, if a limit stalled it.",
            _of_start_up(lambda s: s.seconds)),
        ("startup_stalled_seconds", "gauge", "Time for which the container was stalled during its start-up.",
            _of_start_up(lambda s: s.stalled_seconds)),
        ("restarts_total", "counter", "Number of restarts of the container. Absent until the first.",
            lambda t: t.row.identity.container.restarts or None),
    ),
    *_of_any_limit("container", "container_"),
    *_of_any_cgroup("pod_cgroup", "pod_"),
    *_of_any_limit("pod_cgroup", "pod_"),
    *_table(
        "pod", "pod_",
        ("info", "gauge", "Uid, QoS class, alert opt-out and exported labels of the pod.", _pod_info),
        ("ready", "gauge", "1 while the pod is ready and not terminating, else 0.", lambda p: p.ready),
        ("reserved_cores", "gauge", "CPU that the scheduler reserves for the pod.",
            lambda p: p.reserved_cores),
        ("overhead_cores", "gauge", "CPU overhead of the pod's runtime class.", lambda p: p.overhead_cores),
        ("autoscaler_request_cores", "gauge", "CPU request that an HPA divides the pod's usage by.",
            lambda p: p.autoscaler_request_cores),
    ),
    *_table(
        "shared_limit", "pod_",
        ("recommended_limit_cores", "gauge", "Smallest pod-level limit that is predicted to meet the target.",
            _advised(lambda a: a.recommendation.limit_cores)),
        ("added_latency_p99_seconds", "gauge", _LATENCY_HELP, _advised(_added_latency)),
    ),
    *_of_any_cgroup("cgroup", "cgroup_"),
    *_table(
        "node", "node_",
        ("info", "gauge", "Cgroup version, kernel version and kernel features of the node.", _node_info),
        ("cpus", "gauge", "Number of CPUs of the node.", lambda s: s.node.cpus),
        ("allocatable_cores", "gauge", "CPU that the scheduler may give to pods.",
            lambda s: s.allocatable_cores),
        ("reserved_cores", "gauge", "CPU that the node's pods reserve.", lambda s: s.reserved_cores),
        ("limit_cores", "gauge", "Sum of the CPU limits of the node's pods.", lambda s: s.limit_cores),
        ("busy_seconds_total", "counter", "CPU time used on the node.",
            lambda s: s.node.cpu_times and s.node.cpu_times.busy_seconds),
        ("steal_seconds_total", "counter", "CPU time that the hypervisor withheld from the node.",
            lambda s: s.node.cpu_times and s.node.cpu_times.steal_seconds),
    ),
    Metric("agent", "build_info", "gauge", "Version of the agent.",
        lambda _: [Series({"version": __version__})]),
    *_table(
        "agent", "agent_",
        ("last_reading_timestamp_seconds", "gauge", "Time of the agent's last reading of the cgroups.",
            lambda h: h.snapshot and h.snapshot.taken_at),
        ("reading_duration_seconds", "gauge", "Duration of the agent's last reading of the cgroups.",
            lambda h: h.snapshot and h.snapshot.duration_seconds),
        ("errors_total", "counter", "Number of errors that the agent worked around.",
            lambda h: [Series({"source": source}, count) for source, count in h.errors.items()]),
        ("pod_cgroups", "gauge", "Number of pods found among the cgroups.",
            lambda h: h.snapshot and h.snapshot.pod_cgroups),
        ("api_pods", "gauge", "Number of running pods that the API lists on the node.",
            lambda h: h.snapshot and h.snapshot.running_pods),
        ("api_synced", "gauge", "1 while the agent's watch of the pods is live, else 0.",
            lambda h: h.snapshot and h.snapshot.inventory and h.snapshot.inventory.synced),
        ("sampler_cpu_seconds_total", "counter", "CPU time spent on sampling and its analysis.",
            lambda h: h.sampler_cpu_seconds),
        ("target_delay_ratio", "gauge", "Delay ratio that recommended limits stay under.",
            lambda h: h.target.delay_ratio),
        ("target_latency_seconds", "gauge",
            "Added p99 latency that recommended limits stay under, if it is set.",
            lambda h: h.target.latency_seconds),
    ),
)
# fmt: on
