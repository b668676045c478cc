"""A whole plan: what it rests on, every workload's change, and what became of earlier changes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from exporter.advice.change import Change
from exporter.advice.review import Verdict
from exporter.advice.totals import PlanTotals
from exporter.history.pooled import Steps
from exporter.kube.kinds import WorkloadName
from exporter.workload.policy import Policy


class Basis(NamedTuple):
    policy: Policy
    core_price: float | None
    steps: Steps
    history_seconds: int
    clusters: Sequence[str]  # as the series name them
    context: str | None  # of the kubeconfig
    kubectl: Sequence[str]  # the command that reaches the cluster, or empty
    unread: Mapping[
        str, str
    ]  # a sentence for what was not read from the cluster, and the kind that it is about
    namespace: str | None = None
    selector: Mapping[str, str] = {}
    is_partial: bool = False  # some pods have no data
    sees_waits: bool = True  # for a free CPU, everywhere


class Plan(NamedTuple):
    basis: Basis
    changes: list[Change]
    totals: PlanTotals
    verdicts: Mapping[WorkloadName, Mapping[str | None, Verdict]]  # and by container
    ways_back: Mapping[WorkloadName, Change]  # for the earlier changes that did harm
    warnings: list[str]
