"""Services that got the same requests under several limits, so that one run can predict the others."""

import functools
import gzip
import json
import math
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from exporter.agent.pool import Pool
from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import Curve, Prediction, Recommendation, Target
from exporter.analysis.model.prediction import Model
from exporter.analysis.samples.evidence import Evidence, observe, pool
from exporter.analysis.samples.sample import Sample
from exporter.trace.reading import read_trace
from exporter.units import parse_millicores
from tests.support.cfs_simulator import Requests, simulate

DATA = Path(__file__).parents[1] / "data"
IN_PODS = "services-in-pods"
SAMPLES_PER_TURN = 500
_LEAST_STALL = 0.002  # under it, the p99 that seems added is the emulator's noise of about 20 ms
_BY_SPEED = 0.5  # slower requests need a higher limit, but run on no more CPUs


class Run(NamedTuple):
    limit_cores: float | None
    samples: list[Sample]
    true_stall_ratio: float
    # Of the requests, in seconds, against the same requests without a limit.
    true_added_mean: float | None = None
    true_added_p99: float | None = None
    # Given where the machine's speed drifted between the runs.
    usage_cores: float | None = None

    @property
    def saturated(self) -> bool:
        return bool(self.limit_cores and self.usage_cores and self.usage_cores > 0.9 * self.limit_cores)


class Errors(NamedTuple):
    median: float
    p90: float
    worst: float

    @classmethod
    def of(cls, errors: list[float]) -> "Errors":
        ordered = sorted(map(abs, errors))
        return cls(statistics.median(ordered), ordered[math.ceil(0.9 * len(ordered)) - 1], ordered[-1])

    def within(self, target: "Errors") -> bool:
        return all(error <= allowed for error, allowed in zip(self, target, strict=True))


def recorded(folder: str) -> dict[str, list[Run]]:
    """The services in a folder of tests/data. Their true stall ratio is the kernel's pressure."""
    truth = json.loads((DATA / folder / "truth.json").read_text())
    return {
        name: [
            Run(
                parse_millicores(limit) / 1000,
                read_trace(DATA / folder / f"{name}-{limit}.csv").samples,
                run["stall_ratio"],
            )
            for limit, run in service["limits"].items()
        ]
        for name, service in truth.items()
    }


@functools.cache
def real_trace(name: str, folder: str = "real-services") -> list[Sample]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(gzip.decompress((DATA / folder / f"{name}.csv.gz").read_bytes()))
        file.flush()
        return read_trace(Path(file.name)).samples


def without_pressure(samples: list[Sample]) -> list[Sample]:
    """Where the kernel's pressure is the truth, the model must not see it."""
    return [sample._replace(pressure_some_usec=None) for sample in samples]


def real_services(folder: str = "real-services") -> dict[str, list[Run]]:
    """Real programs, without a limit and under several."""
    truth = json.loads((DATA / folder / "truth.json").read_text())
    return {
        name: [
            Run(
                None if limit == "none" else parse_millicores(limit) / 1000,
                without_pressure(real_trace(f"{name}-{limit}", folder)),
                run.get("stall_ratio", 0.0),
                run["added_mean_ms"] / 1000,
                run["added_p99_ms"] / 1000 if run.get("stall_ratio", 0) >= _LEAST_STALL else None,
                run["usage_cores"],
            )
            for limit, run in service["limits"].items()
        ]
        for name, service in truth.items()
    }


def development_services() -> dict[str, list[Run]]:
    return real_services() | real_services("more-services")


def smallest_measured_limit(runs: list[Run], usage_cores: float) -> float:
    """For this usage, as the emulator's speed drifts.

    It starts from the run that came nearest to the target. The model gives only the slope from there.
    """
    target = Target().delay_ratio

    def delay(run: Run) -> float:
        return max(1e-4, delay_ratio(run.true_stall_ratio, run.usage_cores or 0))

    near = min((run for run in runs if run.limit_cores), key=lambda run: abs(math.log(delay(run) / target)))
    curve = curve_of(near.samples)
    too_low_by = delay(near) / max(1e-4, curve.at(near.limit_cores).delay_ratio)
    return float(
        curve.smallest_limit(Target(target / too_low_by))
        * (usage_cores / (near.usage_cores or 1)) ** _BY_SPEED
    )


def simulated(load: list[Requests], cpus: int, limits: tuple[float, ...], seconds: float = 60) -> list[Run]:
    unlimited, runs = simulate(load, cpus, None, seconds).latencies, []
    for limit in limits:
        samples, stall_ratio, latencies = simulate(load, cpus, limit, seconds)
        added = sorted(limited - free for limited, free in zip(latencies, unlimited, strict=True))
        runs.append(Run(limit, samples, stall_ratio, statistics.mean(added), added[len(added) * 99 // 100]))
    return runs


# Name: the load, the CPUs and today's limit.
HARDER_LOADS = {
    "eight clients that wait for their answers": ([Requests(1, 25, 10, spread=0.8, clients=8)], 2, 0.35),
    "two clients that hardly pause": ([Requests(1, 25, 16, spread=0.5, clients=2)], 2, 0.3),
    "a load that doubles and halves": ([Requests(1, 15, 12, spread=0.7, swings=(1, 2, 1, 0.5))], 2, 0.5),
    "requests and a collector's pauses": (
        [Requests(1, 5, 40, spread=0.6), Requests(16, 12, 0.4, True)],
        16,
        0.6,
    ),
    "requests and a background job": (
        [Requests(1, 8, 20, spread=0.6), Requests(1, 900, 0.04, True)],
        2,
        0.35,
    ),
    "a busy sidecar under the pod's limit": ([Requests(1, 30, 5, spread=0.7), Requests(1, 1, 250)], 4, 0.55),
    "uneven requests on 16 CPUs": ([Requests(1, 12, 120, spread=1)], 16, 1.9),
    "fan-outs on 64 CPUs": ([Requests(1, 2, 300), Requests(48, 8, 1.5, spread=0.4)], 64, 2.5),
}


def in_turns(samples: list[Sample]) -> Evidence:
    """The evidence as the agent gathers it, five seconds at a time."""
    return pool(
        [observe(samples[at : at + SAMPLES_PER_TURN]) for at in range(0, len(samples), SAMPLES_PER_TURN)]
    )


def curve_of(samples: list[Sample]) -> Curve:
    return Model(observe(samples)).curve()


def agents_curves(samples: list[Sample], counters: Evidence | None = None) -> Iterator[Curve]:
    """As the agent would find it after each turn of five seconds. `counters` cover more than the turns."""
    kept, counted = Pool(), counters or observe(samples)
    for at in range(0, len(samples), SAMPLES_PER_TURN):
        turn, usage, stall = samples[at : at + SAMPLES_PER_TURN], counted.usage_cores, counted.stall_ratio
        kept.add(
            turn,
            now=at / 100,
            usage_cores=usage,
            stall_ratio=stall,
            shared=False,
            target=Target(),
            ledger=None,
        )
        if kept.forecast:
            yield kept.forecast.curve


def agents_curve(samples: list[Sample]) -> Curve:
    *_, last = agents_curves(samples)
    return last


class FirstAdvice(NamedTuple):
    seconds: float
    advice: Recommendation


def first_advice(samples: list[Sample], turns_apart: int = 1) -> Iterator[FirstAdvice]:
    """What an agent says first, for each turn at which it could have begun and that leaves it four."""
    for start in range(0, len(samples) - 3 * SAMPLES_PER_TURN - 400, turns_apart * SAMPLES_PER_TURN):
        minute = observe(samples[max(0, start - 10 * SAMPLES_PER_TURN) :][: 12 * SAMPLES_PER_TURN])
        curves = agents_curves(samples[start:], minute)
        answers = (FirstAdvice(curve.seconds, curve.recommend(Target())) for curve in curves)
        yield from islice((each for each in answers if each.advice.state != "insufficient"), 1)


def smallest_limit(load: list[Requests], cpus: int, near: float, seconds: float) -> float:
    """That meets the default target in simulation, from runs at two limits around it."""

    def excess(limit: float) -> float:
        samples, stall_ratio, _ = simulate(load, cpus, limit, seconds, seed=2)
        usage = samples[-1].usage_usec / samples[-1].time_usec
        return math.log(max(1e-3, delay_ratio(stall_ratio, usage)) / Target().delay_ratio)

    one, first = near, excess(near)
    step = 1.15 if first > 0 else 1 / 1.15
    while (second := excess(one * step)) * first > 0:
        one, first = one * step, second
    return float(one * step ** (first / (first - second)))


class Comparison:
    """Each unsaturated run's predictions for the other limits, beside what happened under them."""

    def __init__(self, runs: list[Run], model: Callable[[list[Sample]], Curve] = curve_of) -> None:
        self._curves = [(run, model(run.samples)) for run in runs if not run.saturated]

    def stall_errors(self) -> list[float]:
        return [predicted.stall_ratio - run.true_stall_ratio for predicted, run in self._pairs()]

    def p99_factors(self) -> list[float]:
        return _factors((each.added_latency_p99_seconds, run.true_added_p99) for each, run in self._pairs())

    def estimates(self) -> list[float]:
        advice = (curve.recommend(Target()) for _, curve in self._curves)
        return [each.limit_cores for each in advice if each.state == "estimate" and each.limit_cores]

    def _pairs(self) -> Iterator[tuple[Prediction, Run]]:
        for source, curve in self._curves:
            for run, _ in self._curves:
                if run is not source and run.limit_cores:
                    speed = (
                        source.usage_cores / run.usage_cores if source.usage_cores and run.usage_cores else 1
                    )
                    yield curve.at(run.limit_cores * speed), run


def _factors(pairs: Iterable[tuple[float | None, float | None]]) -> list[float]:
    """How far off each prediction is, either way. One that is missing or zero is off without bound."""
    return [
        max(found / true, true / found) if found else math.inf for found, true in pairs if true and true > 0
    ]
