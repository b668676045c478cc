"""A team's policy, as annotations on a pod template, a workload or a namespace."""

from dataclasses import replace

import pytest

from tests.plan.decision.asking import alone, given, web
from tests.support.scenes import Container, Scene, Workload

pytestmark = pytest.mark.slow

# Left to itself, its request falls to 300m and its limit rises to about 1900m.
APP = Container(0.3, 0.8, 1, bursts=2)
SHOP = Scene([web(APP), Workload("api", [APP])])
HUNGRY = alone(Container(0.8, 0.2))
PAIR = alone(Container(0.3, 0.8), Container(0.4, 0.1, name="proxy", role="sidecar"))
PLACES = "template", "workload", "namespace"


@pytest.fixture
def annotate(commands, scene):
    """Annotates `web` or its namespace. The keys get their prefix here."""

    def annotate(**places):
        template, workload, namespace = (
            {f"throttlescope/{key}": value for key, value in places.get(place, {}).items()}
            for place in PLACES
        )
        first, *others = scene.workloads
        annotated = replace(first, annotations=workload, template_annotations=template)
        commands.change_cluster(workloads=[annotated, *others], annotations=namespace)

    return annotate


@given(shop=SHOP)
@pytest.mark.parametrize("place", PLACES)
def test_plan_off_changes_nothing(annotate, ask, place):
    annotate(**{place: {"plan": "off"}})
    answer = ask()
    assert answer.changes == {}
    assert "throttlescope/plan" in answer.reasons


@given(shop=SHOP)
@pytest.mark.parametrize(
    ("place", "changed"), [("template", {"api"}), ("workload", {"api"}), ("namespace", set())]
)
def test_only_a_namespaces_annotation_reaches_other_workloads(annotate, commands, place, changed):
    annotate(**{place: {"plan": "off"}})
    assert {name for name, answer in commands.plan().items() if answer.changes} == changed


@given(shop=SHOP)
@pytest.mark.parametrize(("near", "far"), [PLACES[:2], PLACES[1:]])
def test_plan_on_undoes_a_farther_off(annotate, ask, near, far):
    annotate(**{near: {"plan": "on"}, far: {"plan": "off"}})
    assert ask().request == 0.3


@given(shop=SHOP)
@pytest.mark.parametrize(("places", "expected"), [(PLACES, 0.4), (PLACES[1:], 0.5), (PLACES[2:], 0.45)])
def test_the_nearest_annotation_wins(annotate, ask, places, expected):
    least = {"template": "400m", "workload": "0.5", "namespace": "450m"}
    annotate(**{place: {"min-request": least[place]} for place in places})
    assert ask().request == expected


@given(shop=SHOP)
def test_different_keys_add_up_from_all_places(annotate, ask):
    annotate(template={"min-request": "500m"}, namespace={"limits": "keep"})
    assert ask().changes == {"app": (0.5, 1)}


@given(shop=SHOP)
@pytest.mark.parametrize(
    ("key", "value"),
    [("limits", "keep"), ("limits", "remove"), ("target-delay", "0.2"), ("target-latency", "400ms")],
)
def test_an_annotation_does_what_its_option_does(annotate, commands, ask, key, value):
    usual, by_option = commands.recommend().changes, commands.recommend(f"--{key}={value}").changes
    assert by_option != usual
    annotate(workload={key: value})
    assert ask().changes == by_option


@given(shop=SHOP)
@pytest.mark.parametrize(
    ("key", "value", "option"),
    [
        ("target-delay", "0.2", "--target-delay=0.01"),
        ("target-latency", "400ms", "--target-latency=5ms"),
        ("target-delay", "0.2", "--target-latency=5ms"),
    ],
)
def test_an_annotated_target_wins_over_the_option(annotate, commands, ask, key, value, option):
    expected = commands.recommend(f"--{key}={value}").changes
    annotate(namespace={key: value})
    assert ask(option).changes == expected


@given(shop=SHOP)
def test_annotated_limits_win_over_the_option(annotate, commands):
    annotate(workload={"limits": "keep"})
    plan = commands.plan("--limits=remove")
    assert (plan["web"].limit, plan["api"].limit) == (1, None)


@given(hungry=HUNGRY)
@pytest.mark.parametrize(("most", "expected"), [("500m", 0.5), ("2", 0.8)])
def test_a_request_stops_at_its_maximum(annotate, ask, most, expected):
    annotate(workload={"max-request": most})
    assert ask().request == expected


@given(pair=PAIR)
@pytest.mark.parametrize(
    ("bounds", "app", "proxy"),
    [
        ({"min-request.app": "500m"}, 0.5, 0.4),
        ({"max-request.proxy": "200m"}, 0.3, 0.2),
        ({"min-request": "500m", "min-request.proxy": "10m"}, 0.5, 0.4),
    ],
)
def test_a_bound_can_be_for_one_container(annotate, ask, bounds, app, proxy):
    annotate(workload=bounds)
    assert ask().changes == {"app": (app, None), "proxy": (proxy, None)}


@given(hungry=HUNGRY)
def test_the_plan_shows_that_an_annotation_held_it(annotate, commands):
    annotate(workload={"max-request": "500m"})
    entry = commands.recommend().document
    assert (entry["containers"][0]["wanted_request_cores"], entry["held_by"]) == (0.8, ["Annotation"])


MISTAKES = [
    {"plan": "never"},
    {"limits": "drop"},
    {"target-delay": "7"},
    {"target-delay": "nan"},
    {"target-latency": "20"},
    {"min-request": "lots"},
    {"max-request.app": "-1"},
    {"min-requests": "500m"},
    {"min-request": "600m", "max-request": "500m"},
]


@given(shop=SHOP)
@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda each: ",".join(map("=".join, each.items())))
def test_a_mistake_is_named_and_only_that_workload_is_left_alone(annotate, commands, mistake):
    annotate(workload=mistake)
    plan = commands.plan()
    assert plan["api"].request == 0.3
    for answer in (plan["web"], commands.explain()):
        assert answer.changes == {}
        assert all(key in answer.reasons for key in mistake)


@given(shop=SHOP)
def test_a_minimum_over_a_farther_maximum_is_a_mistake_too(annotate, ask):
    annotate(template={"min-request": "600m"}, namespace={"max-request": "500m"})
    answer = ask()
    assert answer.changes == {}
    assert "max-request" in answer.reasons


@given(shop=SHOP)
def test_the_agents_annotations_are_no_mistake(annotate, ask):
    annotate(template={"alerts": "off", "sample": "on"})
    assert ask().request == 0.3
