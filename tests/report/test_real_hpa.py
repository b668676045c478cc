"""The report's replicas against those of Kubernetes' own HPA controller."""

import json
from types import SimpleNamespace

import pytest

from exporter.kube.client import Api
from tests.report.hpa_cases import resized, seeded, status_of
from tests.support.history import History
from tests.support.lab import Namespace
from tests.support.metrics_api import metrics_api
from tests.support.waiting import eventually
from tests.support.writer import Writer

pytestmark = pytest.mark.lab

CASES = [seeded(number) for number in range(64)]
RESIZED = list(filter(None, map(resized, CASES)))
ALL = CASES + [case for pair in RESIZED for case in pair]


def create_pods(writer, case):
    template = case.template()
    for name, state, _ in case.named_pods():
        held = {"finalizers": ["example.com/kept"]} if state == "terminating" else {}
        writer.send("POST", "pods", template | {"metadata": template["metadata"] | {"name": name} | held})
        writer.send("PATCH", "pods", {"status": status_of(state)}, f"{name}/status")
        if held:
            writer.send("DELETE", "pods", {}, name)
    spec = {"replicas": case.replicas, "selector": {"matchLabels": {"case": case.name}}, "template": template}
    writer.send("POST", "replicasets", {"metadata": {"name": case.name}, "spec": spec})


def first_verdicts(writer):
    """Each HPA with its first status. Later ones are about the pods that it has changed."""
    path, verdicts = writer.path("horizontalpodautoscalers"), {}
    version = writer.api.get(path)["metadata"]["resourceVersion"]
    for case in ALL:
        writer.send("POST", "horizontalpodautoscalers", case.autoscaler() | {"metadata": {"name": case.name}})
    for event in filter(None, writer.api.stream(path, silence_seconds=120, watch=1, resourceVersion=version)):
        if event["object"]["status"].get("conditions"):
            verdicts.setdefault(event["object"]["metadata"]["name"], event["object"])
        if len(verdicts) == len(ALL):
            return verdicts
    raise AssertionError(f"the controller judged only {len(verdicts)} of {len(ALL)} HPAs")


@pytest.fixture(scope="module")
def controller(lab_api):
    namespace = Namespace(lab_api)
    writer = Writer(Api(str(lab_api.kubeconfig)), namespace.name)
    try:
        for case in ALL:
            create_pods(writer, case)
        writer.send(
            "POST", "resourcequotas", {"metadata": {"name": "no-more"}, "spec": {"hard": {"pods": "0"}}}
        )
        eventually(
            lambda: all(
                each["status"]["replicas"] == each["spec"]["replicas"] for each in writer.items("replicasets")
            ),
            180,
            1,
        )
        pods = [pod | {"kind": "Pod"} for pod in writer.items("pods")]
        usage, queues = (
            {case.name: case.usage() for case in ALL},
            {k: v for case in ALL for k, v in case.queues.items()},
        )
        with metrics_api(namespace, usage, queues):
            verdicts = first_verdicts(writer)
    finally:
        for plural in ("horizontalpodautoscalers", "replicasets"):
            writer.send("DELETE", plural, {"propagationPolicy": "Background"})
        for pod in writer.items("pods"):
            if pod["metadata"].get("finalizers"):
                writer.send("PATCH", "pods", {"metadata": {"finalizers": None}}, pod["metadata"]["name"])
        lab_api.kubectl("delete", "namespace", namespace.name, "--wait=false")
    return SimpleNamespace(namespace=namespace.name, pods=pods, verdicts=verdicts)


@pytest.fixture(scope="module")
def history(controller):
    history = History(600)
    for case in CASES:
        case.add_to(history, controller.namespace)
    return history


def percent_and_replicas(verdict):
    status = verdict["status"]
    first = next(iter(status["currentMetrics"] or ()), {})
    reading = first.get("resource") or first.get("containerResource") or {}
    return reading.get("current", {}).get("averageUtilization"), status.get("desiredReplicas") or status[
        "currentReplicas"
    ]


@pytest.mark.parametrize("with_its_result", [False, True])
def test_the_report_has_the_controllers_percentage_and_replicas(controller, cluster, report, with_its_result):
    for verdict in controller.verdicts.values():
        readings = {key: verdict["status"][key] for key in ("currentReplicas", "currentMetrics")}
        cluster.put(verdict if with_its_result else verdict | {"status": readings})
    cluster.put(*controller.pods)
    workloads = report("--kubeconfig", cluster.kubeconfig)["workloads"]
    today = {name: each["autoscalers"][0]["today"] for name, each in workloads.items()}
    ours = {name: (each["utilization_percent"], each["replicas"]) for name, each in today.items()}
    assert ours == {case.name: percent_and_replicas(controller.verdicts[case.name]) for case in CASES}


def test_the_cases_go_every_way(controller):
    results = [(percent_and_replicas(controller.verdicts[case.name])[1], case.replicas) for case in CASES]
    ways = [(wanted > today) - (wanted < today) for wanted, today in results]
    assert min(map(ways.count, (-1, 0, 1))) >= 8
    assert sum("tolerance" in json.dumps(each["spec"]) for each in controller.verdicts.values()) >= 10
    assert sum("missing request" in json.dumps(each) for each in controller.verdicts.values()) >= 3


def test_a_new_request_with_its_target_keeps_the_replicas(controller):
    def replicas(side):
        return [percent_and_replicas(controller.verdicts[pair[side].name])[1] for pair in RESIZED]

    assert len(RESIZED) >= 15
    assert replicas(1) == replicas(0)
