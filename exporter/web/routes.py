"""The routes for people and their tools: the pages, and the JSON behind `top` and `explain`."""

from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from importlib import resources
from typing import TYPE_CHECKING, NamedTuple

from exporter.agent.runtime import Agent
from exporter.analysis.model.curve import Target
from exporter.api.document import Refusal, to_json
from exporter.errors import UserError
from exporter.units import parse_limits, parse_seconds
from exporter.web.app import Request, Response, Route

if TYPE_CHECKING:  # loaded only where someone asks
    from exporter.sources.snapshot import SnapshotSource

_EXAMPLE = "Ask like this: ?target=shop/web-0/app&what_if=200m,500m,none&target_delay=0.05"
_OF_THE_LIST = ("q", "sort")
_KEPT = (*_OF_THE_LIST, "target_delay", "target_latency")

Limits = tuple[float | None, ...]


class Visit(NamedTuple):
    read_at: float  # Unix time
    age_seconds: float
    query: dict[str, str]
    kept: dict[str, str]  # the part of it that links hand on, so that the way back leads to the same list


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, cause: str, remedy: str, successor: str | None = None) -> None:
        self.status, self.refusal = status, Refusal(cause, remedy, successor)


def routes(agent: Agent) -> dict[str, Route]:
    def containers(request: Request) -> object:
        return snapshot_source(agent).listing(_target(request))

    return {
        "/api/v1/containers": as_json(containers),
        "/api/v1/explain": as_json(lambda request: _explain(agent, request, _what_if(request), dense=False)),
        "/": _as_page(lambda request: _node_page(agent, request)),
        "/container": _as_page(lambda request: _container_page(agent, request)),
        "/style.css": _static("style.css", "text/css; charset=utf-8"),
        "/age.js": _static("age.js", "text/javascript; charset=utf-8"),
        "/icon.svg": _static("icon.svg", "image/svg+xml"),
    }


def snapshot_source(agent: Agent) -> "SnapshotSource":
    from exporter.sources.snapshot import SnapshotSource

    if agent.snapshot is None or not agent.healthy:
        remedy = "Try again, and see its log if this lasts"
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The agent has no current reading", remedy)
    return SnapshotSource(agent.snapshot, "due" if agent.sampler else "off")


def _bad_query(problem: object) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, f"Bad query: {problem}", _EXAMPLE)


def _target(request: Request) -> Target | None:
    delay, latency = request.query.get("target_delay"), request.query.get("target_latency")
    try:
        if latency:
            return Target(latency_seconds=parse_seconds(latency))
        if delay and not 0 < float(delay) < 1:
            raise ValueError("target_delay is not between 0 and 1")
    except ValueError as error:
        raise _bad_query(error) from None
    return Target(float(delay)) if delay else None


def _what_if(request: Request) -> Limits:
    try:
        return parse_limits(request.query.get("what_if", ""))
    except ValueError as error:
        raise _bad_query(error) from None


def _explain(agent: Agent, request: Request, what_if: Limits, *, dense: bool) -> object:
    from exporter.answers.container import explain
    from exporter.sources.lookup import EndedError
    from exporter.sources.source import Question

    if not (name := request.query.get("target")):
        raise _bad_query("target is missing")
    question = Question(name, _target(request), what_if)
    try:
        return explain(snapshot_source(agent).find(question), question, dense=dense)
    except UserError as error:
        successor = error.successor if isinstance(error, EndedError) else None
        raise RefusedError(HTTPStatus.NOT_FOUND, error.cause, error.remedy, successor) from None


def _node_page(agent: Agent, request: Request) -> str:
    from exporter.api import listing
    from exporter.render.listing import containing

    whole, order = snapshot_source(agent).listing(_target(request)), request.query.get("sort", "")
    order, text = order if order in listing.ORDERS else "stall", request.query.get("q", "").strip()
    shown = listing.in_order(containing(whole.containers, text), order)
    return _render(
        "node",
        replace(whole, containers=shown),
        visit=_visit(agent, request),
        everything=whole.containers,
        order=order,
        text=text,
        is_sampling=bool(agent.sampler),
    )


def _container_page(agent: Agent, request: Request) -> str:
    """A limit that was mistyped into its form costs only the answer to that."""
    try:
        tried, mistake = parse_limits(request.query.get("what_if", "")), None
    except ValueError as error:
        tried, mistake = (), str(error)
    document = _explain(agent, request, tried, dense=True)
    return _render("container", document, visit=_visit(agent, request), tried=tried, mistake=mistake)


def _visit(agent: Agent, request: Request) -> Visit:
    read_at = snapshot_source(agent).snapshot.taken_at
    return Visit(read_at, max(0, agent.reader.host.unix_time() - read_at), request.query, _kept(request))


def _kept(request: Request, names: tuple[str, ...] = _KEPT) -> dict[str, str]:
    return {name: value for name, value in request.query.items() if name in names}


def _render(template: str, document: object, **more: object) -> str:
    from exporter.render.pages import render  # most agents never show a page

    return render(template, document, **more)


def as_json(build: Callable[[Request], object]) -> Route:
    def route(request: Request) -> Response:
        try:
            document, status = build(request), HTTPStatus.OK
        except RefusedError as error:
            document, status = error.refusal, error.status
        return Response(to_json(document).encode(), "application/json", status)

    return route


def _as_page(build: Callable[[Request], str]) -> Route:
    def route(request: Request) -> Response:
        try:
            html, status = build(request), HTTPStatus.OK
        except RefusedError as error:
            html, status = _render("error", error.refusal, kept=_kept(request, _OF_THE_LIST)), error.status
        return Response(html.encode(errors="replace"), "text/html; charset=utf-8", status)

    return route


def _static(name: str, content_type: str) -> Route:
    response = Response((resources.files("exporter.web") / "static" / name).read_bytes(), content_type)
    return lambda _: response
