"""cAdvisor stamps its own samples. Scraped every 30 s, a real kubelet's were 14 to 51 s apart."""

import random
from itertools import groupby

import pytest

from exporter.cli.main import throttlescope
from tests.day_one.shop import app, deployed
from tests.support.history import HOUR, History
from tests.support.kubelet import Counted, Kubelet

pytestmark = pytest.mark.slow

OLDEST_SECONDS = 25  # of a sample, when it is scraped


class Uneven(History):
    """Only for counters with a steady rate."""

    def lines(self):
        for series, lines in groupby(super().lines(), key=lambda line: line.split()[0]):
            if not series.startswith("container_"):
                yield from lines
                continue
            samples = [tuple(map(float, line.split()[1:])) for line in lines]
            rate, chance = samples[1][0] / self.scrape_seconds, random.Random(1)
            for value, at in samples[1:]:
                age = chance.randint(0, OLDEST_SECONDS)
                yield f"{series} {value - rate * age} {at - age}\n"


def test_the_request_and_the_most_stall_are_those_of_even_samples(in_process, tmp_path):
    history = Uneven(2 * HOUR)
    Kubelet(history).pod(deployed("web", app(1, 2)), {"app": Counted(0.2, throttled=0.3)})
    with history.served(tmp_path) as prometheus:
        where = "--prometheus", prometheus.url, f"--end={history.end}", "--window=1h"
        [workload] = in_process(throttlescope, "recommend", *where, "--json").document["workloads"]
    [planned] = workload["containers"]
    assert (workload["replicas"], planned["recommended_request_cores"]) == (1, 0.2)
    assert planned["most_stall_ratio"] == pytest.approx(0.3, rel=0.01)
