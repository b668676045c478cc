"""What LimitRanges, quotas and VPAs make of a change."""

from dataclasses import replace

import pytest

from exporter.advice.check import check
from exporter.advice.room import Room
from exporter.kube.model import Amounts
from exporter.render.obstacles import sentence
from tests.support.objects import limit_range, quota, vpa
from tests.support.workloads import sized, together, workload

APP, PROXY = sized(0.01, 0.1, 0.2), sized(0.01, 0.05, 0.1, name="proxy")
DEPLOYMENT = {"kind": "Deployment"}


def web(*objects, containers=(APP, PROXY)):
    """Its manifest is known only if DEPLOYMENT is among the objects."""
    made = workload(*containers, around=objects)
    unknown = replace(made.surroundings, manifest=None, placement=None)
    return made if DEPLOYMENT in objects else replace(made, surroundings=unknown)


def found(made, request, limit, room=None, container="app"):
    return check(made, made.pod.amounts | {container: Amounts(request, limit)}, room or Room([], []))


def in_turn(*changes):
    """Each is a workload, a request and a limit. One that passes is booked."""
    room, results = Room([], []), []
    for made, *amounts in changes:
        results.append(found(made, *amounts, room))
        if not results[-1]:
            room.book(made, made.pod.resized({"app": Amounts(*amounts)}), may_free=True)
    return results


def said(obstacles):
    return [sentence(each, together(web())["web"]) for each in obstacles]


def policy(**settings):
    return vpa("web", resourcePolicy={"containerPolicies": [{"containerName": "*"} | settings]})


@pytest.mark.parametrize(
    ("proposed", "objects", "words"),
    [
        (
            (0.1, 0.4),
            [limit_range(max={"cpu": "250m"})],
            "a limit of 400m for container app: its maximum is 250m",
        ),
        ((0.1, 0.25), [limit_range(max={"cpu": "250m"})], None),
        ((0.01, 0.2), [limit_range(min={"cpu": "50m"})], "a request of 10m for container app: its minimum"),
        ((0.01, 0.2), [limit_range(maxLimitRequestRatio={"cpu": 4})], "at most 4 times the request"),
        (
            (0.1, None),
            [limit_range(default={"cpu": 1}), quota("limits.cpu", "9", "1")],
            "its default of 1000m in place",
        ),
        ((0.1, 0.4), [limit_range(type="Pod", max={"cpu": "450m"})], "a limit of 500m for the pod"),
        (
            (0.1, 0.4),
            [quota("limits.cpu", "1", "700m")],
            "it takes 400m more of limits.cpu, and 300m is left",
        ),
        ((0.1, 0.4), [quota("limits.cpu", "1", "600m")], None),
        ((0.1, 0.4), [quota("limits.cpu", "1", "600m"), DEPLOYMENT], "beside the old ones takes 900m more"),
        ((0.05, 0.2), [quota("cpu", "300m", "300m"), DEPLOYMENT], "takes 100m more of requests.cpu, and 0"),
        ((0.05, 0.2), [quota("cpu", "300m", "400m")], None),
        ((0.1, 0.4), [quota("requests.cpu", "1", "1")], None),
        ((0.1, None), [quota("limits.cpu", "9", "1")], "would refuse the pod without a limit."),
        ((0.1, None), [quota("limits.cpu", "9", "1", scopes=["Terminating"])], "if its scopes cover"),
        ((0.1, None), [quota("limits.cpu", "9", "1", scopes=["Terminating"]), DEPLOYMENT], None),
        ((0.1, 0.4), [vpa("web")], "would overwrite the limit of container app"),
        ((0.1, 0.4), [policy(controlledValues="RequestsOnly")], None),
        ((0.2, 0.4), [policy(controlledValues="RequestsOnly")], "would overwrite the request"),
        ((0.2, 0.4), [policy(controlledResources=["memory"])], None),
        ((0.2, 0.4), [vpa("web", updatePolicy={"updateMode": "Off"})], None),
    ],
)
def test_one_workload(proposed, objects, words):
    sentences = said(found(web(*objects), *proposed))
    assert [words in each for each in sentences] == ([True] if words else []), sentences


def test_an_init_container_takes_quota_only_where_it_outgrows_the_rest():
    setup = sized(0.01, 0.1, 0.1, name="setup", traits={"role": "init"})
    made = web(quota("limits.cpu", "1", "1"), containers=(setup, APP, PROXY))
    asked = [[each.asked for each in found(made, 0.1, limit, container="setup")] for limit in (0.3, 0.5)]
    assert asked == [[], [0.4]]


def test_changes_that_fit_alone_may_not_fit_together():
    first, second = in_turn(*[(web(quota("limits.cpu", "2", "1500m")), 0.1, 0.4)] * 2)
    assert not first
    assert said(second)[0].endswith("100m is left after the other changes.")


def test_what_one_workload_frees_another_may_take():
    made = web(quota("requests.cpu", "1", "1"))
    assert in_turn((made, 0.05, 0.2), (made, 0.15, 0.2)) == [[], []]


def test_only_what_a_quota_counts_as_used_can_be_freed():
    made = web(quota("requests.cpu", "50m", "0"))
    assert [len(each) for each in in_turn((made, 0.05, 0.2), (made, 0.15, 0.2))] == [0, 1]


def test_a_later_change_leaves_room_for_an_earlier_ones_rollouts():
    budget = quota("limits.cpu", "2", "1")
    rolling, later = in_turn((web(budget, DEPLOYMENT), 0.1, 0.4), (web(budget), 0.1, 0.3))
    assert (rolling, [(each.asked, each.allowed) for each in later]) == ([], [(0.7, 0.6)])
