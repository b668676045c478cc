"""Replays real usage week by week through `recommend` and a real Prometheus, beside KRR's rule.

USAGE is a CSV file, which may be gzipped: a heading, a column for each machine and a row for each five
minutes, in cores. An empty cell is no data. Each machine is a workload with one replica, and starts with a
request that is far too large. From the third week on, each week gets the plan of the two weeks before it.

The rule was chosen on the even-numbered machines of the trace that docs/accuracy.md names, so the targets
hold for the odd-numbered ones.
"""

import csv
import gzip
import json
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.fleet import Store, cost_of
from benchmarks.targets import Targets
from tests.support.history import History

STEP = 300
WEEK = 7 * 86_400 // STEP  # in steps
FAR_TOO_LARGE = 1000.0

Usage = Sequence[float | None]
Requests = list[float]  # by machine


class Score(NamedTuple):
    cores: float  # reserved, as the mean over the weeks
    above: float  # cores used above the request, as the mean over the steps
    changes: float  # after the first plan


def read_machines(path: Path) -> list[Usage]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        _, *rows = csv.reader(file)
    return [[float(cell) if cell else None for cell in column] for column in zip(*rows, strict=True)]


def by_krr(windows: Sequence[Usage], past: Sequence[Requests]) -> Requests:
    """The 95th percentile, and at least 10m. It gets our dead band, which KRR itself does not have."""
    requests = []
    for window, today in zip(windows, past[-1], strict=True):
        known = sorted(cores for cores in window if cores is not None)
        wanted = max(0.01, known[math.ceil(0.95 * len(known)) - 1]) if known else today
        requests.append(wanted if abs(wanted - today) >= max(0.01, 0.1 * today) else today)
    return requests


def by_recommend(windows: Sequence[Usage], past: Sequence[Requests]) -> Requests:
    """From the series of cAdvisor and kube-state-metrics, with two scrapes in each step."""
    history = History(2 * WEEK * STEP, scrape_seconds=STEP // 2)
    for number, window in enumerate(windows):
        pod = {"namespace": "trace", "pod": f"m{number}-0"}
        own = pod | {"container": "app"}
        stated = {0: past[-2][number], WEEK * STEP: past[-1][number]}
        history.add("kube_pod_owner", pod | {"owner_kind": "StatefulSet", "owner_name": f"m{number}"}, 1)
        history.add("kube_pod_container_resource_requests", own | {"resource": "cpu"}, stated)
        history.add(
            "container_cpu_usage_seconds_total", own, {STEP * at: each for at, each in enumerate(window)}
        )
    with tempfile.TemporaryDirectory() as folder, history.served(Path(folder)) as prometheus:
        plan = json.loads(cost_of(Store(prometheus.url, history.end), "recommend", "--json").output)
    planned = {each["workload"]: each["containers"] for each in plan["workloads"]}
    return [
        next((each["recommended_request_cores"] for each in planned.get(f"m{number}", ())), today)
        for number, today in enumerate(past[-1])
    ]


def replay(
    machines: Sequence[Usage], plan: Callable[[Sequence[Usage], Sequence[Requests]], Requests]
) -> list[Score]:
    """By machine."""
    weeks = [[FAR_TOO_LARGE] * len(machines)] * 2
    for week in range(2, len(machines[0]) // WEEK):
        weeks.append(plan([each[(week - 2) * WEEK : week * WEEK] for each in machines], weeks))
    return [_score(usage[2 * WEEK :], own) for usage, *own in zip(machines, *weeks[2:], strict=True)]


def _score(usage: Usage, requests: Sequence[float]) -> Score:
    steps = len(requests) * WEEK
    above = sum(max(0, (cores or 0) - requests[at // WEEK]) for at, cores in enumerate(usage[:steps]))
    changes = sum(before != after for before, after in pairwise(requests))
    return Score(sum(requests) / len(requests), above / steps, changes)


@click.command(help=__doc__)
@click.argument("usage", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(usage: Path) -> None:
    machines, targets = read_machines(usage), Targets()
    ours, theirs = (replay(machines, plan) for plan in (by_recommend, by_krr))
    halves = {"All": slice(None), "Even": slice(0, None, 2), "Odd": slice(1, None, 2)}
    ratios = {}
    for name, half in halves.items():
        own, other = (Score(*map(sum, zip(*each[half], strict=True))) for each in (ours, theirs))
        ratios[name] = Score(*(a / b for a, b in zip(own, other, strict=True)))
        figures = zip(Score._fields, own, other, ratios[name], strict=True)
        print(
            f"{name:5}", ", ".join(f"{what} {a:.4g} / {b:.4g} = {ratio:.3f}" for what, a, b, ratio in figures)
        )
    targets.at_most("Cores reserved", ratios["Odd"].cores, 1.06, "times")
    targets.at_most("Use above the request", ratios["Odd"].above, 0.7, "times")
    targets.at_most("Changes", ratios["Odd"].changes, 0.75, "times")
    sys.exit(targets.finish("backtest", {name: each._asdict() for name, each in ratios.items()}))


if __name__ == "__main__":
    main()
