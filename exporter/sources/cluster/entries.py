"""The figures in an agent's answers, as the facts that a decision takes. Any release's will do."""

from collections import defaultdict

from exporter.analysis.assess import Assessment
from exporter.analysis.counters.rates import Rates
from exporter.analysis.counters.start_up import Restarts, StartUp
from exporter.analysis.model.curve import Curve, Prediction, Recommendation, Target
from exporter.analysis.model.forecast import Forecast
from exporter.api.containers import Entry
from exporter.api.explain import Explanation
from exporter.kube.kinds import WorkloadName
from exporter.kube.model import Pod, Replica
from exporter.kube.surroundings import Surroundings
from exporter.sources.cluster.overview import Overview
from exporter.workload.facts import Facts, Names


def facts_of(entry: Entry, pod: Pod, target: Target, cpus: int | None) -> Facts:
    cause, seconds, rates = None if entry.cause == "none" else entry.cause, entry.window_seconds, None
    if seconds and entry.usage_cores is not None and entry.stall_ratio is not None:
        rates = Rates(seconds, entry.usage_cores, entry.stall_ratio, entry.pressure_ratio, None, 1, 0)
    limits = entry.recommended_limit_cores, entry.recommended_low_cores, entry.recommended_high_cores
    whole = entry if isinstance(entry, Explanation) else None
    stops = whole and whole.restarts_after_stalls
    return Facts(
        names=Names(
            entry.target, pod.node, pod.namespace, pod.name, entry.container, pod.workload, pod.workload_kind
        ),
        assessment=Assessment(
            rates,
            cause,
            "losing" if cause else "calm" if rates and entry.status != "measuring" else "measuring",
            entry.binding_limit_cores or entry.quota_cores,
            target,
            _forecast(whole) if whole else None,
            Recommendation(entry.recommendation or "insufficient", *limits),
        ),
        pod=pod,
        container=pod.container(entry.container),
        cpus=cpus,
        running=entry.status != "not_running",
        start_up=StartUp("likely", 0, 0, None, 1) if entry.starting else None,
        restarts=Restarts(stops, 0, entry.stall_ratio or 0, entry.starting) if stops else None,
        is_coarse=True,
    )


def replicas_of(overview: Overview, around: Surroundings, name: WorkloadName) -> list[Replica]:
    """Without usage unless every ready pod was measured, as an HPA sees them all."""
    usage: dict[str | None, dict[str, float | None]] = defaultdict(dict)
    for entry in overview.entries:
        usage[entry.pod][entry.container or ""] = entry.usage_cores
    own = (pod for pod in overview.pods.values() if (pod.workload, pod.workload_kind) == name[2:])
    replicas = around.pods or [
        Replica(pod.name, pod.node, pod, "ready" if pod.ready else "starting") for pod in own
    ]
    if any(each.state == "ready" and each.name not in usage for each in replicas):
        usage.clear()
    return [each._replace(usage_cores=usage[each.name]) for each in replicas]


def _forecast(document: Explanation) -> Forecast | None:
    points = tuple(
        Prediction(
            each.limit_cores,
            each.stall_ratio,
            each.delay_ratio or 0,
            each.highest_stall_ratio or each.stall_ratio,
        )
        for each in document.predictions
        if each.limit_cores and each.stall_ratio is not None
    )
    curve = Curve(
        points, document.sampled_seconds, document.usage_cores or 0, document.recommendation == "at_least"
    )
    return Forecast(curve, shared=document.cause == "shared_limit") if points else None
