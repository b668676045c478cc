"""A plan spends only the quota that is there, or that it really frees."""

import pytest

from tests.plan.decision.asking import expecting, given, web
from tests.support.scenes import Container, Scene, Workload

pytestmark = pytest.mark.slow

IDLE = Container(0.1, 1)


def beside(*containers, **traits):
    """`web` requests 200m and uses 2 cores, under a quota of 1300m. It needs no room for a rollout."""
    other = Workload("other", list(containers), **{"kind": "StatefulSet"} | traits)
    return Scene([web(Container(2, 0.2), kind="StatefulSet"), other], quota={"request": 1.3})


def init(request):
    return Container(0, request, name="migrate", role="init")


@expecting(
    init_container=(beside(IDLE, init(1)), 0.3),
    smaller_init_container=(beside(IDLE, init(0.6)), 0.7),
    sidecar_before_it=(
        beside(Container(0.1, 0.8), Container(0.2, 0.2, name="proxy", role="sidecar"), init(0.8)),
        0.3,
    ),
    overhead=(beside(Container(0.1, 0.75), overhead=0.25), 0.95),
    nothing_in_the_way=(beside(IDLE), 1.2),
)
def test_a_cut_frees_only_what_the_schedulers_sum_falls_by(commands, expected):
    answer = commands.recommend()
    assert expected - 0.02 <= answer.request <= expected
    assert "ResourceQuota" in answer.document["held_by"]


@given(nothing_in_the_way=beside(IDLE))
def test_explain_counts_on_no_other_workloads_cut(commands):
    assert 0.28 <= commands.explain().request <= 0.3


@expecting(
    overhead=(Scene([web(Container(2, 0.2), overhead=0.25)], quota={"request": 1.3}), 0.4),
    no_overhead=(Scene([web(Container(2, 0.2))], quota={"request": 1.3}), 0.65),
)
def test_this_rollout_and_the_next_have_room_for_an_extra_pod_with_its_overhead(ask, expected):
    assert expected - 0.02 <= ask().request <= expected


@given(
    cron_job=beside(IDLE, kind="CronJob", life=(0, 3000)),
    scaled_to_zero=beside(IDLE, kind="Deployment", life=(0, 3000)),
)
def test_the_cut_of_a_workload_that_is_not_running_frees_nothing(commands):
    plan = commands.plan()
    assert 0.2 < plan["web"].request <= 1.3
    assert plan["other"].request == 0.1
