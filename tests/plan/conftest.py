"""Two days of a made-up cluster in a real Prometheus, and the same cluster's objects."""

import json

import pytest

from exporter.analysis.model import sums
from tests.support.agent import throttlescope
from tests.support.history import HOUR, History, container
from tests.support.schemas import valid

DAYS = 48 * HOUR
PEAK = 10 * HOUR, 14 * HOUR


def at_peak(value, otherwise):
    return {0: otherwise, PEAK[0]: value, PEAK[1]: otherwise}


def evidence(usage, wants, share):
    """What a minute adds for work that wants that many cores for that share of the time."""
    return [
        (sums.SAMPLED, None, 10),
        (sums.USAGE, None, 10 * usage),
        (sums.SATURATED, None, 0),
        (sums.MEAN, None, 10 * usage),
        (sums.DEMAND, sums.label(wants), 10 * share),
        (sums.LATENCY, sums.label(wants), 0.5 * usage),
    ]


def made_up_cluster():
    history = History(DAYS, scrape_seconds=120)
    pod = history.pod
    for replica in (1, 2):
        counts = at_peak(evidence(0.3, 2, 0.15), evidence(0.1, 0.8, 0.1))
        web = container(at_peak(0.3, 0.1), 0.1, 0.5, at_peak(0.11, 0.04), "bursts", evidence=counts)
        pod("web", {"app": web}, name=f"web-{replica}")
        pod("api", {"app": container(at_peak(0.6, 0.2), 1, 2)}, name=f"api-{replica}")
        pod("worker", {"app": container(0.1, 0.5)}, name=f"worker-{replica}")
    curve = {"1": 0.2, "1.5": 0.06, "2": 0.01, "4": 0}
    old = container(0.2, 0.5, 0.5, 0.2, "bursts", needs=at_peak(1, 0.6), curve=curve)
    pod("db", {"app": old}, qos="Guaranteed", labels={"workload_kind": "StatefulSet"})
    pod("mild", {"app": container(0.5, 0.5, 1, 0.01)})
    pod("steady", {"app": container(0.1, 0.1, 1)})
    for job in ("one", "two"):
        pod("twice", {"app": container(0.2, 1)}, labels={"job": job})
    pod("new", {"app": container(0.01, 1)}, life=(DAYS - HOUR, DAYS))
    pod("gone", {"app": container(0.01, 1)}, life=(0, 30 * HOUR))
    injected = {"role": "app", "request_source": "injected", "limit_source": "injected"}
    pod("meshed", {"app": container(0.1, 0.1), "istio-proxy": container(0.02, 0.1, 2, info=injected)})
    sharer = container(0.04, None, None, 0.3, "shared_limit", quota_cores=0.1)
    shared = {"quota_cores": 0.1, "reserved_cores": 0.05, "evidence": evidence(0.08, 0.4, 0.4)}
    pod("shared", {"a": sharer, "b": sharer}, usage_seconds_total=0.08, stalled_seconds_total=0.3, **shared)
    pod("sandboxed", {}, usage_seconds_total=0.1, stalled_seconds_total=0, reserved_cores=0.5)
    pod('x|<b>"`', {"app": container(0.1, 1)}, labels={"namespace": "odd"})

    for start in range(0, DAYS, 2 * HOUR):
        # Each pod is unready, stalled and busy for its first 20 minutes.
        def starts(value, then, start=start):
            return {0: value, start + 1200: then}

        jvm = container(starts(1, 0.05), 0.5, 1, starts(0.7, 0), starts("saturated", None), starts(3, None))
        pod("jvm", {"app": jvm}, name=f"jvm-{start}", life=(start, start + 2 * HOUR), ready=starts(0, 1))
        of_job = {"workload_kind": "CronJob"}
        run = start + 60, start + 300
        pod("nightly", {"app": container(0.8, 0.1)}, name=f"nightly-{start}", life=run, labels=of_job)
    for name in "abc":
        history.node(name, 8, 3, 1)
    return history


@pytest.fixture(scope="session")
def history():
    return made_up_cluster()


@pytest.fixture(scope="session")
def run(history, tmp_path_factory):
    with history.served(tmp_path_factory.mktemp("plan")) as prometheus:

        def run(*options):
            return throttlescope(
                "recommend",
                "--prometheus",
                prometheus.url,
                "--end",
                str(history.end),
                "--window=2d",
                *options,
            )

        yield run


@pytest.fixture(scope="session")
def recommend(run):
    """The JSON, with its workloads by name."""

    def recommend(*options):
        done = run("--json", *options)
        assert done.returncode == 0, done.stderr
        document = valid("recommend", json.loads(done.stdout))
        return document | {"workloads": {each["workload"]: each for each in document["workloads"]}}

    return recommend
