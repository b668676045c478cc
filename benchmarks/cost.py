"""What a reading and a scrape cost on a made-up node, each beside its floor. Exits with 1 on a miss."""

import statistics
import sys
from collections import Counter
from types import SimpleNamespace
from typing import NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from benchmarks.full_node import TRACE_STEP_SECONDS, FullNode, full_node
from benchmarks.reading import cpu_seconds, round_and_bare_seconds
from benchmarks.targets import Targets
from exporter.metrics.exposition import Collector, Renderer
from tests.support.scrape import Scrape

ROUNDS = 15


class Seconds(NamedTuple):
    reading: float
    bare_reading: float
    scrape: float
    bare_scrape: float


def measure(containers: int) -> Seconds:
    with full_node(containers) as full:
        agent = full.node.agent()

        def five_seconds() -> None:
            full.work(5)
            agent.reader.host.sleep(5)

        reading = round_and_bare_seconds(agent.reader, five_seconds, ROUNDS)
        collector = Collector(agent)
        renderer = Renderer(collector)

        def scrapes() -> tuple[float, float]:
            five_seconds()
            agent.read()
            ready_made = SimpleNamespace(collect=list(collector.collect()).copy)
            ours = cpu_seconds(lambda: renderer.render(generate_latest, CONTENT_TYPE_LATEST))
            return ours, cpu_seconds(lambda: generate_latest(ready_made))

        return Seconds(
            *reading, *map(statistics.median, zip(*(scrapes() for _ in range(ROUNDS)), strict=True))
        )


def series_per_container(full: FullNode) -> tuple[float, int]:
    """With the pod's shared out; and how many more a container has with a cause and an answer."""
    agent = full.node.agent(sampler_budget=1)

    def by_pod(scrape: Scrape) -> Counter[str]:
        return Counter(dict(labels)["pod"] for _, labels in scrape.samples if "pod" in dict(labels))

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
    return max(calm.values()) / 2, max((by_pod(agent.scrape()) - calm).values())


def main() -> int:
    targets, small, large = Targets(), measure(250), measure(2500)

    def compare(what: str, ours: float, floor: float, target: float) -> None:
        targets.at_most(what, ours / floor, target, "times", f"{ours * 1e3:.1f} ms, {floor * 1e3:.1f} ms")

    compare("A scrape, beside prometheus_client alone", small.scrape, small.bare_scrape, 2)
    compare("A reading, beside bare pread on tmpfs", small.reading, small.bare_reading, 4)
    compare("A reading at 2,500 containers, beside 250", large.reading, small.reading, 12)
    compare("A scrape at 2,500 containers, beside 250", large.scrape, small.scrape, 12)
    with full_node(4) as full:
        calm, more = series_per_container(full)
    targets.at_most("Series per container, its pod's included", calm, 20, "series")
    targets.at_most("More while it has a cause", more, 18, "series")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
