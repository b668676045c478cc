"""What the plan from cAdvisor's series costs Prometheus, beside the agents' plan and beside KRR.

One made-up fleet is written in both forms, each into a Prometheus of its own. The commands take turns.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from benchmarks.fleet import REPLICAS, Store, cost_of, made_up_fleet, served_fleet
from benchmarks.kubelet_fleet import KubeletHistory, in_kubelets_form
from benchmarks.rules import own_metrics
from benchmarks.targets import Targets
from tests.support.cluster import Cluster
from tests.support.proxies import frontend

SCRAPE_SECONDS = 60
AGENTS, DAY_ONE = "The agents' plan", "The day-one plan"
KRR, KRR_CPU = "KRR", "KRR without its memory queries"


def plan(store: Store, containers: int, seconds: int, rests_on: str) -> float:
    cost = cost_of(store, "recommend", "--json", f"--window={seconds}s")
    workloads = json.loads(cost.output)["workloads"]
    assert 2 * sum(each["replicas"] for each in workloads) == containers
    assert all(each["changed"] and each["rests_on"] == rests_on for each in workloads)
    return cost.prometheus_seconds


def krr(command: list[str], store: Store, containers: int, *, with_memory: bool) -> float:
    def rewrite(fields: dict[str, str]) -> dict[str, str]:
        """KRR has no option for the window's end, nor for leaving memory out."""
        if not with_memory and "container_memory_" in fields.get("query", ""):
            fields["query"] = "vector(0) > 0"
        return fields | {"time": str(store.end)}

    before = own_metrics(store.url)["process_cpu_seconds_total"]
    with frontend(store.url, rewrite) as url:
        output = subprocess.check_output([*command, f"--prometheus-url={url}"])
    spent = own_metrics(store.url)["process_cpu_seconds_total"] - before
    sized = [each["recommended"]["requests"] for each in json.loads(output)["scans"]]
    assert len(sized) == containers // REPLICAS
    for resource in ("cpu", "memory") if with_memory else ("cpu",):
        assert all(isinstance(each[resource]["value"], float) for each in sized), f"KRR sized no {resource}"
    return spent


def krr_options(stack: ExitStack, containers: int, seconds: int) -> list[str]:
    """Starts an API server with the fleet's Deployments. With --quiet, KRR fetches no banner or version."""
    cluster = Cluster(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    stack.callback(cluster.stop)
    with in_kubelets_form():
        history = made_up_fleet(containers, seconds, SCRAPE_SECONDS)
    assert isinstance(history, KubeletHistory)
    cluster.put(*history.deployments.values())
    where = f"--kubeconfig={cluster.kubeconfig}", "--resource=Deployment"
    return ["simple", "--quiet", "--formatter=json", f"--history_duration={seconds // 3600}", *where]


@click.command(help=__doc__)
@click.option("--containers", default=200)
@click.option("--days", default=7)
@click.option("--runs", default=5)
@click.option("--keep", type=Path, help="A folder that keeps the histories for the next run.")
@click.option("--krr", "krr_command", metavar="COMMAND", help="How to run Robusta's KRR.")
def main(containers: int, days: int, runs: int, keep: Path | None, krr_command: str | None) -> None:
    seconds, spent = days * 86_400, defaultdict[str, list[float]](list)
    with ExitStack() as stack:
        served = partial(served_fleet, containers, seconds, SCRAPE_SECONDS)
        agents = stack.enter_context(served(keep))
        with in_kubelets_form():
            kubelet = stack.enter_context(served(keep and keep / "kubelet"))
        commands: dict[str, Callable[[], float]] = {
            AGENTS: partial(plan, agents, containers, seconds, "agents"),
            DAY_ONE: partial(plan, kubelet, containers, seconds, "cadvisor"),
        }
        if krr_command:
            command = [*shlex.split(krr_command), *krr_options(stack, containers, seconds)]
            commands[KRR] = partial(krr, command, kubelet, containers, with_memory=True)
            commands[KRR_CPU] = partial(krr, command, kubelet, containers, with_memory=False)
        for _ in range(runs):
            for name, measure in commands.items():
                spent[name].append(measure())

    print(f"Prometheus's CPU for {containers:,} containers over {days} days, as the median of {runs} runs")
    medians = {name: statistics.median(each) for name, each in spent.items()}
    for name, each in spent.items():
        print(f"  {name}: {medians[name]:.2f} s ({min(each):.2f} to {max(each):.2f})")
    targets = Targets()
    targets.beside("The day-one plan, beside the agents'", medians[DAY_ONE], medians[AGENTS], target=1.5)
    if krr_command:
        targets.beside("The day-one plan, beside KRR", medians[DAY_ONE], medians[KRR], target=0.5)
        print(f"Beside KRR without its memory queries: {medians[DAY_ONE] / medians[KRR_CPU]:.2f} times")
    sys.exit(targets.finish("day-one", spent))


if __name__ == "__main__":
    main()
