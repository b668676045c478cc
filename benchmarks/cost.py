"""What a reading and a scrape cost on a made-up node, each beside its floor. Exits with 1 on a miss."""

import gc
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.full_node import TRACE_STEP_SECONDS, FullNode, full_node
from benchmarks.reading import cpu_seconds, rounds_beside_bare
from benchmarks.targets import Targets
from exporter.metrics.exposition import Exposition
from tests.support.scrape import Scrape

ROUNDS = 15


class Seconds(NamedTuple):
    reading: float
    bare_reading: float
    scrape: float
    bare_scrape: float


def rounds(full: FullNode) -> Iterator[Seconds]:
    agent = full.node.agent()
    exposition = Exposition(agent)

    def five_seconds() -> None:
        full.work(5)
        agent.reader.host.sleep(5)

    for reading in rounds_beside_bare(agent.reader, five_seconds):
        agent.read()
        gc.collect()  # or the scrape pays for collecting the last round's parsed samples
        ours = cpu_seconds(lambda: b"".join(exposition.render()))
        families = text_string_to_metric_families(b"".join(exposition.render()).decode())
        ready_made = SimpleNamespace(collect=list(families).copy)
        yield Seconds(*reading, ours, cpu_seconds(partial(generate_latest, ready_made)))


def measure(containers: int) -> Seconds:
    """Medians. One node at a time, because a scrape counts all the descriptors of its process."""
    with full_node(containers) as full:
        return Seconds(*map(statistics.median, zip(*islice(rounds(full), ROUNDS), strict=True)))


def series_per_container(full: FullNode) -> tuple[float, int, int]:
    """With the pod's shared out; how many more a container has with a cause; and its evidence."""
    agent = full.node.agent(sampler_budget=1)

    def by_pod(scrape: Scrape) -> Counter[str]:
        owners = (dict(labels).get("pod") for name, labels in scrape.samples if "_evidence_" not in name)
        return Counter(filter(None, owners))

    calm = by_pod(agent.step().scrape())
    host, pass_time = agent.reader.host, agent.reader.host.sleep

    def sleep(seconds: float) -> None:
        for _ in range(round(seconds / TRACE_STEP_SECONDS)):
            full.play()
        pass_time(seconds)

    full.throttle(1)
    host.sleep = sleep
    while not agent.step().scrape().series("container_recommended_limit_cores"):
        agent.sampler.take_turn()
    scrape = agent.scrape()
    evidence = sum("_evidence_" in name for name, _ in scrape.samples)
    return max(calm.values()) / 2, max((by_pod(scrape) - calm).values()), evidence


def main() -> int:
    targets, small, large = Targets(), measure(250), measure(2500)
    targets.beside("A scrape, beside prometheus_client alone", small.scrape, small.bare_scrape, target=2)
    targets.beside("A reading, beside bare pread on tmpfs", small.reading, small.bare_reading, target=2)
    targets.beside("A reading at 2,500 containers, beside 250", large.reading, small.reading, target=12)
    targets.beside("A scrape at 2,500 containers, beside 250", large.scrape, small.scrape, target=12)
    with full_node(4) as full:
        calm, more, evidence = series_per_container(full)
    targets.at_most("Series per container, its pod's included", calm, 20, "series")
    targets.at_most("More while it has a cause", more, 18, "series")
    targets.at_most("More once it has been sampled", evidence, 20, "series")
    return targets.finish("cost")


if __name__ == "__main__":
    sys.exit(main())
