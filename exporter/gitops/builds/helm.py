"""Builds a Helm release. Of a chart that is not on disk, only the values are known."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from exporter.gitops.builds import programs
from exporter.gitops.builds.charts import DEFAULTS, MANIFEST, Chart, merged, values_in
from exporter.gitops.builds.units import Built, Output, Recipe, Texts, Unit, parse
from exporter.gitops.files import File
from exporter.kube.fields import FieldPath, with_value
from exporter.kube.model import Json

_CHART = Path("/chart")
_LONGEST_NAME = 53
_STEP = re.compile(r"\[([0-9]{1,3})\]|((?:\\.|[^.\[\\])+)")


class Holder(NamedTuple):
    """Where values stand that are no file of their own."""

    unit: Unit
    built: Built
    path: FieldPath


@dataclass(frozen=True)
class Layer:
    file: File | None = None
    text: str = ""
    holder: Holder | None = field(default=None, compare=False)

    def read(self, texts: Texts) -> str:
        return texts.get(self.file, self.file.text) if self.file else self.text


class Parameter(NamedTuple):
    name: str
    value: str
    is_text: bool = False

    @property
    def path(self) -> FieldPath:
        steps = _STEP.findall(self.name)[:50]
        return tuple(int(index) if index else key.replace("\\", "") for index, key in steps)

    @property
    def option(self) -> str:
        value = self.value if self.value.startswith("{") else re.sub(r"(?<!\\),", r"\\,", self.value)
        return f"--set{'-string' * self.is_text}={self.name}={value}"


@dataclass(frozen=True)
class Release(Recipe):
    name: str
    namespace: str
    chart: Chart | None
    layers: tuple[Layer, ...]  # later ones win
    parameters: tuple[Parameter, ...] = ()
    options: tuple[str, ...] = ()  # of Helm
    has_defaults: bool = True  # Flux can put other files in their place
    checks_schema: bool = True

    @classmethod
    def of(cls, name: str, namespace: str, chart: Chart | None, layers: Sequence[Layer]) -> "Release":
        own = [layer.file for layer in layers if layer.file]
        entry = own[-1].path if own else chart.folder / MANIFEST if chart else None
        files = frozenset(own).union(chart.all_files if chart else ())
        return cls(entry, files, name, namespace, chart, tuple(layers))

    @cached_property
    def sources(self) -> frozenset[File]:
        own = (layer.file for layer in self.layers if layer.file)
        return frozenset(own).union(self.chart.sources if self.chart else ())

    def values(self, texts: Texts) -> Json:
        found = self.chart.defaults(texts) if self.chart and self.has_defaults else {}
        for layer in self.layers:
            found = merged(found, values_in(layer.read(texts)))
        for each in self.parameters:
            if each.path and isinstance(each.path[0], str):
                found = with_value(found, each.path, each.value)
        return found

    def with_values(self, values: Json) -> "Release":
        """In place of all its own. They may be made up, so the chart's schema is not asked."""
        layer = Layer(text=json.dumps(values, ensure_ascii=False))
        return replace(self, layers=(layer,), parameters=(), checks_schema=False)

    def for_tracing(self, *, has_children: bool) -> "Release":
        return replace(self, renders=self.renders and has_children, checks_schema=False)

    def build(self, texts: Texts) -> Output:
        only_values = Output(values=self.values(texts), is_partial=True)
        if not (self.chart and self.renders):
            return only_values
        try:
            output = parse(self._render(self.chart, texts), self.namespace)
        except programs.Failed:
            if self.chart.missing or self.is_unsure:  # it may need a library, or a Secret's values
                return only_values
            raise
        return replace(output, values=only_values.values, is_partial=bool(self.chart.missing))

    def _render(self, chart: Chart, texts: Texts) -> str:
        if chart.problem:
            raise chart.problem
        copy = chart.copy(texts) | ({} if self.has_defaults else {DEFAULTS: b""})
        files = {_CHART / place: content for place, content in copy.items()}
        options = [f"--namespace={self.namespace or 'default'}", *(each.option for each in self.parameters)]
        options += self.options
        for index, layer in enumerate(self.layers):
            path, text = Path(f"/values-{index}.yaml"), layer.read(texts)
            files[path] = layer.file.encoded(text) if layer.file else text.encode(errors="replace")
            options.append(f"--values={programs.in_copy(path)}")
        if chart.would_fetch_a_schema or (chart.schemas and not self.checks_schema):
            options.append("--skip-schema-validation")
        name = self.name[:_LONGEST_NAME].rstrip("-.")
        return programs.helm(
            [*options, "--", name, programs.in_copy(_CHART)], files, f"the chart {chart.label}"
        )
