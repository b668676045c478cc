"""This node, measured by the command itself."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from exporter.agent.probe import Probe, watch
from exporter.agent.reader import Reader
from exporter.agent.runtime import Agent
from exporter.agent.snapshot import Row, Snapshot
from exporter.analysis.assess import Assessment, assess, assess_samples
from exporter.analysis.counters.cause import diagnose
from exporter.analysis.model.curve import Target
from exporter.analysis.samples.sample import Sample
from exporter.api.containers import Listing
from exporter.errors import UserError
from exporter.logs import log
from exporter.sources import lookup
from exporter.sources.snapshot import SnapshotSource, policy_of
from exporter.sources.source import Finding, Question

# Shows what is sampled and for how long, and gives what to call once a second.
Progress = Callable[[str, float], AbstractContextManager[Callable[[], None]]]

_FIRST_LOOK_SECONDS = 2
_MOST_SAMPLED = 8
_LIVE_SAMPLER_BUDGET = 0.05  # more than the agent's, as someone is waiting


class NotSampledError(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} ended, or could not be read, before it was sampled", "Try again while it runs"
        )


class NodeSource:
    def __init__(self, reader: Reader, seconds: float, progress: Progress) -> None:
        self._reader, self._seconds, self._progress = reader, seconds, progress

    def listing(self, target: Target | None) -> Listing:
        """A short look at all, then a longer one at those that are stalled."""
        reader, target = self._reader, target or self._reader.target
        reader.read()
        reader.host.sleep(_FIRST_LOOK_SECONDS)
        snapshot, sampled = reader.read(), dict[str, Assessment]()
        stalled = sorted(
            (row for row in snapshot.ranked_rows() if row.stalled_seconds),
            key=lambda row: -row.stalled_seconds,
        )
        if stalled:
            snapshot, sampled = self._sample("those that are throttled", stalled[:_MOST_SAMPLED], target)
        judged = {row.identity.path: _from_counters(row, target) for row in snapshot.ranked_rows()}
        return SnapshotSource(snapshot, "over", judged | sampled).listing(target)

    def find(self, question: Question) -> Finding:
        target = question.target or self._reader.target
        before = find(self._reader, question.name)[1]
        snapshot, sampled = self._sample(question.name, before, target)
        after = _rows_by_path(snapshot)
        rows = [after.get(row.identity.path, row) for row in before if row.identity.path in sampled]
        if not rows:
            raise NotSampledError(question.name)
        if any(row.identity.path not in after for row in rows):
            log.warning("%s ended meanwhile, so only part of the window counts", question.name)
        return SnapshotSource(snapshot, "over", sampled).find(question._replace(target=target), rows)

    def _sample(
        self, what: str, rows: Sequence[Row], target: Target
    ) -> tuple[Snapshot, dict[str, Assessment]]:
        """The reading that follows the window, and the assessments by cgroup path."""
        reader = self._reader
        probes = probes_of(reader, rows)
        with self._progress(what, self._seconds) as tick:
            watch(list(probes.values()), self._seconds, reader.host, tick)
        snapshot = reader.read()
        after = _rows_by_path(snapshot)
        assessments, of_shared_limits = {}, dict[str, Assessment]()
        for path, probe in probes.items():
            if len(samples := probe.take()) > 1:
                found = _from_samples(after.get(path), samples, target)
                if found.cause == "shared_limit":  # one limit gets one recommendation
                    first = of_shared_limits.setdefault(path.rpartition("/")[0], found)
                    found = replace(found, forecast=first.forecast, recommendation=first.recommendation)
                assessments[path] = found
        return snapshot, assessments


class FollowedNode:
    """An agent of the command's own, for as long as `top` is on the screen."""

    def __init__(self, reader: Reader, interval: float) -> None:
        self._agent = Agent(reader, interval, _LIVE_SAMPLER_BUDGET)
        self._first = self._agent.read()
        reader.host.sleep(0.5)
        self._agent.start()

    def listing(self, target: Target | None) -> Listing:
        return SnapshotSource(self._agent.snapshot or self._first, "due").listing(target)


def find(reader: Reader, name: str) -> tuple[Snapshot, list[Row]]:
    """Takes a reading. Any cgroup can be named by its path, with or without a quota."""
    for root in (reader.hierarchy.mount, "/sys/fs/cgroup"):
        if name.startswith(f"{root}/"):
            name = name.removeprefix(root)
    reader.follow("/" + name.strip("/"))
    snapshot = reader.read()
    return snapshot, lookup.matching(snapshot, name)


def probes_of(reader: Reader, rows: Sequence[Row]) -> dict[str, Probe]:
    """By cgroup path, in the order of the rows."""
    trackers = {cgroup.path: tracker for cgroup, tracker in reader.trackers.items()}
    paths = (row.identity.path for row in rows if row.identity.path in trackers)
    return {path: Probe(reader.hierarchy, trackers[path], reader.errors.in_cgroup) for path in paths}


def _rows_by_path(snapshot: Snapshot) -> dict[str, Row]:
    return {row.identity.path: row for row in (*snapshot.ranked_rows(), *snapshot.pod_rows)}


def _from_counters(row: Row, target: Target) -> Assessment:
    rates, quota, target = row.rates, row.quota, policy_of(row, target).target
    cause = rates and diagnose(rates, quota and quota.cores, target.delay_ratio)
    binding = row.shared_quota if cause == "shared_limit" else quota
    return assess(rates, cause, binding and binding.cores, target)


def _from_samples(row: Row | None, samples: Sequence[Sample], target: Target) -> Assessment:
    target = policy_of(row, target).target if row else target
    found = assess_samples(samples, target)
    if row and row.start_up and row.start_up.phase == "unready":  # a start-up sets no steady limit
        return assess(found.rates, found.cause, found.limit_cores, target)
    return found
