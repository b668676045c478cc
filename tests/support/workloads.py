"""Made-up workloads, as a source would build them, for tests of the decision alone."""

from dataclasses import replace

from exporter.advice.decide import decide
from exporter.analysis.assess import Assessment
from exporter.analysis.counters.rates import Rates
from exporter.analysis.model.curve import Curve, Prediction, Recommendation, Target
from exporter.analysis.model.forecast import Forecast
from exporter.kube.autoscalers import Hpa, Vpa
from exporter.kube.kinds import WorkloadName
from exporter.kube.manifests import parse_manifest
from exporter.kube.model import Amounts, Container, Pod, Replica
from exporter.kube.placement import Placement
from exporter.kube.quotas import LimitRange, ResourceQuota
from exporter.kube.surroundings import NextPod, Surroundings
from exporter.workload.load import Load, Use
from exporter.workload.policy import Policy
from exporter.workload.workload import Peak, Workload
from tests.support import objects

DAY = 86_400


def load(uses, limit=None, needs=None, state="estimate", cause=None, sampled=600, **more):
    """A limit under what it `needs` stalls it."""
    if limit and (state == "remove" or (needs or 0) > limit):
        cause = cause or "bursts"
    found, forecast = Recommendation("insufficient"), None
    if needs or state == "remove":
        points = Prediction(0.01, 0.9, 0.9, 0.9), Prediction(1.2 * (needs or 4), 0, 0, 0)
        found = Recommendation(state, needs, needs, needs and round(1.2 * needs, 2))
        forecast = Forecast(Curve(points, sampled, uses, False))
        more = {"lost_seconds": 1000, "cpus": 4} | more
    rates = Rates(DAY, uses, 0.2 if cause not in (None, "contention") else 0, None, None, 1, 0)
    assessment = Assessment(rates, cause, "losing" if cause else "calm", limit, Target(), forecast, found)
    return Load(assessment, **{"use": Use.steady(uses, DAY, 288)} | more)


def sized(uses, request=None, limit=None, name="app", traits=None, **loaded):
    """A container, or without a name the pod itself, with its load. `traits` are the container's."""
    return Container(name, request_cores=request, limit_cores=limit, **traits or {}), load(
        uses, limit, **loaded
    )


def surroundings(objects_around, kind="Deployment", name="web"):
    def parsed(shape, of):
        return tuple(shape.model_validate(each) for each in objects_around if each["kind"] == of)

    return Surroundings(
        is_read=True,
        manifest=parse_manifest(kind, objects.manifest(kind, name, {})),
        placement=Placement(),
        hpas=parsed(Hpa, "HorizontalPodAutoscaler"),
        vpas=parsed(Vpa, "VerticalPodAutoscaler"),
        limit_ranges=parsed(LimitRange, "LimitRange"),
        quotas=parsed(ResourceQuota, "ResourceQuota"),
    )


def pod_of(*containers, name="web", kind="Deployment", qos="Burstable", overhead=None):
    """A container without a name has the pod-level amounts."""
    own = next((each.amounts for each in containers if each.name is None), Amounts())
    named = tuple(each for each in containers if each.name)
    return Pod("shop", f"{name}-0", name, kind, named, qos, overhead_cores=overhead).resized({None: own})


def workload(*parts, around=(), replicas=2, policy=None, **traits):
    """Of steady loads, over a day."""
    pod, loads = pod_of(*(each for each, _ in parts), **traits), {each.name: load for each, load in parts}
    usage = {each.name: loads[each.name].use.peak for each in pod.long_running}
    return Workload(
        WorkloadName("", "shop", pod.workload, pod.workload_kind),
        pod,
        loads,
        [Replica(f"{pod.workload}-{n}", "a", pod, "ready", usage) for n in range(replicas)],
        Policy(**{"min_history_seconds": DAY / 2} | (policy or {})),
        surroundings(around, pod.workload_kind, pod.workload),
        Peak(max(1, replicas), usage),
    )


def together(*workloads, nodes=()):
    """The changes by workload. Each knows of the others' rollouts, as it would from the API server."""
    rolling = [each for each in workloads if each.extra_pods or each.later_pods]
    others = [NextPod(each.name[:1:-1], each.pod, Placement()) for each in rolling]
    knowing = [replace(each, surroundings=replace(each.surroundings, next_pods=others)) for each in workloads]
    return {each.workload.name.workload: each for each in decide(knowing, nodes)}
