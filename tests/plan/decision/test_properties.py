"""For any history and cluster, all commands show one decision, and that decision is final."""

from dataclasses import replace

import pytest

from tests.plan.decision.asking import Commands, amounts, given, served
from tests.plan.decision.generated import scene_of

pytestmark = pytest.mark.slow

SCENES = {f"seed_{seed}": scene_of(seed) for seed in range(30)}


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    with served(SCENES.values(), tmp_path_factory.mktemp("generated")) as past:
        yield past


@pytest.fixture
def plans(in_process, cluster):
    """By seed."""

    def plans(past, scenes):
        return {seed: Commands(in_process, cluster, past, scene).plan() for seed, scene in scenes.items()}

    return plans


def is_competitive(scene):
    """Whether what one workload gets can depend on another's change."""
    return bool(scene.workloads[1:] and (scene.quota or scene.nodes[0].allocatable < 64))


def was_capped(part):
    """Then its use was a lower bound too, and the new limit shows more of it."""
    return part["usage_cores"] is not None and part["usage_cores"] == part["limit_cores"]


def ended_at_a_lower_bound(answer):
    parts = [*answer.document["containers"], *filter(None, [answer.document["pod_level"]])]
    return any(each["limit_reason"] == "raised_at_least" or was_capped(each) for each in parts)


def waited_for_pods_to_move(plan, name):
    """A plan cannot know where the new pods of other workloads land, so it does not count on their room."""
    others_move = any(answer.changes for other, answer in plan.items() if other != name)
    return others_move and "Node" in plan[name].document["held_by"]


@given(**SCENES)
def test_explain_and_report_propose_what_recommend_does(commands, scene):
    report = commands.report()
    for name, planned in commands.plan().items():
        by_itself = commands.recommend_alone(name) if is_competitive(scene) else planned
        explained = commands.explain(name=name)
        assert (explained.changes, explained.target) == (by_itself.changes, by_itself.target), name

        shown = {each["container"]: amounts(each, "proposed_") for each in report[name]["containers"]}
        assert shown == {each.name: (each.request, each.limit) for each in planned.applied.lasting}, name


def test_most_plans_change_something_and_a_second_plan_changes_nothing(plans, past, tmp_path):
    first = plans(past, SCENES)
    answers = [answer for plan in first.values() for answer in plan.values()]
    assert sum(bool(each.changes) for each in answers) > len(answers) / 2
    assert sum(each.target != each.workload.target for each in answers) >= 5
    assert sum(map(ended_at_a_lower_bound, answers)) < len(answers) / 3

    applied = {
        seed: replace(scene, workloads=[answer.applied for answer in first[seed].values()])
        for seed, scene in SCENES.items()
    }
    with served(applied.values(), tmp_path) as later:
        second = plans(later, applied)
    changed_again = {
        (seed, name): (first[seed][name].changes, answer.changes)
        for seed, plan in second.items()
        for name, answer in plan.items()
        if answer.applied != answer.workload and not ended_at_a_lower_bound(first[seed][name])
        if not waited_for_pods_to_move(first[seed], name)
    }
    assert changed_again == {}
