"""Today's agent answers released clients, and today's commands read a released agent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.released.saved import FIRST, HERE, RELEASES, files, saved
from tests.support.agent import throttlescope

# Those of the first release are among them.
ROUTES = [(release, route) for release, file in files("routes.json") for route in saved(release, file)]


@pytest.mark.parametrize(("release", "route"), ROUTES)
def test_routes_answer(demo, release, route):
    before, answer = saved(release, "routes.json")[route], demo.get(route)
    assert (answer.status, answer.headers.get_content_type()) == (200, before["type"])
    if "fields" in before:  # for the routes that have no schema
        today = json.loads(answer.body)
        assert {name: type(today[name]).__name__ for name in before["fields"]} == before["fields"]
        assert today["schema_version"] == 1
        if "recording" in before["fields"]:
            next_part = demo.get(f"/api/v1/record?recording={today['recording']}")
            assert (next_part.status, json.loads(next_part.body).keys()) == (200, today.keys())


@contextmanager
def released_agent(release):
    """It gives the answers that the released agent gave."""

    class Saved(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.end_headers()
            name = self.path.partition("?")[0].rpartition("/")[2]
            self.wfile.write((HERE / release / f"{name}.json").read_bytes())

    with HTTPServer(("127.0.0.1", 0), Saved) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("release", RELEASES)
def test_the_commands_read_a_released_agent(release):
    with released_agent(release) as url:
        assert " saturated " in throttlescope("top", "--url", url).stdout
        assert "Raise the limit from 100m" in throttlescope("explain", "x", "--url", url).stdout


def test_they_say_what_the_first_release_cannot_do():
    with released_agent(FIRST) as url:
        assert "too old" in throttlescope("top", "--url", url, "--target-delay", 0.5).stderr
