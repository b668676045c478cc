"""One workload: its pod, what that used and lost, and what surrounds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from exporter.kube.fields import ObjectName
from exporter.kube.kinds import Kind, WorkloadName, kind_of
from exporter.kube.model import SIDES, Container, Pod, Replica
from exporter.kube.surroundings import Surroundings
from exporter.workload.load import Load
from exporter.workload.policy import Policy

# Whose series describe it. `cadvisor` stands for kube-state-metrics too.
RestsOn = Literal["agents", "cadvisor", "both"]


class Peak(NamedTuple):
    """The step in which the replicas together used most."""

    replicas: int
    usage_cores: Mapping[str, float]  # of one replica, by container


@dataclass(frozen=True)
class Workload:
    name: WorkloadName
    pod: Pod  # it stands for all, with the amounts that were measured
    loads: Mapping[str | None, Load]  # by container; None is the pod as a whole
    replicas: Sequence[Replica]  # those that the source knows to run now
    policy: Policy = field(default_factory=Policy)
    surroundings: Surroundings = field(default_factory=Surroundings)
    peak: Peak | None = None
    rests_on: RestsOn = "agents"
    unseen_pods: int = 0  # that run, and of which its history has no data
    primary: str | None = None  # another workload, with the name that Flagger would give to its copy

    @property
    def kind(self) -> Kind:
        return kind_of(self.name.workload_kind, self.pod.workload_group)

    @property
    def is_daemon_set(self) -> bool:
        return self.name.workload_kind == "DaemonSet"

    @property
    def manifest_name(self) -> ObjectName:
        """Of the object that holds its pod template."""
        manifest, (_, namespace, name, kind) = self.surroundings.manifest, self.name
        holder = manifest and manifest.template_in
        return (
            ObjectName(holder.kind, namespace, holder.name) if holder else ObjectName(kind, namespace, name)
        )

    @property
    def owner(self) -> str | None:
        """What writes its pod template, and would undo a change."""
        if self.pod.static:
            return "The kubelet"
        if self.name.workload_kind == "Pod" and not self.pod.is_bare:
            return f"Pod {self.name.workload}"
        return self.pod.operator

    @cached_property
    def pods(self) -> list[Replica]:
        """Those that a rollout would replace. A source may have measured only some of them."""
        if self.kind.is_job:  # its pods keep their amounts until they end, and then hold nothing
            return []
        around = self.surroundings
        found = [each for each in around.pods or self.replicas if each.state != "terminating"]
        wanted = around.manifest.spec.replicas if around.manifest else None
        if around.pods or wanted is None:
            return found
        return (found + [Replica("", None, self.pod, "pending")] * wanted)[:wanted]

    @property
    def extra_pods(self) -> int:
        """That a rollout starts beside the old ones."""
        manifest = self.surroundings.manifest
        return manifest.extra_pods(len(self.pods)) if manifest and self.pods else 0

    @property
    def later_pods(self) -> int:
        """That do not run now, but that its history shows or its HPA may add."""
        seen = max((load.use.most_replicas for load in self.loads.values() if load.use), default=1)
        most = max((hpa.max_replicas for hpa in self.surroundings.hpas), default=0 if self.pods else seen)
        return max(0, min(max(seen, len(self.pods) + 1), most) - len(self.pods))

    @property
    def is_canary(self) -> bool:
        """Flagger's, whose use says nothing of the primary's. Without its manifest, only names can tell."""
        manifest = self.surroundings.manifest
        return bool(self.primary) and (manifest is None or manifest.is_only_a_template)

    @property
    def is_gone(self) -> bool:
        """Without its manifest, one that is scaled to zero looks like one that was deleted."""
        manifest = self.surroundings.manifest
        if manifest:
            return manifest.is_only_a_template
        return not (self.replicas or self.surroundings.pods or self.name.workload_kind == "CronJob")

    @cached_property
    def changed_since(self) -> set[str | None]:
        """Whose amounts in the cluster are no longer those that were measured."""
        around, today = self.surroundings, self.pod.amounts
        newest = around.pods[-1].pod if around.pods else self.pod
        # In a rollout, an HPA's target may already be the one for the new requests.
        if around.hpas and newest.autoscaler_request_cores != self.pod.autoscaler_request_cores:
            return set(today)
        live = _live(self.pod, around) or (around.manifest and around.manifest.template) or self.pod
        pairs = ((name, now.of(side), side) for name, now in live.amounts.items() for side in SIDES)
        # What a template leaves out, a default may fill in.
        stated = (each for each in pairs if each[0] in today and (around.pods or each[1] is not None))
        return {name for name, cores, side in stated if cores != today[name].of(side)}

    @property
    def sandbox_load(self) -> Load | None:
        """Of a pod whose containers its node does not show, as under gVisor."""
        return self.loads[None] if self.loads.keys() == {None} and None not in self.pod.amounts else None

    def is_tied(self, name: str | None) -> bool:
        """Whether its request must equal its limit. Pod-level amounts alone decide the QoS class."""
        return self.pod.qos == "Guaranteed" and (name is None or None not in self.pod.amounts)

    def may_have_own_cpus(self, name: str | None) -> bool:
        """The static CPU policy gives them to a Guaranteed container with whole cores."""
        limit, load = self.pod.amounts[name].limit_cores, self.loads.get(name)
        is_whole = bool(name and limit and limit % 1 == 0)
        return is_whole and self.is_tied(name) and (load and load.cpus) in (None, limit)

    def mean_usage(self, name: str) -> float:
        return (load.assessment.usage_cores or 0) if (load := self.loads.get(name)) else 0

    def binding(self, name: str | None) -> str | None:
        """Whose limit holds this container back. None is the pod's."""
        load, container = self.loads.get(name), self.pod.container(name)
        is_shared = load and load.assessment.cause == "shared_limit"
        has_only_the_pods = container and not container.limit_cores and self.pod.limit_cores
        return None if is_shared or has_only_the_pods else name

    def load_on(self, name: str | None) -> Load | None:
        """Of one limit. A pod's limit has the neediest of the loads that it holds back."""

        def need(load: Load) -> tuple[bool, float, float]:
            return load.needs_more, load.assessment.recommendation.limit_cores or 0, load.most_stall_ratio

        return max(
            (each for of, each in self.loads.items() if self.binding(of) == name), key=need, default=None
        )


def described(measured: Pod, around: Surroundings) -> Pod:
    """The measured amounts, in the pod as the API server describes it. Series and traces tell much less."""
    manifest, live = around.manifest, _live(measured, around)
    template = manifest and manifest.template
    if not (base := live or template):
        return measured
    known = list(base.containers)
    if not live:  # a template lacks what webhooks add
        known += [each for each in measured.containers if each.name and not base.container(each.name)]

    def container(own: Container) -> Container:
        seen, written = measured.container(own.name), template and template.container(own.name)
        if seen:
            own = replace(own, request_cores=seen.request_cores, limit_cores=seen.limit_cores)
            own = own if live else replace(own, limit_source=seen.limit_source)
        elif own.request_cores is None:  # as the API server fills it in
            own = replace(own, request_cores=own.limit_cores)
        if written and not own.mesh:
            probes = written.liveness_probe, written.startup_probe
            return replace(
                own, written_in=written.listed_in, liveness_probe=probes[0], startup_probe=probes[1]
            )
        return replace(own, written_in=None) if template else own

    pod = replace(
        live or measured, name=measured.name, node=measured.node, containers=tuple(map(container, known))
    )
    if base.request_cores or base.limit_cores:
        reserved = round(measured.reserved_cores - (measured.overhead_cores or 0), 3)
        pod = replace(pod, request_cores=base.request_cores or reserved or None, limit_cores=base.limit_cores)
    if manifest:
        operator, tool, _ = manifest.managers
        pod = replace(pod, operator=operator or pod.operator, deployed_by=tool or pod.deployed_by)
    return pod.resized({})


def _live(measured: Pod, around: Surroundings) -> Pod | None:
    """The same pod, or else the newest that has the same amounts, or else the newest."""

    def likeness(replica: Replica) -> tuple[bool, bool]:
        amounts = replica.pod.amounts
        is_equal = all(amounts.get(each.name, each.amounts) == each.amounts for each in measured.containers)
        return replica.name == measured.name, is_equal

    return max(reversed(around.pods), key=likeness).pod if around.pods else None
