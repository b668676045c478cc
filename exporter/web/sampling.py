"""The routes that have the sampler work on request. The sampler bounds that work, and none waits for it."""

import io
import secrets
import threading
from http import HTTPStatus

from exporter.agent.probe import LONGEST_SECONDS, Recording
from exporter.agent.runtime import Agent
from exporter.agent.sampler import Sampler
from exporter.agent.snapshot import Row, Snapshot
from exporter.api.document import RecordingPart, SamplingAccepted
from exporter.errors import UserError
from exporter.trace.writing import TraceWriter
from exporter.web.app import Request, Route
from exporter.web.routes import RefusedError, as_json, snapshot_source

_KEPT_RECORDINGS = 2  # one runs at a time, but the last part of the one before may still be fetched
_LATER = "Try again in a minute"


def routes(agent: Agent) -> dict[str, Route]:
    recordings = _Recordings(agent)

    def sample(request: Request) -> SamplingAccepted:
        sampler, _, row = _asked_for(agent, request)
        if not sampler.request(row.identity.path):
            raise RefusedError(
                HTTPStatus.TOO_MANY_REQUESTS, "The agent's budget allows no more requests now", _LATER
            )
        return SamplingAccepted(target=row.identity.target)

    return {"/api/v1/sample": as_json(sample), "/api/v1/record": as_json(recordings.part)}


class _Transcript:
    """A recording as the lines of a trace."""

    def __init__(self, recording: Recording, comments: dict[str, str | None]) -> None:
        self._recording, self._text = recording, io.StringIO()
        self._writer = TraceWriter(self._text, comments)

    def take(self, key: str) -> RecordingPart:
        done = self._recording.done  # read first, so that no sample comes after the last part
        self._writer.write(self._recording.take())
        lines = self._text.getvalue()
        self._text.seek(0)
        self._text.truncate()
        return RecordingPart(recording=key, trace=lines, done=done)


class _Recordings:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._lock = agent, threading.Lock()
        self._by_key: dict[str, _Transcript] = {}

    def part(self, request: Request) -> RecordingPart:
        with self._lock:
            key = request.query.get("recording") or self._start(request)
            if key not in self._by_key:
                raise RefusedError(
                    HTTPStatus.NOT_FOUND, "The agent no longer has this recording", "Record again"
                )
            return self._by_key[key].take(key)

    def _start(self, request: Request) -> str:
        from exporter.sources.recording import comments_of

        seconds = _seconds(request.query.get("seconds", ""))
        sampler, snapshot, row = _asked_for(self._agent, request)
        if not (recording := sampler.record(row.identity.path, seconds)):
            raise RefusedError(
                HTTPStatus.TOO_MANY_REQUESTS, "The agent is recording already, or its budget is spent", _LATER
            )
        key = secrets.token_urlsafe(12)
        self._by_key[key] = _Transcript(recording, comments_of(row, snapshot))
        self._by_key = dict([*self._by_key.items()][-_KEPT_RECORDINGS:])
        return key


def _asked_for(agent: Agent, request: Request) -> tuple[Sampler, Snapshot, Row]:
    from exporter.sources.lookup import matching

    if agent.sampler is None:
        raise RefusedError(
            HTTPStatus.CONFLICT, "Sampling is off", "Give the agent a --sampler-budget above 0"
        )
    snapshot, name = snapshot_source(agent).snapshot, request.query.get("target", "")
    try:
        rows = matching(snapshot, name) if name else []
    except UserError as error:
        raise RefusedError(HTTPStatus.NOT_FOUND, error.cause, error.remedy) from None
    if len(rows) != 1:
        raise RefusedError(
            HTTPStatus.BAD_REQUEST, "Bad query: target is not one container", "Ask for ?target=shop/web-0/app"
        )
    return agent.sampler, snapshot, rows[0]


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) <= LONGEST_SECONDS:
            return seconds
    except ValueError:
        pass
    raise RefusedError(
        HTTPStatus.BAD_REQUEST,
        "Bad query: seconds is missing or out of range",
        f"Pass a number of seconds up to {LONGEST_SECONDS}",
    )
