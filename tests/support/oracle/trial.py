"""Applies one cluster's plan as a user would, and then one change that the plan held back."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from tests.support.oracle.live import Failure
from tests.support.oracle.planned import is_held_back, moved_sides, parts_of
from tests.support.oracle.rollouts import roll_out

# What the API server and the scheduler can confirm.
TESTABLE_HOLDS = {"LimitRange", "ResourceQuota", "Node"}
CROWDS_OUT = "takes the room of another"


class Counterfactual(NamedTuple):
    """What became of the amounts that a workload wanted."""

    planned: dict
    failure: Failure | None


@dataclass
class Verdict:
    seed: int
    plan: list[dict]  # its workloads in the JSON of `recommend`
    harms: list[Failure] = field(default_factory=list)
    cannot_roll_again: list[Failure] = field(default_factory=list)  # Deployments that could before
    counterfactual: Counterfactual | None = None


def try_plan(live, plan, *, all_at_once):
    assert {each["workload"] for each in plan} == set(live.workloads), "the plan lacks a workload"
    verdict, lacked_room = Verdict(live.cluster.seed, plan), _lacking_room(live)
    for wave in _waves(plan, all_at_once):
        failures = roll_out(live, [_resized(live, each, "recommended") for each in wave])
        verdict.harms = [_beside_today(each, lacked_room) for each in failures]
        if verdict.harms:
            return verdict
    lacks_room = _lacking_room(live)
    for name, failure in lacks_room.items():
        if name not in lacked_room:
            is_next_run = live.workloads[name].kind == "CronJob"
            (verdict.harms if is_next_run else verdict.cannot_roll_again).append(failure)
    if not verdict.harms and (held := _held_back(live, plan, lacks_room)):
        verdict.counterfactual = Counterfactual(held, _try_wanted(live, held, lacks_room))
    return verdict


def _waves(plan, all_at_once):
    changed = [each for each in plan if each["changed"]]
    falling = [each for each in changed if each["recommended_reserved_cores"] < each["reserved_cores"]]
    return [changed] if all_at_once else [falling, [each for each in changed if each not in falling]]


def _resized(live, planned, which):
    """A changed container states what a LimitRange gave it, as a limit alone would become its request."""
    workload = next(each for each in live.cluster.workloads if each.name == planned["workload"])
    moved = {part["container"]: sides for part in parts_of(planned) if (sides := moved_sides(part, which))}
    assert moved.keys() <= {part.name for part in workload.parts}, f"{workload.name} has no such part"

    def resized(part):
        if part is None or part.name not in moved:
            return part
        return replace(part, is_defaulted=False, **moved[part.name])

    containers = tuple(map(resized, workload.containers))
    return replace(workload, containers=containers, pod_level=resized(workload.pod_level))


def _lacking_room(live):
    """By workload, why its next run or rollout could not begin now. Each is tried alone."""
    tried = {
        name: live.try_spare_pod(each) for name, each in live.workloads.items() if each.needs_a_spare_pod
    }
    return {name: failure for name, failure in tried.items() if failure}


def _beside_today(failure, lacked_room):
    remark = " (a restart of today's pods would be stuck too)" if failure.workload in lacked_room else ""
    return failure._replace(detail=failure.detail + remark)


def _held_back(live, plan, lacks_room):
    """Only one, as a failure leaves the cluster unfit for another. The withheld go first."""

    def can_tell(name):
        return live.workloads[name].kind != "CronJob" or name not in lacks_room

    held = [each for each in plan if TESTABLE_HOLDS & set(each["held_by"]) and is_held_back(each)]
    held = sorted((each for each in held if can_tell(each["workload"])), key=lambda each: each["workload"])
    Random(live.cluster.seed).shuffle(held)
    return max(held, key=lambda each: each["withheld"], default=None)


def _try_wanted(live, planned, lacked_room):
    workload = _resized(live, planned, "wanted")
    if failures := roll_out(live, [workload]):
        return failures[0]
    lost = {name: failure for name, failure in _lacking_room(live).items() if name not in lacked_room}
    own = lost.pop(workload.name, None)
    if own and workload.kind == "CronJob":
        return own
    return next((Failure(workload.name, CROWDS_OUT, str(each)) for each in lost.values()), None)
