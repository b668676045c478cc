"""Gives containers their turns under the probe, within a CPU budget."""

import threading
from collections.abc import Iterable

from exporter.agent.budget import Budget
from exporter.agent.pool import POOLED_TURNS, Pool, Sampled
from exporter.agent.probe import Probe, Recording, watch
from exporter.agent.reader import Reader
from exporter.agent.tracker import Tracker
from exporter.analysis.counters.cause import MIN_WAIT_RATIO
from exporter.analysis.counters.rates import IDLE_CORES

TURN_SECONDS = 5
HEAD_START_SECONDS = 300  # of one that has had no turn yet
REST_SECONDS = 30  # between the turns of a throttled container that has a full pool of evidence
SPARE_REST_SECONDS = 60  # between those of one that is not throttled
REQUESTED_TURNS = 4
MOST_REQUESTS = 4
# A factor and not a rank, or a stream of short-lived containers would keep all others waiting.
_WITHOUT_ADVICE = 20
_SETTLED_GAIN = 0.02  # even advice that is certain must notice a new load
_MOST_GAIN = 0.1


class Sampler:
    def __init__(self, reader: Reader, budget_cores: float, *, unthrottled: bool = False) -> None:
        """With `unthrottled`, spare budget goes to every container with a limit that has not opted out."""
        self.may_have_work = threading.Event()
        self._reader, self._host = reader, reader.host
        self._budget = Budget(budget_cores, reader.host.now)
        self._unthrottled = unthrottled
        self._waiting_since: dict[Tracker, float] = {}
        self._lock = threading.Lock()  # of the two below, which the server's threads set
        self._requests: dict[Tracker, int] = {}  # the turns that each is still owed
        self._recording: Recording | None = None

    @property
    def cpu_seconds(self) -> float:
        return self._budget.spent_seconds

    def request(self, path: str) -> bool:
        """Samples that cgroup next, throttled or not. False if it is unknown, or too much was asked for."""
        with self._lock:
            tracker = self._tracker_at(path)
            if tracker not in self._requests:
                if not (tracker and len(self._requests) < MOST_REQUESTS and self._budget.can_lend):
                    return False
                self._requests[tracker] = REQUESTED_TURNS
        self.may_have_work.set()
        return True

    def record(self, path: str, seconds: float) -> Recording | None:
        """None if the cgroup is unknown, another recording runs, or too much was asked for."""
        with self._lock:
            tracker = self._tracker_at(path)
            if not tracker or self._is_recording or not self._budget.can_lend:
                return None
            probe = Probe(self._reader.hierarchy, tracker, self._reader.errors.in_cgroup)
            recording = self._recording = Recording(probe, seconds, self._host)
        self.may_have_work.set()
        return recording

    def take_turn(self) -> bool:
        """Samples those that were asked for, or waits for the budget and samples the neediest.

        False when there is nothing to do.
        """
        began = self._host.thread_cpu_seconds()
        if self._recording and self._is_recording:
            self._recording.go_on()
            self._budget.pay(self._host.thread_cpu_seconds() - began)
            return True
        self._save_up(len(self._due()[: self._budget.seats]))
        if self._is_recording:
            return True
        if not (chosen := self._requested() or self._choose()):
            return False
        try:
            self._sample(chosen)
        finally:
            cost = self._host.thread_cpu_seconds() - began
            self._budget.pay(cost)
            self._budget.learn(cost, len(chosen))
        return True

    @property
    def _is_recording(self) -> bool:
        return bool(self._recording and not self._recording.done)

    def _tracker_at(self, path: str) -> Tracker | None:
        return next((each for each in self._reader.trackers.values() if each.cgroup.path == path), None)

    def _probe_for_a_turn(self, tracker: Tracker) -> Probe:
        reader, rates = self._reader, tracker.rates
        # The counters miss much of the wait of a thread that moves between CPUs, so the node counts too.
        may_wait = reader.node_is_busy or bool(rates and (rates.wait_ratio or 0) > MIN_WAIT_RATIO / 2)
        lean = tracker.shared_with is None
        return Probe(reader.hierarchy, tracker, reader.errors.in_cgroup, lean=lean, may_wait=may_wait)

    def _save_up(self, containers: int) -> None:
        while containers and (wait := self._budget.wait_seconds(containers)) > 1e-3:
            if self._requests or self._is_recording:
                return
            self._host.sleep(min(1.0, wait))

    def _requested(self) -> list[Tracker]:
        with self._lock:
            requests = self._requests
            self._requests = {tracker: turns - 1 for tracker, turns in requests.items() if turns > 1}
        return _one_for_each_pool(requests)

    def _choose(self) -> list[Tracker]:
        """As many of the throttled as the savings pay for. Those that opt in get what the throttled leave."""
        due, budget = self._due(), self._budget
        if len(due) > budget.affordable_seats:
            return due[: budget.affordable_seats]
        now, since = self._host.now(), self._waiting_since
        rested = [each for each in since if now - since[each] >= SPARE_REST_SECONDS and not _need(each)]
        seats = budget.spare_seats(len(due))
        if not due and seats < min(len(rested), budget.seats):
            return []  # rather than sample a few at a high price each, it saves on
        return _one_for_each_pool([*due, *sorted(rested, key=since.__getitem__)[:seats]])

    def _due(self) -> list[Tracker]:
        """The throttled whose turn it is: those without advice, then by doubt, stall and waiting time."""
        now, before = self._host.now(), self._waiting_since
        trackers = [each for each in self._reader.trackers.values() if each.worth_sampling]
        needs = {tracker: ratio for tracker in trackers if (ratio := _need(tracker))}
        since = self._waiting_since = {
            each: before.get(each, now - HEAD_START_SECONDS)
            for each in trackers
            if each in needs or self._has_opted_in(each)
        }

        def priority(each: Tracker) -> float:
            pool = each.pool
            if pool.has_advice:
                urgency = min(1.0, (pool.gain + _SETTLED_GAIN) / _MOST_GAIN)
            else:  # a few that get their advice are worth more than many that are halfway
                urgency = _WITHOUT_ADVICE * (1 + pool.turns) ** 2
            return urgency * (now - since[each]) * (needs[each] + 0.05)

        due = [each for each in needs if each.pool.turns < POOLED_TURNS or now - since[each] >= REST_SECONDS]
        return _one_for_each_pool(sorted(due, key=priority, reverse=True))

    def _has_opted_in(self, tracker: Tracker) -> bool:
        pod = tracker.identity.pod
        wanted = pod.sample if pod and pod.sample is not None else self._unthrottled and bool(tracker.quota)
        if not wanted or tracker.starting or tracker.diagnosis.cause == "contention":
            return False
        rates = tracker.rates
        return bool(rates and rates.usage_cores >= IDLE_CORES)

    def _sample(self, trackers: list[Tracker]) -> None:
        pools = [tracker.pool for tracker in trackers]
        probes = [self._probe_for_a_turn(tracker) for tracker in trackers]
        watch(probes, TURN_SECONDS, self._host)
        now = self._host.now()
        for tracker, pool, probe in zip(trackers, pools, probes, strict=True):
            since, self._waiting_since[tracker] = self._waiting_since.get(tracker, now), now
            samples = probe.take()
            if not samples or pool is not tracker.pool or not _under_todays_quota(probe, tracker):
                continue
            owner, turns = tracker.limit_owner, pool.turns
            evidence = pool.add(
                samples,
                now=now,
                usage_cores=owner.trouble_usage_cores,
                stall_ratio=_need(tracker),
                shared=owner is not tracker,
                target=self._reader.target,
                ledger=owner.lineage.ledger if pool is owner.lineage.steady else None,
            )
            if turns < pool.turns and not pool.has_advice:  # it keeps its place until it has some
                self._waiting_since[tracker] = since
            tracker.sampled = (tracker.sampled or Sampled()).plus(evidence)


def _one_for_each_pool(trackers: Iterable[Tracker]) -> list[Tracker]:
    """Containers that share a limit would all show the same of it."""
    by_pool: dict[Pool, Tracker] = {}
    for tracker in trackers:
        by_pool.setdefault(tracker.pool, tracker)
    return list(by_pool.values())


def _need(tracker: Tracker) -> float:
    """Its stall ratio, or 0 when no limit is its trouble."""
    if not (tracker.diagnosis.in_trouble and tracker.quota):
        return 0.0
    rates = tracker.rates
    return rates.stall_ratio if rates and tracker.diagnosis.cause != "contention" else 0.0


def _under_todays_quota(probe: Probe, tracker: Tracker) -> bool:
    """False for a window with a resize in it, which the reader may not have seen yet."""
    if len(probe.quotas) != 1:
        return False
    cores = min((quota.cores for quota in probe.quotas[0] if quota), default=None)
    return cores == (tracker.quota and tracker.quota.cores)
