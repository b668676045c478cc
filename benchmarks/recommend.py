"""What `recommend` costs a real Prometheus with its default limits, and the command itself.

A week of few containers gives the time. A few minutes of many give the memory, which grows with the
workloads and not with the window. Both are then calculated for a large cluster.

Pods have two containers and five replicas. A tenth of the workloads are stalled and sampled, and a twentieth
get a new limit. Prometheus's cost is its own process_cpu_seconds_total, and follows the number of scans of
the window: a quarter goes to the usage, a fifth to finding resizes, and a sixth to finding resets.
"""

import json
import sys
from pathlib import Path

import click

from benchmarks.fleet import Cost, cost_of, served_fleet
from benchmarks.rules import own_metrics
from benchmarks.targets import Targets

WEEK = 7 * 86_400
LARGE = 150_000  # containers


def measure(containers: int, seconds: int, runs: int, keep: Path | None, beside: Path | None = None) -> Cost:
    """The run with the median cost to Prometheus. Two versions take turns on one store."""
    arguments = "recommend", "--json", f"--window={seconds}s"
    costs: dict[Path | None, list[Cost]] = {beside: [], None: []}
    with served_fleet(containers, seconds, 60, keep) as store:
        for _ in range(runs):
            for checkout, found in costs.items():
                found.append(cost_of(store, *arguments, checkout=checkout))
        prometheus_mib = own_metrics(store.url)["process_resident_memory_bytes"] / 2**20
    print(f"{containers:,} containers over {seconds / 3600:g} h, in a Prometheus of {prometheus_mib:.0f} MiB")
    medians = {checkout: sorted(found)[runs // 2] for checkout, found in costs.items()}
    for checkout, cost in medians.items():
        _check(cost, containers)
        spent = [each.prometheus_seconds for each in costs[checkout]]
        print(
            f"  {checkout or 'This version'}: Prometheus {cost.prometheus_seconds:.2f} s "
            f"({min(spent):.2f} to {max(spent):.2f}), "
            f"the command {cost.command_seconds:.1f} s and {cost.command_mib:.0f} MiB",
            flush=True,
        )
    return medians[None]


def _check(cost: Cost, containers: int) -> None:
    workloads = json.loads(cost.output)["workloads"]
    assert 2 * sum(workload["replicas"] for workload in workloads) == containers
    assert workloads[0]["containers"][0]["limit_reason"] == "raised"
    # In a short window, the twentieth that were rolled out have too little history.
    reasons = [workload["containers"][0]["request_reason"] for workload in workloads]
    assert reasons.count("from_use") + reasons.count("close_enough") >= 0.95 * len(workloads)


@click.command(help=__doc__)
@click.option("--week", default=200, help="Containers with a week of history; 0 leaves this out.")
@click.option("--many", default=20_000, help="Containers with 12 minutes of history; 0 leaves this out.")
@click.option("--runs", default=5, help="Of the week's plan.")
@click.option("--keep", type=Path, help="A folder that keeps the history for the next run.")
@click.option(
    "--beside", type=Path, help="A checkout of another version, to measure the week's plan with too."
)
def main(week: int, many: int, runs: int, keep: Path | None, beside: Path | None) -> None:
    targets, costs = Targets(), {}
    if week:
        cost = measure(week, WEEK, runs, keep, beside)
        costs[f"{week} containers for a week"] = cost.figures
        theirs, ours = (each * LARGE / week / 60 for each in (cost.prometheus_seconds, cost.command_seconds))
        print(
            f"Calculated for {LARGE:,}: {theirs:.0f} min of Prometheus's CPU, {ours:.0f} min of the command's"
        )
        targets.at_most("The command's memory for a week", cost.command_mib, 300, "MiB")
    if many:
        measured = {count: measure(count, 720, 1, keep) for count in (many // 2, many)}
        costs |= {f"{count} containers for 12 minutes": each.figures for count, each in measured.items()}
        half, whole = (each.command_mib for each in measured.values())
        calculated = whole + max(0, whole - half) * (LARGE - many) / (many / 2)
        targets.at_most(f"Calculated memory for {LARGE:,} containers", calculated, 300, "MiB")
    sys.exit(targets.finish("recommend", costs))


if __name__ == "__main__":
    main()
