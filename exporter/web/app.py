"""The routes. All are read-only."""

import gzip
import io
import re
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from prometheus_client.exposition import choose_encoder

from exporter.agent.runtime import Agent
from exporter.metrics.exposition import Renderer

_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    (
        "Content-Security-Policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
]


class Request(NamedTuple):
    query: dict[str, str]
    accept: str


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


Route = Callable[[Request], Response]


def machine_routes(agent: Agent, renderer: Renderer) -> dict[str, Route]:
    def metrics(request: Request) -> Response:
        try:
            encoder, content_type = choose_encoder(request.accept)
        except (ValueError, TypeError):  # it trusts the header's version to be a number
            encoder, content_type = choose_encoder("")
        return Response(renderer.render(encoder, content_type), content_type)

    def probe(passes: bool, failure: bytes) -> Response:
        return Response(b"ok\n") if passes else Response(failure, status=HTTPStatus.SERVICE_UNAVAILABLE)

    return {
        "/metrics": metrics,
        "/healthz": lambda _: probe(agent.healthy, b"readings have stopped\n"),
        "/readyz": lambda _: probe(agent.snapshot is not None, b"no reading yet\n"),
    }


class App:
    def __init__(self, routes: dict[str, Route]) -> None:
        self._routes = routes

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        route, method = self._routes.get(environ["PATH_INFO"]), environ["REQUEST_METHOD"]
        headers = [*_HEADERS, ("Vary", "Accept, Accept-Encoding")]
        if route is None:
            response = Response(b"not found: try / or /metrics\n", status=HTTPStatus.NOT_FOUND)
        elif method not in ("GET", "HEAD"):
            response = Response(b"only GET and HEAD\n", status=HTTPStatus.METHOD_NOT_ALLOWED)
            headers.append(("Allow", "GET, HEAD"))
        else:
            query = dict(parse_qsl(environ.get("QUERY_STRING", "")))
            response = route(Request(query, environ.get("HTTP_ACCEPT", "")))

        body = response.body
        if len(body) > 1024 and _ACCEPTS_GZIP.search(environ.get("HTTP_ACCEPT_ENCODING", "")):
            body = gzip.compress(body, compresslevel=1, mtime=0)  # level 9 costs several times as much
            headers.append(("Content-Encoding", "gzip"))
        headers += [("Content-Type", response.content_type), ("Content-Length", str(len(body)))]
        start_response(f"{response.status.value} {response.status.phrase}", headers)
        if method == "HEAD":
            return []
        # As a file it is sent from where it lies, and no thread waits for a slow client.
        wrapped: Iterable[bytes] = environ["wsgi.file_wrapper"](io.BytesIO(body))
        return wrapped
