"""The routes for people and their tools: the page, and the JSON behind `top` and `explain`."""

import json
import threading
from collections.abc import Callable
from http import HTTPStatus
from importlib import resources

from exporter.agent.runtime import Agent
from exporter.agent.snapshot import Snapshot
from exporter.errors import UserError
from exporter.units import parse_limits
from exporter.views import targets
from exporter.views.listing import Document, listing
from exporter.web.app import Request, Response, Route


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, cause: str, remedy: str) -> None:
        self.status, self.document = status, {"error": cause, "remedy": remedy}


def routes(agent: Agent) -> dict[str, Route]:
    # The replay takes real CPU. One at a time, and few in line, leaves threads for scrapes and probes.
    in_line, replaying = threading.Semaphore(2), threading.Lock()

    def fresh() -> Snapshot:
        if agent.snapshot is None or not agent.healthy:
            cause = "The agent has no current reading"
            raise _RefusalError(
                HTTPStatus.SERVICE_UNAVAILABLE, cause, "Try again, and see its log if this lasts"
            )
        return agent.snapshot

    def explained(request: Request, *, dense: bool = False) -> Document:
        if not in_line.acquire(blocking=False):
            raise _RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "The agent is busy explaining", "Try again")
        try:
            with replaying:
                return _explain(fresh(), request.query, dense=dense)
        finally:
            in_line.release()

    return {
        "/api/v1/containers": _as_json(lambda _: listing(fresh())),
        "/api/v1/explain": _as_json(explained),
        "/": _as_page("node", lambda _: listing(fresh())),
        "/container": _as_page("container", lambda request: explained(request, dense=True)),
        "/style.css": _static("style.css", "text/css; charset=utf-8"),
        "/icon.svg": _static("icon.svg", "image/svg+xml"),
    }


def _explain(snapshot: Snapshot, query: dict[str, str], *, dense: bool) -> Document:
    from exporter.views.explanation import explanation  # loaded only where someone asks

    try:
        what_if = parse_limits(query.get("what_if", ""))
        target_delay = float(query.get("target_delay", snapshot.target_delay))
        if not (0 < target_delay < 1 and query.get("target")):
            raise ValueError("target is missing, or target_delay is not between 0 and 1")
        row = targets.worst(targets.matching(snapshot, query["target"]))
    except ValueError as error:
        example = "Ask like this: ?target=shop/web-0/app&what_if=200m,500m&target_delay=0.05"
        raise _RefusalError(HTTPStatus.BAD_REQUEST, f"Bad query: {error}", example) from None
    except UserError as error:
        raise _RefusalError(HTTPStatus.NOT_FOUND, error.cause, error.remedy) from None
    return explanation(row, snapshot, target_delay, what_if, dense=dense)


def _as_json(build: Callable[[Request], Document]) -> Route:
    def route(request: Request) -> Response:
        try:
            document, status = build(request), HTTPStatus.OK
        except _RefusalError as refusal:
            document, status = refusal.document, refusal.status
        return Response(json.dumps(document).encode(), "application/json", status)

    return route


def _as_page(template: str, build: Callable[[Request], Document]) -> Route:
    def route(request: Request) -> Response:
        from exporter.web.pages import render  # most agents never show a page

        try:
            html, status = render(template, build(request)), HTTPStatus.OK
        except _RefusalError as refusal:
            html, status = render("error", refusal.document), refusal.status
        return Response(html.encode(errors="replace"), "text/html; charset=utf-8", status)

    return route


def _static(name: str, content_type: str) -> Route:
    response = Response((resources.files("exporter.web") / "static" / name).read_bytes(), content_type)
    return lambda _: response
