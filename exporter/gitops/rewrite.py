"""Turns edits of objects into new texts of the files that describe them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import get_args

import yaml

from exporter.api.plan import Proof, Written
from exporter.gitops import drafts, proof
from exporter.gitops.builds.builder import Progress, Units
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.repository import Repository
from exporter.gitops.candidates import InCluster
from exporter.gitops.files import File, Folder
from exporter.gitops.goals import Goal, Goals, with_step
from exporter.gitops.owners import find_owners
from exporter.gitops.proof import Difference
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import ObjectEdit, ObjectName, is_same, with_value
from exporter.kube.kinds import HPA

Group = Sequence[ObjectEdit]  # a workload, and then its autoscalers
_Active = dict[ObjectName, list[Goal]]  # by workload


@dataclass
class Rewrite:
    texts: dict[File, str] = field(default_factory=dict)
    outcomes: dict[ObjectName, Written] = field(default_factory=dict)  # by workload
    helm_values: dict[ObjectName, str] = field(default_factory=dict)  # for those that are left alone
    warnings: list[str] = field(default_factory=list)


class Rewriter:
    def __init__(
        self,
        path: Path,
        groups: Sequence[Group],
        cluster: InCluster,
        deployed_from: Sequence[Path],
        progress: Progress,
    ) -> None:
        self._folder, self._groups = Folder(path), {group[0].name: group for group in groups}
        checkout = Checkout(self._folder, {HPA, "ScaledObject", *(each.kind for each in cluster.names)})
        self._repository = Repository(checkout, cluster.names, cluster.objects.values(), progress)
        edits = [edit for group in groups for edit in group]
        self._owners = find_owners(
            self._repository, cluster, edits, [each.resolve() for each in deployed_from]
        )
        self._goals = Goals(self._repository, cluster, self._owners, groups)

    def rewrite(self, workloads: Iterable[ObjectName]) -> Rewrite:
        """Writes nothing yet.

        A group is edited whole or not at all: a new request with the old target would change the number of
        replicas. The texts are those of the first round of builds in which every goal is met.
        """
        result, active, differences = Rewrite(), _Active(), defaultdict[ObjectName, list[str]](list)

        def leave(workload: ObjectName, name: ObjectName, reason: LeaveAlone) -> None:
            whose = "" if name == workload else f"{name.kind} {name.name} must change too, but "
            result.outcomes[workload] = Written(
                left_alone=f"{whose}{reason.why}; {with_step(reason, None).step}"
            )
            del active[workload]

        for workload in workloads:
            goals = active[workload] = []
            try:
                for edit in self._groups[workload]:
                    goals += self._goals.of(workload, edit, differences[workload])
                for goal in goals:
                    edit = next(each for each in self._groups[workload] if each.name == goal.name)
                    goal.advance()
            except LeaveAlone as reason:
                if goals and all(each.key for each in goals) and any(each.objections for each in goals):
                    result.helm_values |= _as_values(workload, goals)
                leave(workload, edit.name, reason)
        while failures := self._failures(active):
            for workload, goal, objection in failures:
                if workload in active:
                    try:
                        goal.advance(objection)
                    except LeaveAlone as last:
                        leave(workload, goal.name, last)

        result.texts = _texts(goal for goals in active.values() for goal in goals)
        for workload, goals in active.items():
            files = (
                draft.file for goal in goals for draft in goal.attempt.drafts if draft.file in result.texts
            )
            weakest = max((goal.proof for goal in goals), key=get_args(Proof).index, default=None)
            names = tuple(dict.fromkeys(file.name for file in files))
            result.outcomes[workload] = Written(
                names, None, tuple(differences[workload]), weakest if names else None
            )
        result.warnings = [f"{name} was not read: {why}." for name, why in self._folder.unread.items()]
        result.warnings += self._goals.markers.mistakes
        return result

    def _failures(self, active: _Active) -> list[tuple[ObjectName, Goal, LeaveAlone]]:
        after, differences = self._build(active)
        found = dict(_shared_lines(active)) | dict(self._culprits(differences, active))
        for goal in (goal for goals in active.values() for goal in goals):
            if goal not in found and not goal.is_met(after):
                found[goal] = LeaveAlone(
                    f"an edit of {goal.attempt.drafts[0].file.name} does not give it that value"
                )
        return [
            (workload, goal, found[goal])
            for workload, goals in active.items()
            for goal in goals
            if goal in found
        ]

    def _build(self, active: _Active) -> tuple[Units, list[Difference]]:
        goals = [(goal, goal.owner) for each in active.values() for goal in each if goal.owner]
        expected = proof.planned(
            self._owners.owned(edit for workload in active for edit in self._groups[workload])
        )
        for goal, owner in goals:
            expected |= {(owner.unit.key, None, path): value for path, value in goal.attempt.values.items()}
        texts = _texts(goal for goal, _ in goals)
        after = self._repository.builder.build(self._repository.roots, texts)
        return after, proof.unplanned(self._repository, texts, after, expected)

    def _culprits(
        self, differences: Collection[Difference], active: _Active
    ) -> Iterator[tuple[Goal, LeaveAlone]]:
        """Where several workloads may have caused a difference, each half of them is built by itself."""
        by_unit = _by_owner(active)
        suspects = {each: _suspects(each, by_unit.get(each.unit.key, {}), active) for each in differences}
        if clear := [each for each, found in suspects.items() if len(found) == 1]:
            # The others may go with these.
            yield from (pair for each in clear for pair in _blame(each, suspects[each]))
            return
        names = list(dict.fromkeys(chain.from_iterable(suspects.values())))
        places = {each.place for each in differences}
        for half in (names[: len(names) // 2], names[len(names) // 2 :]) if names else ():
            own = {name: active[name] for name in half}
            if found := [each for each in self._build(own)[1] if each.place in places]:
                yield from self._culprits(found, own)
                return
        yield from (pair for each in differences for pair in _blame(each, suspects[each]))


def _by_owner(active: _Active) -> dict[object, _Active]:
    found: dict[object, _Active] = defaultdict(lambda: defaultdict(list))
    for workload, goals in active.items():
        for goal in goals:
            if goal.owner:
                found[goal.owner.unit.key][workload].append(goal)
    return found


def _suspects(difference: Difference, own: _Active, active: _Active) -> _Active:
    """Those that write the value which turned up, else the unit's own, else those whose files it reads."""

    def those(test: Callable[[Goal], object], among: _Active) -> _Active:
        return {name: found for name, goals in among.items() if (found := list(filter(test, goals)))}

    def writes_it(goal: Goal) -> bool:
        return is_same(goal.edit.value, difference.value)

    def is_read(goal: Goal) -> bool:
        return bool(goal.owner) and any(difference.unit.reads(each.file) for each in goal.attempt.drafts)

    if found := those(writes_it, own):
        return found
    near = those(is_read, active) or active
    return those(writes_it, near) or own or near


def _blame(difference: Difference, suspects: _Active) -> Iterator[tuple[Goal, LeaveAlone]]:
    for goal in (goal for goals in suspects.values() for goal in goals):
        yield goal, goal.attempt.objection(difference)


def _shared_lines(active: _Active) -> Iterator[tuple[Goal, LeaveAlone]]:
    """A line with several markers changes only if all of them change to the same value."""
    goals = [goal for each in active.values() for goal in each if goal.line]
    values = {(goal.line, goal.marker): goal.edit.value for goal in goals}
    for goal in goals:
        for marker in goal.line.markers if goal.line else ():
            if not is_same(values.get((goal.line, marker)), goal.edit.value):
                yield (
                    goal,
                    LeaveAlone(f"{goal.line} is also marked as `{marker}`", "give each a line of its own"),
                )


def _texts(goals: Iterable[Goal]) -> dict[File, str]:
    return drafts.texts(draft for goal in goals for draft in goal.attempt.drafts)


def _as_values(workload: ObjectName, goals: Iterable[Goal]) -> dict[ObjectName, str]:
    """An item of a list cannot be set by itself."""
    values: object = {}
    for key, value in (pair for goal in goals for pair in goal.values.items()):
        if not all(isinstance(step, str) for step in key):
            return {}
        values = with_value(values, key, value)
    return {workload: yaml.safe_dump(values, sort_keys=False)}
