"""Takes one reading of the whole node and turns it into a snapshot."""

import itertools
import math
from collections import Counter
from collections.abc import Callable

from exporter.agent import naming
from exporter.agent.host import CpuTimes, Host
from exporter.agent.schedule import Schedule
from exporter.agent.snapshot import Identity, Node, Row, Snapshot
from exporter.agent.succession import Succession
from exporter.agent.tracker import Tracker
from exporter.analysis.model.curve import Target
from exporter.cgroup.group import Cgroup
from exporter.cgroup.hierarchy import Hierarchy
from exporter.cgroup.walk import Walker
from exporter.kube.model import Inventory, Pod
from exporter.logs import log

ERROR_SOURCES = ("api", "cgroup", "node", "pod", "sampler")
_LONG_INTERVAL_SECONDS = 12  # readings that far apart read everything
_BUSY_SHARE = 0.7  # of the node's CPUs, from which threads often find none free


class Errors:
    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(ERROR_SOURCES, 0))

    def count(self, source: str) -> None:
        self.counts[source] += 1

    def in_cgroup(self, path: str, error: Exception) -> None:
        self.count("cgroup")
        log.warning("Cannot read all of %s: %.200s", path, getattr(error, "strerror", None) or error)


class Reader:
    def __init__(
        self,
        hierarchy: Hierarchy,
        host: Host,
        errors: Errors,
        *,
        node: str,
        inventory: Callable[[], Inventory] | None,
        target: Target,
    ) -> None:
        self.hierarchy = hierarchy
        self.host = host
        self.errors = errors
        self.target = target
        self.trackers: dict[Cgroup, Tracker] = {}  # replaced whole, as the sampler reads it too
        self.node_is_busy = False

        self.node = node
        self._inventory = inventory
        self._walker = Walker(hierarchy, errors.in_cgroup)
        self._pods: tuple[Pod, ...] = ()
        self._names = naming.assign((), ())
        self._succession = Succession()
        self._asked_for: str | None = None
        self._schedule = Schedule((), (), ())
        self._stalled: set[Cgroup] = set()  # perhaps, at the last reading
        self._turn = 0
        self._settled_until = -math.inf
        self._cpu_times: tuple[float, CpuTimes] | None = None

    @property
    def has_new_pods(self) -> bool:
        return bool(self._inventory and self._inventory().pods != self._pods)

    def follow(self, path: str) -> None:
        """Reports this cgroup by its path from the next reading on, with or without a quota."""
        self._asked_for = path
        self._plan()

    def read(self) -> Snapshot:
        began = self.host.now()
        inventory = self._inventory() if self._inventory else None
        pods = inventory.pods if inventory else ()
        turn = self._notice_changes(pods, began)

        root = self._walker.root
        root.read_cpus()
        now, unix_time = self.host.now(), self.host.unix_time()
        self._read_counters(turn)
        containers, pod_rows, others = self._rows(now, unix_time, root.cpus or self.host.cpus)

        snapshot = Snapshot(
            node=self._describe_node(now),
            inventory=inventory,
            pods=self._names.pods,
            container_rows=containers,
            pod_rows=pod_rows,
            cgroup_rows=others,
            stopped_rows=self._succession.stopped_rows(now),
            ended=self._succession.ended,
            pod_cgroups=self._names.pod_cgroups,
            target=self.target,
            replay=self.host.replays,
            taken_at=unix_time,
            duration_seconds=self.host.now() - began,
        )
        if snapshot.misses_pods:
            log.error(
                "The API lists %d running pods on this node, but %s holds none: it is not the host's. "
                "Mount the host's /sys/fs/cgroup read-only and point --cgroup-root at it.",
                snapshot.running_pods,
                self.hierarchy.mount or "/",
            )
        return snapshot

    def _notice_changes(self, pods: tuple[Pod, ...], now: float) -> int | None:
        """Returns this reading's turn in the schedule, or None if it has to read everything."""
        has_new_pods, self._pods = pods != self._pods, pods
        self._turn += 1
        turn = None if has_new_pods or now > self._settled_until else self._turn
        cgroups, schedule = self._walker.cgroups, self._schedule
        changed = self._walker.refresh(cgroups if turn is None else schedule.folders.due(turn))
        for cgroup in self._walker.cgroups if changed or turn is None else schedule.quotas.due(turn):
            changed |= cgroup.read_quota()
        self._settled_until = now + _LONG_INTERVAL_SECONDS
        if changed or has_new_pods:
            self._plan()
            return None
        return turn

    def _read_counters(self, turn: int | None) -> None:
        schedule = self._schedule
        stalled = schedule.with_descendants([cgroup for cgroup in schedule.counted if cgroup.read_counters()])
        for cgroup in stalled.union(schedule.details.due(turn)):
            cgroup.read_details()
        # A stall that begins, lasts or ends must be judged by the quota of this moment.
        doubtful, self._stalled = (stalled | self._stalled).intersection(schedule.counted), stalled
        if turn is not None and [cgroup for cgroup in doubtful if cgroup.read_quota()]:
            self._plan()

    def _plan(self) -> None:
        """Decides what each reading covers, so that the readings between two changes decide nothing."""
        names = naming.assign(self._walker.cgroups, self._pods)
        for cgroup in self._walker.cgroups:
            if cgroup.path == self._asked_for:
                names.identities.setdefault(cgroup, Identity(cgroup.path))
        trackers = {}
        for cgroup in (*names.identities, *names.awaiting_id):
            tracker = trackers[cgroup] = self.trackers.get(cgroup) or Tracker(cgroup)
            tracker.identity = names.identities.get(cgroup) or Identity(cgroup.path)
            tracker.place()
            # A parent's limit shows in its children's samples.
            has_stand_in = any(child in names.identities for child in cgroup.children.values())
            tracker.worth_sampling = cgroup in names.identities and not has_stand_in
        for tracker in trackers.values():
            meter = tracker.meter
            meter.shared = naming.shared_quotas(tracker.identity, meter.own, meter.above, names.undersized)
            above = min(meter.shared.intersection(meter.above), key=lambda c: c.quota or (), default=None)
            tracker.shared_with = trackers.get(above) if above else None
        self._succession.update(trackers.values(), names.pods)
        counted = {c: None for t in trackers.values() for c in (t.cgroup, t.meter.inner, *t.meter.above)}
        for dropped in set(self._schedule.counted).difference(counted):
            dropped.close()
        known_pods = {cgroup.place.pod_uid for cgroup, identity in names.identities.items() if identity.pod}
        self._schedule = Schedule(self._walker.cgroups, counted, known_pods)
        self._settled_until = -math.inf  # a runtime fills a cgroup in after it has made it
        self._names, self.trackers = names, trackers

    def _rows(
        self, now: float, unix_time: float, node_cpus: int
    ) -> tuple[tuple[Row, ...], tuple[Row, ...], tuple[Row, ...]]:
        containers, pods, others = list[Row](), list[Row](), list[Row]()
        exported = self._names.identities
        for cgroup, tracker in self.trackers.items():
            inherited_cpus = (cgroup.parent and cgroup.parent.cpus) or node_cpus
            row = tracker.update(now, unix_time, inherited_cpus, self.target)
            if cgroup.gone or cgroup not in exported:
                continue
            if row.identity.container is None:
                (pods if row.identity.pod else others).append(row)
            elif row.threads != 0 or (row.counters and row.counters.usage_seconds):
                containers.append(row)  # not the empty folder that gVisor makes for each container
        return tuple(containers), tuple(pods), tuple(others)

    def _describe_node(self, now: float) -> Node:
        root, times, used = self._walker.root, self.host.cpu_times(), None
        if times and self._cpu_times and now > self._cpu_times[0]:
            used = max(0.0, times.busy_seconds - self._cpu_times[1].busy_seconds) / (now - self._cpu_times[0])
        self._cpu_times = (now, times) if times else None
        cpus = root.cpus or self.host.cpus
        self.node_is_busy = used is not None and used > _BUSY_SHARE * cpus
        witnesses = list(itertools.islice(self.trackers, 8)) or [root]  # of what the kernel offers
        return Node(
            name=self.node,
            kernel=self.host.kernel,
            cgroup_version=self.hierarchy.version,
            psi=any(c.has("pressure") for c in witnesses),
            stat_local=any(c.has("local") for c in witnesses),
            cpus=cpus,
            cpu_times=times,
            used_cores=used,
        )
