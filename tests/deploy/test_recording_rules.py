import pytest

from tests.deploy.scenario import (
    WORKLOAD,
    check,
    container,
    counter,
    gauge,
    names,
    on_both_versions,
    pod,
    replica,
    series,
    value_at,
)

pytestmark = pytest.mark.slow

APP = WORKLOAD | {"container": "app"}


def recorded(name, *samples):
    return value_at(10, f"round(1000 * workload:throttlescope_{name}) / 1000", *samples)


def amounts(pod, **cores):
    labels = names(pod, container="app")
    return [
        s
        for name, value in cores.items()
        for s in gauge(f"throttlescope_container_{name}_cores", labels, value)
    ]


@on_both_versions
def test_replicas_become_one_series(tmp_path, promtool):
    first, second = names("web-1", container="app"), names("web-2", container="app")
    inputs = [
        *replica(0.25, usage=0.3),
        *replica(0.5, usage=0.2, pod="web-2"),
        *amounts("web-1", request=0.1, limit=0.417, quota=0.42, recommended_limit=0.6),
        *amounts("web-2", request=0.1, limit=0.417, quota=0.42, recommended_limit=0.9),
        *counter("throttlescope_container_periods_total", first, 0),
        *counter("throttlescope_container_throttled_periods_total", first, 0),
        *counter("throttlescope_container_periods_total", second, 10),
        *counter("throttlescope_container_throttled_periods_total", second, 6),
        *gauge("throttlescope_container_cause", first | {"cause": "bursts"}),
        *gauge("throttlescope_container_cause", second | {"cause": "parallel_bursts"}),
        *gauge("throttlescope_container_recommendation_info", second | {"state": "estimate"}),
    ]
    expected = [
        recorded("stall_ratio:sum", (APP, 0.75)),
        recorded("stall_ratio:max", (APP, 0.5)),
        recorded("usage_cores:max", (APP, 0.3)),
        recorded("request_cores:max", (APP, 0.1)),
        recorded("limit_cores:max", (APP, 0.417)),
        recorded("quota_cores:max", (APP, 0.42)),
        recorded("throttled_share:max", (APP, 0.6)),
        recorded("usage_above_request_cores:max", (APP, 0.2)),
        recorded("unenforced_limit_cores:max"),
        recorded("recommended_limit_cores:max", (APP, 0.9)),
        recorded("cause:worst", (APP | {"cause": "parallel_bursts"}, 1)),
        recorded("recommendation_info:worst", (APP | {"state": "estimate"}, 1)),
    ]
    check(tmp_path, inputs, expected, promtool=promtool)


def test_a_limit_without_a_quota_is_not_enforced(tmp_path):
    check(tmp_path, replica() + amounts("web-1", limit=2), [recorded("unenforced_limit_cores:max", (APP, 2))])


def test_a_quota_that_usage_exceeds_is_not_enforced(tmp_path):
    inputs = replica(usage=0.9) + amounts("web-1", limit=0.5, quota=0.5)
    check(tmp_path, inputs, [recorded("unenforced_limit_cores:max", (APP, 0.5))])


@pytest.mark.parametrize("before", [[], [2]], ids=["added", "lowered"])
def test_usage_from_before_a_resize_does_not_count_against_the_new_quota(tmp_path, before):
    inputs = replica(usage=lambda minute: 1.5 if minute < 8 else 0.5)
    quotas = [*before, 0.5]
    for name in ("limit", "quota"):
        inputs += series(
            f"throttlescope_container_{name}_cores",
            names(container="app"),
            [(0 if before else 8, 60)],
            lambda minutes: [quotas[0 if minute < 8 else -1] for minute in minutes],
        )
    check(tmp_path, inputs, [recorded("unenforced_limit_cores:max")])


def test_without_a_request_all_use_is_above_it(tmp_path):
    check(tmp_path, replica(usage=0.4), [recorded("usage_above_request_cores:max", (APP, 0.4))])


def test_under_a_shared_limit_the_advice_is_the_pods(tmp_path):
    inputs = pod(0.9) + container(0.9) + container(0, container="idle")
    inputs += gauge("throttlescope_container_cause", names(container="app", cause="shared_limit"))
    inputs += gauge("throttlescope_pod_recommended_limit_cores", names(), 1.5)
    inputs += gauge("throttlescope_pod_quota_cores", names(), 0.2)
    inputs += gauge("throttlescope_pod_added_latency_p99_seconds", names(at="today"), 0.7)
    inputs += gauge("throttlescope_pod_added_latency_p99_seconds", names(at="recommended"), 0.02)
    expected = {"recommended_limit_cores": 1.5, "shared_quota_cores": 0.2, "added_latency_p99_seconds": 0.7}
    check(tmp_path, inputs, [recorded(f"{name}:max", (APP, value)) for name, value in expected.items()])


def test_a_pod_without_container_figures_has_its_row(tmp_path):
    inputs = pod(0.3, usage=0.1) + gauge("throttlescope_pod_quota_cores", names(), 0.2)
    inputs += counter("throttlescope_pod_periods_total", names(), 10)
    inputs += counter("throttlescope_pod_throttled_periods_total", names(), 4)
    expected = {"stall_ratio": 0.3, "usage_cores": 0.1, "quota_cores": 0.2, "throttled_share": 0.4}
    check(tmp_path, inputs, [recorded(f"{name}:max", (WORKLOAD, value)) for name, value in expected.items()])
