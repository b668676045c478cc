"""Start-up is told from steady load, and what was learnt survives a restart."""

from datetime import UTC, datetime

import pytest

from exporter.analysis.counters.start_up import StartUp
from tests.support.explaining import explained, notes
from tests.support.loads import CALM, SATURATED
from tests.support.node import container_path
from tests.support.playback import Playback
from tests.support.pods import container, hex_id, pod, status_of

LIVENESS = {"livenessProbe": {"httpGet": {"port": 80}, "periodSeconds": 10, "failureThreshold": 3}}


def begin(node, host, made, *, ready):
    started = datetime.fromtimestamp(host.unix_time(), UTC).isoformat()
    status_of(made).update(state={"running": {"startedAt": started}}, ready=ready)
    node.publish()


@pytest.fixture
def jvm(node):
    made = node.start(pod("jvm", container(limit="200m")))
    agent = node.agent()

    def play(load, seconds, *, ready):
        if agent.snapshot is None:
            begin(node, agent.reader.host, made, ready=ready)
            agent.step(0)
        status_of(made)["ready"] = ready
        node.publish()
        for _ in range(seconds // 5):
            node.spend(container_path(made), **load)
            agent.step()
        return explained(agent, what_if=(0.4, None))

    play.agent = agent
    return play


@pytest.mark.parametrize("has_probe", [True, False])
def test_it_says_how_long_a_start_up_took_and_would_take(jvm, has_probe):
    during = jvm(SATURATED, 60, ready=not has_probe)
    assert (during.starting, during.start_up.phase) == (True, "unready" if has_probe else "likely")
    assert "starting" in during.verdict
    assert jvm.agent.scrape().value("container_starting") == 1

    after = jvm(CALM, 15, ready=True)
    assert (after.starting, after.status, after.cause) == (False, "calm", "none")
    assert (after.start_up.seconds, after.start_up.stalled_seconds) == (60, 48)
    assert [point.start_up_seconds for point in after.predictions] == [30, 12]
    assert notes(after)["start_up"].startswith("Its start-up took 60 s, of which it was stalled for 48 s")
    scrape = jvm.agent.scrape()
    assert [scrape.value(f"container_{name}") for name in ("starting", "startup_seconds")] == [None, 60]


@pytest.mark.parametrize(("ready", "seconds"), [(True, 310), (False, 610)])
def test_a_load_that_lasts_is_steady(jvm, ready, seconds):
    found = jvm(SATURATED, seconds, ready=ready)
    assert (found.starting, found.start_up, found.cause) == (False, None, "saturated")


def test_a_pause_does_not_end_a_start_up(jvm):
    jvm(SATURATED, 20, ready=True)
    jvm(CALM, 5, ready=True)
    jvm(SATURATED, 20, ready=True)
    assert jvm(CALM, 15, ready=True).start_up.seconds == 45


def test_a_start_without_stalls_leaves_no_trace(jvm):
    jvm(CALM, 10, ready=False)
    found = jvm(CALM, 5, ready=True)
    assert (found.starting, found.start_up, notes(found)) == (False, None, {})


def test_more_cores_than_it_can_use_make_it_no_faster():
    start_up = StartUp("finished", seconds=50, stalled_seconds=30, limit_cores=0.5, cpus=2)
    assert [round(start_up.seconds_at(limit)) for limit in (0.25, 0.5, 1, 2, 8, None)] == [
        90,
        50,
        30,
        20,
        20,
        20,
    ]


class Service:
    """A container that plays a trace, and that the kubelet can stop and start."""

    def __init__(self, node, trace, **fields):
        self.node, self.trace, self.playback = node, trace, Playback(node)
        self.playback.add("web", trace, container(limit=trace.partition("-")[2], **fields))
        self.made, self.agent, self.run = node.pods[0], self.playback.agent, self.playback.run

    def stop(self, **terminated):
        self.node.remove(container_path(self.made))
        waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
        status_of(self.made).update(state=waiting, lastState={"terminated": terminated}, ready=False)
        self.node.publish()

    def start(self, *, ready):
        status = status_of(self.made)
        restarts = status.get("restartCount", 0) + 1
        status.update(containerID=f"containerd://{hex_id(str(restarts))}", restartCount=restarts)
        self.playback.play(
            self.node.add(container_path(self.made), int(self.trace[-4:-1]) / 1000), self.trace
        )
        begin(self.node, self.playback.host, self.made, ready=ready)


def test_a_start_up_sets_no_steady_limit(node):
    service = Service(node, "overloaded-300m")
    begin(node, service.playback.host, service.made, ready=False)
    scrape = service.run(90)
    assert scrape.value("container_sampled_seconds_total") > 10
    assert not scrape.series("container_recommended_limit_cores")
    found = explained(service.agent)
    assert (found.recommendation, found.fix) == ("insufficient", None)
    assert "a limit is not sized from a start-up" in found.advice


def test_a_restart_loop_keeps_its_advice_in_every_scrape(node):
    service = Service(node, "overloaded-300m", **LIVENESS)
    begin(node, service.playback.host, service.made, ready=False)
    service.run(30)
    limits = []
    for _ in range(3):
        service.stop(exitCode=137, reason="Error")
        limits += [service.run(5).value("container_recommended_limit_cores") for _ in range(3)]
        stopped = explained(service.agent, "shop/web/app")
        service.start(ready=False)
        limits += [service.run(5).value("container_recommended_limit_cores") for _ in range(5)]
    assert all(limit and limit > 0.3 for limit in limits), limits
    assert (stopped.status, stopped.recommendation, stopped.restarts_after_stalls) == (
        "not_running",
        "at_least",
        3,
    )
    assert stopped.fix.summary.startswith("Raise the limit from 300m to at least")
    said = notes(stopped)
    assert "likely make it fail its liveness probe" in said["restarts"]
    assert "allows about 30 s. A startupProbe" in said["restarts"]
    assert "time-out of 1.0 s" in said["probe"]
    assert service.run(5).value("container_restarts_total") == 3


@pytest.mark.parametrize(
    "end", [{"exitCode": 137, "reason": "OOMKilled"}, {"exitCode": 2, "reason": "Error"}]
)
def test_evidence_survives_a_restart_that_is_not_blamed_on_the_stalls(node, end):
    service = Service(node, "web-250m", **LIVENESS)
    service.run(60)
    before = explained(service.agent)
    service.stop(**end)
    service.start(ready=True)
    service.agent.step(0)
    after = explained(service.agent)
    assert (after.cause, after.recommendation) == ("bursts", "estimate")
    assert after.sampled_seconds >= before.sampled_seconds > 20
    assert (after.restarts, after.restarts_after_stalls, "restarts" in notes(after)) == (1, None, False)
