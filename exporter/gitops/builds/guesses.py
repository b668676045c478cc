"""How a Helm release may have been installed, where no file of the repository says so."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from exporter.gitops.builds.charts import DEFAULTS, MANIFEST, Chart, values_in
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.helm import Layer, Release
from exporter.gitops.builds.units import text_at
from exporter.gitops.files import KUSTOMIZATIONS, File, is_yaml

MOST_VALUES_FILES = 50  # that are tried for one release

_IS_A_MANIFEST = re.compile(r"(?m)^apiVersion:")
_TOP_KEY = re.compile(r"(?m)^([\w-]+):")
_FOR_ALL = re.compile(r"(values[._-]?)?(common|base|defaults?|shared|global)?([._-]values)?")
_NEVER_INSTALLED = {"ci", "test", "tests", "unittests", "charts", "templates", "crds"}
_FEW_CHARTS = 10
_ELSEWHERE = "elsewhere"  # the name of a release that may run in another cluster


class Installed(NamedTuple):
    name: str
    namespace: str
    charts: frozenset[str]  # as its labels name them


class Guesses:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._fitting = cache(self._find_fitting)

    def charts_of_applications(self) -> Iterator[Release]:
        """No workload names these as its release."""
        for chart in filter(lambda chart: chart.declares_others, self._charts):
            yield Release.of(chart.folder.name, "", chart, ())
            yield from self._stacks(chart.folder.name, "", chart, self._fitting(chart))

    def releases(self, installed: Collection[Installed], taken: Collection[File]) -> Iterator[Release]:
        """`taken` are the values files that are known to be another release's."""
        claimed = {*taken, *(file for each in installed for file in self._named(each.name))}
        untried: dict[Chart, set[File]] = {}
        for each in installed:
            own = {file for file in self._named(each.name) if file not in taken}
            charts = self._charts_of(each)
            for chart in charts:
                fitting = self._fitting(chart)
                files = own & fitting or fitting - claimed
                if chart not in untried:
                    untried[chart] = fitting - claimed
                untried[chart] -= files
                yield Release.of(each.name, each.namespace, chart, ())
                yield from self._stacks(each.name, each.namespace, chart, files)
            if not charts:
                of_chart = {file for name in each.charts for file in self._named(name)}
                yield from self._stacks(each.name, each.namespace, None, own or of_chart - claimed)
        for file in self._linked if installed else ():
            yield Release.of(_ELSEWHERE, _ELSEWHERE, None, [Layer(file)])
        for chart, files in untried.items():  # they share the chart's defaults, in some other cluster
            yield from self._stacks(_ELSEWHERE, _ELSEWHERE, chart, files)

    def _stacks(
        self, name: str, namespace: str, chart: Chart | None, files: Collection[File]
    ) -> Iterator[Release]:
        """Each file as the last one, over those that it seems to build on."""
        usable = self._fitting(chart) if chart else files
        tried = sorted(files, key=lambda file: (len(file.name), file.name))[:MOST_VALUES_FILES]
        for file in tried:
            above = (each for folder in reversed(file.path.parents) for each in self._for_all.get(folder, ()))
            # As `values-prod.yaml` is under `values-prod-eu.yaml`.
            shorter = (
                each
                for each in tried
                if re.match(rf"{re.escape(str(each.path.with_suffix('')))}[._-]", str(file.path))
            )
            stack = dict.fromkeys(each for each in (*above, *shorter) if each in usable and each is not file)
            yield Release.of(name, namespace, chart, [*map(Layer, stack), Layer(file)])

    def _charts_of(self, release: Installed) -> list[Chart]:
        found = [chart for name in sorted(release.charts) for chart in self._by_name.get(name, ())]
        if release.charts:
            return list(dict.fromkeys(found))
        named = [chart for name in word_runs(release.name) for chart in self._by_name.get(name, ())]
        return named or (self._charts if len(self._charts) <= _FEW_CHARTS else [])

    def _find_fitting(self, chart: Chart) -> set[File]:
        keys, found = chart.defaults({}).keys() | set(chart.missing), set()
        for file, own in self._values_files.items():
            home = self._chart_around(file)
            if home == chart.folder:
                fits = _NEVER_INSTALLED.isdisjoint(file.path.relative_to(home).parts) and bool(
                    own & keys or "values" in file.path.name
                )
            else:
                is_named = file in self._named("values") or file in self._named(chart.folder.name)
                fits = not home and bool(own & keys) and (is_named or 2 * len(own & keys) > len(own))
            found |= {file} if fits else set()
        return found

    def _may_hold_values(self, file: File) -> bool:
        path, name = file.path, file.path.name
        is_other_json = path.suffix == ".json" and ("values" not in name or "schema" in name)
        is_defaults = name == DEFAULTS.name and path.parent in self._checkout.chart_folders
        if name in KUSTOMIZATIONS or is_other_json or is_defaults:
            return False
        return not (_IS_A_MANIFEST.search(file.text) or self._checkout.is_template(path))

    def _chart_around(self, file: File) -> Path | None:
        return next((each for each in file.path.parents if each in self._checkout.chart_folders), None)

    def _named(self, name: str) -> set[File]:
        return self._by_word.get(name, set())

    @cached_property
    def _charts(self) -> list[Chart]:
        """Without subcharts and libraries."""
        folders = self._checkout.chart_folders
        tops = (
            each
            for each in sorted(folders)
            if not (each.parent.name == "charts" and each.parent.parent in folders)
        )
        charts = map(self._checkout.chart, tops)
        return [
            each for each in charts if text_at(values_in(each.texts.get(MANIFEST, "")), "type") != "library"
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Chart]]:
        """An umbrella chart's objects have its subcharts' names in their labels."""
        found = defaultdict(list)
        for chart in self._charts:
            for name in {*chart.names.values(), *chart.missing, *(key for key, _ in chart.subcharts())}:
                found[name].append(chart)
        return found

    @cached_property
    def _values_files(self) -> dict[File, set[str]]:
        """With their top keys."""
        files = filter(self._may_hold_values, self._checkout.folder.yaml_files)
        # One that is not valid YAML may still be a release's, and Helm then says what is wrong with it.
        return {file: set(values_in(file.text) or _TOP_KEY.findall(file.text)) for file in files}

    @property
    def _linked(self) -> list[File]:
        """The values files that also go by another path."""
        folder = self._checkout.folder
        links = (folder.read(path) for path in folder.paths if is_yaml(path) and path.is_symlink())
        return [file for file in links if file and file in self._values_files]

    @cached_property
    def _by_word(self) -> dict[str, set[File]]:
        found = defaultdict(set)
        for file in self._values_files:
            # A chart's own folder often has the name of one of its releases.
            start = self._chart_around(file) or self._checkout.folder.top
            for part in Path(os.path.relpath(file.path, start)).parts:
                for name in word_runs(part):
                    found[name].add(file)
        return found

    @cached_property
    def _for_all(self) -> dict[Path, list[File]]:
        """By the folder in which other files may build on them."""
        found = defaultdict(list)
        for file in filter(lambda file: _FOR_ALL.fullmatch(file.path.stem), self._values_files):
            folder = file.path.parent
            found[folder.parent if folder.name in ("common", "base") else folder].append(file)
        return found


def word_runs(name: str) -> set[str]:
    """`repo`, `server` and `repo-server` for the last of these."""
    words = re.split(r"[._-]", name.lower())[:12]
    return {
        "-".join(words[first:last])
        for first in range(len(words))
        for last in range(first + 1, len(words) + 1)
    }
