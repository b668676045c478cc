"""The one decision: want, fit and check, for each workload in turn, so that the changes fit together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from exporter.advice.change import Change, Delivery, Sizing, differs
from exporter.advice.check import check
from exporter.advice.fit import Fit, as_wanted, fit
from exporter.advice.room import Room
from exporter.advice.scaling import scaling
from exporter.advice.want import action, least_before_a_week, least_request, request_for, want
from exporter.kube.kinds import WorkloadName, kind_of
from exporter.kube.model import SIDES, Pod, PodAmounts
from exporter.kube.surroundings import Node
from exporter.workload.workload import Workload


def decide(workloads: Sequence[Workload], nodes: Sequence[Node] = ()) -> list[Change]:
    """Those that lose most time come first, and then those that move most cores."""
    changes: list[Change] = []
    for cluster in {each.name.cluster for each in workloads}:
        changes += _Turns(*_of_cluster(cluster, workloads, nodes)).changes()
    return sorted(changes, key=_rank)


def restore(
    workloads: Sequence[Workload], nodes: Sequence[Node], earlier: Mapping[WorkloadName, PodAmounts]
) -> dict[WorkloadName, Change]:
    """Back to the `earlier` amounts, or no change if the check objects. Each counts on no other change."""
    rooms = {
        cluster: Room(*_of_cluster(cluster, workloads, nodes))
        for cluster in {each.cluster for each in earlier}
    }
    changes = {}
    for workload in filter(lambda each: each.name in earlier, workloads):
        today, room = workload.pod.amounts, rooms[workload.name.cluster]
        wanted = today | dict(earlier[workload.name])
        # An HPA's target goes back to about what it was, whether or not a plan would choose that.
        obstacles = tuple(each for each in check(workload, wanted, room) if each.objection != "target_range")
        wants = {name: want(workload, name) for name in today}
        changes[workload.name] = _change(
            workload, Fit(wanted, wants, today if obstacles else wanted, obstacles), room
        )
    return changes


def _of_cluster(
    cluster: str, workloads: Sequence[Workload], nodes: Sequence[Node]
) -> tuple[list[Workload], list[Node]]:
    return (
        [each for each in workloads if each.name.cluster == cluster],
        [node for node in nodes if node.cluster == cluster],
    )


def _rank(change: Change) -> tuple[int, bool, bool, float, float, WorkloadName]:
    loads = () if change.workload.is_gone else change.workload.loads.values()
    unsized = change.workload.sandbox_load
    at_stake = sum(each.seconds_at_stake for each in change.sizings.values())
    return (
        -round(at_stake + (unsized.lost_seconds if unsized and unsized.misses_target else 0)),
        not any(load.waits for load in loads),
        not change.resizes,
        -abs(change.growth_cores),
        -max((load.most_stall_ratio for load in loads), default=0),
        change.workload.name,
    )


class _Turns:
    """Of one cluster. Those that free room go first, and then those that lose most time."""

    def __init__(self, workloads: Sequence[Workload], nodes: Sequence[Node]) -> None:
        self._workloads, self._room = workloads, Room(workloads, nodes)
        self._without_cuts = Room(workloads, nodes)  # tells which changes count on others
        self._cuts: dict[str, list[WorkloadName]] = defaultdict(list)  # by namespace
        self._cuts_on: dict[str | None, list[WorkloadName]] = defaultdict(list)  # of requests, by node

    def changes(self) -> Iterator[Change]:
        growths = {each.name: _growth(each, _wanted_pod(each)) for each in self._workloads}

        def turn(each: Workload) -> tuple[bool, bool, bool, float, WorkloadName]:
            growth, lost = growths[each.name], sum(load.lost_seconds for load in each.loads.values())
            can_choose_nodes = not each.is_daemon_set
            return max(growth) > 0, min(growth) >= 0, can_choose_nodes, -lost, each.name

        waiting = sorted(self._workloads, key=turn)
        # One that lacks room waits for as long as the others free some. Then it takes what there is.
        for is_patient in (True, False):
            count = -1
            while len(waiting) != count:
                queue, count, waiting = waiting, len(waiting), []
                for workload in queue:
                    found = fit(workload, self._room) if min(growths[workload.name]) < 0 else None
                    frees = found and min(_growth(workload, workload.pod.resized(found.amounts))) < 0
                    if found and frees and not (is_patient and _lacks_room(found)):
                        yield self._accept(workload, found)
                    else:
                        waiting.append(workload)
        for workload in waiting:
            yield self._accept(workload, fit(workload, self._room))

    def _accept(self, workload: Workload, found: Fit) -> Change:
        change = _change(workload, found, self._room)
        if found.amounts == workload.pod.amounts:
            return change
        return replace(
            change, needs_room_from=self._book(workload, workload.surroundings.with_defaults(change.pod))
        )

    def _book(self, workload: Workload, pod: Pod) -> tuple[WorkloadName, ...]:
        """Returns the workloads whose cuts it counts on."""
        lacking = {each.kind for each in self._without_cuts.obstacles(workload, pod)}
        needed = list(self._cuts[workload.name.namespace]) if "ResourceQuota" in lacking else []
        if "Node" in lacking:
            nodes = self._room.nodes.roomiest_for(workload)
            needed += [name for node in nodes for name in self._cuts_on[node]]
        # A change that we cannot write may never be made, so nothing counts on it.
        self._room.book(workload, pod, may_free=not workload.owner)
        self._without_cuts.book(workload, pod, may_free=False)
        if min(_growth(workload, pod)) < 0 and not workload.owner:
            self._cuts[workload.name.namespace].append(workload.name)
            for node in {each.node for each in workload.pods if pod.reserved_cores < each.pod.reserved_cores}:
                self._cuts_on[node].append(workload.name)
        return tuple(dict.fromkeys(needed))


def _change(workload: Workload, found: Fit, room: Room) -> Change:
    is_changed = found.amounts != workload.pod.amounts
    pod = workload.pod.resized(found.amounts) if is_changed else workload.pod
    sizings = {name: _sizing(workload, name, found) for name in found.amounts if name != ""}
    scalings = tuple(scaling(workload, hpa, pod) for hpa in workload.surroundings.hpas)
    # A request must not move without its HPA's target, and an owner would undo that.
    is_owned = any(each.moved and each.hpa.owner and not each.hpa.scaled_object for each in scalings)
    return Change(
        workload,
        pod,
        sizings,
        {name: action(workload, name) for name in workload.loads},
        scalings,
        found.obstacles,
        _delivery(workload, pod, room) if is_changed and not is_owned else Delivery("none", "none"),
        needs_room_from=(),
    )


def _wanted_pod(workload: Workload) -> Pod:
    wants = {name: want(workload, name) for name in workload.pod.amounts}
    return workload.pod.resized(as_wanted(workload, wants))


def _lacks_room(found: Fit) -> bool:
    return any(each.objection.startswith(("no_room", "no_node", "crowds_out")) for each in found.obstacles)


def _growth(workload: Workload, pod: Pod) -> list[float]:
    return [pod.total(side) - workload.pod.total(side) for side in SIDES]


def _sizing(workload: Workload, name: str | None, found: Fit) -> Sizing:
    wanted, proposed, own = found.wants[name], found.amounts[name], workload.loads.get(name)
    use = own.use if own and wanted.request_reason == "follows_limit" else None
    burstable, reserved = request_for(use.settled) if use else None, proposed.request_cores or 0
    floor = least_before_a_week(own, workload.policy, "requests") if own else 0
    return Sizing(
        name,
        workload.pod.amounts[name],
        proposed,
        found.wanted[name],
        wanted.request_reason,
        wanted.limit_reason,
        own,
        workload.load_on(name),
        burstable if burstable and burstable < reserved and differs(reserved, burstable) else None,
        bool(own and own.use and least_request(own.use) < floor == proposed.request_cores),
    )


def _delivery(workload: Workload, new: Pod, room: Room) -> Delivery:
    pod, around = workload.pod, workload.surroundings
    if pod.static:
        return Delivery("none", "node")
    changed = {name: each for name, each in new.amounts.items() if each != pod.amounts[name]}
    template = around.manifest.template.amounts if around.manifest and around.manifest.template else {}
    holder = kind_of("Deployment") if around.manifest and around.manifest.template_in else workload.kind
    way = Delivery("none", "patch" if holder.is_patchable and not workload.owner else "owner")
    if pod.is_bare and not workload.owner:
        way = Delivery("none", "none")
    if way.workload == "patch" and any(room.nodes.obstacles(workload, new)):
        way = Delivery("none", "no_room")
    # In a rollout, a patch that means to raise a limit could lower it.
    for name in changed.keys() & template.keys():
        today, limit, stated = (amounts[name].limit_cores for amounts in (pod.amounts, changed, template))
        if today and limit and stated and today < limit <= stated:
            way = Delivery("none", "ahead")

    is_live = any(each.name == pod.name for each in around.pods) if around.is_read else bool(pod.cgroup_uid)
    containers = [each for each in pod.containers if each.name in changed]
    cannot_resize = (
        pod.has_pod_level_resources
        or any(pod.amounts[name].limit_cores and not each.limit_cores for name, each in changed.items())
        or not all(each.is_long_running for each in containers)
        or any(map(workload.may_have_own_cpus, changed))  # the static CPU manager resizes nothing
    )
    if not is_live or cannot_resize or not around.can_resize:
        return way._replace(pod="recreate") if is_live and way.workload == "none" else way
    if round(new.reserved_cores - pod.reserved_cores, 3) > max(0, room.nodes.free_on(pod.node)):
        return way._replace(pod="no_room")
    restarts = any(each.restarts_on_resize for each in containers)
    return way._replace(pod="resize_and_restart" if restarts else "resize")
