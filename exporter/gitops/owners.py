"""Which unit of the repository deploys an object of the cluster."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Built, Unbuildable, Unit, parse
from exporter.gitops.matching import Matcher
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import FieldPath, ObjectEdit, ObjectName, is_same, positions, value_at, with_value
from exporter.kube.kinds import HPA, KINDS
from exporter.kube.live import LiveObject, Origin, cpu_targets, facts, origin_of

LISTED_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", HPA)  # whatever the plan has

_WHICH = "name this cluster's folder or values file with --deployed-from"


@dataclass(frozen=True)
class InCluster:
    names: Collection[ObjectName]  # of all namespaces
    objects: Mapping[ObjectName, LiveObject]  # empty without a kubeconfig


class Owner(NamedTuple):
    unit: Unit
    built: Built | None  # None if its chart is not on disk
    keys: Mapping[FieldPath, FieldPath | LeaveAlone] = {}  # then the key in the values for each field


class _Likeness(NamedTuple):
    shared: set[object]
    other: set[object]  # the places and objects that the files have, and the cluster has not

    def beats(self, rival: "_Likeness") -> bool:
        return self.other < rival.other or (self.other == rival.other and self.shared > rival.shared)


class Owners:
    def __init__(
        self,
        repository: Repository,
        cluster: InCluster,
        edits: Sequence[ObjectEdit],
        deployed_from: Path | None,
    ) -> None:
        self._repository, self._cluster, self.deployed_from = repository, cluster, deployed_from
        self._edits = {each.name: each for each in edits}
        self._built: dict[tuple[str, str], list[Owner]] = defaultdict(list)
        self._by_deployer: dict[tuple[str, str], list[Unit]] = defaultdict(list)
        self._by_release: dict[str, list[Unit]] = defaultdict(list)
        for unit in repository.deployed:
            for built in unit.output.objects:
                self._built[built.name.kind, built.name.name].append(Owner(unit, built))
            if unit.declaration:
                self._by_deployer[unit.declaration.name.kind, unit.declaration.name.name].append(unit)
            if isinstance(unit.recipe, Release):
                self._by_release[unit.recipe.name].append(unit)
        self._candidates = {name: self._find_candidates(name) for name in self._edits}
        # What one object shows of which cluster this is holds for the others too.
        self._wins = {pair for name in self._edits for pair in self._comparisons(name)}
        self.of = cache(self._owner_or_why_not)

    def _owner_or_why_not(self, name: ObjectName) -> Owner | LeaveAlone:
        try:
            return self._choose(name)
        except LeaveAlone as reason:
            return reason

    def _choose(self, name: ObjectName) -> Owner:
        if not (found := self._candidates[name]):
            raise next(self._suspects(name))
        roots = {_root(each) for each in found}
        left = [each for each in found if not any((root, _root(each)) in self._wins for root in roots)]
        left = [each for each in left if not any(self._is_better(name, other, each) for other in left)]
        if len(left) != 1:
            first, second = sorted(each.unit.label for each in (left or found))[:2]
            if first == second:
                raise LeaveAlone(f"{first} describes it twice", "remove one of them")
            raise LeaveAlone(f"both {first} and {second} describe it", _WHICH)
        [owner] = left
        if _root(owner) in self._other_clusters:
            raise LeaveAlone(
                f"only {owner.unit.label} describes it, which seems to be for another cluster", _WHICH
            )
        self._check_broken_rivals(name, owner)
        if owner.built and not owner.built.name.namespace:
            self._check_namesakes(name, owner)
        return owner

    def is_certain(self, name: ObjectName, owner: Owner) -> bool:
        """Whether it is the owner even if its amounts are not the cluster's."""
        unit, recipe = owner.unit, owner.unit.recipe
        if isinstance(recipe, Release) and (recipe.is_unsure or not unit.declaration):
            return False
        is_found = unit.declaration or not self._origin(name).deployer
        return bool(is_found and owner.built and owner.built.name.namespace)

    def check_marker(self, name: ObjectName) -> None:
        """A marker does not name a kind."""
        kinds = {each for each in KINDS if name._replace(kind=each) in self._cluster.names} - {
            "Pod",
            name.kind,
        }
        if name.kind in KINDS and kinds:
            raise LeaveAlone(
                f"its marker could also be for the {min(kinds)} of that name", "rename one of them"
            )

    def check_autoscalers(self, name: ObjectName) -> None:
        """A request must not move under an autoscaler that is in the files, but that the plan did not see."""
        for other in self._unseen_autoscalers.get((name.kind, name.name), ()):
            is_of_a_rival = (
                isinstance(owner := self.of(name), Owner) and (_root(owner), _root(other)) in self._wins
            )
            if other.built and other.built.name.namespace in ("", name.namespace) and not is_of_a_rival:
                raise LeaveAlone(
                    f"{other.unit.label} scales it by its request, and the plan did not see that autoscaler",
                    "deploy that autoscaler first" if self._cluster.objects else "pass --kubeconfig",
                )

    def _origin(self, name: ObjectName) -> Origin:
        return live.origin if (live := self._cluster.objects.get(name)) else Origin()

    def _declared(self, origin: Origin) -> list[Unit]:
        if not (deployer := origin.deployer):
            return []
        found = self._by_deployer.get((deployer.kind, deployer.name), ())
        spaces = ("", deployer.namespace)
        return [
            each
            for each in found
            if each.declaration and (not deployer.namespace or each.declaration.name.namespace in spaces)
        ]

    def _may_deploy(self, unit: Unit, name: ObjectName) -> bool:
        origin, release = self._origin(name), unit.recipe if isinstance(unit.recipe, Release) else None
        if declared := self._declared(origin):
            return unit in declared
        if origin.deployer and unit.declaration:
            return False
        if not release:
            return not (
                origin.release_namespace or (origin.deployer and origin.deployer.kind == "HelmRelease")
            )
        if unit.declaration and not origin.release_namespace:
            return True
        own = origin.release or (origin.deployer.name if origin.deployer else origin.chart)
        return release.name == own and release.namespace in ("", origin.release_namespace or name.namespace)

    def _built_candidates(self, name: ObjectName) -> list[Owner]:
        def is_alike(built: Built) -> bool:
            may_lack_labels = built.is_stub or self._origin(name).release_namespace
            return bool(
                may_lack_labels
                or origin_of(built.data).is_from_a_chart
                or not self._origin(name).is_from_a_chart
            )

        found = [
            each
            for each in self._built.get((name.kind, name.name), ())
            if each.built
            and each.built.name.namespace in ("", name.namespace)
            and self._may_deploy(each.unit, name)
            and is_alike(each.built)
        ]
        return [each for each in found if each.built and each.built.name.namespace] or found

    def _find_candidates(self, name: ObjectName) -> list[Owner]:
        built, edit = self._built_candidates(name), self._edits[name]
        partial = (unit for unit in self._releases_of(name) if unit.output.is_partial)
        unbuilt = [
            Owner(unit, None, self._matchers[unit].keys(edit))
            for unit in partial
            if all(each.unit not in (unit, unit.parent) for each in built)
        ]
        matched = [
            each for each in unbuilt if not all(isinstance(key, LeaveAlone) for key in each.keys.values())
        ]
        # One that has no key has at least the reason to give.
        return built + matched or unbuilt[:1]

    def _releases_of(self, name: ObjectName) -> list[Unit]:
        origin = self._origin(name)
        declared = [each for each in self._declared(origin) if isinstance(each.recipe, Release)]
        named = [
            each
            for each in self._by_release.get(origin.release or "", ())
            if isinstance(each.recipe, Release)
            and each.recipe.namespace in ("", origin.release_namespace or name.namespace)
            and self._may_deploy(each, name)
        ]
        return named or declared

    @cached_property
    def _matchers(self) -> dict[Unit, Matcher]:
        members = defaultdict(list)
        for name, live in self._cluster.objects.items():
            for unit in filter(lambda unit: unit.output.is_partial, self._releases_of(name)):
                members[unit].append(live)
        return {unit: Matcher(unit, each, self._edits) for unit, each in members.items()}

    def _comparisons(self, name: ObjectName) -> Iterator[tuple[object, object]]:
        found = self._candidates[name]
        for one, other in ((one, other) for one in found for other in found if _root(one) != _root(other)):
            if self._is_better(name, one, other):
                yield _root(one), _root(other)

    @cached_property
    def _other_clusters(self) -> set[object]:
        """The roots that lost to another wherever the two could be compared. Plain files stand alone."""
        winners = {winner for winner, _ in self._wins}
        return {
            each.key[0]
            for each in self._repository.roots
            if each.output.objects and len(each.recipe.files) > 1 and each.key[0] in self._losers - winners
        }

    @cached_property
    def _losers(self) -> set[object]:
        return {loser for _, loser in self._wins}

    def _is_better(self, name: ObjectName, one: Owner, other: Owner) -> bool:
        if (own := self._distance(one.unit)) != (others := self._distance(other.unit)):
            return own < others
        mine, theirs = self._likeness(name, one), self._likeness(name, other)
        return bool(mine and theirs and mine.beats(theirs))

    def _distance(self, unit: Unit) -> tuple[float, bool]:
        """From what the user named: by --deployed-from, and then by --write."""
        entries, named = [entry for each in unit.lineage if (entry := each.recipe.entry)], self.deployed_from
        depths = (len(each.parts) for each in entries if named and each.is_relative_to(named))
        root = self._repository.checkout.folder.root
        return min(depths, default=float("inf")), not any(each.is_relative_to(root) for each in entries)

    def _likeness(self, name: ObjectName, owner: Owner) -> _Likeness | None:
        if not (owner.built and (live := self._cluster.objects.get(name))):
            return None
        data = owner.built.data
        for each in self._edits[name].fields:  # an earlier run may have written the plan already
            if (path := positions(data, each.path)) and is_same(value_at(data, path), each.value):
                data = with_value(data, path, each.today)
        found, running = _Likeness(set(), set()), set(live.facts)
        for fact, place in facts(data).items():
            (found.shared if fact in running else found.other).add(place)
        # A values file often shows itself only by the objects that it switches on.
        for built in owner.unit.output.objects if isinstance(owner.unit.recipe, Release) else ():
            if built.name.kind in LISTED_KINDS and not built.text("metadata", "annotations", "helm.sh/hook"):
                (found.shared if built.name in self._cluster.names else found.other).add(built.name)
        return found

    @cached_property
    def _broken(self) -> list[Unit]:
        return [each for each in self._repository.units.values() if each.output.problem]

    def _check_broken_rivals(self, name: ObjectName, owner: Owner) -> None:
        for unit in self._broken:
            if unit.recipe.files.isdisjoint(owner.unit.recipe.files) or unit not in self._repository.deployed:
                continue
            is_elsewhere = owner.built and owner.built.name.namespace and not _mentions(unit, name.namespace)
            is_as_near = self._distance(unit) <= self._distance(owner.unit)
            if self._may_deploy(unit, name) and is_as_near and not is_elsewhere and unit.output.problem:
                raise LeaveAlone(f"{unit.label} may describe it too, but {unit.output.problem.why}", _WHICH)

    def _check_namesakes(self, name: ObjectName, owner: Owner) -> None:
        for other in self._namesakes[name.kind, name.name]:
            if other != name and owner in self._built_candidates(other):
                first, second = sorted((name.namespace, other.namespace))
                raise LeaveAlone(
                    f"{owner.unit.label} names no namespace, and it runs in both {first} and {second}",
                    "give each namespace an overlay of its own",
                )

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], list[ObjectName]]:
        found = defaultdict(list)
        for each in sorted(self._cluster.names):
            found[each.kind, each.name].append(each)
        return found

    @cached_property
    def _unseen_autoscalers(self) -> dict[tuple[str, str], list[Owner]]:
        """By their workload's kind and name."""
        seen = {*self._cluster.names, *(each._replace(namespace="") for each in self._cluster.names)}
        found: dict[tuple[str, str], list[Owner]] = defaultdict(list)
        for each in (
            each for (kind, _), all_ in self._built.items() if kind in (HPA, "ScaledObject") for each in all_
        ):
            if (built := each.built) and built.name not in seen:
                has_the_default = built.name.kind == HPA and not value_at(built.data, ("spec", "metrics"))
                kind, name = (built.text("spec", "scaleTargetRef", key) for key in ("kind", "name"))
                found[kind or "Deployment", name] += (
                    [each] if has_the_default or cpu_targets(built.data) else []
                )
        return found

    def _suspects(self, name: ObjectName) -> Iterator[LeaveAlone]:
        origin = self._origin(name)
        declared, releases = self._declared(origin), self._releases_of(name)
        if not declared and releases:  # a guess that fails is reported, though it is no candidate
            declared = releases
        for unit in (*declared, *(each for each in self._broken if self._may_deploy(each, name))):
            is_named = (
                unit in declared
                or isinstance(unit.recipe, Release)
                or _mentions(unit, name.name)
                or _mentions(unit, name.namespace)
            )
            if (
                (problem := unit.output.problem)
                and is_named
                and (unit in declared or not isinstance(unit.recipe, Unbuildable))
            ):
                yield problem
        for unit in declared:
            where = (
                "has its base in another repository"
                if unit.output.is_partial
                else "builds no object of that name"
            )
            yield LeaveAlone(f"{unit.label} {where}")
        if origin.deployer or origin.release_namespace:
            deployer = (
                f"{origin.deployer.kind} {origin.deployer.name}"
                if origin.deployer
                else f"the Helm release {origin.release}"
            )
            yield LeaveAlone(f"{deployer} made it, and no files of that were found")
        mention = re.compile(rf"(?<![\w.-]){re.escape(name.name)}(?![\w-])")
        checkout = self._repository.checkout
        for file in checkout.folder.yaml_files:
            if (
                name.name in f"{file.name} {file.text}"
                and name.kind in file.text
                and mention.search(f"{file.name} {file.text}")
            ):
                whys = ["it is a template"] if checkout.is_template(file.path) else []
                for why in whys or (each.why for each in parse(file.text).unparsed):
                    yield LeaveAlone(f"{file.name} may describe it, but {why}")
        has_helm = checkout.chart_folders or self._by_release
        step = (
            "pass --kubeconfig, to find its Helm release" if has_helm and not self._cluster.objects else None
        )
        yield LeaveAlone("no manifest for it was found", step)


def _root(owner: Owner) -> object:
    return owner.unit.key[0]


def _mentions(unit: Unit, word: str) -> bool:
    return any(word in file.text for file in unit.recipe.files)
