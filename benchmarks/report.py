"""What `report` over an hour costs a real Prometheus, and the command itself."""

import json
import sys

import click

from benchmarks.fleet import Cost, cost_of, served_fleet
from benchmarks.targets import Targets

RUNS = 3


def measure(containers: int, minutes: int) -> Cost:
    """The run with the median cost to Prometheus."""
    with served_fleet(containers, 60 * minutes, scrape_seconds=30) as store:
        cost = sorted(cost_of(store, "report", "--json", f"--window={minutes}m") for _ in range(RUNS))[
            RUNS // 2
        ]
    workloads = json.loads(cost.output)["workloads"]
    assert 2 * sum(workload["pods"] for workload in workloads) == containers
    assert workloads[0]["containers"][0]["recommended_limit_cores"]
    print(
        f"{containers:,} containers: Prometheus {cost.prometheus_seconds:.1f} s, "
        f"the command {cost.command_seconds:.1f} s and {cost.command_mib:.0f} MiB",
        flush=True,
    )
    return cost


@click.command(help=__doc__)
@click.option("--containers", default=10_000, help="It is compared with a tenth of this.")
@click.option("--minutes", default=60, help="Of history, which is also the window.")
def main(containers: int, minutes: int) -> None:
    small, large = (measure(count, minutes) for count in (containers // 10, containers))
    targets = Targets()
    targets.at_most(
        "Prometheus's CPU for 10,000 containers", large.prometheus_seconds * 10_000 / containers, 15, "s"
    )
    targets.beside("Ten times the containers", large.prometheus_seconds, small.prometheus_seconds, target=12)
    targets.at_most("The command's memory", large.command_mib, 300, "MiB")
    sys.exit(targets.finish("report", {containers // 10: small.figures, containers: large.figures}))


if __name__ == "__main__":
    main()
