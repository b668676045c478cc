"""An hour of a made-up cluster in a real Prometheus, scraped every 60 s, with the rules' recorded series."""

import math
from contextlib import contextmanager

import yaml

from exporter.analysis.model import sums
from tests.deploy.chart import PLAIN
from tests.deploy.scenario import (
    ALWAYS,
    MINUTES,
    STEP_SECONDS,
    container,
    counter,
    gauge,
    names,
    pod,
    selector,
    series,
)
from tests.support.prometheus import prometheus

START = 1_767_268_800  # noon, so that the hour lies in one of Prometheus's blocks
END = START + 60 * MINUTES
SCRAPE_SECONDS = 60
# The recorded series that the dashboards need, by how their names begin. Each round reads those before it.
ROUNDS = [
    ("container:throttlescope_stall_ratio:rate",),
    ("container:throttlescope_usage_cores:rate", "container:throttlescope_wait_ratio:high"),
    ("workload:",),
]
CHECKOUT = ["checkout-7d9f8b6c5d-x2x7k", "checkout-7d9f8b6c5d-m4qzp"]
CATALOGUE = ["catalogue-66d5c7b4f9-bq8tn", "catalogue-66d5c7b4f9-zl5rc"]

# What one second adds to each replica's evidence counters. The replicas use different hinges.
EVIDENCE = {
    CHECKOUT[0]: sums.EvidenceSums(0.2, 0.05, 0, 0.04, {0.71: 0.04, 1.6: 0.05}, {0.71: 0.02, 1.6: 0.004}),
    CHECKOUT[1]: sums.EvidenceSums(0.1, 0.02, 0, 0.02, {0.8: 0.02, 1.6: 0.015}, {0.8: 0.005, 1.6: 0.001}),
    "ledger-0": sums.EvidenceSums(0.1, 0.01, 0.1, 0.01, {0.2: 0.1}, {0.2: 0.03}),
    "mailer": sums.EvidenceSums(0.1, 0.01, 0, 0.01, {0.5: 0.05}, {0.5: 0.002}),
}


def gauges(level, labels, lives=ALWAYS, **values):
    return [
        each
        for name, value in values.items()
        if value is not None
        for each in gauge(f"throttlescope_{level}_{name}", labels, value, lives)
    ]


def throttling(level, labels, share, lives):
    periods = counter(f"throttlescope_{level}_periods_total", labels, 10, lives)
    return periods + counter(f"throttlescope_{level}_throttled_periods_total", labels, 10 * share, lives)


def whole_pod(labels, stalled=0, usage=0.01, request=None, quota=None, lives=ALWAYS):
    figures = {"ready": 1, "reserved_cores": request or 0, "autoscaler_request_cores": request}
    inputs = pod(stalled, usage, lives, {"qos": "Burstable"}, **labels)
    inputs += gauges("pod", labels, lives, quota_cores=quota, **figures)
    return inputs + (throttling("pod", labels, 0.1, lives) if quota else [])


def one_container(
    labels, stalled=0, usage=0.01, request=None, limit=None, quota=None, lives=ALWAYS, pressure=None, **info
):
    labels = {"container": "app"} | labels
    info = {"role": "app", "request_source": "container", "limit_source": "container"} | info
    _, *counters = container(stalled, usage, pressure, lives, **labels)
    inputs = counters + gauge("throttlescope_container_info", labels | info, lives=lives)
    amounts = {"request_cores": request, "limit_cores": limit, "quota_cores": quota or limit}
    inputs += gauges("container", labels, lives, **amounts)
    return inputs + (throttling("container", labels, 0.4 if stalled else 0, lives) if limit else [])


def replica(labels, stalled=0, usage=0.01, request=None, limit=None, lives=ALWAYS):
    figures = (labels, stalled, usage, request, limit)
    return whole_pod(*figures, lives=lives) + one_container(*figures, lives=lives)


def diagnosis(labels, cause, state, lives=ALWAYS):
    inputs = gauge("throttlescope_container_cause", labels | {"cause": cause}, lives=lives)
    inputs += gauge("throttlescope_container_recommendation_info", labels | {"state": state}, lives=lives)
    for factor, ratio in {"1": 0.3, "1.5": 0.12, "2": 0.06, "4": 0}.items():
        inputs += gauges("container", labels | {"limit_factor": factor}, lives, predicted_stall_ratio=ratio)
    for bound, rate in {"0.05": 1, "0.1": 2, "+Inf": 2}.items():
        name = "throttlescope_container_stall_duration_seconds_bucket"
        inputs += counter(name, labels | {"le": bound}, rate, lives)
    return inputs


def advice(level, labels, limit, lives=ALWAYS, **latencies):
    inputs = gauges(level, labels, lives, recommended_limit_cores=limit)
    for at, seconds in latencies.items():
        inputs += gauges(level, labels | {"at": at}, lives, added_latency_p99_seconds=seconds)
    for name, cores, rate in EVIDENCE[labels["pod"]].counts():
        inputs += counter(
            f"throttlescope_{level}_{name}", labels | ({"cores": cores} if cores else {}), rate, lives
        )
    return inputs


def waving(mean):
    """A load that repeats every 18 minutes, and stays at its mean for the last six."""
    return lambda minute: mean * (1 + 0.4 * math.sin(minute * math.pi / 9) * (minute < MINUTES - 6))


def checkout():
    """Two bursty replicas. A rollout lowered their limit at minute 18."""
    old, new = [(0, 19)], [(18, MINUTES)]
    inputs = replica(
        names("checkout-5c6b7f9d48-9hv2w", workload="checkout"), 0.01, waving(0.25), 0.25, 1.5, old
    )
    for name, node, stalled, limit in zip(
        CHECKOUT, ["node-1", "node-2"], [0.3, 0.2], [1.1, 0.9], strict=True
    ):
        labels = names(name, workload="checkout", node=node)
        inputs += replica(labels, waving(stalled), waving(0.15 + stalled / 3), 0.25, 0.5, new)
        labels["container"] = "app"
        inputs += diagnosis(labels, "parallel_bursts", "estimate", new)
        inputs += advice("container", labels, limit, new, today=stalled + 0.4, recommended=0.02)
    return inputs


def ledger():
    """An endless loop."""
    labels = names("ledger-0", workload="ledger", workload_kind="StatefulSet")
    own = labels | {"container": "app"}
    inputs = replica(labels, 0.9, 0.1, 0.1, 0.1)
    return inputs + diagnosis(own, "saturated", "at_least") + advice("container", own, 0.2)


def mailer():
    """The pod's limit of 200m binds, although both containers have 150m of their own."""
    labels = names("mailer", workload="mailer", workload_kind="Pod")
    inputs = whole_pod(labels, 0.35, 0.1, 0.05, 0.2) + advice(
        "pod", labels, 0.39, today=0.4, recommended=0.03
    )
    for name, stalled, state in [("render", 0.35, "estimate"), ("send", 0.1, "estimate")]:
        own = labels | {"container": name}
        inputs += one_container(own, stalled, 0.05, 0.025, 0.15) + diagnosis(own, "shared_limit", state)
    return inputs


def catalogue():
    """One replica restarts after stalled start-ups, and is in its back-off now. The other is starting."""
    looping, starting = (names(name, workload="catalogue") for name in CATALOGUE)
    inputs = replica(starting, 0, 0.2, 0.2, 1) + gauges(
        "container", starting | {"container": "app"}, starting=1
    )
    lives = [(start, start + 2) for start in range(0, MINUTES, 7)]
    inputs += whole_pod(looping, 0, 0.2, 0.2, 1) + one_container(looping, 0, 0.2, 0.2, 1, lives=lives)
    own = looping | {"container": "app"}
    inputs += gauges("container", own, startup_seconds=95, startup_stalled_seconds=71)
    name = "throttlescope_container_restarts_total"
    return inputs + series(name, own, ALWAYS, lambda minutes: [minute // 7 + 1 for minute in minutes])


def others():
    sandbox = names("scanner", workload="scanner", workload_kind="Pod", node="node-2")
    tiny = names("007", namespace="tools", workload="007", workload_kind="Pod")
    meshed = names("search-0", workload="search", workload_kind="StatefulSet")
    proxy = meshed | {"container": "istio-proxy"}
    return [
        *whole_pod(sandbox, 0.05, 0.1, 0.1, 0.2),
        *whole_pod(tiny, request=0.005),
        *one_container(tiny, usage=0.002, request=0.005, limit=0.005, quota=0.01, pressure=0.35),
        *whole_pod(meshed, usage=0.65),
        *one_container(meshed, usage=0.6),
        *one_container(proxy, usage=0.05, request=0.1, role="sidecar", request_source="limitrange"),
        # Its last scrape is at minute 24. Without a stale marker, Prometheus 3 shows it until just before 29.
        *gauges("container", proxy, [(0, 24.5)], quota_cores=2),
    ]


def nodes():
    inputs = []
    for name, reserved, busy in [("node-1", 3.6, 1.4), ("node-2", 1, 0.4)]:
        node = {"node": name}
        inputs += gauge("throttlescope_build_info", node)
        inputs += gauges(
            "node", node, info=1, cpus=4, allocatable_cores=4, reserved_cores=reserved, limit_cores=6
        )
        inputs += counter("throttlescope_node_busy_seconds_total", node, waving(busy))
        inputs += counter("throttlescope_node_steal_seconds_total", node, 0.04)
    return inputs


def scraped(inputs):
    for each in inputs:
        for step, value in enumerate(each["values"].split()):
            if value[0].isdigit() and step * STEP_SECONDS % SCRAPE_SECONDS == 0:
                yield f"{each['series']} {value} {START + step * STEP_SECONDS}\n"


def recorded(server, rules, prefixes):
    for rule in rules["groups"][0]["rules"]:
        if rule.get("record", "").startswith(prefixes):
            for each in server.api("query_range", query=rule["expr"], start=START, end=END, step=60)[
                "result"
            ]:
                labels = {name: value for name, value in each["metric"].items() if name != "__name__"}
                yield from (
                    f"{selector(rule['record'], labels)} {value} {at}\n" for at, value in each["values"]
                )


@contextmanager
def shop(folder, edit=str, rules=None):
    """`edit` may change or, by returning "", drop each scraped line."""
    rules = rules or yaml.safe_load((PLAIN / "rules.yaml").read_text())
    lines = [*map(edit, scraped([*checkout(), *ledger(), *mailer(), *catalogue(), *others(), *nodes()]))]

    def serve(name):
        (folder / name).mkdir()
        return prometheus(folder / name, history="".join(lines) + "# EOF\n")

    # Prometheus evaluates rules only for the present, so their past is made here.
    for prefixes in ROUNDS:
        with serve(prefixes[0]) as server:
            lines += [*recorded(server, rules, prefixes)]
    with serve("all") as server:
        yield server
