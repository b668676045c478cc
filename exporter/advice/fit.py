"""Fit: moves what is wanted as little as it must, for policy, autoscalers, LimitRanges, quotas and nodes."""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from exporter.advice.change import HIGHEST_TARGET, LOWEST_TARGET, Obstacle, differs
from exporter.advice.check import check
from exporter.advice.hpa import request_of
from exporter.advice.room import Room
from exporter.advice.scaling import limit_to_scale_up
from exporter.advice.want import Want, least_limit, unchanged, want
from exporter.kube.model import SIDES, Amounts, PodAmounts, Side
from exporter.workload.workload import Workload

if TYPE_CHECKING:
    from exporter.kube.autoscalers import HpaMetric

Wants = Mapping[str | None, Want]

_SHARES = 1000  # in how many parts an increase is divided, to find the most that fits
_KEEPING_A_LIMIT = ("needs_limit", "default_limit", "mesh_limit", "qos")


class Fit(NamedTuple):
    wanted: PodAmounts
    wants: Wants  # with the reasons that hold in the end
    amounts: PodAmounts  # they have passed the check, or are today's
    obstacles: tuple[Obstacle, ...]  # that were met on the way


def fit(workload: Workload, room: Room) -> Fit:
    today, policy = workload.pod.amounts, workload.policy
    wants = {name: want(workload, name) for name in today}
    wanted = as_wanted(workload, wants)
    if policy.mistake or policy.is_off:
        objection = Obstacle("Annotation", policy.mistake or "", "mistake" if policy.mistake else "off")
        return Fit(wanted, wants, today, (objection,) if policy.mistake or wanted != today else ())

    met = check(workload, wanted, room)
    if refusals := [each for each in met if each.objection in _KEEPING_A_LIMIT]:  # it is sized instead
        keeping = {each.container for each in refusals}
        wants = {name: want(workload, name, may_remove=not keeping & {None, name}) for name in today}
        met = refusals + check(workload, as_wanted(workload, wants), room)
    wants = {name: _permitted(workload, name, each) for name, each in wants.items()}

    amounts, found = _furthest(workload, wants, room)
    met += [each for each in found if each[:3] not in (known[:3] for known in met)]
    if found and amounts == today:  # what speaks against the requests need not cost a container its limit
        limits = {
            name: each._replace(request_cores=today[name].request_cores) for name, each in wants.items()
        }
        amounts, _ = _furthest(workload, limits, room)
    for name, each in amounts.items():
        bound = _Bounds(*policy.request_range(name)).hold(request := each.request_cores or 0)
        if request and bound != request:
            met.append(Obstacle("Annotation", "", "bound_missed", "requests", name, request, bound))
    return Fit(wanted, wants, amounts, tuple(dict.fromkeys(met)))


def as_wanted(workload: Workload, wants: Wants) -> PodAmounts:
    """Only what keeps the pod valid is added."""
    amounts = {
        name: _under_limit(workload, name, each.request_cores, each.limit_cores)
        for name, each in wants.items()
    }
    return _around_containers(workload, amounts)


def _permitted(workload: Workload, name: str | None, wanted: Want) -> Want:
    """Leaves alone what is not ours to set, and what cannot be set safely now."""
    around, container, today = workload.surroundings, workload.pod.container(name), workload.pod.amounts[name]
    if name in workload.changed_since:
        return unchanged(workload, name, "changing")
    if container is None:
        return wanted
    lacks_its_memory = container.mesh == "istio" and container.proxy_memory is None
    if lacks_its_memory or not (container.written_in or container.mesh):
        return unchanged(workload, name, "injected")
    controlled = {side for vpa in around.vpas for side in vpa.controls(container.name)}
    if "limits" in controlled or (controlled and workload.is_tied(name)):
        return unchanged(workload, name, "vpa")
    if controlled:
        wanted = wanted._replace(request_cores=today.request_cores, request_reason="vpa")
        if wanted.limit_reason == "lowered":  # the VPA may raise the request past it
            return wanted._replace(limit_cores=today.limit_cores, limit_reason="meets_target")
    counted = {metric.container for hpa in around.hpas for metric in hpa.cpu_percentages}
    if counted & {None, name} and today.request_cores is None and wanted.request_cores:
        return wanted._replace(request_cores=None, request_reason="hpa_without_request")
    return wanted


def _furthest(workload: Workload, wants: Wants, room: Room) -> tuple[PodAmounts, list[Obstacle]]:
    """The largest share of each increase that passes the check, and what spoke against the whole."""
    shares = dict[Side, float]()
    met = found = check(workload, amounts := _draft(workload, wants, shares), room)
    for side in reversed(SIDES):

        def is_about_it(found: list[Obstacle], side: Side = side) -> bool:
            return any(each.side == side or workload.pod.qos == "Guaranteed" for each in found)

        def is_refused(share: int, side: Side = side) -> bool:
            return is_about_it(
                check(workload, _draft(workload, wants, shares | {side: share / _SHARES}), room)
            )

        if is_about_it(found):
            # A DaemonSet does not fill its smallest node for the sake of its pods on larger ones.
            is_all_or_none = is_about_it([each for each in found if each.objection == "no_room_on_node"])
            most = 0 if is_all_or_none else bisect.bisect(range(1, _SHARES + 1), False, key=is_refused)
            shares[side] = most / _SHARES
            found = check(workload, amounts := _draft(workload, wants, shares), room)
    return workload.pod.amounts if found else amounts, met


def _draft(workload: Workload, wants: Wants, shares: Mapping[Side, float]) -> PodAmounts:
    """`shares` is how much of each increase is taken, by default all."""
    alone = {name: _alone(workload, name, each, shares) for name, each in wants.items()}
    amounts = _around_containers(workload, alone)
    for hpa in workload.surroundings.hpas:
        for metric in hpa.cpu_percentages:
            amounts |= _within_target_range(workload, metric, amounts)
    for name, today in workload.pod.amounts.items():
        if workload.may_have_own_cpus(name) and (limit := amounts[name].limit_cores) and today.limit_cores:
            whole = today.limit_cores + math.trunc(limit - today.limit_cores)
            amounts[name] = Amounts(whole, whole)
    return amounts


class _Bounds(NamedTuple):
    least: float = 0
    most: float = math.inf

    def hold(self, cores: float) -> float:
        return min(max(cores, self.least), self.most)


def _alone(workload: Workload, name: str | None, wanted: Want, shares: Mapping[Side, float]) -> Amounts:
    """Before the pod's own amounts and the HPAs' targets have their say."""
    today, around, is_tied = workload.pod.amounts[name], workload.surroundings, workload.is_tied(name)
    rules = around.container_rules if name else ()
    allowed = _Bounds(
        max((rule.min_cores or 0 for rule in rules), default=0),
        min((rule.max_cores or math.inf for rule in rules), default=math.inf),
    )
    least = [least_limit(workload, name), *(limit_to_scale_up(workload, hpa, name) for hpa in around.hpas)]
    is_ours = wanted.request_reason in ("from_use", "close_enough", "held_back", "follows_limit")
    chosen = _Bounds(*workload.policy.request_range(name)) if is_ours else _Bounds()
    if is_tied:  # a bound on the request must not cut the limit
        is_kept = workload.policy.limits == "keep"
        chosen = _Bounds() if is_kept else chosen._replace(most=max(chosen.most, today.limit_cores or 0))

    limit, share = wanted.limit_cores, shares.get("limits", 1)
    if limit and limit <= chosen.least and not is_tied and workload.policy.limits != "keep":
        limit = round(chosen.least + 0.01, 3)
    for_limit = _Bounds(max(allowed.least, *least), allowed.most)
    limit = _toward(today.limit_cores, limit, share, chosen if is_tied else _Bounds(), for_limit)
    request = _toward(today.request_cores, wanted.request_cores, shares.get("requests", 1), chosen, allowed)
    if request and limit and Amounts(request, limit) != today and wanted.request_reason != "vpa":
        request = max(request, math.ceil(round(limit / _ratio(workload, name) * 1000, 6)) / 1000)
    return _under_limit(workload, name, request, limit)


def _toward(
    today: float | None, wanted: float | None, share: float, chosen: _Bounds, allowed: _Bounds
) -> float | None:
    """What the user has `chosen` can start a change. What is `allowed` can only shorten one."""
    if wanted is None:
        return None
    start, goal = today or 0, chosen.hold(wanted)
    cores = goal
    if goal > start and share < 1:
        cores = max(start, math.floor(round((start + share * (goal - start)) * 100, 6)) / 100)
    cores = allowed.hold(cores)
    is_turned = (cores - start) * (goal - start) <= 0  # by a LimitRange that is newer than the pods
    is_asked_for = cores == wanted or (cores == goal and chosen.hold(start) != start)
    return cores if not is_turned and (is_asked_for or differs(today, cores)) else today


def _under_limit(workload: Workload, name: str | None, request: float | None, limit: float | None) -> Amounts:
    """Keeps the QoS class wherever a limit stays."""
    today = workload.pod.amounts[name]
    if not (request and limit) or Amounts(request, limit) == today:
        return Amounts(request, limit)
    if workload.is_tied(name):
        return Amounts(limit, limit)
    below = round(limit - 0.001, 3)  # equal amounts could make the pod Guaranteed
    if request > below and limit == today.limit_cores and not differs(today.request_cores, below):
        return today
    return Amounts(min(request, below), limit)


def _ratio(workload: Workload, name: str | None) -> float:
    rules = workload.surroundings.container_rules if name else ()
    return min((rule.max_ratio or math.inf for rule in rules), default=math.inf)


def _around_containers(workload: Workload, amounts: dict[str | None, Amounts]) -> dict[str | None, Amounts]:
    """A pod's amounts must hold its containers', and one container must not grow into another's share."""
    if None not in amounts:
        return amounts
    today, request, limit = workload.pod.amounts, amounts[None].request_cores, amounts[None].limit_cores
    rises = ((amounts[name].limit_cores or 0) - (today[name].limit_cores or 0) for name in today if name)
    growth = sum(max(0, each) for each in rises)
    if limit:
        limit = max(limit, round((today[None].limit_cores or 0) + growth, 3))
    if request and request != today[None].request_cores:
        request = max(request, workload.pod.resized(amounts | {None: Amounts()}).total("requests"))
        request = request if differs(today[None].request_cores, request) else today[None].request_cores
    return amounts | {None: _under_limit(workload, None, request, limit)}


def _within_target_range(workload: Workload, metric: HpaMetric, amounts: PodAmounts) -> PodAmounts:
    """Shortens the moves that would take the metric's target out of its range, the smallest first."""
    today, old = workload.pod.amounts, request_of(workload.pod, metric)
    if not old:  # the HPA does not work at all
        return {}
    names = [each.name for each in workload.pod.long_running if metric.container in (None, each.name)]
    counted = [None] if None in today and not metric.container else names
    moves = {name: (amounts[name].request_cores or 0) - (today[name].request_cores or 0) for name in counted}
    total, point = round(sum(moves.values()), 3), old * metric.target
    excess = total and total - _Bounds(point / HIGHEST_TARGET - old, point / LOWEST_TARGET - old).hold(total)
    shortened = {}
    for name, move in sorted(moves.items(), key=lambda each: abs(each[1])):
        if move * round(excess, 6) > 0:
            start = today[name].request_cores or 0
            request = round(start + math.trunc(round((move - excess) * 1000, 3)) / 1000, 3)
            request = request if abs(excess) < abs(move) and differs(start, request) else start
            excess = math.copysign(max(0, abs(excess) - abs(start + move - request)), excess)
            shortened[name] = Amounts(
                request, _limit_beside(workload, name, request, amounts[name].limit_cores)
            )
    return shortened


def _limit_beside(workload: Workload, name: str | None, request: float, limit: float | None) -> float | None:
    """The limit that goes with a request which an HPA has held back."""
    today, most = workload.pod.amounts[name].limit_cores, request * _ratio(workload, name)
    if workload.is_tied(name):
        return request
    if limit and limit > most:
        limit = math.floor(round(most * 1000, 6)) / 1000
        return limit if differs(today, limit) else today
    return today if limit and limit <= request else limit
