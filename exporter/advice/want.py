"""Want: the request from use and waiting, and the limit from evidence. It knows nothing of the cluster."""

import math
from typing import NamedTuple

from exporter.advice.change import Action, LimitReason, RequestReason, Skipped, differs, is_far_below
from exporter.kube.model import Side
from exporter.workload.load import FULL, Load, Use
from exporter.workload.policy import Policy
from exporter.workload.workload import Workload

_SMALLEST_REQUEST = 0.01
_FEWEST_STEPS = 3
_SECONDS_TO_SIZE_A_REQUEST = 120  # in a brief window. A node's last minute is too little.
_REQUEST_OVER_USAGE = 1.5  # for a container that waits for a CPU
_KEPT_BEFORE_A_WEEK = 0.5  # of an amount
_SECONDS_TO_LOWER = 60  # of samples, or half of a shorter window
_USUAL_PATIENCE_SECONDS = 30  # of a probe with Kubernetes' defaults


class Want(NamedTuple):
    request_cores: float | None
    request_reason: RequestReason
    limit_cores: float | None
    limit_reason: LimitReason


def want(workload: Workload, name: str | None, *, may_remove: bool = True) -> Want:
    """Of a container, or under None of the pod. `may_remove` is false once something needs its limit."""
    if skipped := _skipped(workload, name):
        return unchanged(workload, name, skipped)
    limit, reason = _limit(workload, name, may_remove=may_remove)
    if not workload.is_tied(name):
        return Want(*_request(workload, name), limit, reason)
    if limit and workload.may_have_own_cpus(name):
        limit = float(math.ceil(limit))
    return Want(limit or workload.pod.amounts[name].request_cores, "follows_limit", limit, reason)


def unchanged(workload: Workload, name: str | None, why: Skipped) -> Want:
    today = workload.pod.amounts[name]
    return Want(today.request_cores, why, today.limit_cores, why)


def request_for(cores: float) -> float:
    """Rounded up to an amount that reads well."""
    return max(_SMALLEST_REQUEST, _rounded_up(cores, 0.005 if cores < 0.1 else 0.01))


def least_request(use: Use) -> float:
    """A percentile over a week and over all pods hides one busy replica, and a new release."""
    return request_for(max(use.settled, use.busiest_replica, use.lately))


def least_before_a_week(load: Load, policy: Policy, side: Side) -> float:
    """The busiest day may be still to come. It counts from the window's highest, so cuts do not add up."""
    if not policy.expects_a_week or (load.use and load.use.has_full_week):
        return 0
    return _rounded_up(_KEPT_BEFORE_A_WEEK * (load.highest.of(side) or 0), 0.005)


def least_limit(workload: Workload, name: str | None) -> float:
    """For its busiest step, and to start before a probe gives up on it."""
    container, load, around = workload.pod.container(name), workload.loads.get(name), workload.surroundings
    if not (container and load and (use := load.use)):
        return 0
    patience = math.inf if around.manifest or around.pods else _USUAL_PATIENCE_SECONDS
    if probe := container.startup_probe or container.liveness_probe:
        patience = probe.patience_seconds
    # A start also waits for its disk and its network, so the CPU gets half of that time.
    to_start = max(use.start_up_peak / FULL, 2 * use.start_up_cpu_seconds / patience)
    return min(_rounded_up(max(use.peak / FULL, to_start), 0.01), container.limit_cores or 0)


def action(workload: Workload, name: str | None) -> Action:
    """What the container's lost time calls for, whether or not the cluster allows it."""
    own, binding = workload.loads[name], workload.binding(name)
    load, today = workload.load_on(binding) or own, workload.pod.amounts.get(binding)
    if own.waits:
        asked = workload.pod.amounts.get(name)
        helps = name and asked and (want(workload, name).request_cores or 0) > (asked.request_cores or 0)
        return "raise_request" if helps else "move"
    if own.assessment.status == "measuring" or (load.is_unmeasured and own.is_losing) or own.is_in_doubt:
        return "measure"
    state, enough, *_ = load.assessment.recommendation
    if load.needs_more and own.is_losing:
        if not (today and today.limit_cores):
            return "raise_container_limits"
        return "remove_limit" if state == "remove" else "raise_limit"
    # A pod's limit never falls, as it also serves containers that were not sampled.
    limit = today.limit_cores if today and binding and own.assessment.status == "calm" else None
    return "could_lower_limit" if limit and enough and enough < limit and differs(limit, enough) else "none"


def _skipped(workload: Workload, name: str | None) -> Skipped | None:
    policy, container, load = workload.policy, workload.pod.container(name), workload.loads.get(name)
    if workload.is_gone or workload.is_canary:
        return "not_running"
    if container and not container.is_long_running and not (policy.is_brief and load and load.needs_more):
        return "init_container"
    use = load and load.use
    # A job runs only now and then, so what counts is how long it has been known.
    seconds = use and (use.span_seconds if workload.kind.is_job else use.covered_seconds)
    is_enough = use and use.steps >= _FEWEST_STEPS and (seconds or 0) >= policy.min_history_seconds
    if not (policy.is_brief or is_enough):
        return "too_little_history"
    return "best_effort" if workload.pod.qos == "BestEffort" else None


def _limit(workload: Workload, name: str | None, *, may_remove: bool) -> tuple[float | None, LimitReason]:
    today, load, policy = workload.pod.amounts[name].limit_cores, workload.load_on(name), workload.policy
    if today is None:
        return None, "no_limit"
    if policy.limits == "keep":
        return today, "policy"
    if policy.limits == "remove" and may_remove:
        return None, "removed"
    if load is None:
        return today, "not_sampled"
    if load.is_of_start_up and not policy.is_brief:
        return today, "start_up"
    state, enough, _, most = load.assessment.recommendation
    if load.is_unmeasured or load.is_in_doubt:
        return today, "unmeasured"
    if state == "insufficient":
        return today, "not_sampled"
    if load.needs_more and enough:
        return enough, "raised_at_least" if state == "at_least" else "raised"
    if load.needs_more:
        # A limit of all its CPUs does the same as none, but a Guaranteed pod would reserve the node.
        in_place = today if workload.is_tied(name) else max(today, load.cpus or 0)
        return None if may_remove else in_place, "no_limit_would_do"
    lowest = _lowest_limit(workload, load, most) if name and most and state == "estimate" else today
    if policy.is_brief or load.use_is_lower_bound:  # the request must not fall with it
        lowest = max(lowest, round((workload.pod.amounts[name].request_cores or 0) + 0.01, 3))
    return (lowest, "lowered") if lowest < today and differs(today, lowest) else (today, "meets_target")


def _lowest_limit(workload: Workload, load: Load, enough: float) -> float:
    """Only stalled containers are sampled, so the samples may be from before the load grew."""
    curve, use = load.curve, load.use
    has_unseen_replicas = len(workload.pods) > max(
        1, sum(bool(each.usage_cores) for each in workload.replicas)
    )
    if not (curve and use) or load.is_losing or (workload.policy.is_brief and has_unseen_replicas):
        return math.inf
    is_covered = curve.usage_cores >= FULL * use.busiest_hour
    if not is_covered or curve.seconds < min(_SECONDS_TO_LOWER, use.span_seconds / 2):
        return math.inf
    # The samples are of all replicas, and one may be much busier than the rest.
    busier = max(1, FULL * max(use.busiest_replica, use.lately) / curve.usage_cores)
    return max(_rounded_up(enough * busier, 0.01), least_before_a_week(load, workload.policy, "limits"))


def _request(workload: Workload, name: str | None) -> tuple[float | None, RequestReason]:
    today, load = workload.pod.amounts[name].request_cores, workload.loads.get(name)
    is_brief = workload.policy.is_brief
    if load is None or not workload.name.namespace:  # outside Kubernetes there are no requests
        return today, "too_little_history"
    use, rates = load.use, load.assessment.rates
    if use and is_brief and use.span_seconds < _SECONDS_TO_SIZE_A_REQUEST:
        use = None
    wanted = request_for(use.settled) if use else 0
    if load.waits and rates:
        # From usage alone: the wait follows the neighbours, and would give another request every minute.
        more = _REQUEST_OVER_USAGE * rates.usage_cores
        wanted = max(
            wanted, min(_rounded_up(more, 0.02 if more < 0.2 else 0.1), (load.cpus or math.inf) - 0.01)
        )
    if not wanted:
        return today, "too_little_history"
    if name and None in workload.pod.amounts and (today is None or wanted > today):
        return today, "pod_level"
    if today and is_far_below(today, wanted):
        around = [load, workload.load_on(None)] if name else workload.loads.values()
        if any(each and each.use_is_lower_bound for each in around):
            return today, "held_back"
        if use is None or is_brief:
            return today, "too_little_history"
        if not is_far_below(today, least_request(use)):
            return today, "close_enough"
        wanted = max(least_request(use), least_before_a_week(load, workload.policy, "requests"))
        return (wanted, "from_use") if is_far_below(today, wanted) else (today, "too_little_history")
    rises = wanted > (today or 0) and differs(today, wanted)
    return (wanted, "from_use") if rises else (today, "close_enough")


def _rounded_up(cores: float, step: float) -> float:
    return round(math.ceil(round(cores / step, 6)) * step, 3)
