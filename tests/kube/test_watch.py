"""The watch against a stand-in that fails on request."""

import pytest

from exporter.kube import watch as watch_module
from tests.support.pods import NODE, container, pod
from tests.support.waiting import eventually


def soon(check):
    return eventually(check, every=0.01)


@pytest.fixture
def watch(api_server, watching, monkeypatch):
    monkeypatch.setattr(watch_module, "SILENCE_SECONDS", 2)
    api_server.put(pod("first"))
    watch = watching(api_server.kubeconfig, NODE)
    soon(lambda: bool(watch.names == ["first"] and api_server.watches))
    return watch


def hears_of_a_new_pod(api_server, watch):
    api_server.put(pod("second"))
    return soon(lambda: watch.names == ["first", "second"] and watch.inventory().synced)


def test_one_list_of_this_node_then_a_watch(api_server, watch):
    assert hears_of_a_new_pod(api_server, watch)
    api_server.delete(pod("first"))
    soon(lambda: watch.names == ["second"])
    assert api_server.count("list") == 1
    selectors = {call.query["fieldSelector"] for call in api_server.calls if call.verb != "node"}
    assert selectors == {f"spec.nodeName={NODE}"}
    assert watch.inventory().allocatable_cores == 7.9


def test_it_resumes_from_a_bookmark_without_a_list(api_server, watch):
    api_server.bookmark()
    api_server.forget_history()
    api_server.cut()
    assert hears_of_a_new_pod(api_server, watch)
    assert api_server.count("list") == 1


def test_410_lists_again_and_is_no_error(api_server, watch):
    api_server.refusals["watch"] = 410
    api_server.cut()
    assert hears_of_a_new_pod(api_server, watch)
    assert api_server.count("list") > 1
    assert not watch.errors


def listed_versions(api_server):
    return [call.query.get("resourceVersion") for call in api_server.calls if call.verb == "list"]


def test_after_a_410_it_lists_from_the_last_version_seen_and_not_from_etcd(api_server, watch):
    assert hears_of_a_new_pod(api_server, watch)
    api_server.refusals["watch"] = 410
    api_server.cut()
    soon(lambda: api_server.count("list") > 1)
    assert listed_versions(api_server)[:2] == ["0", "2"]


@pytest.mark.parametrize("status", [410, 504])
def test_only_a_version_that_cannot_be_listed_sends_it_to_etcd(api_server, watch, status):
    api_server.refusals.update(watch=410, list=status)
    api_server.cut()
    soon(lambda: api_server.count("list") > 2)
    assert listed_versions(api_server)[:3] == ["0", "1", None]
    api_server.refusals.clear()
    assert hears_of_a_new_pod(api_server, watch)


def test_410_as_an_event_drops_pods_that_went_unseen(api_server, watch):
    (connection,) = api_server.watches
    api_server.silence()
    api_server.delete(pod("first"))
    api_server.forget_history()
    connection.put(None)
    assert soon(lambda: watch.names == [])


def test_a_silent_connection_is_replaced(api_server, watch):
    api_server.silence()
    assert hears_of_a_new_pod(api_server, watch)


def test_a_rotated_token(api_server, watch):
    api_server.token = "the-next-token"
    api_server.token_file.write_text(api_server.token)
    api_server.cut()
    assert hears_of_a_new_pod(api_server, watch)


def test_429_waits_as_long_as_it_is_told(api_server, watch):
    api_server.refusals["watch"] = (429, {"Retry-After": "120"})
    api_server.cut()
    soon(lambda: max(watch.waits, default=0) > 120)
    api_server.refusals.clear()
    assert hears_of_a_new_pod(api_server, watch)
    assert api_server.count("list") == 1


@pytest.mark.parametrize("status", [401, 403, 500])
def test_a_refusal_keeps_the_names_and_backs_off_with_jitter(api_server, watch, status):
    api_server.refusals["watch"] = status
    api_server.cut()
    soon(lambda: len(watch.waits) >= 12)
    assert (watch.names, watch.inventory().synced) == (["first"], False)
    assert watch.waits[0] < 1 < watch.waits[2] < watch.waits[4]
    assert all(15 <= wait <= 30 for wait in watch.waits[6:])
    assert len(set(watch.waits[6:12])) == 6
    api_server.refusals.clear()
    assert hears_of_a_new_pod(api_server, watch)


@pytest.mark.parametrize(
    "line", [b'{"type": "ADDED", "obj', b"not json\n", b"[1]\n", b'{"type": 3}\n', b"\xff\n"]
)
def test_a_cut_or_malformed_line(api_server, watch, line):
    api_server.send(line)
    api_server.cut()
    assert hears_of_a_new_pod(api_server, watch)
    assert watch.errors == {"api": 1}


def test_one_bad_pod_costs_the_others_nothing(api_server, watch):
    api_server.put(pod("bad", container(limit="lots")))
    assert hears_of_a_new_pod(api_server, watch)
    assert watch.errors == {"pod": 1}


def test_a_pod_of_one_and_a_half_megabytes(api_server, watch):
    api_server.put(pod("huge", container(env=[{"name": "BLOB", "value": "x" * 1_500_000}])))
    soon(lambda: watch.names == ["first", "huge"])
    assert len(repr(watch.inventory())) < 5000


def test_403_on_the_node_costs_only_its_allocatable(api_server, watching):
    api_server.refusals["node"] = 403
    api_server.put(pod("first"))
    watch = watching(api_server.kubeconfig, NODE)
    assert hears_of_a_new_pod(api_server, watch)
    soon(lambda: watch.errors == {"node": 1})
    assert watch.inventory().allocatable_cores is None


def test_the_watch_repeats_no_request_without_its_own_wait(api_server, watching):
    api_server.refusals["list"] = 503
    watch = watching(api_server.kubeconfig, NODE)
    soon(lambda: api_server.count("list") >= 4)
    assert api_server.count("list") <= len(watch.waits) + 1
