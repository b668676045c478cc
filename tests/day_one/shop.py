"""A cluster without the agent, as cAdvisor and kube-state-metrics have seen it."""

import time

from exporter.units import format_cores
from tests.support import pods
from tests.support.history import HOUR, History
from tests.support.kubelet import Counted, Kubelet

DAY = 24 * HOUR
BAD_HOUR = 10 * HOUR, 11 * HOUR


def app(request=None, limit=None, name="app", **fields):
    return pods.container(name, *(cores and format_cores(cores) for cores in (request, limit)), **fields)


def owned(name, kind, owner, *containers, labels=None, qos="Burstable", status=None, uid=None, **spec):
    owners = [{"kind": kind, "name": owner, "controller": True}] if kind else []
    metadata = {"ownerReferences": owners, "labels": labels or {}} | ({"uid": uid} if uid else {})
    return pods.pod(name, *containers, metadata=metadata, status={"qosClass": qos} | (status or {}), **spec)


def deployed(workload, *containers, template="7d9f8c6b5", replica=0, **more):
    owner, labels = f"{workload}-{template}", {"pod-template-hash": template}
    return owned(f"{owner}-x{replica}", "ReplicaSet", owner, *containers, labels=labels, **more)


def a_day():
    """It ends over an hour ago, out of reach of VictoriaMetrics's latency offset."""
    return History(DAY, scrape_seconds=60, end=(int(time.time()) // HOUR - 1) * HOUR)


def made_up_shop():
    history = a_day()
    once, twice = Kubelet(history), Kubelet(history, scrapes=("kubelet", "kubernetes-cadvisor"))
    once.node(pods.NODE, 64)
    _add_names(history, once)
    _add_lives(once, twice)
    _add_throttling(once)
    return history


def _add_names(history, kubelet):
    for name, uses in (("web", 0.1), ("web-api", 0.3), ("web-api-v2", 0.5)):
        for replica in (0, 1):
            kubelet.pod(deployed(name, app(1), replica=replica), {"app": Counted(uses)})
    kubelet.pod(owned("logs-k2m9x", "DaemonSet", "logs", app(0.5)), {"app": Counted(0.05)})
    kubelet.pod(owned("etcd-node-a", "Node", pods.NODE, app(0.5)), {"app": Counted(0.2)})
    kubelet.pod(owned("debug", None, None, app(0.5)), {"app": Counted(0.01)})
    kubelet.pod(owned("lonely-bcdfg-x", "ReplicaSet", "lonely-bcdfgh", app(0.5)), {"app": Counted(0.01)})
    labels = {"rollouts-pod-template-hash": "5f6d7c8b9"}
    canary = owned("canary-5f6d7c8b9-x", "ReplicaSet", "canary-5f6d7c8b9", app(1), labels=labels)
    kubelet.pod(canary, {"app": Counted(0.2)})
    kubelet.pod(
        owned("migrate-20261225-x", "Job", "migrate-20261225", app(1)), {"app": Counted(0.5)}, (0, 900)
    )
    for start in range(120, DAY - HOUR, 2 * HOUR):
        job = f"nightly-{(history.end - DAY + start) // 60}"
        run = owned(f"{job}-abcde", "Job", job, app(0.1))
        kubelet.counted(run, {"app": Counted(0.8)}, (start, start + 240))
        # The API server keeps a finished pod until its job is deleted.
        kubelet.listed(
            run | {"status": run["status"] | {"phase": "Succeeded"}}, (start, min(DAY, start + 6 * HOUR)), 0
        )


def _add_lives(kubelet, twice):
    twice.pod(deployed("twice", app(1)), {"app": Counted(0.2)})
    kubelet.pod(deployed("rolled", app(2), template="6c4b8d7f9"), {"app": Counted(0.4)}, (0, 20 * HOUR))
    kubelet.pod(deployed("rolled", app(1)), {"app": Counted(0.2)}, (20 * HOUR, DAY))
    kubelet.pod(deployed("gone", app(1)), {"app": Counted(0.2)}, (0, 20 * HOUR))
    # Each start takes two cores for four minutes.
    restarts = tuple(range(HOUR, DAY, HOUR))
    starts = {at + after: cores for at in (0, *restarts) for after, cores in ((0, 2), (240, 0.1))}
    kubelet.pod(deployed("crashing", app(1)), {"app": Counted(starts, restarts=restarts)})
    slow = {0: 1.5, 3 * HOUR: 0.1}
    kubelet.pod(deployed("warming", app(1)), {"app": Counted(slow)}, ready={0: 0, 3 * HOUR: 1})
    for uid, limit, throttled, life in (("a", 0.4, 0.5, (0, 6 * HOUR)), ("b", 2, 0, (6 * HOUR + 60, DAY))):
        database = owned("db-0", "StatefulSet", "db", app(0.3, limit), uid=uid)
        kubelet.pod(database, {"app": Counted(0.1, throttled)}, life)
    inits = [app(2, name="migrate"), app(0.5, name="proxy", restartPolicy="Always")]
    layered = deployed("layered", app(1), initContainers=inits, overhead={"cpu": "250m"})
    kubelet.pod(layered, {"app": Counted(0.2), "proxy": Counted(0.05)})
    kubelet.pod(deployed("tied", app(1, 1), qos="Guaranteed"), {"app": Counted(0.1)})
    kubelet.pod(deployed("free", app(), qos="BestEffort"), {"app": Counted(0.1)})


def _add_throttling(kubelet):
    kubelet.pod(deployed("bursty", app(0.5, 0.6)), {"app": Counted(0.1, throttled=0.6, active=0.5)})
    kubelet.pod(deployed("calm", app(0.5, 1)), {"app": Counted(0.1)})
    kubelet.pod(deployed("rarely", app(0.5, 1)), {"app": Counted(0.3, throttled=0.002)})
    uses, throttled = ({0: usual, BAD_HOUR[0]: bad, BAD_HOUR[1]: usual} for usual, bad in ((0.1, 1), (0, 1)))
    kubelet.pod(deployed("full", app(0.8, 1)), {"app": Counted(uses, throttled)})
    kubelet.pod(deployed("uncounted", app(0.1, 1)), {"app": Counted(0.1, throttled=None)})
    sharers = {"a": Counted(0.1), "b": Counted(0.1)}
    kubelet.pod(deployed("sharing", app(0.1, name="a"), app(0.1, name="b")), sharers, pod_throttled=0.4)
