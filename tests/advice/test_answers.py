"""Answers about one container that were once confidently wrong."""

import re

import pytest

from exporter.analysis.model.curve import Target
from exporter.errors import UserError
from exporter.kube.model import Amounts
from exporter.render.listing import tally
from tests.support.explaining import explained, listed, notes, of_samples
from tests.support.loads import BURSTS, CALM, CONTENTION, SATURATED
from tests.support.node import container_path, pod_path
from tests.support.playback import Playback, lab_trace
from tests.support.pods import container, pod, resources, status_of


def play(node, agent, path, load, readings):
    for _ in range(readings):
        node.spend(path, **load)
        agent.step()
    return explained(agent)


@pytest.mark.parametrize("event", ["start", "resize", "onset"])
def test_the_first_seconds_give_the_figure_and_say_that_it_is_still_measuring(node, event):
    path = container_path(node.run(pod("web", container(limit="100m" if event == "resize" else "200m"))))
    agent = node.agent().step()
    if event != "start":
        play(node, agent, path, CALM, 15)
    if event == "resize":
        node.limit(path, 0.2)
    for _ in range(3):
        found = play(node, agent, path, SATURATED, 1)
        assert (found.status, found.action, found.stall_ratio) == ("measuring", "measure", 0.8)
        assert found.verdict.startswith("Stalled 80% of the time")
        assert "Still measuring" in found.verdict
        assert tally(listed(agent)) == "Of 1 container, 1 is still being measured."
    assert play(node, agent, path, SATURATED, 2).cause == "saturated"


def test_one_reading_is_no_all_clear(node):
    node.run(pod("web", container(limit="200m")))
    found = explained(node.agent().step())
    assert (found.status, found.action, found.stall_ratio) == ("measuring", "measure", None)


def test_the_work_of_creating_a_pod_sizes_no_limit(node):
    waiting = [{"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}]
    made = pod("web", container(limit="250m"), status={"phase": "Pending", "containerStatuses": waiting})
    path = node.add(pod_path(made), 0.25)
    node.publish(made)
    playback = Playback(node, sampler_budget=0.1)
    playback.play(path, "web-250m")
    playback.run(90)
    found = explained(playback.agent, "shop/web")
    assert (found.container, found.status) == (None, "losing")
    assert (found.recommendation, found.action, found.fix) == ("insufficient", "measure", None)


def test_stalls_under_the_old_limit_are_forgotten_after_one_reading(node):
    path = container_path(node.run(pod("web", container(limit="200m"))))
    agent = node.agent().step()
    play(node, agent, path, SATURATED, 6)
    node.limit(path, 2)
    play(node, agent, path, SATURATED, 1)
    found = play(node, agent, path, CALM, 1)
    assert (found.status, found.stall_ratio, found.advice) == ("calm", 0, "No change is needed.")


def test_a_pods_limit_is_named_although_the_container_has_a_smaller_one(node):
    made = pod("web", container("a"), container("b", limit="150m"), resources=resources("100m", "200m"))
    playback = Playback(node)
    playback.add_shared(made, "heavy-200m", pod_cores=0.2)
    playback.run(60)
    found = explained(playback.agent, "shop/web/b")
    assert (found.cause, found.quota_cores, found.binding_limit_cores) == ("shared_limit", 0.15, 0.2)
    assert found.evidence[0].startswith("The pod's limit of 200m is shared")
    assert found.fix.changes[0].today == Amounts(0.1, 0.2)
    assert "Container b's own limit of 150m would throttle it next" in found.advice


def test_a_container_with_only_a_copy_of_its_pods_limit_shares_that_limit(node):
    made = node.run(pod("web", container("a"), container("b"), resources=resources("100m", "200m")), 0.2)
    for name in "ab":
        node.limit(container_path(made, name), 0.2)
    agent = node.agent().step()
    assert play(node, agent, container_path(made, "a"), BURSTS, 6).cause == "shared_limit"


@pytest.mark.parametrize("name", ["shop/web", "shop/web/app"])
def test_a_pod_in_a_crash_loop_has_no_container_running(node, name):
    made = node.start(pod("web", container(limit="200m")), pod_cores=0.2)
    node.remove(container_path(made))
    status_of(made)["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    node.publish()
    agent = node.agent().step().step()
    found = explained(agent, name)
    assert (found.verdict, found.status, found.stall_ratio) == (
        "No container is running.",
        "not_running",
        None,
    )
    assert (found.action, tally(listed(agent))) == ("measure", "Of 1 container, 1 is not running.")


def test_a_wait_for_a_cpu_is_shown_and_ranked_as_a_loss(node):
    loads = {"waits": CONTENTION | {"pressure": 3}, "bursts": BURSTS, "healthy": CALM | {"usage": 0.9}}
    paths = {name: container_path(node.run(pod(name, container(limit="200m")))) for name in loads}
    agent = node.agent().step()
    for _ in range(6):
        for name, load in loads.items():
            node.spend(paths[name], **load)
        agent.step()
    assert [entry.pod for entry in listed(agent)] == ["waits", "bursts", "healthy"]
    assert listed(agent)[0].wait_ratio == 0.6


def test_a_busy_container_that_waits_as_much_as_the_alert_asks_is_told_so(node):
    path = container_path(node.run(pod("web", container(request="100m"))))
    found = play(node, node.agent().step(), path, {"usage": 5, "pressure": 1.5}, 6)
    assert (found.cause, found.action) == ("contention", "raise_request")


def test_the_request_for_a_steady_load_does_not_follow_its_neighbours(node):
    path = container_path(node.run(pod("web", container(request="20m"))))
    agent = node.agent().step()
    fixes = [
        play(node, agent, path, {"usage": 0.25, "pressure": 5 * wait}, 13).fix for wait in (0.27, 0.12, 0.6)
    ]
    assert {fix.changes[0].proposed for fix in fixes} == {Amounts(0.08, None)}
    assert "An HPA on CPU would then see 25% of today's percentage" in fixes[0].summary


def test_it_says_when_sampling_is_off(node):
    path = container_path(node.run(pod("web", container(limit="200m"))))
    found = play(node, node.agent(sampler_budget=0).step(), path, BURSTS, 6)
    assert (found.action, found.advice[:15]) == ("measure", "Sampling is off")


def test_samples_that_missed_the_stalls_are_no_all_clear(node):
    playback = Playback(node)
    playback.add("web", "web-250m")
    playback.run(60)
    row = playback.agent.snapshot.container_rows[0]
    lax = row.assess(Target(0.95)).recommendation
    assert lax.limit_cores <= 0.25
    worse = row._replace(latest=row.latest._replace(stalled=row.earlier.stalled + row.rates.seconds * 0.99))
    assert worse.assess(Target(0.95)).recommendation.state == "insufficient"


@pytest.mark.parametrize("replaced", [True, False])
def test_a_container_that_has_ended_leads_to_its_successor_and_to_no_stranger(node, replaced):
    owner = {
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "web", "controller": True}]
    }
    old = node.run(pod("web-a1b2c", container(limit="1"), metadata=owner))
    node.run(pod("web-a1b2d", container(limit="1")))
    agent = node.agent().step()
    node.remove(pod_path(old))
    node.pods.remove(old)
    if replaced:
        node.start(pod("web-zzzzz", container(limit="1"), metadata=owner))
    node.publish()
    for name in ("shop/web-a1b2c/app", "shop/web-a1b2c"):
        with pytest.raises(UserError, match="has ended") as raised:
            explained(agent.step(), name)
        assert raised.value.successor == ("shop/web-zzzzz/app" if replaced else None)


def test_a_limit_that_usage_exceeds_is_not_called_enforced(node):
    path = container_path(node.run(pod("web", container(limit="200m"))))
    found = play(node, node.agent().step(), path, {"usage": 5}, 3)
    assert "200m is not enforced" in notes(found)["unenforced"]


def test_a_trace_gives_commands_with_its_own_names():
    names = {
        "namespace": "data",
        "pod": "db-0",
        "container": "pg",
        "workload": "db",
        "workload_kind": "StatefulSet",
    }
    fix = of_samples(lab_trace("web-250m"), **names, qos="Guaranteed", request="250m").fix
    assert fix.commands[0].command.startswith("kubectl -n data patch statefulset/db -p ")
    (change,) = fix.changes
    assert (change.container, change.proposed.request_cores) == ("pg", change.proposed.limit_cores)
    assert not of_samples(lab_trace("web-250m"), **names, workload_group="apps.kruise.io").fix.commands


def test_a_latency_target_can_be_missed_by_stalls_that_are_too_few_for_a_cause(node):
    usual = of_samples(lab_trace("fanout-1000m"))
    assert (usual.cause, usual.action) in {("none", "none"), ("none", "could_lower_limit")}
    strict = Target(latency_seconds=usual.added_latency_p99_seconds / 4)
    assert of_samples(lab_trace("fanout-1000m"), target=strict).action in ("raise_limit", "remove_limit")

    path = container_path(node.run(pod("web", container(limit="200m"))))
    agent = node.agent().step()
    assert play(node, agent, path, CALM | {"throttled_periods": 1, "throttled": 0.01}, 6).action == "none"
    assert explained(agent, target=strict).action == "measure"


def test_the_latency_is_given_for_today_and_for_the_advice_and_called_inferred():
    found = of_samples(lab_trace("web-250m"), what_if=(0.05, 0.25, None))
    assert re.fullmatch(
        r"This limit adds about .* at p99; at \d+m it would add about .*inferred.*", found.latency
    )
    backlog, today, unlimited = found.predictions
    assert (backlog.added_latency_p99_seconds, unlimited.added_latency_p99_seconds) == (None, 0)
    assert today.added_latency_p99_seconds > today.added_latency_mean_seconds > 0
    assert (unlimited.limit_cores, unlimited.stall_ratio) == (None, 0)
