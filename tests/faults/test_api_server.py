"""The whole agent through the API server's faults. tests/kube has the watch's own part."""

import pytest

from tests.support.agent import serving
from tests.support.api_server import TOKEN
from tests.support.node import container_path
from tests.support.pods import container, pod
from tests.support.scrape import assert_counters_never_step_back
from tests.support.waiting import eventually

SECRET = "env-value-that-must-stay-secret"


@pytest.fixture
def web(node, api_server):
    made = node.start(pod("web", container(limit="100m", env=[{"name": "GOMAXPROCS", "value": SECRET}])))
    api_server.put(made)
    return made


def serve(node, api_server):
    return serving("--cgroup-root", node.root, "--interval", 0.05, *api_server.options)


def test_absent_at_start(node, api_server, web):
    api_server.stop()
    with serve(node, api_server) as agent:
        scrape = agent.scrape()
        assert scrape.by("cgroup", "cgroup_quota_cores") == {container_path(web): 0.1}
        assert (scrape.value("agent_api_synced"), agent.get("/healthz").status) == (0, 200)
        api_server.start()
        scrape = eventually(lambda: (scrape := agent.scrape()).series("container_info") and scrape)
        assert not scrape.series("cgroup_quota_cores")


@pytest.mark.parametrize("fault", ["killed", 401, 403, 429, "malformed"])
def test_names_and_counters_outlast_a_fault_and_no_secret_shows(node, api_server, web, fault):
    scrapes = []

    def synced():
        node.spend(container_path(web), usage=0.01, periods=1, throttled_periods=1, throttled=0.04)
        scrapes.append(agent.scrape())
        return scrapes[-1].value("agent_api_synced")

    with serve(node, api_server) as agent:
        eventually(lambda: bool(api_server.watches and agent.scrape().series("container_info")))
        api_server.put(pod("bad", container(limit=SECRET)))
        if fault == "killed":
            api_server.stop()
        else:
            api_server.refusals = dict.fromkeys(["list", "watch"], 500 if fault == "malformed" else fault)
            api_server.send(f'{{"object": "{SECRET}\n'.encode() if fault == "malformed" else None)
        eventually(lambda: synced() == 0 and scrapes[-1].value("agent_errors_total", source="api") >= 2)
        assert agent.get("/healthz").status == agent.get("/readyz").status == 200
        pages = [
            agent.get(path).body.decode()
            for path in ("/", "/container?target=shop/web", "/api/v1/containers")
        ]
        assert "Out of sync" in pages[0]

        api_server.start() if fault == "killed" else api_server.refusals.clear()
        eventually(lambda: synced() == 1)
        log = agent.log

    assert all(scrape.by("pod", "container_info") == {"web": 1} for scrape in scrapes)
    assert_counters_never_step_back(scrapes)
    assert log.count("Pod names are not being updated") == 1
    assert not [text for text in (log, scrapes[-1].text, *pages) if SECRET in text or TOKEN in text]


def test_a_forgotten_host_mount_is_said_loudly_and_once(node, api_server):
    api_server.put(pod("unseen"))
    with serve(node, api_server) as agent:
        first = eventually(lambda: (scrape := agent.scrape()).value("agent_api_pods") == 1 and scrape)
        assert first.value("agent_pod_cgroups") == 0
        reading = "agent_last_reading_timestamp_seconds"
        eventually(lambda: agent.scrape().value(reading) > first.value(reading) + 0.2)
        assert agent.log.count("ERROR The API lists 1 running pods") == 1
        assert "Mount the host's /sys/fs/cgroup" in agent.log
