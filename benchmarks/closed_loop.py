"""Gives real programs the limit that throttlescope recommends, and measures what came of it.

Takes about 45 minutes on a quiet machine, after `lab/lab build`. It replaces the lab's guest, and exits
with 1 on a missed target. docs/accuracy.md has the method.
"""

import argparse
import json
import math
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from benchmarks.lab_node import ROOT, progress, run
from benchmarks.programs import guest, traffic
from benchmarks.programs.catalog import PROGRAMS, Program
from benchmarks.programs.guest import InCgroup
from benchmarks.programs.search import GUEST_MILLICORES, MOST_EXCESS, TARGET_DELAY, bracket, crossing
from benchmarks.programs.traffic import Measurement
from benchmarks.targets import Targets

_FIRST_MILLICORES = 250
_AT_ONCE = 2  # more would wait for the guest's two CPUs rather than for their quotas
_MOST_ROUNDS = 3
_SEARCH_RUNS = 2
_MOST_DRIFT = 1.25
# A limit is judged on other requests than its recommendation came from.
_JUDGED_SEED, _FIRST_SAMPLED_SEED = 100, 200


@dataclass(frozen=True)
class Advice:
    state: str
    millicores: int
    added_p99_ms: float | None


@dataclass(frozen=True)
class Outcome:
    name: str
    per_second: float
    before: Measurement
    advice: list[Advice]
    after: Measurement
    search: list[Measurement]
    unlimited: Measurement
    from_averages: Measurement

    @property
    def cured(self) -> bool:
        states = [advice.state for advice in self.advice]
        in_time = states in (["estimate"], ["at_least", "estimate"])
        return in_time and self.after.delay_ratio <= TARGET_DELAY

    @property
    def smallest_millicores(self) -> int:
        return crossing([self.after, *self.search])

    @property
    def excess(self) -> float:
        return self.advice[-1].millicores / self.smallest_millicores


_OUTCOME = TypeAdapter(Outcome)


def main() -> int:
    by_name = {program.name: program for program in PROGRAMS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.closed_loop", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name, help="the programs to run")
    parser.add_argument("--seconds", type=float, default=60, help="the length of each run (default: 60)")
    parser.add_argument(
        "--output",
        type=Path,
        default=ROOT / "dist" / "closed-loop",
        help="a folder for traces and results; programs that have a result there are not run again",
    )
    options = parser.parse_args()
    folder: Path = options.output
    folder.mkdir(parents=True, exist_ok=True)

    results = {name: folder / f"{name}.json" for name in options.only}

    def try_and_save(program: Program) -> None:
        outcome = try_advice(program, options.seconds, folder)
        results[program.name].write_bytes(_OUTCOME.dump_json(outcome, indent=1))

    if programs := [by_name[name] for name, result in results.items() if not result.exists()]:
        guest.boot(PROGRAMS, folder / "programs.img", "boot", "bare")
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            # All start first, because a start takes both CPUs from a measurement.
            list(pool.map(start, programs))
            trials = [pool.submit(try_and_save, program) for program in programs]
        for trial in trials:
            trial.result()
    return report([_OUTCOME.validate_json(result.read_bytes()) for result in results.values()])


def start(program: Program) -> None:
    InCgroup(program).start()
    traffic.warm_up(program)
    progress(f"{program.name} is warm")


def try_advice(program: Program, seconds: float, folder: Path) -> Outcome:
    per_second = traffic.rate_for(InCgroup(program), folder / f"{program.name}-calibration.csv")

    def trace(millicores: int | None, seed: int) -> Path:
        return folder / f"{program.name}-{millicores or 'none'}-seed{seed}.csv"

    def measure_once(millicores: int | None, seed: int) -> Measurement:
        measured = traffic.measure(
            InCgroup(program), millicores, per_second, seconds, seed, trace(millicores, seed)
        )
        progress(f"{program.name:11}{per_second:5}/s, using {measured.usage_cores:.3f}: {_cell(measured)}")
        return measured

    sampled, advice, millicores = [], [], _FIRST_MILLICORES
    for seed in range(_FIRST_SAMPLED_SEED, _FIRST_SAMPLED_SEED + _MOST_ROUNDS):
        sampled.append(measure_once(millicores, seed))
        advice.append(explain(trace(millicores, seed)))
        progress(f"{program.name:11}{advice[-1]}")
        millicores = advice[-1].millicores
        if advice[-1].state != "at_least":
            break

    def measure(millicores: int | None) -> Measurement:
        """The same work uses the same CPU time, unless the emulator's speed has changed."""
        measured = measure_once(millicores, _JUDGED_SEED)
        drift = abs(math.log(measured.usage_cores / sampled[-1].usage_cores))
        return measured if drift < math.log(_MOST_DRIFT) else measure_once(millicores, _JUDGED_SEED)

    judged = [measure(millicores)]
    while len(judged) <= _SEARCH_RUNS or not bracket(judged):
        judged.append(measure(crossing(judged)))
    averages = measure_once(math.ceil(1.15 * 1000 * sampled[0].usage_cores), _JUDGED_SEED)
    after, *search = judged
    return Outcome(program.name, per_second, sampled[0], advice, after, search, measure(None), averages)


def explain(trace: Path) -> Advice:
    def document(*options: str) -> str:
        return run(sys.executable, "-m", "exporter", "explain", "--trace", trace, "--json", *options)

    answer = json.loads(document("--target-delay", str(TARGET_DELAY)))
    millicores = round(1000 * (answer["recommended_limit_cores"] or 0)) or GUEST_MILLICORES
    predictions = json.loads(document("--what-if", f"{millicores}m"))["predictions"]
    predicted = next(each for each in predictions if each["limit_cores"] == millicores / 1000)
    added = predicted["added_latency_p99_seconds"]
    return Advice(answer["recommendation"], millicores, added and added * 1000)


def _cell(measurement: Measurement) -> str:
    limit = f"{measurement.millicores}m" if measurement.millicores else "none"
    return f"{limit}, {measurement.delay_ratio:.3f}, {measurement.p99_ms:.0f} ms"


def report(outcomes: Sequence[Outcome]) -> int:
    print("| Program | Before | Advice | Predicted p99 | After | Smallest | From averages | No limit |")
    print("|---" * 8 + "|")
    for each in outcomes:
        added = each.advice[-1].added_p99_ms
        cells = (
            each.name,
            _cell(each.before),
            ", ".join(f"{advice.state} {advice.millicores}m" for advice in each.advice),
            "unknown" if added is None else f"{each.unlimited.p99_ms + added:.0f} ms",
            _cell(each.after),
            f"{each.smallest_millicores}m, {each.excess:.2f}",
            _cell(each.from_averages),
            f"{each.unlimited.p99_ms:.0f} ms",
        )
        print("|", " | ".join(cells), "|")
    targets = Targets()
    missed = sum(not each.cured for each in outcomes)
    targets.at_most(f"Programs left over a delay of {TARGET_DELAY}", missed, len(outcomes) // 8, "")
    excess = max(each.excess for each in outcomes)
    targets.at_most("Advice over the smallest sufficient limit", excess, MOST_EXCESS, "times")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
