"""A workload's last hour: its stall, and the restarts, rollouts and changes of limit in it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from exporter.history.prometheus import Matrix, Prometheus
from exporter.history.selection import Selection, matcher
from exporter.kube.kinds import WorkloadName, kind_of
from exporter.workload.facts import Event, Timeline

STEP_SECONDS, STEPS = 60, 60


def read_timeline(
    prometheus: Prometheus, selection: Selection, name: WorkloadName, container: str | None, *, shared: bool
) -> Timeline:
    """With `shared`, the limit that counts is the pod's."""
    start = prometheus.at - (STEPS - 1) * STEP_SECONDS

    def over_time(expression: str) -> Matrix:
        return prometheus.query_range(expression, start, prometheus.at, STEP_SECONDS)

    def of_pods(metric: str, *more: str) -> str:
        workload = matcher("workload", name.workload), matcher("workload_kind", name.workload_kind)
        return selection.series(metric, *workload, *more)

    def own(metric: str) -> str:
        return (
            of_pods(f"container_{metric}", matcher("container", container))
            if container
            else of_pods(f"pod_{metric}")
        )

    stalled, used, counted = map(own, ("stalled_seconds_total", "usage_seconds_total", "restarts_total"))
    ratios: list[float | None] = [None] * STEPS
    # The longer window stands in where scrapes are a minute or more apart.
    # For a window without a scrape, VictoriaMetrics gives a rate of 0.
    recent = f"rate({stalled}[75s]) and count_over_time({stalled}[75s])"
    for _, points in over_time(f"max({recent} or rate({stalled}[150s]))"):
        for at, ratio in points:
            ratios[min(STEPS - 1, max(0, round((at - start) / STEP_SECONDS)))] = round(min(1.0, ratio), 4)

    limit = of_pods("pod_quota_cores") if shared else own("quota_cores")
    pods = over_time(f"max by (pod, uid) ({of_pods('pod_info')})")
    # The first release counted no restarts, but a restart also sets the container's usage back.
    restarts = f"max by (pod) ({used} < {used} offset 1m or {counted} > {counted} offset 1m)"
    events = [
        *_limits(over_time(f"max by (pod) ({limit}) or 0 * max by (pod) ({used})")),
        *_rollouts(pods, name.workload_kind, prometheus.at),
        *_restarts(over_time(restarts), pods),
    ]
    events.sort(key=lambda each: each.timestamp_seconds)
    return Timeline(round(start, 3), STEP_SECONDS, ratios, events)


def _limits(by_pod: Matrix) -> Iterator[Event]:
    """A change counts when its value first appears, however many replicas follow."""
    by_step: dict[float, dict[float, str]] = defaultdict(dict)
    for labels, points in by_pod:
        for at, cores in points:
            by_step[at].setdefault(cores, labels.get("pod", ""))
    newest = None
    for (_, before), (at, now) in pairwise(sorted(by_step.items())):
        for cores in sorted(now.keys() - before.keys()):
            old = newest if newest in before else min(before)
            yield Event(at, "limit", now[cores], round(old or 0, 3) or None, round(cores, 3) or None)
            newest = cores


def _rollouts(pods: Matrix, kind: str, end: float) -> Iterator[Event]:
    lives = sorted((points[0].at, points[-1].at, labels.get("pod", "")) for labels, points in pods if points)
    if not lives:
        return
    if kind_of(kind).hashes_names:
        first, last_seen = lives[0][0], dict[str, float]()  # by template
        for born, until, name in lives:
            template = name.rpartition("-")[0]
            # One that comes back after another has taken over is a rollback.
            is_back = last_seen.get(template, born) < min(born, max(last_seen.values(), default=0)) - 300
            if born > first and (template not in last_seen or is_back):
                yield Event(born, "rollout", name)
            last_seen[template] = max(until, last_seen.get(template, 0))
    elif kind in ("StatefulSet", "DaemonSet"):  # their pods' names do not show the template
        originals = [until for born, until, _ in lives if born == lives[0][0]]
        successors = [
            (born, name) for born, _, name in lives if born > max(lives[0][0], min(originals) - 300)
        ]
        if successors and max(originals) < end - 1:
            yield Event(successors[0][0], "rollout", successors[0][1])


def _restarts(resets: Matrix, pods: Matrix) -> Iterator[Event]:
    """A new pod of a StatefulSet has the old one's name, and is no restart."""
    births = {(labels.get("pod"), points[0].at) for labels, points in pods if points}
    for labels, points in resets:
        name = labels.get("pod", "")
        yield from (Event(at, "restart", name) for at, _ in points if (name, at) not in births)


def last_seen(prometheus: Prometheus, selection: Selection) -> float | None:
    """When such a pod last ran, within a day."""
    selector = selection.series("container_usage_seconds_total")
    found = prometheus.query_range(f"max(timestamp({selector}))", prometheus.at - 86_400, prometheus.at, 60)
    return max((point.value for _, points in found for point in points), default=None)
