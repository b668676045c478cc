"""Follows a workload through a change, and sets what happened beside what was predicted."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace

from exporter.answers.workload import WorkloadQuestion
from exporter.api.containers import Entry, Unanswered
from exporter.api.explain import AtLimit, Explanation, WatchReport, WatchState
from exporter.errors import UserError
from exporter.history.timeline import STEP_SECONDS
from exporter.kube.kinds import KubectlName
from exporter.render.explanation import explanation
from exporter.render.verdict import watch_summary
from exporter.sources.cluster.access import ClusterAccess, wanted_pods
from exporter.sources.cluster.overview import ClusterSource, Overview, Wanted

POLL_SECONDS = 5
CALM_SECONDS = 30  # of figures, before a calm counts
_LADDER_STEP = 1.03
_QUOTA_ROUNDING_CORES = 0.0095  # the systemd driver rounds a quota up to 10m


def watch_workload(
    access: ClusterAccess,
    source: ClusterSource,
    document: Explanation,
    question: WorkloadQuestion,
    seconds: float,
) -> Iterator[WatchReport]:
    """`document` is the answer that was just given."""
    reference = KubectlName((document.workload_kind or "").lower(), document.workload or "")
    namespace, target = document.namespace, question.question.target
    before: Explanation | None = document
    if document.cause == "none":
        earlier = _before_the_last_change(access, document, reference, question)
        before = earlier or (document if document.fix else None)

    if before is document:
        before = _with_nearby_limits(source, document, question)

    def look() -> Overview:
        return source.overview(wanted_pods(access.api, namespace, reference, None), target)

    return Watch(before, document.container, source.settle_seconds).follow(look, seconds)


def _with_nearby_limits(source: ClusterSource, document: Explanation, asked: WorkloadQuestion) -> Explanation:
    """The limit that is applied may come from the alert, or be rounded. Afterwards the samples are gone."""
    if not (limit := document.recommended_limit_cores):
        return document
    nearby = tuple({max(0.01, round(limit * _LADDER_STEP**step, 2)) for step in range(-14, 18)})
    with suppress(UserError):
        facts, _, described, _ = source.find(asked.question._replace(name=document.target, what_if=nearby))
        more = (described or explanation(facts, nearby)).predictions
        return replace(document, predictions=[*document.predictions, *more])
    return document


def _before_the_last_change(
    access: ClusterAccess, now: Explanation, reference: KubectlName, asked: WorkloadQuestion
) -> Explanation | None:
    """The change may have been applied before the watch began. Then only Prometheus remembers."""
    question = WorkloadQuestion(
        Wanted(now.namespace, reference),
        now.container,
        asked.question._replace(what_if=(now.quota_cores,)),
    )
    with suppress(UserError):
        latest = question.answer(access.history(None))
        changes = [each for each in latest.timeline.events if each.kind == "limit"] if latest.timeline else []
        if latest.cause != "none" and _amounts(latest) != _amounts(now):  # it has not scraped the change yet
            return latest
        if changes:
            earlier = question.answer(access.history(changes[-1].timestamp_seconds - STEP_SECONDS))
            return earlier if _amounts(earlier) != _amounts(now) else None
    return None


class Watch:
    def __init__(self, before: Explanation | None, container: str | None, settle_seconds: float) -> None:
        """Without `before`, the change is taken to have been made already."""
        self._before, self._container, self._settle_seconds = before, container, settle_seconds
        self._changed_at: dict[str, float] = {}
        # The other replicas may differ from the worst one without having been changed.
        self._earlier = {each.target: _amounts(each) for each in before.replicas} if before else {}
        # A new pod-level limit need not show in a container's own amounts.
        changes = before.fix.changes if before and before.fix else []
        self._of_the_pod = changes[0] if changes and changes[0].container is None else None

    def follow(self, look: Callable[[], Overview], seconds: float) -> Iterator[WatchReport]:
        """Ends with a verdict, or after that long with whatever state there is."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                overview = look()
            except UserError as error:  # as between the old pods and the new
                overview = Overview(time.time(), [], unanswered=[Unanswered(None, [], str(error))])
            yield (progress := self.judge(overview))
            if progress.state in ("confirmed", "not_enough") or time.monotonic() >= deadline:
                return
            time.sleep(min(POLL_SECONDS, max(0, deadline - time.monotonic())))

    def judge(self, overview: Overview) -> WatchReport:
        before = self._before
        replicas = [each for each in overview.entries if each.container == self._container]
        changed = [each for each in replicas if self._has_changed(each, overview)]
        for each in changed:
            self._changed_at.setdefault(each.target, overview.at)
        settled = [
            each for each in changed if overview.at - self._changed_at[each.target] >= self._settle_seconds
        ]
        # What was missing before, such as a node without an agent, will not come now.
        awaited = [each.reason for each in overview.unanswered if not (before and each in before.unanswered)]
        worst_is_left = before and any(
            each.target == before.target and each not in changed for each in replicas
        )

        state: WatchState = "measuring" if changed else "waiting"
        if any(each.cause != "none" and not each.starting for each in settled):
            state = "not_enough"
        elif changed and all(map(_is_calm, changed)) and not (worst_is_left or awaited):
            state = "confirmed"
        after = next(iter(changed), None)
        return WatchReport(
            state=state,
            summary=watch_summary(state, before, after, len(replicas) - len(changed), awaited),
            before=before and Entry(**{each.name: getattr(before, each.name) for each in fields(Entry)}),
            predicted=self._predicted(after, overview) if after else None,
            after=after,
            changed_replicas=len(changed),
            replicas=len(replicas),
        )

    def _has_changed(self, entry: Entry, overview: Overview) -> bool:
        if self._before is None:
            return True
        pod = overview.pods.get(entry.pod or "")
        if self._of_the_pod and pod:
            return pod.limit_cores != self._of_the_pod.today.limit_cores
        return _amounts(entry) != self._earlier.get(entry.target, _amounts(self._before))

    def _predicted(self, after: Entry, overview: Overview) -> AtLimit | None:
        pod = overview.pods.get(after.pod or "")
        limit = (pod.limit_cores if self._of_the_pod and pod else after.quota_cores) or math.inf
        near = [
            each
            for each in (self._before.predictions if self._before else ())
            if math.isclose(
                each.limit_cores or math.inf, limit, rel_tol=_LADDER_STEP - 1, abs_tol=_QUOTA_ROUNDING_CORES
            )
        ]
        return min(
            near, key=lambda each: abs(each.limit_cores - limit) if each.limit_cores else 0, default=None
        )


def _amounts(entry: Entry) -> tuple[float | None, ...]:
    """The kernel's quota, as the limit in the pod's status can change before it or after it."""
    return entry.request_cores, entry.quota_cores


def _is_calm(entry: Entry) -> bool:
    long_enough = (entry.window_seconds or 0) >= CALM_SECONDS
    return long_enough and entry.cause == "none" and entry.status in ("calm", None)
