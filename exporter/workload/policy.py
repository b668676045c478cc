"""The rules that a user chose: with options for all workloads, and with annotations for some."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from exporter.analysis.model.curve import Target
from exporter.kube.model import Pod
from exporter.kube.surroundings import Surroundings
from exporter.units import parse_cores, parse_delay_ratio, parse_seconds
from exporter.workload.load import WEEK_SECONDS

LimitPolicy = Literal["size", "keep", "remove"]

_MIN_HISTORY_SECONDS = 12 * 3600
_SHORTEST_WINDOW_TO_CUT_SECONDS = 20 * 60  # four steps of five minutes
_BOUNDS = ("min-request", "max-request")
_OF_THE_AGENT = ("alerts", "sample")


@dataclass(frozen=True, slots=True)
class Policy:
    target: Target = field(default_factory=Target)
    limits: LimitPolicy = "size"
    percentile: float = 95
    min_history_seconds: float = 0
    expects_a_week: bool = False  # a user who chose a shorter window vouches for it
    is_off: bool = False
    bounds: tuple[Mapping[str, float], ...] = ()  # by annotation, the nearest first
    mistake: str | None = None  # in an annotation

    @property
    def is_brief(self) -> bool:
        """A brief window shows what a workload lacks, but not what it could do without."""
        return not self.min_history_seconds

    def over(self, window_seconds: float) -> Self:
        """With the default for a history that the user did not choose."""
        is_brief = window_seconds < _SHORTEST_WINDOW_TO_CUT_SECONDS
        usual = 0 if is_brief else min(_MIN_HISTORY_SECONDS, window_seconds / 2)
        return replace(
            self,
            min_history_seconds=self.min_history_seconds or usual,
            expects_a_week=window_seconds >= WEEK_SECONDS,
        )

    def request_range(self, container: str | None) -> tuple[float, float]:
        def nearest(name: str, otherwise: float) -> float:
            keys = f"{name}.{container}", name
            return next((each[key] for each in self.bounds for key in keys if key in each), otherwise)

        return nearest("min-request", 0), nearest("max-request", math.inf)

    def of(self, pod: Pod, around: Surroundings) -> Self:
        """With the annotations of the namespace, the workload and the pod's template. The last wins."""
        manifest, names = around.manifest, [each.name for each in pod.containers]
        template = (manifest and manifest.template) or pod
        places = (
            (f"namespace {pod.namespace}", around.namespace_annotations, ()),
            (f"{pod.workload_kind} {pod.workload}", manifest.annotations if manifest else {}, names),
            (f"the pods of {pod.workload}", template.annotations, names),
        )
        policy = self
        for place, annotations, containers in places:
            try:
                policy = policy._with(annotations, containers) if annotations else policy
            except ValueError as error:
                return replace(self, mistake=f"On {place}, {error}")
        for name in pod.amounts if policy.bounds else ():
            least, most = policy.request_range(name)
            if least > most:
                return replace(self, mistake="throttlescope/min-request is above throttlescope/max-request")
        return policy

    def _with(self, annotations: Mapping[str, str], containers: Collection[str]) -> Self:
        if {"target-delay", "target-latency"} <= annotations.keys():
            raise ValueError("throttlescope/target-delay and throttlescope/target-latency exclude each other")
        policy = replace(self, bounds=({}, *self.bounds))
        for key, text in annotations.items():
            try:
                policy = policy._with_one(key, text.strip(), containers)
            except ValueError as error:
                raise ValueError(f"throttlescope/{key} is wrong: {error}") from None
        return policy

    def _with_one(self, key: str, text: str, containers: Collection[str]) -> Self:
        name, dot, container = key.partition(".")
        if key == "plan":
            return replace(self, is_off=_one_of(text, ("on", "off")) == "off")
        if key == "limits":
            choices: tuple[LimitPolicy, ...] = get_args(LimitPolicy)
            return replace(self, limits=choices[choices.index(_one_of(text, choices))])
        if key == "target-delay":
            return replace(self, target=Target(parse_delay_ratio(text)))
        if key == "target-latency":
            return replace(self, target=self.target._replace(latency_seconds=parse_seconds(text)))
        if name in _BOUNDS and dot and containers and container not in containers:
            raise ValueError(f"the containers are {', '.join(filter(None, containers))}")
        if name in _BOUNDS:
            if not (cores := parse_cores(text)) and name == "max-request":
                raise ValueError("a request of 0 would get no share of the CPU")
            return replace(self, bounds=({**self.bounds[0], key: cores}, *self.bounds[1:]))
        if key not in _OF_THE_AGENT:
            raise ValueError(f"it is not plan, limits, target-delay, target-latency, {' or '.join(_BOUNDS)}")
        return self


def _one_of(text: str, words: tuple[str, ...]) -> str:
    if text.lower() not in words:
        raise ValueError(f"{text[:40]!r} is not {', '.join(words[:-1])} or {words[-1]}")
    return text.lower()
