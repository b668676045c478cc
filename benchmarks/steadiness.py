"""How far the agent's advice moves in 30 minutes of a steady load with random arrivals.

The loads are simulated. With --lab they are pods beside a real agent, which needs `lab/lab up`.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks import lab_node
from benchmarks.targets import Targets
from tests.support.cfs_simulator import Requests, simulate
from tests.support.node import Node, container_path
from tests.support.playback import Playback
from tests.support.pods import container, pod
from tests.support.scrape import Scrape

SECONDS = 1800
SCRAPE_SECONDS = 10
# Name: the load, the CPUs and the limit.
SIMULATED = {
    "small-requests": ([Requests(1, 8, 25)], 2, 0.25),
    "rare-large-requests": ([Requests(1, 120, 1)], 2, 0.2),
    "fan-out-to-2": ([Requests(2, 30, 1.5)], 2, 0.15),
    "uneven-on-2-workers": ([Requests(1, 25, 8, spread=1.2)], 2, 0.3),
    "uneven-on-16-workers": ([Requests(1, 30, 10, spread=1)], 16, 0.4),
    "fan-out-to-8": ([Requests(8, 20, 2)], 8, 0.5),
}
# Name: the threads, milliseconds and requests a second of lab/load.c, and the limit in millicores.
ON_THE_LAB = {"requests": ("1 55 1.6", 200), "fan-out-to-2": ("2 30 1.5", 200)}


def simulated() -> Iterator[Scrape]:
    for name, (load, cpus, limit) in SIMULATED.items():
        with tempfile.TemporaryDirectory() as folder:
            node = Node(Path(folder), cpus)
            playback = Playback(node, read_cost=1e-4)
            made = node.run(pod(name, container(limit=f"{limit * 1000:.0f}m")))
            playback.play_samples(container_path(made), simulate(load, cpus, limit, SECONDS).samples)
            while playback.elapsed < SECONDS:
                yield playback.run(SCRAPE_SECONDS)


def on_the_lab() -> Iterator[Scrape]:
    lab_node.use_lab()
    specs = {
        name: {"containers": [lab_node.container(f"load {load} poisson {2 * SECONDS}", millicores)]}
        for name, (load, millicores) in ON_THE_LAB.items()
    }
    with lab_node.installed_agent(lab_node.build_image()) as agent, lab_node.pods(specs):
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            time.sleep(SCRAPE_SECONDS)
            yield Scrape(agent.metrics())


def advice_over_time(scrapes: Iterable[Scrape]) -> dict[str, list[float]]:
    """Of each pod, from its first minute of samples on. Advice that goes missing counts as 0."""
    advice = defaultdict[str, list[float]](list)
    for scrape in scrapes:
        sampled = scrape.by("pod", "container_sampled_seconds_total")
        limits = scrape.by("pod", "container_recommended_limit_cores")
        for name in scrape.by("pod", "container_info"):
            if name in advice or sampled.get(name, 0) >= 60:
                advice[name].append(limits.get(name, 0.0))
    return advice


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steadiness", description=__doc__)
    parser.add_argument("--lab", action="store_true", help="use the lab's node, for about 35 minutes")
    names, scrapes = (ON_THE_LAB, on_the_lab()) if parser.parse_args().lab else (SIMULATED, simulated())
    found, targets = advice_over_time(scrapes), Targets()
    for name in names:
        advice = found[name] or sys.exit(f"{name} was not sampled for a minute")
        median = statistics.median(advice)
        farthest = max(abs(cores / median - 1) for cores in advice)
        changes = sum(before != after for before, after in pairwise(advice))
        detail = f"{min(advice):g} to {max(advice):g} cores, {changes} changes"
        targets.at_most(name, 100 * farthest, 15, "% off", detail)
    return targets.finish("steadiness-on-the-lab" if names is ON_THE_LAB else "steadiness")


if __name__ == "__main__":
    sys.exit(main())
