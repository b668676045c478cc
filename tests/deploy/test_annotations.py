"""What the container alerts say."""

import pytest

from tests.deploy import chart
from tests.deploy.scenario import WORKLOAD, check, container, gauge, names, on_both_versions, replica

pytestmark = pytest.mark.slow

STALLED, STARVED = "ContainerCPUStalled", "ContainerCPUStarved"
WORST = {"pod": "web-2", "node": "node-2"}
EXPLAIN = "kubectl throttlescope explain deployment/web -n shop"
INFERRED = "(inferred from CPU demand, not measured on requests)."


def diagnosis(cause, state=None, container="app", **labels):
    own = names(container=container, **WORST | labels)
    inputs = gauge("throttlescope_container_cause", own | {"cause": cause})
    if state:
        inputs += gauge("throttlescope_container_recommendation_info", own | {"state": state})
    return inputs


def advice(level, limit=None, labels=None, **latencies):
    own = names(**WORST | ({"container": "app"} if level == "container" else {}) | (labels or {}))
    inputs = gauge(f"throttlescope_{level}_recommended_limit_cores", own, limit) if limit else []
    for at, seconds in latencies.items():
        inputs += gauge(f"throttlescope_{level}_added_latency_p99_seconds", own | {"at": at}, seconds)
    return inputs


def stalled(subject, sentences, command, cause="", limit=""):
    return WORST | {
        "summary": "A CPU limit keeps holding a container back.",
        "description": f"{subject} is stalled by a CPU limit 50% of the time in its worst pod,"
        f" web-2 on node-2.{sentences} For the evidence and the fix, run: {command}",
        "command": command,
        "cause": cause,
        "recommended_limit": limit,
    }


def says(name, *alerts):
    """Expects exactly these (labels, annotations) after half an hour."""
    expected = [
        {"exp_labels": labels | {"severity": "warning"}, "exp_annotations": annotations}
        for labels, annotations in alerts
    ]
    return [{"eval_time": "30m", "alertname": name, "exp_alerts": expected}]


OWN_LIMIT = {
    "sampling off": ([], "", "", ""),
    "insufficient": (diagnosis("bursts", "insufficient"), "bursts", "", " Cause: bursts."),
    "an agent of version 0.1": (
        diagnosis("bursts", "estimate") + advice("container", 0.57),
        "bursts",
        "570m",
        " Cause: bursts. Raise its limit to 570m.",
    ),
    "estimate": (
        diagnosis("bursts", "estimate") + advice("container", 1.1, today=0.7038, recommended=0.0201),
        "bursts",
        "1100m",
        " Cause: bursts. Raise its limit to 1100m. Today's limit adds about 700ms at p99;"
        f" at 1100m it would add about 20ms {INFERRED}",
    ),
    "at least": (
        diagnosis("saturated", "at_least") + advice("container", 0.2),
        "saturated",
        "200m",
        " Cause: saturated. Raise its limit to at least 200m.",
    ),
    "remove": (
        diagnosis("parallel_bursts", "remove") + advice("container", today=2.51),
        "parallel_bursts",
        "",
        " Cause: parallel_bursts. No limit below its number of CPUs is enough: remove its limit."
        f" Today's limit adds about 2.5s at p99 {INFERRED}",
    ),
    "the pod's advice is about another limit": (
        diagnosis("bursts", "insufficient") + advice("pod", 0.9, today=0.3),
        "bursts",
        "",
        " Cause: bursts.",
    ),
}


@on_both_versions
@pytest.mark.parametrize("case", OWN_LIMIT)
def test_it_repeats_the_advice_for_the_worst_living_pod(tmp_path, case, promtool):
    inputs, cause, limit, sentences = OWN_LIMIT[case]
    others = replica(0.2) + replica(0.9, pod="gone", lives=[(0, 28)])
    others += diagnosis("saturated", "at_least", pod="web-1", node="node-1")
    others += advice("container", 7, {"pod": "web-1", "node": "node-1"}, today=9)
    text = stalled("Deployment shop/web, container app,", sentences, f"{EXPLAIN} -c app", cause, limit)
    alert = WORKLOAD | {"container": "app"}
    inputs = replica(0.5, **WORST) + others + inputs
    check(tmp_path, inputs, alerts=says(STALLED, (alert, text)), promtool=promtool)


@pytest.mark.parametrize(
    ("states", "latencies", "sentences"),
    [
        pytest.param(("estimate", "at_least"), {}, "at least 390m.", id="an agent of version 0.1"),
        pytest.param(
            ("estimate", "estimate"),
            {"today": 0.4, "recommended": 0.05},
            f"390m. Today's limit adds about 400ms at p99; at 390m it would add about 50ms {INFERRED}",
            id="estimate",
        ),
    ],
)
def test_a_pod_level_limit_has_the_agents_one_number(tmp_path, states, latencies, sentences):
    inputs = replica(0.5, **WORST) + container(0.4, container="b", **WORST) + advice("pod", 0.39, **latencies)
    inputs += diagnosis("shared_limit", states[0]) + diagnosis("shared_limit", states[1], container="b")
    sentences = f" Cause: shared_limit. Raise the pod's limit to {sentences}"
    text = stalled("Deployment shop/web", sentences, EXPLAIN, "shared_limit", "390m")
    check(tmp_path, inputs, alerts=says(STALLED, (WORKLOAD, text)))


def test_each_cluster_has_its_own_advice_under_another_cluster_label(tmp_path):
    inputs, expected = [], []
    for site, limit in {"eu": 0.3, "us": 0.8}.items():
        where = {"cluster": "", "cluster_id": site}
        inputs += replica(0.5, **WORST, **where) + diagnosis("bursts", "estimate", **where)
        inputs += advice("container", limit, where)
        amount = f"{limit * 1000:.0f}m"
        sentences = f" Cause: bursts. Raise its limit to {amount}."
        text = stalled(
            "Deployment shop/web, container app,", sentences, f"{EXPLAIN} -c app", "bursts", amount
        )
        alert = {name: value for name, value in WORKLOAD.items() if name != "cluster"}
        expected.append((alert | {"container": "app", "cluster_id": site}, text))
    rules = chart.rules({"clusterLabel": "cluster_id"})
    check(tmp_path, inputs, alerts=says(STALLED, *expected), rules=rules)


def test_starved(tmp_path):
    kind = {"workload_kind": "StatefulSet"}
    command = "kubectl throttlescope explain statefulset/web -n shop -c app"
    text = WORST | {
        "summary": "A container keeps waiting for a CPU, and no limit is to blame.",
        "description": "StatefulSet shop/web, container app, waits for a CPU 40% of the time"
        " in its worst pod, web-2 on node-2. Raise its request, or move it to a quieter node."
        f" For the evidence and the fix, run: {command}",
        "command": command,
    }
    inputs = replica(0, pressure=0.3, **kind) + replica(0, pressure=0.4, **WORST, **kind)
    check(tmp_path, inputs, alerts=says(STARVED, (WORKLOAD | kind | {"container": "app"}, text)))
