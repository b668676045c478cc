"""The history of a made-up fleet, and what a command that reads it costs."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.rules import own_metrics
from exporter.analysis.model import sums
from tests.support.history import History, container
from tests.support.programs import require
from tests.support.prometheus import serving
from tests.support.waiting import eventually

REPLICAS = 5
WORKLOADS_IN_A_NAMESPACE = 20
PODS_ON_A_NODE = 30
_LINES_IN_A_FILE = 10_000_000  # about 2 GB

# The command prints its own peak memory last. What `wait4` reports is never less than its parent's size.
_MEASURED = """
import atexit
from exporter.cli.main import main
atexit.register(lambda: print(*(line for line in open("/proc/self/status") if "VmHWM" in line)))
main()
"""


class Cost(NamedTuple):
    prometheus_seconds: float  # of CPU time, like the next
    command_seconds: float
    command_mib: float  # its largest resident size
    output: bytes

    @property
    def figures(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if name != "output"}


class Store(NamedTuple):
    url: str
    end: int  # of its history, as a Unix time


@contextmanager
def served_fleet(
    containers: int, seconds: int, scrape_seconds: int, keep: Path | None = None
) -> Iterator[Store]:
    """A Prometheus that holds the fleet. Under `keep`, its data stays for the next run."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)) / f"{containers}-containers-{seconds}s-every-{scrape_seconds}s"
        data, end = folder / "data", folder / "end"
        if not end.exists():
            shutil.rmtree(data, ignore_errors=True)
            history = made_up_fleet(containers, seconds, scrape_seconds)
            _backfill(history, Path(scratch) / "history.txt", data)
            end.write_text(str(history.end))
        flags = f"--storage.tsdb.path={data}", "--storage.tsdb.retention.time=1y"
        with serving(Path(scratch), "prometheus", {}, *flags) as address:
            # It merges the files' blocks after a minute, and that work is not the command's.
            eventually(lambda: not _has_overlapping_blocks(data), seconds=1800)
            yield Store(f"http://{address}", int(end.read_text()))


def _backfill(history: History, text: Path, data: Path) -> None:
    lines = history.lines()
    command = [require("promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=999h"]
    for first in lines:
        with text.open("w") as file:
            file.writelines(chain([first], islice(lines, _LINES_IN_A_FILE), ["# EOF\n"]))
        subprocess.run([*command, text, data], check=True, stdout=subprocess.DEVNULL)
    text.unlink()


def _has_overlapping_blocks(data: Path) -> bool:
    blocks = [json.loads(each.read_text()) for each in data.glob("*/meta.json")]
    spans = sorted((each["minTime"], each["maxTime"]) for each in blocks)
    return any(earlier[1] > later[0] for earlier, later in pairwise(spans))


def made_up_fleet(containers: int, seconds: int, scrape_seconds: int) -> History:
    """Pods of an app and a sidecar. A tenth of the workloads are stalled, and a twentieth get a new limit."""
    history, chance = History(seconds, scrape_seconds), random.Random(1)
    half = seconds // 2 // scrape_seconds * scrape_seconds
    for number in range(containers // 2):
        index, node = number // REPLICAS, f"node-{number // PODS_ON_A_NODE}"
        if number % PODS_ON_A_NODE == 0:
            history.node(node, 32, 28, 9)
        usage = {
            at: round(chance.uniform(0.05, 0.4), 3) for at in range(0, seconds, max(600, seconds // 200))
        }
        labels = {"namespace": f"team-{index // WORKLOADS_IN_A_NAMESPACE}", "node": node, "instance": node}
        lives = [(0.5, 0, half), (1, half, seconds)] if index % 20 == 1 else [(0.5, 0, seconds)]
        for limit, *life in lives:
            app = container(usage, 0.25, limit, **(_stalled() if index % 10 == 0 else {}))
            sidecar = container(0.01, 0.05, 0.2, info={"role": "sidecar"})
            history.pod(
                f"web-{index}",
                {"app": app, "proxy": sidecar},
                name=f"web-{index}-{limit}-{number}",
                labels=labels,
                life=tuple(life),
                quota_cores=limit + 0.2,
            )
    return history


def _stalled() -> dict[str, object]:
    evidence: list[sums.Count] = [(sums.SAMPLED, None, 20), (sums.SATURATED, None, 0)]
    evidence += [(name, None, 4) for name in (sums.USAGE, sums.MEAN)]
    hinges = (0.28, 0.355, 0.45, 0.56, 0.71, 0.9, 1.12, 1.4)
    evidence += [(name, sums.label(cores), 0.8) for name in (sums.DEMAND, sums.LATENCY) for cores in hinges]
    curve = {"1": 0.2, "1.5": 0.06, "2": 0.01, "4": 0}
    return {"stall": 0.2, "cause": "bursts", "needs": 1.1, "curve": curve, "evidence": evidence, "cpus": 32}


def cost_of(store: Store, *arguments: str, checkout: Path | None = None) -> Cost:
    """`checkout` holds another version of the command."""
    before = own_metrics(store.url)["process_cpu_seconds_total"]
    command = [sys.executable, "-c", _MEASURED, *arguments, f"--prometheus={store.url}", f"--end={store.end}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=checkout) as process:
        assert process.stdout
        output, _, memory = process.stdout.read().rpartition(b"VmHWM:")
        status, used = os.wait4(process.pid, 0)[1:]
    assert status == 0, "the command failed"
    spent = own_metrics(store.url)["process_cpu_seconds_total"] - before
    return Cost(spent, used.ru_utime + used.ru_stime, int(memory.split()[0]) / 1024, output)
