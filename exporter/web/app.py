"""What a route is, and how a request gets its answer."""

import asyncio
import gzip
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from exporter.logs import log

GZIP_LEVEL = 1  # level 9 costs several times as much, and saves a fifth
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)
_ORIGIN = re.compile(r"^https?://[^/?]*")  # a proxy may send the whole URL
_THREADS = 4
_MOST_IN_LINE = 32
_CROWDED_SECONDS = 1.0  # between two pages, in a crowd
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Vary": "Accept, Accept-Encoding",
}


class Request(NamedTuple):
    query: dict[str, str]
    accept: str
    accepts_gzip: bool = False


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


Route = Callable[[Request], Response]
Admit = Callable[[], Awaitable[Response | None]]  # gives the refusal, if there is one

GZIPPED = (("Content-Encoding", "gzip"),)
TOO_MANY = Response(b"too many requests: try again\n", status=HTTPStatus.TOO_MANY_REQUESTS)


class App:
    """Probes and scrapes never wait for a thread, so no page can hold them up."""

    def __init__(self, probes: dict[str, Route], scrapes: dict[str, Route], others: dict[str, Route]) -> None:
        """Routes by their paths. Only `probes` are open to all, and only `others` may block."""
        self._probes, self._others = probes, others
        self._routes = probes | scrapes | others
        self._threads = ThreadPoolExecutor(_THREADS, "route")
        self._in_line = asyncio.Semaphore(_MOST_IN_LINE)
        self._began_at = 0.0

    async def answer(
        self, method: str, target: str, headers: Mapping[str, str], admit: Admit, *, crowded: bool
    ) -> Response:
        path, _, query = _ORIGIN.sub("", target).partition("?")
        path = unquote(path)
        if path not in self._probes and (refusal := await admit()):
            return refusal
        route = self._routes.get(path)
        if route is None:
            return Response(b"not found: try / or /metrics\n", status=HTTPStatus.NOT_FOUND)
        if method not in ("GET", "HEAD"):
            allow = (("Allow", "GET, HEAD"),)
            return Response(b"only GET and HEAD\n", status=HTTPStatus.METHOD_NOT_ALLOWED, headers=allow)
        accepts_gzip = bool(_ACCEPTS_GZIP.search(headers.get("Accept-Encoding", "")))
        request = Request(dict(parse_qsl(query)), headers.get("Accept", ""), accepts_gzip)
        if path not in self._others:
            return _run(route, request)
        # While threads render pages, the loop takes many seconds to work through a crowd of connections.
        if self._in_line.locked() or (crowded and time.monotonic() < self._began_at + _CROWDED_SECONDS):
            return TOO_MANY
        self._began_at = time.monotonic()
        async with self._in_line:
            return await asyncio.wrap_future(self._threads.submit(_run, route, request))


def _run(route: Route, request: Request) -> Response:
    try:
        response = route(request)
    except Exception:
        log.exception("A request failed. Please report this.")
        return Response(b"the agent failed: see its log\n", status=HTTPStatus.INTERNAL_SERVER_ERROR)
    if request.accepts_gzip and len(response.body) > 1024 and GZIPPED[0] not in response.headers:
        body = gzip.compress(response.body, GZIP_LEVEL, mtime=0)
        return response._replace(body=body, headers=response.headers + GZIPPED)
    return response
