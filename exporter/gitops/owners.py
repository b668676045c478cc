"""Which one of the candidates deploys an object in this cluster. A doubt is a reason to leave it alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from exporter.gitops.application_sets import ApplicationSets
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Built, Unit
from exporter.gitops.candidates import LISTED_KINDS, Candidates, InCluster, Owner
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import ObjectEdit, ObjectName, is_same, positions, value_at, with_value
from exporter.kube.kinds import HPA
from exporter.kube.live import cpu_targets, facts

_SAMPLED = 4
WHICH_CLUSTER = "name this cluster's folder or values file with --deployed-from"


class _Likeness(NamedTuple):
    shared: set[object]
    other: set[object]  # the places and objects that the files have, and the cluster has not

    def beats(self, rival: "_Likeness") -> bool:
        return self != rival and self.other <= rival.other and self.shared >= rival.shared


class _Distance(NamedTuple):
    depth: float  # of its entry in what --deployed-from names; infinite if it is not in there
    is_outside: bool  # of the path that --write names


class _Rival(NamedTuple):
    owner: Owner
    distance: _Distance
    likeness: _Likeness

    def is_likelier(self, other: "_Rival") -> bool:
        """By --deployed-from, then by the cluster, then by --write."""
        return self._rank_against(other) < other._rank_against(self)

    def _rank_against(self, other: "_Rival") -> tuple[float, bool, bool]:
        return self.distance.depth, other.likeness.beats(self.likeness), self.distance.is_outside


class Owners:
    def __init__(
        self,
        repository: Repository,
        cluster: InCluster,
        edits: Iterable[ObjectEdit],
        deployed_from: Sequence[Path],
    ) -> None:
        self._repository, self._cluster, self.deployed_from = repository, cluster, deployed_from
        self._edits = {each.name: each for each in edits}
        self._candidates = Candidates(repository, cluster, self._edits)
        self._sets = ApplicationSets(repository.checkout)
        self._found = {name: self._candidates.of(name) for name in self._edits}
        self._better = {name: self._compared(name) for name in self._edits}
        # What one object shows of which cluster this is holds for the others of its root too.
        pairs = (pair for each in self._better.values() for pair in each)
        self._wins = {(one.root, other.root) for one, other in pairs if one.root is not other.root}
        self._here = {root for each in self._better.values() for root in _winners(each)}
        self.elsewhere = {loser for _, loser in self._wins} - self._here
        self.of = cache(self._owner_or_why_not)

    def owned(self, edits: Iterable[ObjectEdit]) -> list[tuple[ObjectEdit, Owner]]:
        return [(edit, owner) for edit in edits if isinstance(owner := self.of(edit.name), Owner)]

    def is_named(self, path: Path) -> bool:
        """By --deployed-from."""
        return any(map(path.is_relative_to, self.deployed_from))

    def is_certain(self, name: ObjectName, owner: Owner) -> bool:
        """Whether it is the owner even if its amounts are not the cluster's."""
        unit, recipe = owner.unit, owner.unit.recipe
        if recipe.is_unsure or (isinstance(recipe, Release) and not unit.parent):
            return False
        is_followed = bool(unit.declaration) or not self._cluster.origin(name).deployer
        return is_followed and owner.states_namespace

    def check_autoscalers(self, name: ObjectName) -> None:
        """A request must not move under an autoscaler that is in the files, but that the plan did not see."""
        for unit, namespace in self._unseen_autoscalers.get((name.kind, name.name), ()):
            if namespace in ("", name.namespace) and unit.root not in self.elsewhere:
                raise LeaveAlone(
                    f"{unit.label} scales it by its request, and the plan did not see that autoscaler",
                    "deploy that autoscaler first" if self._cluster.objects else "pass --kubeconfig",
                )

    def _owner_or_why_not(self, name: ObjectName) -> Owner | LeaveAlone:
        if not (found := self._found[name]):
            return self._candidates.why_none(name)
        beaten = {id(other) for _, other in self._better[name]}
        left = [
            each
            for each in found
            if id(each) not in beaten and not any((other.root, each.root) in self._wins for other in found)
        ]
        left = [each for each in left if each.root in self._here] or left
        if len(left) != 1:
            first, second = sorted(each.unit.label for each in left or found)[:2]
            if first == second:
                return LeaveAlone(f"{first} describes it twice", "remove one of them")
            return LeaveAlone(f"both {first} and {second} describe it", WHICH_CLUSTER)
        [owner] = left
        if self.deployed_from and self._distance(owner.unit).depth == math.inf:
            return LeaveAlone(
                f"only {owner.unit.label} describes it, which --deployed-from does not name", WHICH_CLUSTER
            )
        if owner.root in self.elsewhere:
            return LeaveAlone(
                f"only {owner.unit.label} describes it, and that seems to be for another cluster",
                WHICH_CLUSTER,
            )
        return (
            self._example(name, owner)
            or self._broken_rival(name, owner)
            or self._namesake(name, owner)
            or self._sets.objection(owner.unit)
            or owner
        )

    def _compared(self, name: ObjectName) -> list[tuple[Owner, Owner]]:
        """Each pair whose first is likelier."""
        if len(found := self._found[name]) < 2:
            return []
        rivals = [_Rival(each, self._distance(each.unit), self._likeness(name, each)) for each in found]
        return [(one.owner, other.owner) for one, other in permutations(rivals, 2) if one.is_likelier(other)]

    def _distance(self, unit: Unit) -> _Distance:
        entries = [entry for each in unit.lineage if (entry := each.recipe.entry)]
        depths = (len(each.parts) for each in entries if self.is_named(each))
        root = self._repository.checkout.folder.root
        is_inside = any(each.is_relative_to(root) for each in entries)
        return _Distance(min(depths, default=math.inf), not is_inside)

    def _likeness(self, name: ObjectName, owner: Owner) -> _Likeness:
        found = _Likeness(set(), {"its amounts"} if owner.match.is_contradicted else set())
        if not (owner.built and (live := self._cluster.objects.get(name))):
            return found
        data, running = owner.built.data, set(live.facts)
        for each in self._edits[name].fields:  # an earlier run may have written the plan already
            if (path := positions(data, each.path)) and is_same(value_at(data, path), each.value):
                data = with_value(data, path, each.today)
        for fact, place in facts(data).items():
            (found.shared if fact in running else found.other).add(place)
        # A values file often shows itself only by the objects that it switches on.
        for built in owner.unit.output.objects if isinstance(owner.unit.recipe, Release) else ():
            if built.name.kind in LISTED_KINDS and not built.text("metadata", "annotations", "helm.sh/hook"):
                (found.shared if built.name in self._cluster.names else found.other).add(built.name)
        return found

    def _example(self, name: ObjectName, owner: Owner) -> LeaveAlone | None:
        """Only a guess connects it with a deployer whose declaration is not here."""
        origin, entry = self._cluster.origin(name), owner.unit.recipe.entry
        is_guessed = (origin.deployer or origin.is_from_a_chart) and not owner.unit.parent
        if is_guessed and entry and self._repository.checkout.is_example(entry) and not self.is_named(entry):
            return LeaveAlone(
                f"only {owner.unit.label} describes it, which seems to be an example", WHICH_CLUSTER
            )
        return None

    def _broken_rival(self, name: ObjectName, owner: Owner) -> LeaveAlone | None:
        """One that cannot be built cannot be compared."""
        for unit in self._candidates.broken:
            if not (_are_related(unit, owner.unit) and self._may_run_here(unit)):
                continue
            is_as_near = self._distance(unit) <= self._distance(owner.unit)
            is_for_another_namespace = owner.states_namespace and _never_names(unit, name.namespace)
            if self._candidates.may_deploy(unit, name) and is_as_near and not is_for_another_namespace:
                return LeaveAlone(
                    f"{unit.label} may describe it too, but {unit.output.problem}", WHICH_CLUSTER
                )
        return None

    def _may_run_here(self, unit: Unit) -> bool:
        return unit in self._repository.deployed and unit.root not in self.elsewhere

    def _namesake(self, name: ObjectName, owner: Owner) -> LeaveAlone | None:
        has_no_namespace = owner.built and not owner.built.name.namespace
        for other in self._namesakes[name.kind, name.name] if has_no_namespace else ():
            if other != name and owner in self._candidates.that_build(other):
                first, second = sorted((name.namespace, other.namespace))
                why = f"{owner.unit.label} names no namespace, and it runs in both {first} and {second}"
                return LeaveAlone(why, "give each namespace an overlay of its own")
        return None

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], list[ObjectName]]:
        found = defaultdict(list)
        for each in sorted(self._cluster.names):
            found[each.kind, each.name].append(each)
        return found

    @cached_property
    def _unseen_autoscalers(self) -> dict[tuple[str, str], list[tuple[Unit, str]]]:
        """Each with its namespace, by its workload's kind and name."""
        seen = {*self._cluster.names, *(each._replace(namespace="") for each in self._cluster.names)}
        found = defaultdict(list)
        for unit in self._repository.deployed:
            unseen = (each for each in unit.output.objects if each.name not in seen)
            for built in filter(_scales_by_request, unseen):
                kind, name = (built.text("spec", "scaleTargetRef", key) for key in ("kind", "name"))
                found[kind or "Deployment", name].append((unit, built.name.namespace))
        return found


def find_owners(
    repository: Repository, cluster: InCluster, edits: Sequence[ObjectEdit], deployed_from: Sequence[Path]
) -> Owners:
    """A few objects usually show which roots are other clusters', whose releases then need no build."""
    copies = Counter(each.declaration.name.name for each in repository.deployed if each.declaration)
    by_deployer = {
        deployer.name: each for each in edits if (deployer := cluster.origin(each.name).likely_deployer)
    }
    sample = {
        name: by_deployer[name] for name in sorted(by_deployer, key=lambda name: -copies[name])[:_SAMPLED]
    }

    def is_sampled(unit: Unit) -> bool:
        return bool(unit.declaration and unit.declaration.name.name in sample)

    repository.render(is_sampled)
    first_look = Owners(repository, cluster, sample.values(), deployed_from)
    elsewhere = {root.key for root in first_look.elsewhere}
    repository.render(lambda unit: is_sampled(unit) or unit.root.key not in elsewhere)
    return Owners(repository, cluster, edits, deployed_from)


def _winners(pairs: list[tuple[Owner, Owner]]) -> set[Unit]:
    """The root that wins and never loses, if there is only one."""
    found = {one.root for one, _ in pairs} - {other.root for _, other in pairs}
    return found if len(found) == 1 else set()


def _are_related(one: Unit, other: Unit) -> bool:
    """They share a file, or are copies of one declaration."""
    if one.declaration and other.declaration and one.declaration.name == other.declaration.name:
        return True
    return not one.recipe.sources.isdisjoint(other.recipe.sources)


def _never_names(unit: Unit, namespace: str) -> bool:
    """A release, and whatever is declared, can get its namespace from outside its own files."""
    is_self_contained = not (unit.declaration or isinstance(unit.recipe, Release))
    return is_self_contained and not unit.mentions(namespace)


def _scales_by_request(built: Built) -> bool:
    has_the_default = built.name.kind == HPA and not value_at(built.data, ("spec", "metrics"))
    return has_the_default or (built.name.kind in (HPA, "ScaledObject") and bool(cpu_targets(built.data)))
