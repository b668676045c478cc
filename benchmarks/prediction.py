"""How well stall and latency at other limits are predicted. Exits with 1 if a target is missed.

Each trace predicts the other runs of the same requests. The emulator's speed drifts, so a limit is scaled
by the two runs' usage. Runs that used over 90% of their limit are left out, as they are saturated.
"""

import statistics
import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, pairwise
from unittest import mock

from benchmarks.targets import Targets
from exporter.analysis.counters.stall_clock import Level, StallClock
from exporter.analysis.model import tally
from exporter.analysis.model.curve import Curve
from exporter.analysis.samples.evidence import observe
from exporter.analysis.samples.sample import Sample
from tests.support.cfs_simulator import Requests
from tests.support.services import (
    IN_PODS,
    Comparison,
    Errors,
    Run,
    agents_curve,
    curve_of,
    development_services,
    real_services,
    recorded,
    simulated,
)

_CORRECTIONS = (1, 1.05, 1.1, 1.15, 1.2, 1.3)
_Table = dict[str, dict[str, float]]

# Name: the load, the CPUs and the limits.
LARGE_MACHINES = {
    "uneven requests on 16 workers": ([Requests(1, 30, 10, spread=1)], 16, (0.4, 0.6, 1)),
    "fan-out to 8 threads": ([Requests(8, 20, 2)], 8, (0.5, 1, 2, 3)),
    "150 uneven requests a second": ([Requests(1, 10, 150, spread=0.8)], 16, (1.7, 2, 2.5, 3)),
    "requests and a 32-thread collector": (
        [Requests(1, 3, 100), Requests(32, 15, 0.9, True)],
        32,
        (1, 2, 3, 5),
    ),
    "5 ms on each of 32 threads": ([Requests(32, 5, 4)], 32, (1, 1.5, 2.5, 4)),
    "uneven batches on 64 threads": ([Requests(64, 40, 0.5, spread=0.5)], 64, (2, 4, 8, 16)),
    "800 tiny requests and fan-outs": ([Requests(1, 1, 800), Requests(16, 10, 2)], 64, (1.5, 2, 3, 4)),
}


def main() -> int:
    targets, table = Targets(), _Table()

    def show(title: str, groups: Iterable[list[float]]) -> Errors:
        figures = list(chain.from_iterable(groups))
        errors = Errors.of(figures)
        table[title] = {"pairs": len(figures), **errors._asdict()}
        print(f"{title:64}{len(figures):6}" + "".join(f"{figure:8.3f}" for figure in errors), flush=True)
        return errors

    print(f"{'':64} pairs  median     p90   worst")
    developed, judged = development_services(), {}
    for title, model in (("whole traces", curve_of), ("the agent's turns", agents_curve)):
        stall_errors, p99_factors = each_left_out(developed, model)
        judged[title] = (
            show(f"Each program left out, {title}: stall ratio", stall_errors),
            show(f"Each program left out, {title}: added p99", p99_factors),
        )
    held_out = compare(real_services(IN_PODS)).values()
    show("Held out, in pods: stall ratio", (each.stall_errors() for each in held_out))
    show("Held out, in pods: added p99", (each.p99_factors() for each in held_out))
    for title, folder in (("load.c", "traces"), ("load.c under two quotas", "pod-traces")):
        show(f"{title}: stall ratio", (each.stall_errors() for each in compare(recorded(folder)).values()))
    for name, (load, cpus, limits) in LARGE_MACHINES.items():
        runs = simulated(load, cpus, limits)
        comparison = Comparison(runs)
        show(f"Simulated, {name}: stall ratio", [comparison.stall_errors()])
        show(f"Simulated, {name}: added p99", [comparison.p99_factors()])
        for source, estimate in (
            ("samples", lambda each: observe(each).stall_ratio),
            ("counters", counters_estimate),
        ):
            misses = [estimate(run.samples) - run.true_stall_ratio for run in runs]
            show(f"Simulated, {name}: today, from {source}", [misses])

    for title, (stall, p99) in judged.items():
        targets.at_most("Error in the stall ratio, median", stall.median, 0.015, "", title)
        targets.at_most("Error in the stall ratio, worst", stall.worst, 0.06, "", title)
        targets.at_most("Error in the added p99, nine in ten", p99.p90, 2.5, "times", title)
    return targets.finish("prediction", table)


def compare(
    services: Mapping[str, list[Run]], model: Callable[[list[Sample]], Curve] = curve_of
) -> dict[str, Comparison]:
    return {name: Comparison(runs, model) for name, runs in services.items()}


def each_left_out(
    services: Mapping[str, list[Run]], model: Callable[[list[Sample]], Curve]
) -> tuple[list[list[float]], list[list[float]]]:
    """Each program's stall errors and p99 factors, under the two corrections that fit the others best."""
    stall, p99 = {}, {}
    for correction in _CORRECTIONS:
        with mock.patch.multiple(tally, STALL_CORRECTION=correction, LATENCY_CORRECTION=correction):
            compared = compare(services, model)
        stall[correction] = {name: each.stall_errors() for name, each in compared.items()}
        p99[correction] = {name: each.p99_factors() for name, each in compared.items()}

    def judged(
        errors: Mapping[float, Mapping[str, list[float]]], name: str, cost: Callable[[list[float]], float]
    ) -> list[float]:
        def of_the_others(correction: float) -> float:
            return cost(
                [each for other, found in errors[correction].items() if other != name for each in found]
            )

        return errors[min(errors, key=of_the_others)][name]

    # A single compiler's background job would decide a mean of the factors.
    return (
        [
            judged(stall, name, lambda errors: statistics.fmean(each**2 for each in errors))
            for name in services
        ],
        [judged(p99, name, statistics.median) for name in services],
    )


def counters_estimate(samples: list[Sample]) -> float:
    """The stall ratio that the agent exports, from a reading every five seconds."""
    clock = StallClock()
    readings = samples[::500]
    for before, after in pairwise(readings):
        level = Level(
            periods=after.nr_periods - before.nr_periods,
            throttled_periods=after.nr_throttled - before.nr_throttled,
            throttled_seconds=(after.throttled_usec - before.throttled_usec) / 1e6,
            quota_seconds=(after.quota_usec or 0) / 1e6,
            period_seconds=after.period_usec / 1e6,
        )
        clock.advance(
            (after.time_usec - before.time_usec) / 1e6, level.throttled_seconds, level, after.cpus or 1
        )
    return clock.seconds / ((readings[-1].time_usec - readings[0].time_usec) / 1e6)


if __name__ == "__main__":
    sys.exit(main())
