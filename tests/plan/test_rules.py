"""The plan's rules, from facts to amounts."""

import random
from dataclasses import replace

import pytest

from exporter.advice.change import differs
from exporter.advice.check import check
from exporter.advice.decide import decide
from exporter.advice.room import Room
from exporter.advice.totals import totals
from exporter.kube.model import Replica
from exporter.kube.placement import Placement
from exporter.kube.surroundings import Node, Surroundings
from tests.support.objects import cpu, hpa, limit_range, quota, vpa
from tests.support.workloads import DAY, sized, together, workload


def one(*containers, limits="size", **more):
    return together(workload(*containers, policy={"limits": limits}, **more))["web"]


def amounts(change):
    found = [(each.proposed.request_cores, each.proposed.limit_cores) for each in change.sizings.values()]
    return found if found[1:] else found[0]


def target_of(change):
    (percent,) = change.scalings[0].targets.values()
    return percent


def objections(change):
    return [each.objection for each in change.obstacles]


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        (sized(0.123, 1, 2), (0.13, 2)),
        (sized(0, 1), (0.01, None)),
        (sized(0.46, 0.5, 1), (0.5, 1)),
        (sized(0.012, 0.01), (0.01, None)),
        (sized(0.3, 0.1, 0.5, needs=0.9), (0.3, 0.9)),
        (sized(0.3, 0.3, 0.5, needs=0.53), (0.3, 0.53)),
        (sized(0.3, 0.3, 4, needs=1), (0.3, 1.2)),
        (sized(0.3, 0.3, 4, needs=1, sampled=20), (0.3, 4)),
        (sized(0.3, 0.3, 4, needs=1, state="at_least"), (0.3, 4)),
        (sized(0.3, 0.3, 0.5, state="remove"), (0.3, None)),
        (sized(0.3, 0.3, 0.5, state="remove", traits={"limit_source": "limitrange"}), (0.3, 4)),
        (sized(0.5, 0.1, 0.5, cause="bursts"), (0.499, 0.5)),
        (sized(0.1, 0.4, 0.5, was_saturated=True), (0.4, 0.5)),
        (sized(0.1, 0.4, cause="contention"), (0.4, None)),
        (sized(0.1, 1, traits={"role": "init"}), (1, None)),
        (sized(0.1, 1, traits={"written_in": None}), (1, None)),
    ],
)
def test_a_container_is_sized(container, expected):
    assert amounts(one(container)) == expected


def test_a_limit_does_not_fall_on_samples_from_a_lighter_load():
    container, light = sized(0.3, 0.6, 4, needs=1)
    assert amounts(one((container, replace(light, use=sized(0.6)[1].use)))) == (0.6, 4)


def test_nothing_changes_on_too_little_history_or_for_a_workload_that_may_be_gone():
    young = workload(sized(0.1, 1, 1.5, needs=2), policy={"min_history_seconds": DAY + 1})
    assert not together(young)["web"].resizes
    for kind, is_sized in {"Deployment": False, "CronJob": True}.items():
        without_pods = replace(workload(sized(0.1, 1), replicas=0, kind=kind), surroundings=Surroundings())
        assert bool(together(without_pods)["web"].resizes) == is_sized


def test_a_brief_window_raises_a_request_but_lowers_none():
    brief = workload(sized(0.3, 0.1), sized(0.1, 1, name="logs"), policy={"min_history_seconds": 0})
    assert amounts(together(brief)["web"]) == [(0.3, None), (1, None)]


def test_the_qos_class_stays():
    assert amounts(one(sized(0.1), qos="BestEffort")) == (None, None)
    assert amounts(one(sized(0.1, 1, 1), qos="Guaranteed")) == (1, 1)
    raised = one(sized(0.1, 0.5, 0.5, needs=0.8), qos="Guaranteed", limits="remove")
    assert amounts(raised) == (0.8, 0.8)
    assert (raised.sizings["app"].request_if_burstable, objections(raised)) == (0.1, ["qos"])


@pytest.mark.parametrize(
    ("uses", "target", "request_cores", "new_target"),
    [(0.7, 56, 0.7, 80), (0.1, 70, 0.778, 90), (2, 70, 1.4, 50), (0.1, 90, 1, 90), (2, 30, 1, 30)],
)
def test_the_hpa_keeps_its_scale_point(uses, target, request_cores, new_target):
    plan = one(sized(uses, 1), around=[hpa("web", cpu(target), maxReplicas=50)])
    assert (amounts(plan)[0], target_of(plan)) == (request_cores, new_target)
    assert plan.scalings[0].peak_replicas == plan.scalings[0].peak_replicas_after


def test_the_scale_point_is_the_pods_unless_the_metric_names_a_container():
    containers = sized(0.5, 0.5), sized(0.01, 0.25, name="logs")
    whole = one(*containers, around=[hpa("web", cpu(60))])
    assert (amounts(whole), target_of(whole)) == ([(0.5, None), (0.01, None)], 88)
    named = one(*containers, around=[hpa("web", cpu(60, "app"))])
    assert target_of(named) == 60


def test_an_hpa_bounds_a_guaranteed_limit():
    plan = one(sized(0.3, 0.5, 0.5, needs=2), qos="Guaranteed", around=[hpa("web", cpu(80))])
    assert (amounts(plan), objections(plan)) == ((0.8, 0.8), ["target_range"])


def test_a_target_is_not_moved_for_a_request_that_is_being_replaced():
    old, new = (workload(sized(0.6, request), around=[hpa("web", cpu(70))]) for request in (1, 0.9))
    pods = (Replica("old", "a", old.pod), Replica("new", "a", new.pod))
    assert together(old)["web"].resizes
    assert not together(replace(old, surroundings=replace(old.surroundings, pods=pods)))["web"].resizes


def test_a_missing_request_does_not_switch_an_hpa_on():
    plan = one(sized(0.1, 1), sized(0.1, name="logs"), around=[hpa("web", cpu(60))])
    assert (amounts(plan), target_of(plan)) == ([(0.1, None), (None, None)], 60)


@pytest.mark.parametrize(
    ("rule", "expected", "reason"),
    [
        (limit_range(max={"cpu": "700m"}), (0.1, 0.7), "over_maximum"),
        (limit_range(min={"cpu": "250m"}), (0.25, 1), "under_minimum"),
        (limit_range(maxLimitRequestRatio={"cpu": "3"}), (0.334, 1), "over_ratio"),
        (limit_range(type="Pod", max={"cpu": "800m"}), (0.1, 0.8), "over_maximum"),
        (quota("limits.cpu", "2", "1"), (0.1, 0.66), "no_room_for_rollout"),
        (quota("limits.cpu", "1", "1"), (0.4, 0.5), "no_room_for_rollout"),
    ],
)
def test_the_plan_goes_as_far_as_the_namespace_allows(rule, expected, reason):
    plan = one(sized(0.1, 0.4, 0.5, needs=1), around=[rule])
    assert amounts(plan) == expected
    assert objections(plan)[0] in (reason, "no_room")


def test_a_quota_goes_to_the_workload_that_loses_most_and_counts_what_is_freed():
    around = [quota("requests.cpu", "3", "3")]

    def stateful(name, container):
        return workload(container, name=name, kind="StatefulSet", qos="Guaranteed", replicas=1, around=around)

    idle = workload(sized(0.2, 1), name="idle", kind="StatefulSet", replicas=1, around=around)
    mild = stateful("mild", sized(0.1, 1, 1, needs=1.6, lost_seconds=10))
    changes = together(mild, stateful("worst", sized(0.1, 1, 1, needs=1.6)), idle)
    assert {name: amounts(each)[0] for name, each in changes.items()} == {
        "idle": 0.2,
        "worst": 1.6,
        "mild": 1.2,
    }
    assert changes["worst"].needs_room_from == (idle.name,)
    assert [each.after_others for each in changes["mild"].obstacles] == [False]


def test_what_a_vpa_controls_is_left_alone():
    container = sized(0.1, 0.4, 0.5, needs=1)
    assert amounts(one(container, around=[vpa("web")])) == (0.4, 0.5)
    only = {"containerPolicies": [{"controlledValues": "RequestsOnly"}]}
    assert amounts(one(container, around=[vpa("web", resourcePolicy=only)])) == (0.4, 1)
    assert amounts(one(container, around=[vpa("web", updatePolicy={"updateMode": "Off"})])) == (0.1, 1)


def test_a_pod_level_limit_is_sized_once_and_holds_its_containers():
    shared = one(sized(0.2, 0.05, 0.3, needs=0.6, name=None), sized(0.1), sized(0.1, name="b"))
    assert amounts(shared) == [(0.2, 0.6), (None, None), (None, None)]
    own = one(sized(0.2, 0.2, 0.5, name=None), sized(0.1, 0.1, 0.3, needs=0.9))
    assert amounts(own) == [(0.2, 1.1), (0.1, 0.9)]


def test_limits_are_kept_or_removed_on_request():
    container = sized(0.1, 0.4, 0.5, needs=1)
    assert amounts(one(container, limits="keep")) == (0.1, 0.5)
    removed = one(container, limits="remove")
    assert (amounts(removed), removed.regained_seconds) == ((0.1, None), 1000)
    assert not removed.sizings["app"].may_starve_others
    assert one(sized(0.1, 0.4, 0.5, cause="saturated"), limits="remove").sizings["app"].may_starve_others
    refused = one(container, limits="remove", around=[quota("limits.cpu", "20", "1")])
    assert (amounts(refused), objections(refused)[0]) == ((0.1, 1), "needs_limit")


def test_a_bound_on_requests_does_not_cut_a_guaranteed_limit_and_a_missed_bound_is_named():
    bounded = {"bounds": ({"max-request": 0.5},)}
    change = together(workload(sized(0.4, 1.5, 1.5, needs=2.5), qos="Guaranteed", policy=bounded))["web"]
    assert amounts(change) == (1.5, 1.5)
    assert "bound_missed" in objections(change)


def test_a_request_that_must_not_fall_does_not_fall_with_the_limit():
    assert amounts(one(sized(0.1, 1, 2, needs=0.25, has_waited=True))) == (1, 1.01)


def test_a_pod_with_a_gpu_grows_only_as_far_as_a_node_with_one():
    made = workload(sized(3, 3.2, 3.2, needs=6), kind="StatefulSet", qos="Guaranteed", replicas=1)
    gpu = Placement.model_validate({"containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]})
    nodes = [
        Node("gpu", 5, labels={}, resources=frozenset({"nvidia.com/gpu"})),
        Node("plain", 16, labels={}),
    ]
    with_gpu = replace(made, surroundings=replace(made.surroundings, placement=gpu))
    assert [amounts(decide([each], nodes)[0]) for each in (made, with_gpu)] == [(6, 6), (4.25, 4.25)]


def test_no_command_moves_a_request_without_the_target_of_an_operators_hpa():
    owned = hpa("web", cpu(60))
    owned["metadata"]["ownerReferences"] = [{"kind": "App", "name": "web", "controller": True}]
    ways = [one(sized(0.7, 1), around=[each]).delivery.workload for each in (hpa("web", cpu(60)), owned)]
    assert ways == ["patch", "none"]


def test_a_change_needs_only_the_cuts_on_the_nodes_where_it_may_run():
    def on(node, name, container):
        made = workload(container, name=name, kind="StatefulSet", replicas=1)
        around = replace(made.surroundings, placement=Placement(nodeSelector={"pool": node}))
        return replace(made, replicas=[Replica(name, node, made.pod)], surroundings=around)

    workloads = [on("a", "web", sized(2, 1)), on("a", "near", sized(1, 3)), on("b", "far", sized(1, 3))]
    changes = decide(workloads, [Node(name, 4, 4, labels={"pool": name}) for name in "ab"])
    assert [name.workload for each in changes for name in each.needs_room_from] == ["near"]


def test_the_totals_count_replicas_init_containers_and_memory():
    migration = sized(0, 0.5, name="migrate", traits={"role": "init"})
    changes = together(
        workload(sized(0.5, 2), replicas=6),
        workload(migration, sized(0.1, 1), name="migrates", overhead=0.25),
        workload(sized(1, 0.5), name="hungry"),
    ).values()
    nodes = [Node(name, 4, 3.875) for name in "abcd"]
    found = totals(changes, nodes, core_price=20)
    assert (found.reserved_cores, found.recommended_reserved_cores) == (15.5, 6.5)
    assert (found.freed_cores, found.added_cores, found.monthly_saving) == (10, 1, 180)
    assert (found.removable_nodes_today, found.removable_nodes) == (0, 2)
    with_memory = [replace(node, memory_bytes=16, reserved_memory_bytes=10) for node in nodes]
    assert totals(changes, with_memory, None).removable_nodes == 1


def random_namespace(rng):
    """Each workload's containers, HPA target and traits, and a function from those to the workloads."""
    rule = rng.choice(
        [{}, {"max": {"cpu": 2}}, {"min": {"cpu": "50m"}}, {"maxLimitRequestRatio": {"cpu": 4}}]
    )
    spare = {
        side: rng.choice([0, 0.5, 3, 8, 100])
        for side in rng.sample(["requests", "limits"], rng.randint(1, 2))
    }
    made, policy = {}, {"limits": rng.choice(["size", "size", "keep", "remove"])}
    for name in "abc":
        guaranteed, containers = rng.random() < 0.3, {}
        for container in ("app", "logs")[: rng.randint(1, 2)]:
            request = rng.choice([0.05, 0.1, 0.25, 0.5])
            limit = request if guaranteed else round(request * rng.choice([1.5, 2, 4]), 3)
            uses = round(limit * rng.uniform(0.02, 0.8), 3)
            needs = rng.choice([None, round(max(limit * rng.uniform(0.4, 3), 1.3 * uses) + 0.01, 2)])
            containers[container] = {"uses": uses, "request": request, "limit": limit, "needs": needs}
        traits = {"qos": "Guaranteed" if guaranteed else "Burstable", "replicas": rng.randint(1, 5)}
        traits["kind"] = rng.choice(["Deployment", "StatefulSet"])
        made[name] = containers, rng.choice([None, None, 40, 50, 70, 80, 95]), traits

    def used(state, side):
        each_pod = (
            (each[side[:-1]] or 0, traits) for own, _, traits in state.values() for each in own.values()
        )
        return round(sum(cores * traits["replicas"] for cores, traits in each_pod), 3)

    def workloads(state):
        quotas = [
            quota(f"{side}.cpu", round(used(made, side) + cores, 3), used(state, side))
            for side, cores in spare.items()
        ]
        return [
            workload(
                *(sized(name=container, **fields) for container, fields in containers.items()),
                name=name,
                around=[limit_range(**rule), *quotas, *[hpa(name, cpu(target))] * bool(target)],
                policy=policy,
                **traits,
            )
            for name, (containers, target, traits) in state.items()
        ]

    return made, workloads


@pytest.mark.parametrize("seed", range(200))
def test_any_plan_keeps_every_rule_and_is_then_finished(seed):
    made, workloads = random_namespace(random.Random(seed))
    applied = {}
    for name, change in together(*workloads(made)).items():
        today, (containers, target, traits) = change.workload, made[name]
        alone = check(today, change.pod.amounts, Room([], []))
        assert [each for each in alone if each.kind != "ResourceQuota"] == []
        for each in change.resizes:
            request, limit = each.proposed.request_cores, each.proposed.limit_cores
            assert request == limit if today.pod.qos == "Guaranteed" else request < (limit or 99)
            is_worth_it = differs(each.today.request_cores, request) or differs(each.today.limit_cores, limit)
            assert is_worth_it or each.limit_reason == "raised"
            containers = containers | {
                each.container: containers[each.container] | {"request": request, "limit": limit}
            }
        if target:
            scale_point = target * today.pod.reserved_cores
            assert target_of(change) * change.pod.reserved_cores == pytest.approx(scale_point, rel=0.04)
            assert target_of(change) == target or 50 <= target_of(change) <= 90
        applied[name] = containers, target and target_of(change), traits

    later = workloads(applied)
    assert all(used <= hard for each in later[0].surroundings.quotas for _, hard, used in each.allowances)
    assert [each.resizes for each in together(*later).values()] == [[]] * 3
