"""Queries about one window and one part of the selected series."""

import statistics
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from exporter.history.prometheus import Labels, Matrix, Prometheus, Vector
from exporter.history.selection import Selection, any_of, is_plain, matcher
from exporter.kube.kinds import WorkloadName

_USUAL_SCRAPE_SECONDS = 60.0  # Prometheus's default


def span(seconds: float) -> str:
    """A range without its first instant, as in Prometheus 3, so that no sample is in two slices."""
    return f"[{round(seconds * 1000) - 1}ms]"


@dataclass(frozen=True)
class Scope:
    prometheus: Prometheus
    selection: Selection
    seconds: float  # the window, which ends at `prometheus.at`
    matchers: tuple[str, ...] = ()
    _scrape_seconds: dict[tuple[str, str, str, float], float] = field(default_factory=dict)

    @property
    def end(self) -> float:
        return self.prometheus.at

    @property
    def start(self) -> float:
        return self.end - self.seconds

    @property
    def longest_scrape_seconds(self) -> float:
        """Of all that were met so far."""
        return max(self._scrape_seconds.values(), default=_USUAL_SCRAPE_SECONDS)

    def last(self, seconds: float) -> "Scope":
        return replace(self, seconds=min(seconds, self.seconds))

    def matching(self, *matchers: str) -> "Scope":
        return replace(self, matchers=(*self.matchers, *matchers))

    def only(self, workloads: Collection[WorkloadName]) -> "Scope":
        """It also matches a workload that has the name of one of them and the namespace of another."""
        names = any_of("workload", (each.workload for each in workloads))
        return replace(self, matchers=(any_of("namespace", (each.namespace for each in workloads)), names))

    def split(
        self, sizes: Mapping[WorkloadName, int], most: int
    ) -> Iterator[tuple["Scope", list[WorkloadName]]]:
        """Parts that share no series, each of at most that size unless it is one workload."""
        whole: list[WorkloadName] = []  # of namespaces that need no splitting
        filled = 0
        ordered = sorted(sizes, key=lambda name: (name.namespace, name.workload))
        for _, group in groupby(ordered, key=lambda name: name.namespace):
            names = list(group)
            size = sum(map(sizes.__getitem__, names))
            if size > most:
                yield from ((self.only(part), part) for part in _packed(names, sizes, most))
                continue
            if filled + size > most:
                yield self._of_namespaces(whole), whole
                whole, filled = [], 0
            whole, filled = whole + names, filled + size
        if whole:
            yield self._of_namespaces(whole), whole

    def series(self, name: str, *matchers: str) -> str:
        return self.selection.series(name, *self.matchers, *matchers)

    def over(self, function: str, name: str) -> str:
        """The function, applied to the whole window."""
        return f"{function}({self.series(name)}{span(self.seconds)})"

    def query(self, expression: str) -> Vector:
        return self.prometheus.query(expression)

    def slices(self, expression: str, seconds: float) -> Matrix:
        """The expression at the end of each slice of the window, which must be a multiple of `seconds`."""
        step = round(seconds, 3)
        return self.prometheus.query_range(
            expression, self.end - (round(self.seconds / seconds) - 1) * step, self.end + 0.001, step
        )

    def scrape_seconds(self, name: str, labels: Labels, at: float, seconds: float) -> float:
        """Of this series' job in the time before `at`, read off the first series that is asked about."""
        job = labels.get(self.selection.cluster_label, ""), labels.get("job", ""), name, at
        if job not in self._scrape_seconds:
            own = ", ".join(matcher(*pair) for pair in labels.items() if is_plain(pair[0]))
            times = self.prometheus.sample_times(f"{self.selection.metric(name)}{{{own}}}", seconds, at)
            if len(times) < 2:
                return self.longest_scrape_seconds
            gaps = [b - a for a, b in pairwise(times)]
            # Failed scrapes are left out. cAdvisor stamps its own samples, so only their mean is even.
            usual = statistics.median_low(gaps)
            self._scrape_seconds[job] = statistics.fmean(gap for gap in gaps if gap < 1.9 * usual)
        return self._scrape_seconds[job]

    def _of_namespaces(self, workloads: Collection[WorkloadName]) -> "Scope":
        return replace(self, matchers=(any_of("namespace", (each.namespace for each in workloads)),))


def _packed(
    names: list[WorkloadName], sizes: Mapping[WorkloadName, int], most: int
) -> Iterator[list[WorkloadName]]:
    part: list[WorkloadName] = []
    filled = 0
    for name in names:
        if part and filled + sizes[name] > most and name.workload != part[-1].workload:
            yield part
            part, filled = [], 0
        part.append(name)
        filled += sizes[name]
    yield part
