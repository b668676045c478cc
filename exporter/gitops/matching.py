"""For a chart that is not on disk: the one key whose path and amounts agree with the cluster."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from exporter.gitops.builds.guesses import word_runs
from exporter.gitops.builds.units import Unit, text_at
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import (
    FieldEdit,
    FieldPath,
    ObjectEdit,
    ObjectName,
    amount,
    branches,
    dotted,
    value_at,
)
from exporter.kube.live import TARGET, LiveObject, Stated, place_of, stated_in

# These say nothing about whose amounts they are, unless a container has that name.
_GENERAL = re.compile(
    r"|app|main|default|global|spec|template|pod|(init|extra)?containers?|sidecars|controllers|deployments?|workloads?"
    r"|statefulsets?|daemonsets?|cronjobs?|services|apps|autoscal(ing|er)|hpa|horizontalpodautoscaler|keda"
)
_IS_A_TARGET = re.compile(
    r"cpu.*(utili|percent|target|threshold)|(target|utili).*cpu|(scal|hpa).*\.cpu$", re.IGNORECASE
)


class _Key(NamedTuple):
    """A block of resources, or an autoscaler's target."""

    path: FieldPath
    names: tuple[str, ...]  # the steps to it that may name its user
    stated: Stated


@dataclass(frozen=True, eq=False)
class _User:
    """A container or an autoscaler."""

    label: str
    names: frozenset[str]
    accepts: Mapping[tuple[str, str], set[int | None]]  # today's amounts, and those of the plan

    def agrees_with(self, key: _Key) -> bool:
        return all(each in self.accepts.get(what, ()) for what, each in key.stated.items())

    def fit(self, key: _Key) -> int | None:
        """How much of the path names it. None if the path ends in another's name."""
        telling = [each for each in key.names if each in self.names or not _GENERAL.fullmatch(each)]
        if telling and telling[-1] not in self.names:
            return None
        return sum(len(each) for each in telling if each in self.names)


class Match(NamedTuple):
    keys: Mapping[FieldPath, FieldPath | LeaveAlone]  # by field
    is_contradicted: bool = False  # a key that is clearly its own has other amounts

    @property
    def has_keys(self) -> bool:
        return not all(isinstance(each, LeaveAlone) for each in self.keys.values())


class Matcher:
    def __init__(
        self, unit: Unit, members: Sequence[LiveObject], edits: Mapping[ObjectName, ObjectEdit]
    ) -> None:
        """`members` are all that the release runs."""
        self._label, self._keys = unit.label, list(_keys(unit.output.values))
        self._users = {
            (each.name, container): _user(each, container, edits.get(each.name))
            for each in members
            for container in each.stated
        }

    def match(self, edit: ObjectEdit) -> Match:
        found: dict[FieldPath, FieldPath | LeaveAlone] = {}
        for each in edit.fields:
            try:
                key = self._key(self._users.get((edit.name, each.container)), each)
                found[each.path] = key.path if each.is_target else (*key.path, *place_of(each))
            except LeaveAlone as refusal:
                found[each.path] = refusal
        users = filter(None, (self._users.get((edit.name, each.container)) for each in edit.fields))
        return Match(found, any(not self._best(user) and self._has_own_key(user) for user in users))

    def _has_own_key(self, user: _User) -> bool:
        return any(
            user.fit(key) is not None and key.stated.keys() & user.accepts.keys() for key in self._keys
        )

    def _key(self, user: _User | None, edit: FieldEdit) -> _Key:
        start, what = f"the chart of {self._label} is not on disk, and", place_of(edit)
        if edit.value is None:
            raise LeaveAlone(f"{start} may have a default for the limit", "remove the limit by hand")
        found = self._best(user) if user else []
        if len(found) > 1:
            raise LeaveAlone(
                f"{start} both `{dotted(found[0].path)}` and `{dotted(found[1].path)}` could be its key"
            )
        if not found or what not in found[0].stated:
            name = "target" if what == TARGET else what[0].removesuffix("s") or "amount"
            raise LeaveAlone(f"{start} no key of its values has the cluster's {name}")
        [key] = found
        for other in self._users.values():
            if other is not user and other.agrees_with(key) and (self._best(other) or found)[0] is key:
                raise LeaveAlone(f"{start} `{dotted(key.path)}` may also be for {other.label}")
        return key

    def _best(self, user: _User) -> list[_Key]:
        fits = [
            (fit, key) for key in self._keys if user.agrees_with(key) and (fit := user.fit(key)) is not None
        ]
        most = max((fit for fit, _ in fits), default=0)
        return [key for fit, key in fits if fit == most]


def _keys(values: object) -> Iterator[_Key]:
    for path, value in branches(values):
        if path and (stated := stated_in(value)):
            named = path
        elif (
            not isinstance(value, dict | list | bool)
            and (percent := amount(value))
            and _is_target(values, path)
        ):
            named, stated = path[: -4 if path[-1] == "averageUtilization" else -1], {TARGET: percent}
            named = named[:-1] if named[-1:] == ("metrics",) else named
        else:
            continue
        if not any(value_at(values, (*path[:depth], "enabled")) is False for depth in range(len(path))):
            steps = (
                step if isinstance(step, str) else text_at(values, *named[: depth + 1], "name")
                for depth, step in enumerate(named)
            )
            yield _Key(path, tuple(re.sub(r"[\W_]|resources$", "", each.lower()) for each in steps), stated)


def _is_target(values: object, path: FieldPath) -> bool:
    if path[-1:] == ("averageUtilization",):
        return text_at(values, *path[:-2], "name") == "cpu"
    return bool(_IS_A_TARGET.search(dotted(path[-2:])))


def _user(live: LiveObject, container: str | None, edit: ObjectEdit | None) -> _User:
    accepts: dict[tuple[str, str], set[int | None]] = {
        what: {each} for what, each in live.stated[container].items()
    }
    for each in filter(lambda each: each.container == container, edit.fields if edit else ()):
        accepts.get(place_of(each), set()).add(amount(each.value))
    runs = (
        run.replace("-", "")
        for name in (live.name.name, live.component, container or "")
        for run in word_runs(name)
    )
    label = f"container {container} of {live.name}" if container else str(live.name)
    subchart = (live.origin.chart or "").replace("-", "")
    return _User(label, frozenset(filter(None, (*runs, subchart))), accepts)
