"""Rolls changes out through the real controllers, and tells a stuck rollout from a slow one by its state."""

import time
from collections import Counter

from tests.support.oracle.live import PATIENCE_SECONDS, changed_class, unschedulable

# A refusal may rest on a pod that has gone since, or on one that is just being created.
_CONFIRMATIONS = 2


def roll_out(live, workloads):
    """Patches them all at once. Returns what failed, once each has completed or none can go on."""
    failures = list(filter(None, map(live.patch, workloads)))
    running = [each for each in workloads if each.replicas]
    failures = failures or _await_rollouts(live, running)
    classes = (changed_class(each, pod) for each in running for pod in live.pods(each))
    return failures + list(dict.fromkeys(filter(None, classes)))


def _await_rollouts(live, workloads):
    standstills, deadline = Counter(), time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        pods = live.pods()
        own = {each.name: [pod for pod in pods if pod.app == each.name] for each in workloads}
        unfinished = [each for each in workloads if not _is_complete(live, each, own[each.name])]
        if not unfinished:
            return []
        # As long as one moves, it may free what the others lack.
        if all(_waits_for_a_new_pod(live, each, own[each.name]) for each in unfinished):
            failures = [_obstacle(live, each, own[each.name]) for each in unfinished]
            if all(failures) and live.pods() == pods:
                scheduled = frozenset(pod.uid for pod in pods if pod.node)
                standstills[scheduled] += 1
                if standstills[scheduled] > _CONFIRMATIONS:
                    return failures
                _ask_again(live, pods)
        _await_change(live, pods)
    raise AssertionError(f"rollouts neither complete nor fail: {own}")


def _is_complete(live, workload, pods):
    revision = live.revisions[workload.name]
    are_new = all(pod.revision == revision and pod.is_ready and not pod.is_terminating for pod in pods)
    return are_new and len(pods) == workload.replicas


def _waits_for_a_new_pod(live, workload, pods):
    """Whether no pod is starting or ending, and the strategy lets no more old ones go."""
    if any(pod.is_terminating or not (pod.is_ready or pod.why_unschedulable) for pod in pods):
        return False
    has_old = any(pod.revision != live.revisions[workload.name] for pod in pods)
    ready = sum(pod.is_ready for pod in pods)
    return not has_old or ready <= workload.replicas - workload.strategy.unavailable


def _obstacle(live, workload, pods):
    """A controller that was refused backs off, so the API server is asked directly."""
    pending = next((pod for pod in pods if pod.why_unschedulable), None)
    return unschedulable(pending, workload) if pending else live.refusal(workload)


def _ask_again(live, pods):
    """A pending pod does not show when the scheduler last tried. Its replacement gets a fresh verdict."""
    for pod in pods:
        if pod.why_unschedulable and pod in live.pods():
            live.delete_pod(pod)
    live.recount_quotas()


def _await_change(live, pods):
    """Or a second, as a quota's count can change while the pods do not."""
    for _ in range(5):
        time.sleep(0.2)
        if live.pods() != pods:
            return
