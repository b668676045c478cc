"""The closed loop as a user runs it: the chart, real programs in pods, and the plugin's commands as printed.

Takes about six minutes for each program on a quiet machine, after `lab/lab build`. It replaces the lab's
guest. A program that has a result in --output is not run again.
docs/accuracy.md has the method.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import click
from pydantic import TypeAdapter

from benchmarks import lab_node
from benchmarks.lab_node import NAMESPACE, ROOT, Json, progress, run
from benchmarks.programs import guest, pod, recordings, traffic
from benchmarks.programs.catalog import HELD_OUT, Program
from benchmarks.programs.search import GUEST_MILLICORES, MOST_EXCESS, TARGET_DELAY, bracket, crossing
from benchmarks.programs.traffic import Measurement
from benchmarks.targets import Targets
from tests.support import prometheus as servers

_FIRST_MILLICORES = 250
_WATCHED_SECONDS = 140  # the evidence counters lag by a minute
_JUDGED_SECONDS = 45
_WATCHED_SEED, _JUDGED_SEED = 200, 100
_MOST_RUNS = 4
_MOST_DRIFT = 1.25
_RECORDINGS = ROOT / "tests/data/services-in-pods"


@dataclass(frozen=True)
class Advice:
    state: str
    millicores: int
    low_millicores: int | None
    high_millicores: int | None
    sampled_seconds: float | None


@dataclass(frozen=True)
class Run:
    millicores: int | None
    usage_cores: float
    delay_ratio: float
    p99_ms: float

    @classmethod
    def of(cls, run: Measurement) -> "Run":
        return cls(run.millicores, run.usage_cores, run.delay_ratio, traffic.p99(run.latencies_ms))


@dataclass(frozen=True)
class Outcome:
    name: str
    per_second: float
    before: Run
    from_agent: Advice
    from_prometheus: Advice | None
    runs: list[Run]  # the first is under the agent's advice
    unlimited: Run
    smallest_millicores: int | None  # None if no run missed the target, or none met it


_OUTCOME = TypeAdapter(Outcome)


def plugin(*arguments: str) -> Json:
    command = sys.executable, "-m", "exporter.cli.plugin.main"
    document: Json = json.loads(run(*command, *arguments, "--namespace", NAMESPACE, "-o", "json"))
    return document


def first_answer(program: Program, deadline: float) -> Json:
    """Asks until there is a fix, as someone would who is told that it is still measuring."""
    while not (found := plugin("explain", f"deploy/{program.name}"))["fix"]:
        if time.monotonic() > deadline:
            sys.exit(f"{program.name} got no advice: {found['advice']}")
        time.sleep(3)
    return found


def planned(program: Program, url: str) -> Advice | None:
    options = f"--prometheus={url}", f"--window={_WATCHED_SECONDS}s", f"--selector=workload={program.name}"
    [workload] = json.loads(run(sys.executable, "-m", "exporter", "recommend", *options, "--json"))[
        "workloads"
    ]
    [app] = workload["containers"]
    figures = (app[f"{key}_cores"] for key in ("recommended_limit", "needed_limit_low", "needed_limit_high"))
    limit, low, high = map(_millicores, figures)
    is_sized = app["recommended_limit_cores"] != app["limit_cores"]
    return (
        Advice(app["limit_reason"], limit or GUEST_MILLICORES, low, high, app["sampled_seconds"])
        if is_sized
        else None
    )


def try_advice(program: Program, url: str, folder: Path) -> Outcome:
    with pod.deployed(program, GUEST_MILLICORES) as running, ThreadPoolExecutor(1) as beside:
        traffic.warm_up(program)
        per_second = traffic.rate_for(running, folder / f"{program.name}-calibration.csv")

        def measure(
            millicores: int, seconds: float = _JUDGED_SECONDS, seed: int = _JUDGED_SEED
        ) -> Measurement:
            trace = folder / f"{program.name}-{millicores}m.csv"
            measured = traffic.measure(running, millicores, per_second, seconds, seed, trace)
            progress(f"{program.name}: {measured}")
            return measured

        running.set_limit(_FIRST_MILLICORES)
        watched = beside.submit(measure, _FIRST_MILLICORES, _WATCHED_SECONDS, _WATCHED_SEED)
        answer = first_answer(program, time.monotonic() + _WATCHED_SECONDS)
        limit, low, high = (
            _millicores(answer[f"recommended_{key}_cores"]) for key in ("limit", "low", "high")
        )
        advice = Advice(
            answer["recommendation"], limit or GUEST_MILLICORES, low, high, answer["sampled_seconds"]
        )
        before, from_prometheus = watched.result(), planned(program, url)
        progress(f"{program.name}: {advice}, and from Prometheus {from_prometheus}")

        for each in answer["fix"]["commands"]:
            run("bash", "-o", "pipefail", "-c", each["command"])
        running.await_rollout()
        traffic.warm_up(program)

        def judge(millicores: int) -> Measurement:
            """The same work takes the same CPU time, unless the emulator's speed has changed."""
            usages = (first := measure(millicores)).usage_cores, before.usage_cores
            return first if max(usages) < _MOST_DRIFT * min(usages) else measure(millicores)

        runs = [judge(advice.millicores)]
        while len(runs) < _MOST_RUNS and not bracket(runs):
            runs.append(judge(round(crossing(runs), -1)))
        unlimited = measure(GUEST_MILLICORES)
    recordings.keep(_RECORDINGS, program.name, per_second, unlimited, runs)
    recordings.keep_trace(_RECORDINGS, f"{program.name}-watched", before)
    return Outcome(
        program.name,
        per_second,
        Run.of(before),
        advice,
        from_prometheus,
        list(map(Run.of, runs)),
        Run.of(unlimited),
        crossing(runs) if bracket(runs) else None,
    )


def _millicores(cores: float | None) -> int | None:
    return None if cores is None else round(cores * 1000)


def report(outcomes: list[Outcome]) -> int:
    def excess(advice: Advice | None, outcome: Outcome) -> float | None:
        return (
            advice.millicores / outcome.smallest_millicores
            if advice and outcome.smallest_millicores
            else None
        )

    targets, of = Targets(), f"of {len(HELD_OUT)}"
    for each in outcomes:
        print(
            f"{each.name}: at least {each.smallest_millicores}m",
            each.from_agent,
            each.from_prometheus,
            sep="\n  ",
        )
    cured = sum(
        each.runs[0].delay_ratio <= TARGET_DELAY
        and (excess(each.from_agent, each) or MOST_EXCESS + 1) <= MOST_EXCESS
        for each in outcomes
    )
    targets.at_least("The plugin's advice is enough, and not lavish", cured, len(HELD_OUT) - 1, "", of)
    fitting = sum(1 <= (excess(each.from_prometheus, each) or 0) <= MOST_EXCESS for each in outcomes)
    targets.at_least("The same for the plan from Prometheus", fitting, len(HELD_OUT) - 1, "", of)
    return targets.finish("in-pods", list(map(asdict, outcomes)))


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice([each.name for each in HELD_OUT]))
@click.option(
    "--output", "folder", default=ROOT / "dist" / "in-pods", type=Path, help="For traces and results."
)
def main(only: tuple[str, ...], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = {each: folder / f"{each.name}.json" for each in HELD_OUT}
    if programs := [
        each for each, file in files.items() if not file.exists() and each.name in (only or [each.name])
    ]:
        guest.boot(HELD_OUT, folder / "programs.img", "up")
        lab_node.use_lab()
        with lab_node.installed_agent(lab_node.build_image()) as agent:
            target = {"targets": [agent.url.removeprefix("http://")]}
            job = {
                "job_name": "agent",
                "scrape_interval": "15s",
                "honor_labels": True,
                "static_configs": [target],
            }
            with servers.prometheus(folder, {"scrape_configs": [job]}) as prometheus:
                for each in programs:
                    try:
                        files[each].write_bytes(_OUTCOME.dump_json(try_advice(each, prometheus.url, folder)))
                    except (OSError, SystemExit) as error:
                        progress(f"{each.name} has no result, and the next run tries it again: {error}")
    outcomes = [_OUTCOME.validate_json(file.read_bytes()) for file in files.values() if file.exists()]
    sys.exit(report(outcomes))


if __name__ == "__main__":
    main()
