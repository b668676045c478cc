import contextlib
import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.kube.pods import parse_pod
from exporter.units import format_cores, parse_millicores
from tests.support.pods import container, pod, resources, status_of

SIDECAR = {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("text", "millicores"),
    [
        ("500m", 500),
        ("0.5", 500),
        (".5", 500),
        ("5e-1", 500),
        ("2", 2000),
        ("1500u", 2),
        ("1n", 1),
        ("1Ki", 1024000),
    ],
)
def test_spellings(text, millicores):
    assert parse_millicores(text) == millicores


@given(st.integers(0, 10**7))
def test_what_we_write_reads_back(millicores):
    assert parse_millicores(format_cores(millicores / 1000)) == millicores


@pytest.mark.parametrize(
    ("made", "reserved", "autoscaler"),
    [
        (pod("a", container("a", "25m"), container("b", "100m")), 0.125, 0.125),
        (pod("a", container("a", "25m"), container("b")), 0.025, None),
        (pod("a", container("a", "25m"), container("b", "0")), 0.025, 0.025),
        (pod("a", container()), 0, None),
        (
            pod("a", container(request="25m"), initContainers=[container("s", "100m", **SIDECAR)]),
            0.125,
            0.125,
        ),
        (pod("a", container(request="25m"), initContainers=[container("i", "1")]), 1, 0.025),
        (
            pod(
                "a",
                container(request="25m"),
                initContainers=[
                    container("before", "100m", **SIDECAR),
                    container("i", "1"),
                    container("after", "200m", **SIDECAR),
                ],
            ),
            1.1,
            0.325,
        ),
        (pod("a", container(request="25m"), overhead={"cpu": "250m"}), 0.275, 0.025),
        (pod("a", container(), resources=resources("20m"), overhead={"cpu": "250m"}), 0.27, 0.27),
        (pod("a", container(request="25m"), ephemeralContainers=[container("debug")]), 0.025, 0.025),
    ],
)
def test_the_schedulers_and_the_autoscalers_arithmetic(made, reserved, autoscaler):
    parsed = parse_pod(made)
    assert (parsed.reserved_cores, parsed.autoscaler_request_cores) == (reserved, autoscaler)


@pytest.mark.parametrize(("reason", "reserved"), [("Deferred", 2), ("Infeasible", 0.5)])
def test_a_pending_resize(reason, reserved):
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    made = pod("a", container(request="2"), status={"conditions": [pending]})
    status_of(made)["resources"] = resources("500m")
    parsed = parse_pod(made)
    assert (parsed.containers[0].request_cores, parsed.reserved_cores) == (0.5, reserved)
    assert parsed.autoscaler_request_cores == 2


@pytest.mark.parametrize(
    ("kind", "name", "labels", "expected"),
    [
        ("ReplicaSet", "web-6d4cf56db6", {"pod-template-hash": "6d4cf56db6"}, ("web", "Deployment")),
        ("ReplicaSet", "web-6d4c", {"rollouts-pod-template-hash": "6d4c"}, ("web", "Rollout")),
        ("ReplicaSet", "web-6d4cf56db6", {}, ("web-6d4cf56db6", "ReplicaSet")),
        ("Job", "backup-29453760", {}, ("backup", "CronJob")),
        ("Job", "import-20260101", {}, ("import-20260101", "Job")),
        ("StatefulSet", "db", {}, ("db", "StatefulSet")),
    ],
)
def test_workloads(kind, name, labels, expected):
    owners = [
        {"kind": "ConfigMap", "name": "no-controller"},
        {"kind": kind, "name": name, "controller": True},
    ]
    metadata = {"ownerReferences": owners, "labels": labels, "creationTimestamp": "2026-01-01T00:00:03Z"}
    parsed = parse_pod(pod(metadata=metadata))
    assert (parsed.workload, parsed.workload_kind) == expected


@pytest.mark.parametrize(
    ("annotations", "name", "expected"),
    [
        (
            {"sidecar.istio.io/status": '{"containers":["istio-proxy"]}'},
            "istio-proxy",
            "sidecar injected injected",
        ),
        ({"linkerd.io/proxy-version": "edge"}, "linkerd-proxy", "sidecar injected injected"),
        ({"sidecar.istio.io/status": "[not json"}, "istio-proxy", "app container container"),
        (
            {
                "kubernetes.io/limit-ranger": "LimitRanger plugin set: memory request for container app; "
                "cpu, memory limit for container app; cpu request for container app2"
            },
            "app",
            "app container limitrange",
        ),
    ],
)
def test_who_wrote_the_amounts(annotations, name, expected):
    (parsed,) = parse_pod(
        pod("a", container(name, "100m", "2"), metadata={"annotations": annotations})
    ).containers
    assert f"{parsed.role} {parsed.request_source} {parsed.limit_source}" == expected


def test_roles():
    made = pod(
        initContainers=[container("i"), container("s", **SIDECAR)], ephemeralContainers=[container("e")]
    )
    roles = {each.name: each.role for each in parse_pod(made).containers}
    assert roles == {"i": "init", "s": "sidecar", "app": "app", "e": "ephemeral"}


def test_a_terminating_pod_is_not_ready():
    assert parse_pod(pod()).ready
    assert not parse_pod(pod(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})).ready


def test_only_thread_counts_are_kept_of_env():
    env = {
        "GOMAXPROCS": "8",
        "JAVA_TOOL_OPTIONS": "-Dpassword=hunter2 -XX:ActiveProcessorCount=4",
        "KEY": "hunter2",
    }
    parsed = parse_pod(
        pod("a", container(env=[{"name": name, "value": value} for name, value in env.items()]))
    )
    assert (parsed.containers[0].gomaxprocs, parsed.containers[0].active_processor_count) == (8, 4)
    assert "hunter2" not in repr(parsed)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def real_pods(capture_v2):
    return json.loads((capture_v2 / "pods.json").read_text())["items"]


@given(st.data(), anything)
def test_a_field_of_any_form_gives_a_value_error_or_a_pod_that_can_be_exported(real_pods, data, junk):
    made = parent = copy.deepcopy(real_pods[data.draw(st.integers(0, len(real_pods) - 1))])
    while True:
        key = data.draw(st.sampled_from(sorted(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list)) or data.draw(st.integers(0, 4)) == 4:
            break
        parent = parent[key]
    parent[key] = junk
    with contextlib.suppress(ValueError):
        parsed = parse_pod(made)
        assert all(
            isinstance(name, str)
            for name in (parsed.name, parsed.workload, *(c.name for c in parsed.containers))
        )
