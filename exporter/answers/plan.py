"""The answer of `recommend`: every workload's change, decided together."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from exporter.advice.change import Change
from exporter.advice.decide import decide
from exporter.advice.totals import PlanTotals, totals
from exporter.errors import UserError
from exporter.history.workloads import WorkloadReader
from exporter.render import unmeasured
from exporter.render.checks import without_a_cluster
from exporter.words import span
from exporter.workload.load import is_a_week


class Plan(NamedTuple):
    changes: list[Change]
    totals: PlanTotals
    warnings: list[str]


def make_plan(reader: WorkloadReader, core_price: float | None, advance: Callable[[int], None]) -> Plan:
    """`advance` is told of each workload that was read."""
    if reader.fleet.scope.selection.labels.keys() & {"container", "pod"}:
        raise UserError("A plan is about whole workloads", "Take `container` and `pod` out of --selector")
    workloads = []
    for judged in reader:
        workloads.append(judged.workload)
        advance(1)
    nodes = reader.nodes()
    changes = decide(workloads, nodes)
    return Plan(changes, totals(changes, nodes, core_price), [*reader.warnings, *_caveats(reader, changes)])


def _caveats(reader: WorkloadReader, changes: list[Change]) -> Iterator[str]:
    if reader.cluster is None:
        yield from without_a_cluster(
            "Pass --kubeconfig before you apply this: a request changes what an HPA sees."
        )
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
            f"For {coarse:,} of the limits, older agents exported only their own advice and no evidence "
            f"counters. Such a limit is coarser, has no range and is never lowered.{latency}"
        )
