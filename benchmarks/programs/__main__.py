"""Records real programs without a limit and under three, with their clients' latencies.

Takes about two minutes for each program on a quiet machine, after `lab/lab build`. It replaces the lab's
guest, and writes into tests/data/more-services.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.lab_node import ROOT, progress
from benchmarks.programs import guest, recordings, traffic
from benchmarks.programs.catalog import PROGRAMS, Program
from benchmarks.programs.guest import InCgroup

_MILLICORES = (None, 250, 400, 650)
_SECONDS, _SEED = 45, 100
_AT_ONCE = 2  # more would wait for the guest's two CPUs rather than for their quotas
_KEEPING = threading.Lock()


def start(program: Program) -> None:
    InCgroup(program).start()
    traffic.warm_up(program)
    progress(f"{program.name} is warm")


def record(program: Program, scratch: Path) -> None:
    running, runs = InCgroup(program), []
    per_second = traffic.rate_for(running, scratch / f"{program.name}-calibration.csv")
    for limit in _MILLICORES:
        trace = scratch / f"{program.name}-{limit}.csv"
        runs.append(traffic.measure(running, limit, per_second, _SECONDS, _SEED, trace))
        progress(f"{program.name}: {runs[-1]}")
    with _KEEPING:
        recordings.keep(ROOT / "tests/data/more-services", program.name, per_second, runs[0], runs[1:])


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice([each.name for each in PROGRAMS]))
@click.option("--scratch", default=ROOT / "dist" / "programs", type=Path, help="For the programs' disk.")
def main(names: tuple[str, ...], scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    programs = [each for each in PROGRAMS if each.name in names]
    guest.boot(programs, scratch / f"{'-'.join(names)}.img", "boot", "bare")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        # All start first, because a start takes both CPUs from a measurement.
        list(pool.map(start, programs))
        list(pool.map(record, programs, [scratch] * len(programs)))


main()
