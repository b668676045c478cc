"""Every metric: its name, its meaning, and where its value comes from. None gives no series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from exporter import __version__
from exporter.agent.findings import STALL_BUCKETS, Answer, Sampled
from exporter.agent.snapshot import Row, Snapshot
from exporter.kube.model import Pod

PREFIX = "throttlescope_"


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
    target_delay: float


class PodFacts(NamedTuple):
    pod: Pod
    containers: list[Row]


Owner = Literal["container", "pod", "pod_cgroup", "cgroup", "node", "agent"]


@dataclass(frozen=True)
class Metric:
    owner: Owner
    name: str  # without the prefix
    help: str
    value: Callable[[Any], float | list[Series] | None]

    @property
    def type(self) -> str:
        if self.name.endswith("_total"):
            return "counter"
        return "histogram" if self.name.endswith("stall_duration_seconds") else "gauge"


def _of_any_cgroup(owner: Owner, prefix: str) -> Iterable[Metric]:
    for name, help, value in (
        ("usage_seconds_total", "CPU time used.", lambda r: r.counters and r.counters.usage_seconds),
        (
            "periods_total",
            "Periods in which its own quota was drawn on.",
            lambda r: r.own_throttling and r.own_throttling.periods,
        ),
        (
            "throttled_periods_total",
            "Periods in which its own quota ran out.",
            lambda r: r.own_throttling and r.own_throttling.throttled_periods,
        ),
        (
            "throttled_seconds_total",
            "Time throttled by its own quota, summed over CPUs.",
            lambda r: r.own_throttling and r.own_throttling.throttled_seconds,
        ),
        (
            "stalled_seconds_total",
            "Estimated wall-clock time for which its own or an ancestor's quota held it back.",
            lambda r: r.stalled_seconds,
        ),
        (
            "quota_cores",
            "The tightest quota that the kernel enforces on it.",
            lambda r: r.quota and r.quota.cores,
        ),
    ):
        yield Metric(owner, prefix + name, help, value)


def _container_info(row: Row) -> list[Series]:
    container = row.identity.container
    assert container
    sources = {"limit_source": container.limit_source, "request_source": container.request_source}
    return [Series({"role": container.role, **sources})]


def _from_answer(value: Callable[[Answer], Any]) -> Callable[[Row], Any]:
    return lambda row: value(answer) if (answer := row.standing_answer) else None


def _curve(answer: Answer) -> list[Series]:
    return [Series({"limit_factor": str(factor)}, ratio) for factor, ratio in answer.predicted_stall.items()]


def _stall_histogram(sampled: Sampled) -> list[Series]:
    buckets = zip((*map(str, STALL_BUCKETS), "+Inf"), (*sampled.stalls_up_to, sampled.stalls), strict=True)
    return [
        *(Series({"le": bound}, count, "_bucket") for bound, count in buckets),
        Series({}, sampled.stalls, "_count"),
        Series({}, sampled.stalled_seconds, "_sum"),
    ]


def label_name(kubernetes_label: str) -> str:
    return "label_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in kubernetes_label)


def _pod_info(facts: PodFacts) -> list[Series]:
    pod = facts.pod
    labels = {label_name(name): value for name, value in pod.labels.items()}
    return [Series({"uid": pod.uid, "qos": pod.qos, "alerts": "on" if pod.alerts else "off", **labels})]


def _pod_recommendation(facts: PodFacts) -> float | None:
    answers = (row.standing_answer for row in facts.containers)
    return max(filter(None, (a.recommendation.limit_cores for a in answers if a and a.shared)), default=None)


def _node_info(snapshot: Snapshot) -> list[Series]:
    node = snapshot.node
    offers = {"psi": str(node.psi).lower(), "stat_local": str(node.stat_local).lower()}
    return [Series({"cgroup_version": str(node.cgroup_version), "kernel": node.kernel, **offers})]


def _table(owner: Owner, prefix: str, *entries: tuple[str, str, Callable[[Any], Any]]) -> list[Metric]:
    return [Metric(owner, prefix + name, help, value) for name, help, value in entries]


# fmt: off
METRICS = (
    *_of_any_cgroup("container", "container_"),
    *_table(
        "container", "container_",
        ("info", "Its role, and who set its limit and its request.", _container_info),
        ("pressure_seconds_total", "Time for which some of its tasks waited for a CPU (PSI).",
            lambda r: r.pressure_seconds),
        ("request_cores", "Its own request, as applied.", lambda r: r.identity.container.request_cores),
        ("limit_cores", "Its own limit, as applied.", lambda r: r.identity.container.limit_cores),
        ("period_seconds", "The period of its tightest quota.",
            lambda r: r.quota and r.quota.period_usec / 1e6),
        ("burst_allowance_seconds", "Unused quota that it may save up.",
            lambda r: r.bursts and r.bursts.allowance_seconds),
        ("burst_periods_total", "Periods in which it used saved quota.",
            lambda r: r.bursts and r.bursts.periods),
        ("burst_seconds_total", "Saved quota that it used.", lambda r: r.bursts and r.bursts.seconds),
        ("threads", "Its tasks.", lambda r: r.threads),
        ("cpus", "The size of its effective cpuset.", lambda r: r.cpus),
        ("cause", "Why it is losing time.", lambda r: r.cause and [Series({"cause": r.cause})]),
        ("recommendation_info", "How far to trust the recommended limit.",
            _from_answer(lambda a: [Series({"state": a.recommendation.state})])),
        ("recommended_limit_cores", "The smallest limit predicted to keep its delay ratio under the target.",
            _from_answer(lambda a: None if a.shared else a.recommendation.limit_cores)),
        ("predicted_stall_ratio", "Its predicted stall ratio at a multiple of today's quota.",
            _from_answer(_curve)),
        ("stall_duration_seconds", "The lengths of single stalls, from sampled time only.",
            lambda r: r.cause and r.sampled and _stall_histogram(r.sampled)),
        ("sampled_seconds_total", "How long it has been sampled.",
            lambda r: r.cause and r.sampled and r.sampled.seconds),
    ),
    *_of_any_cgroup("pod_cgroup", "pod_"),
    *_table(
        "pod", "pod_",
        ("info", "Its uid, QoS class, alert opt-out and exported labels.", _pod_info),
        ("ready", "1 while it is ready and not terminating, else 0.", lambda f: f.pod.ready),
        ("reserved_cores", "What the scheduler counts for it.", lambda f: f.pod.reserved_cores),
        ("overhead_cores", "Its runtime class's part of what it reserves.", lambda f: f.pod.overhead_cores),
        ("autoscaler_request_cores", "What an HPA divides its usage by.",
            lambda f: f.pod.autoscaler_request_cores),
        ("recommended_limit_cores", "The smallest pod-level limit predicted to meet the target.",
            _pod_recommendation),
    ),
    *_of_any_cgroup("cgroup", "cgroup_"),
    *_table(
        "node", "node_",
        ("info", "Its cgroup version, its kernel and what that offers.", _node_info),
        ("cpus", "Its CPUs.", lambda s: s.node.cpus),
        ("allocatable_cores", "What the scheduler may hand out.", lambda s: s.allocatable_cores),
        ("reserved_cores", "What its pods reserve.", lambda s: s.reserved_cores),
        ("limit_cores", "The sum of its pods' limits.", lambda s: s.limit_cores),
        ("busy_seconds_total", "CPU time used on it.",
            lambda s: s.node.cpu_times and s.node.cpu_times.busy_seconds),
        ("steal_seconds_total", "CPU time that the hypervisor withheld from it.",
            lambda s: s.node.cpu_times and s.node.cpu_times.steal_seconds),
    ),
    Metric("agent", "build_info", "The agent's version.", lambda _: [Series({"version": __version__})]),
    *_table(
        "agent", "agent_",
        ("last_reading_timestamp_seconds", "When it last read the cgroups.",
            lambda h: h.snapshot and h.snapshot.taken_at),
        ("reading_duration_seconds", "How long that reading took.",
            lambda h: h.snapshot and h.snapshot.duration_seconds),
        ("errors_total", "Faults that it has worked around.",
            lambda h: [Series({"source": source}, count) for source, count in h.errors.items()]),
        ("pod_cgroups", "Pods that it finds among the cgroups.",
            lambda h: h.snapshot and h.snapshot.pod_cgroups),
        ("api_pods", "Running pods that the API lists on its node.",
            lambda h: h.snapshot and h.snapshot.running_pods),
        ("api_synced", "1 while its watch of the pods is live, else 0.",
            lambda h: h.snapshot and h.snapshot.inventory and h.snapshot.inventory.synced),
        ("sampler_cpu_seconds_total", "CPU time spent on sampling and its analysis.",
            lambda h: h.sampler_cpu_seconds),
        ("target_delay_ratio", "The delay ratio that its recommendations aim under.",
            lambda h: h.target_delay),
    ),
)
# fmt: on
