"""What a command may ask of a source, and what it finds."""

from typing import NamedTuple

from exporter.analysis.model.curve import Target
from exporter.api.explain import Explanation
from exporter.workload.facts import Facts, Timeline
from exporter.workload.workload import Workload


class Question(NamedTuple):
    name: str  # NAMESPACE/POD[/CONTAINER], or a cgroup's path
    target: Target | None = None  # None is the source's own
    what_if: tuple[float | None, ...] = ()  # None is no limit


class Finding(NamedTuple):
    facts: Facts  # of the container that was asked about
    workload: Workload
    described: Explanation | None = None  # by its agent, which knows more than the facts hold
    timeline: Timeline | None = None
