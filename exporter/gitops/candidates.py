"""The units that may deploy an object, going by what the object says of who made it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.repository import Repository
from exporter.gitops.builds.units import Built, Unit, parse
from exporter.gitops.matching import Match, Matcher
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import ObjectEdit, ObjectName
from exporter.kube.kinds import HPA
from exporter.kube.live import LiveObject, Origin, origin_of

LISTED_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", HPA)  # whatever the plan has


@dataclass(frozen=True)
class InCluster:
    names: Collection[ObjectName]  # of all namespaces
    objects: Mapping[ObjectName, LiveObject]  # empty without a kubeconfig
    hidden_elsewhere: Collection[str] = ()  # the kinds of which `objects` has only the plan's namespace

    def origin(self, name: ObjectName) -> Origin:
        return live.origin if (live := self.objects.get(name)) else Origin()


class Owner(NamedTuple):
    unit: Unit
    built: Built | None  # None if its chart is not on disk
    match: Match = Match({})  # then what its values show

    @property
    def root(self) -> Unit:
        return self.unit.root

    @property
    def states_namespace(self) -> bool:
        return bool(self.built and self.built.name.namespace)


class Candidates:
    def __init__(
        self, repository: Repository, cluster: InCluster, edits: Mapping[ObjectName, ObjectEdit]
    ) -> None:
        self._repository, self._cluster, self._edits = repository, cluster, edits
        self.broken = [each for each in repository.units.values() if each.output.problem]
        self._by_name: dict[tuple[str, str], list[tuple[Unit, Built]]] = defaultdict(list)
        self._by_deployer: dict[tuple[str, str], list[tuple[Unit, str]]] = defaultdict(list)
        self._by_release: dict[str, list[tuple[Unit, str]]] = defaultdict(list)
        for unit in repository.deployed:
            for built in unit.output.objects:
                self._by_name[built.name.kind, built.name.name].append((unit, built))
            if unit.declaration:
                kind, namespace, name = unit.declaration.name
                self._by_deployer[kind, name].append((unit, namespace))
            if isinstance(unit.recipe, Release):
                self._by_release[unit.recipe.name].append((unit, unit.recipe.namespace))

    def of(self, name: ObjectName) -> list[Owner]:
        built = self.that_build(name)
        unbuilt = [
            Owner(unit, None, self._matchers[unit].match(self._edits[name]))
            for unit in self._releases(name)
            if unit.output.is_partial
            and unit.recipe.renders
            and all(each.unit not in (unit, unit.parent) for each in built)
        ]
        matched = [each for each in unbuilt if each.match.has_keys]
        if built or not matched:  # one without keys has at least the reason to give
            return built + matched or unbuilt[:1]
        # Another cluster's values may state what this one takes from the chart's defaults.
        return matched + [each for each in unbuilt if all(each.root is not other.root for other in matched)]

    def that_build(self, name: ObjectName) -> list[Owner]:
        origin = self._cluster.origin(name)
        has_chart_labels = origin.is_from_a_chart and not origin.release_namespace
        found = [
            (unit, built)
            for unit, built in self._by_name.get((name.kind, name.name), ())
            if built.name.namespace in ("", name.namespace)
            and self.may_deploy(unit, name)
            and (built.is_stub or not has_chart_labels or origin_of(built.data).is_from_a_chart)
        ]
        return [Owner(*each) for each in [each for each in found if each[1].name.namespace] or found]

    def may_deploy(self, unit: Unit, name: ObjectName) -> bool:
        origin = self._cluster.origin(name)
        if declared := self._declared(origin):
            return unit in declared
        if origin.deployer and unit.declaration:
            return False
        if not isinstance(release := unit.recipe, Release):
            return not origin.is_installed
        if unit.declaration and not origin.is_installed:
            return True
        fits_namespace = release.namespace in ("", origin.release_namespace or name.namespace)
        return release.name == origin.likely_release and fits_namespace

    def why_none(self, name: ObjectName) -> LeaveAlone:
        return next(self._reasons(name))

    def _declared(self, origin: Origin) -> list[Unit]:
        kind, namespace, name = origin.likely_deployer or ("", "", "")
        found = self._by_deployer.get((kind, name), ())
        return [unit for unit, stated in found if not namespace or stated in ("", namespace)]

    def _releases(self, name: ObjectName) -> list[Unit]:
        origin = self._cluster.origin(name)
        named = [
            unit
            for unit, namespace in self._by_release.get(origin.likely_release or "", ())
            if namespace in ("", origin.release_namespace or name.namespace) and self.may_deploy(unit, name)
        ]
        return named or [each for each in self._declared(origin) if isinstance(each.recipe, Release)]

    @cached_property
    def _matchers(self) -> dict[Unit, Matcher]:
        members = defaultdict(list)
        for name, live in self._cluster.objects.items():
            for unit in filter(lambda unit: unit.output.is_partial, self._releases(name)):
                members[unit].append(live)
        return {unit: Matcher(unit, each, self._edits) for unit, each in members.items()}

    def _reasons(self, name: ObjectName) -> Iterator[LeaveAlone]:
        origin = self._cluster.origin(name)
        named = self._declared(origin) or self._releases(name)
        likely = (
            each
            for each in self.broken
            if self.may_deploy(each, name) and (each.mentions(name.name) or each.mentions(name.namespace))
        )
        yield from filter(None, (each.output.problem for each in chain(named, likely)))
        for unit in named:
            what = "has its base in another repository" if unit.output.is_partial else "builds no such object"
            yield LeaveAlone(f"{unit.label} {what}")
        if origin.deployer:
            for file, text, why in self._unparsed:
                if origin.deployer.kind in text and origin.deployer.name in text:
                    yield LeaveAlone(f"{file} may declare it, but {why}")
            yield LeaveAlone(f"{origin.deployer.kind} {origin.deployer.name} made it, and was not found")
        if origin.is_installed:
            yield LeaveAlone(f"the Helm release {origin.release} made it, and its values were not found")
        mention = re.compile(rf"(?<![\w.-]){re.escape(name.name)}(?![\w-])")
        for file, text, why in self._unparsed:
            if name.kind in text and mention.search(f"{file} {text}"):
                yield LeaveAlone(f"{file} may describe it, but {why}")
        for unit in filter(lambda unit: self.may_deploy(unit, name), self.broken):
            yield LeaveAlone(f"no manifest for it was found, but {unit.output.problem}")
        has_helm = self._repository.checkout.chart_folders or self._by_release
        step = (
            "pass --kubeconfig, to find its Helm release" if has_helm and not self._cluster.objects else None
        )
        yield LeaveAlone("no manifest for it was found", step)

    @cached_property
    def _unparsed(self) -> list[tuple[str, str, str]]:
        """A file's name, a text in it, and why that could not be read."""
        checkout = self._repository.checkout
        templates = (file for file in checkout.folder.yaml_files if checkout.is_template(file.path))
        found = [
            (file.name, each.text, each.why)
            for file in checkout.manifests
            for each in parse(file.text).unparsed
        ]
        return found + [(file.name, file.text, "it is a template") for file in templates]
