"""How often an agent's first estimate is too low, how lavish it is, and whether its range holds the truth."""

import statistics
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.targets import Targets
from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import Target
from exporter.analysis.samples.evidence import observe
from exporter.analysis.samples.sample import Sample
from tests.support.cfs_simulator import simulate
from tests.support.services import (
    HARDER_LOADS,
    IN_PODS,
    Run,
    agents_curve,
    development_services,
    first_advice,
    real_services,
    real_trace,
    smallest_limit,
    smallest_measured_limit,
)

_SIMULATED_SECONDS = 240


class Case(NamedTuple):
    name: str
    samples: list[Sample]
    smallest_cores: float


class Figures(NamedTuple):
    estimates: int
    lower_bounds: int
    too_low: int
    in_range: int
    median_excess: float
    mean_seconds: float


def figures(cases: Iterable[Case], turns_apart: int = 1) -> Figures:
    firsts = [
        (each, case.smallest_cores) for case in cases for each in first_advice(case.samples, turns_apart)
    ]
    estimates = [(each.advice, smallest) for each, smallest in firsts if each.advice.state == "estimate"]
    excesses = [(advice.limit_cores or 0) / smallest for advice, smallest in estimates]
    return Figures(
        len(estimates),
        sum(each.advice.state == "at_least" for each, _ in firsts),
        sum(each < 1 for each in excesses),
        sum(
            (advice.low_cores or 0) <= smallest <= (advice.high_cores or 0) for advice, smallest in estimates
        ),
        statistics.median(excesses or [0]),
        statistics.mean(each.seconds for each, _ in firsts),
    )


def recorded(services: dict[str, list[Run]]) -> Iterator[Case]:
    """Only what misses the target gets advice."""
    for name, runs in services.items():
        for run in runs:
            usage = run.usage_cores or 0
            if (
                run.limit_cores
                and not run.saturated
                and delay_ratio(run.true_stall_ratio, usage) > Target().delay_ratio
            ):
                yield Case(name, run.samples, smallest_measured_limit(runs, usage))


def in_pods() -> Iterator[Case]:
    """The two minutes under the first limit, which had other requests than the runs that give the truth."""
    for name, runs in real_services(IN_PODS).items():
        samples = real_trace(f"{name}-watched", IN_PODS)
        yield Case(name, samples, smallest_measured_limit(runs, observe(samples).usage_cores))


def simulations() -> Iterator[Case]:
    for name, (load, cpus, limit) in HARDER_LOADS.items():
        samples = simulate(load, cpus, limit, _SIMULATED_SECONDS).samples
        near = agents_curve(samples).smallest_limit(Target())
        yield Case(name, samples, smallest_limit(load, cpus, near, _SIMULATED_SECONDS))


def main() -> int:
    real = {"Programs that the model was developed on": figures(recorded(development_services()))}
    real["Held-out programs in pods"] = figures(in_pods())
    simulated = {case.name: figures([case], turns_apart=2) for case in simulations()}
    print(f"{'':44}", *Figures._fields)
    for name, each in (real | simulated).items():
        print(f"{name:44}", *(f"{figure:{len(field)}.3g}" for field, figure in each._asdict().items()))
    targets = Targets()
    for name, each in real.items():
        targets.at_most("Too low", each.too_low / each.estimates, 0.05, "", name)
        targets.at_most("Over the smallest sufficient limit", each.median_excess, 1.4, "times")
        targets.at_least("The range holds it", each.in_range / each.estimates, 0.9, "")
    return targets.finish("first-advice", {name: each._asdict() for name, each in (real | simulated).items()})


if __name__ == "__main__":
    sys.exit(main())
