"""What the next plan says of the changes in its window, from a real Prometheus."""

import yaml

from tests.plan.decision.asking import given, web
from tests.support.history import HOUR
from tests.support.scenes import Container, Scene, Workload

EARLIER, LATER = (0, HOUR // 2), (HOUR // 2, HOUR)


def rolled_out(before, after, *others, quota=None, **traits):
    return Scene(
        [web(before, life=EARLIER, **traits), web(after, life=LATER, **traits), *others], quota=quota or {}
    )


def bursty(limit, request=0.2):
    return Container(0.2, request, limit, bursts=2)


@given(raised=rolled_out(bursty(0.4), bursty(2)))
def test_a_change_that_worked_shows_predicted_beside_measured_and_no_longer_hurts(commands):
    entry = commands.recommend().document
    ((review,), (app,)) = entry["reviews"], entry["containers"]
    change = review["change"]
    assert (review["outcome"], entry["way_back"]) == ("better", None)
    assert change["before"]["stall_ratio"] > 0.05
    assert change["predicted_stall_ratio"] == change["after"]["stall_ratio"] == 0
    assert (app["misses_target"], app["cause"]) == (False, "none")


@given(lowered=rolled_out(bursty(2), bursty(0.4), Workload("big", [Container(0.1, 8)])))
def test_a_change_that_did_harm_opens_the_plan_with_the_way_back(commands):
    for layout in ("table", "markdown"):
        text = " ".join(commands.text("recommend", f"--format={layout}").split())
        assert text.index("1 worse") < text.index("To go back") < text.index("What hurts users now?")
        assert '"limits":{"cpu":"2"}' in text
        assert text.index("| shop/web | 200m" if layout == "markdown" else "shop/web 200m") < text.rindex(
            "shop/big"
        )


@given(starved=rolled_out(Container(0.3, 1), Container(0.3, 0.6, waits=0.4), target=83))
def test_the_way_back_moves_the_hpa_target_with_the_request(commands):
    manifest, kubectl = commands.recommend().document["way_back"]["snippets"]
    assert yaml.safe_load(manifest["text"])["spec"]["template"]["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "1"}
    }
    assert '"value":50' in kubectl["text"].splitlines()[1]


@given(
    hidden=Scene(
        [
            web(bursty(2), life=(0, HOUR // 3)),
            web(bursty(0.4), life=(HOUR // 3, 2 * HOUR // 3)),
            web(bursty(0.4, request=0.3), life=(2 * HOUR // 3, HOUR)),
        ]
    )
)
def test_a_later_request_does_not_hide_a_limit_that_did_harm(commands):
    assert [each["outcome"] for each in commands.recommend().document["reviews"]] == ["worse"]


@given(unsized=Scene([web(Container(0.1, 1, 2, stall=0.3))]))
def test_a_stall_that_stays_needs_a_person_although_the_request_changes(commands):
    assert "What needs a person? 1 workload" in commands.text("recommend")


@given(no_room=rolled_out(bursty(2), bursty(0.4), quota={"limit": 1}))
def test_a_way_back_that_would_be_refused_has_no_command_and_says_why(commands):
    way_back = commands.recommend().document["way_back"]
    assert way_back["snippets"] == []
    assert "ResourceQuota shop/budget" in way_back["text"]


@given(
    unknown_gain=Scene(
        [
            *(Workload(f"idle-{index}", [Container(0.01, 1)]) for index in range(3)),
            Workload("mild", [bursty(1.6)]),
            Workload("worst", [Container(0.1, 0.1, 0.3, stall=0.6)]),
        ]
    )
)
def test_the_workload_that_loses_most_is_first_although_its_gain_is_unknown(commands):
    text = commands.text("recommend", "--format=html")
    assert text.index('<tbody id="shop/deployment/worst"') == text.index("<tbody id=")
