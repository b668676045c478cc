"""The answer of `recommend`: every workload's change, decided together."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from exporter.advice.change import Change
from exporter.advice.decide import decide, restore
from exporter.advice.plan import Basis, Plan
from exporter.advice.review import Verdict, urgency, verdict_on
from exporter.advice.totals import totals
from exporter.errors import UserError
from exporter.history.agents import read_nodes_without_psi
from exporter.history.review import Review
from exporter.history.selection import NodeName
from exporter.history.workloads import Judged, WorkloadReader
from exporter.kube.kinds import WorkloadName
from exporter.kube.surroundings import Node
from exporter.render import unmeasured
from exporter.render.checks import without_a_cluster
from exporter.render.commands import kubectl_command
from exporter.words import span
from exporter.workload.load import is_a_week
from exporter.workload.workload import Workload

_Verdicts = dict[WorkloadName, dict[str | None, Verdict]]


def make_plan(
    reader: WorkloadReader, core_price: float | None, kubeconfig: str | None, advance: Callable[[int], None]
) -> Plan:
    """`kubeconfig` is for the printed commands. `advance` is told of each workload that was read."""
    fleet, cluster = reader.fleet, reader.cluster
    selection = fleet.scope.selection
    if selection.labels.keys() & {"container", "pod"}:
        raise UserError("A plan is about whole workloads", "Take `container` and `pod` out of --selector")
    blind_nodes = read_nodes_without_psi(fleet.scope)
    workloads, verdicts = reviewed(reader, advance, blind_nodes)
    nodes = reader.nodes()
    unchecked = without_a_cluster(
        "Pass --kubeconfig before you apply this: a request changes what an HPA sees."
    )
    basis = Basis(
        reader.policy,
        core_price,
        reader.steps,
        fleet.history_seconds,
        fleet.clusters,
        cluster.context if cluster else None,
        kubectl_command(kubeconfig, cluster.context) if cluster else (),
        dict(cluster.warnings) if cluster else unchecked,
        selection.namespace,
        selection.labels,
        is_partial=fleet.scope.prometheus.is_partial or bool(reader.coverage.unseen_pods),
        sees_waits=not blind_nodes and all(each.rests_on == "agents" for each in workloads),
    )
    plan = plan_for(workloads, verdicts, nodes, basis)
    return plan._replace(
        warnings=[*reader.warnings, *(() if cluster else unchecked), *_caveats(reader, plan.changes)]
    )


def reviewed(
    histories: Iterable[Judged],
    advance: Callable[[int], None] = lambda _: None,
    blind_nodes: Collection[NodeName] = (),
) -> tuple[list[Workload], _Verdicts]:
    """All that a plan keeps of the histories, which are too large to hold."""
    workloads, verdicts = [], _Verdicts()
    for judged in histories:
        workloads.append(judged.workload)
        if found := dict(_verdicts(judged, blind_nodes)):
            verdicts[judged.workload.name] = found
        advance(1)
    return workloads, verdicts


def plan_for(workloads: Sequence[Workload], verdicts: _Verdicts, nodes: Sequence[Node], basis: Basis) -> Plan:
    changes = decide(workloads, nodes)
    earlier = {
        each.name: {
            name: verdict.restored(each.pod.amounts[name], is_tied=each.is_tied(name))
            for name, verdict in harmful.items()
        }
        for each in workloads
        if (harmful := _harmful(verdicts.get(each.name, {})))
    }
    ways_back = restore(workloads, nodes, earlier)
    return Plan(basis, changes, totals(changes, nodes, basis.core_price), verdicts, ways_back, [])


def _harmful(verdicts: Mapping[str | None, Verdict]) -> dict[str | None, Verdict]:
    return {name: each for name, each in verdicts.items() if each.is_harmful}


def _verdicts(judged: Judged, blind_nodes: Collection[NodeName]) -> Iterator[tuple[str | None, Verdict]]:
    workload = judged.workload
    sees_waits = not any((workload.name.cluster, each.node) in blind_nodes for each in workload.replicas)
    for name, limit in judged.limits.items():
        if (
            not limit.review
            or name not in workload.pod.amounts
            or _is_not_its_own(workload, name, limit.review)
        ):
            continue
        reviews = filter(None, ((limit.review, limit.predicted), limit.of_limit))
        found = (verdict_on(*each, workload.policy.target, sees_waits=sees_waits) for each in reviews)
        yield name, min(found, key=lambda each: urgency(each.outcome))


def _is_not_its_own(workload: Workload, name: str | None, review: Review) -> bool:
    """The pod's limit shows in its containers too, and has its own verdict. A VPA's changes are no one's."""
    before, after = review.before.setting, review.after.setting
    is_the_pods = (before.request_cores, before.limit_cores) == (after.request_cores, after.limit_cores)
    is_a_vpas = any(vpa.controls(name or "") for vpa in workload.surroundings.vpas)
    return workload.is_gone or (name is not None and (is_the_pods or is_a_vpas))


def _caveats(reader: WorkloadReader, changes: list[Change]) -> Iterator[str]:
    seconds = reader.fleet.history_seconds
    if reader.policy.expects_a_week and not is_a_week(seconds):
        yield (
            f"Prometheus has only {span(seconds)} of history. The busiest day may not be in it, "
            "so no request or limit falls by more than half."
        )
    yield from unmeasured.agent_would_tell(reader.lacking_an_agent)
    if coarse := sum(load.is_coarse for each in changes for load in each.workload.loads.values()):
        latency = " It cannot be sized for a latency." * (reader.policy.target.latency_seconds is not None)
        yield (
            f"For {coarse:,} of the limits there are no evidence counters, as with older agents or in the "
            f"first minutes of sampling. Such a limit is coarser, has no range and is never lowered.{latency}"
        )
