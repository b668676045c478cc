"""Instant and range queries to Prometheus, or to a store with its query API."""

import math
import re
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import urllib3
from pydantic import Field, TypeAdapter, ValidationError

from exporter.errors import UserError, one_line
from exporter.history.offsets import looking_ahead
from exporter.httpclient import Credentials, HttpClient, NoAnswerError
from exporter.retries import BriefRetry, wait_remark

Labels = dict[str, str]
Vector = list[tuple[Labels, float]]


class Point(NamedTuple):
    at: float  # Unix time
    value: float


Matrix = list[tuple[Labels, list[Point]]]

_READ_SECONDS = 150
_LONGEST_GET = 2000  # characters of a query; some proxies allow only GET, and others only short addresses
_BASE_URL = "Pass --prometheus the address that serves /api/v1/query, such as http://localhost:9090"
_ASK_FOR_LESS = "Try a shorter --window or one --namespace"
# As Prometheus, Thanos, Mimir and VictoriaMetrics say that a query is past one of their limits.
_TOO_LARGE = re.compile(
    r"too many samples|exceed|limit|timed out|timeout|-search\.max|not enough memory", re.IGNORECASE
)
_BUSY = re.compile(r"rate.?limit|request rate|concurren|outstanding|too many requests", re.IGNORECASE)
_NO_TENANT = b"no org id"  # as Mimir and Cortex say it


class TooLargeError(UserError):
    """The same question may succeed in smaller parts."""


@dataclass(slots=True)
class _Series:
    metric: Labels
    value: tuple[float, float] | None = None
    values: tuple[tuple[float, float], ...] = ()


@dataclass(slots=True)
class _Data:
    result: list[_Series] | None


@dataclass(slots=True)
class _Reply:
    status: Literal["success", "error"]
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: Annotated[bool, Field(validation_alias="isPartial")] = False


_REPLY = TypeAdapter(_Reply)


class Prometheus:
    def __init__(self, url: str, credentials: Credentials, at: float | None = None) -> None:
        """`at` is the time that queries are about, unless they give their own. None is now."""
        self._http = HttpClient(
            url,
            credentials,
            option="--prometheus",
            read_seconds=_READ_SECONDS,
            retries=BriefRetry(is_final=_is_too_large),
        )
        self.url = self._http.url
        self.warnings: list[str] = []  # one for each sign that an answer lacks data
        if at is None:  # by its clock, which stamped the samples
            now = self._ask("query", query="vector(time())")
            at = next((each.value[1] for each in now if each.value), time.time())
        self.at = at

    @property
    def is_partial(self) -> bool:
        """Whether any answer so far may have lacked data."""
        return bool(self.warnings)

    def query(self, expression: str, at: float | None = None) -> Vector:
        """Values that are not finite numbers are left out, here and below."""
        found = self._ask("query", query=expression, time=f"{self.at if at is None else at:.3f}")
        return [(each.metric, each.value[1]) for each in found if each.value and math.isfinite(each.value[1])]

    def query_range(self, expression: str, start: float, end: float, step: float) -> Matrix:
        """At `start` and each step after it, also where the store answers only at multiples of the step."""
        first, last, stride = (round(seconds * 1000) for seconds in (start, end, step))
        early = first % stride if self._aligns_steps else 0
        times = range(first - early, last - early + 1, stride)
        found = self._ask_range(looking_ahead(expression, early), times)
        if not all(round(each.values[0][0] * 1000) in times for each in found if each.values):
            self._warn(["Prometheus answered for other times than it was asked about."])
        return [(each.metric, _points(each, early)) for each in found]

    def sample_times(self, selector: str, seconds: float, at: float) -> list[float]:
        """When the selector's first series was scraped, in the `seconds` before `at`."""
        found = self._ask("query", query=f"{selector}[{round(seconds)}s]", time=f"{at:.3f}")
        return [when for when, _ in found[0].values] if found else []

    @cached_property
    def _aligns_steps(self) -> bool:
        """Thanos's frontend does by default, and VictoriaMetrics from 50 steps on."""
        last = (round(self.at) // 60 - 10) * 60_000 + 30_000
        times = range(last - 100 * 60_000, last + 1, 60_000)
        found = self._ask_range("vector(1)", times)
        return any(round(at * 1000) not in times for each in found for at, _ in each.values)

    def _ask_range(self, expression: str, milliseconds: range) -> list[_Series]:
        start, end = (f"{at / 1000:.3f}" for at in (milliseconds.start, milliseconds.stop - 1))
        # A store cuts a fraction off, so that 1.001 seconds would be 1000 ms.
        step = f"{milliseconds.step}ms" if milliseconds.step % 1000 else str(milliseconds.step // 1000)
        return self._ask("query_range", query=expression, start=start, end=end, step=step)

    def _warn(self, said: list[str]) -> None:
        self.warnings = list(dict.fromkeys(self.warnings + said))[:10]

    def _ask(self, endpoint: str, **fields: str) -> list[_Series]:
        method = "GET" if len(fields["query"]) <= _LONGEST_GET else "POST"
        try:
            reply = self._parse(self._http.ask(f"/api/v1/{endpoint}", fields, method))
        except NoAnswerError as error:
            if error.timed_out:
                raise TooLargeError("Prometheus did not answer in time", _ASK_FOR_LESS) from None
            remedy = "Check the address, and that any `kubectl port-forward` is still running"
            raise UserError(f"Cannot reach Prometheus at {self.url}: {error}", remedy) from None
        # Some versions list remarks on a query's style among the warnings. Those cost no data.
        warned = (text for text in reply.warnings or () if not text.startswith("PromQL info"))
        said = [f"Prometheus warns: {one_line(text)}." for text in warned]
        said += ["Prometheus could read only a part of its data."] * reply.is_partial
        self._warn(said)
        return (reply.data and reply.data.result) or []

    def _parse(self, response: urllib3.BaseHTTPResponse) -> _Reply:
        status = f"{response.status} {response.reason}".strip()
        if response.status != 200 and _NO_TENANT in response.data:
            raise UserError(
                f"Prometheus asks for a tenant ({status})", "Pass --header 'X-Scope-OrgID: TENANT'"
            )
        if response.status in (401, 403):
            raise self._refusal(status)
        reply = _reply(response)
        if response.status in (429, 503) and not _is_too_large(response):
            reason = f" ({one_line(reply.error)})" if reply and reply.error else ""
            raise UserError(f"{self.url} answered {status}{reason}{wait_remark(response)}", "Try again later")
        if reply and reply.status == "error":
            cause = f"Prometheus answered with an error: {one_line(reply.error)}"
            if _TOO_LARGE.search(reply.error):
                raise TooLargeError(cause, _ASK_FOR_LESS)
            raise UserError(cause, "Check its log, and that it supports the PromQL of Prometheus 2.42")
        if response.status != 200:
            remedy = "Try again later" if response.status >= 429 else _BASE_URL
            raise UserError(f"{self.url} answered {status}", remedy)
        if reply is None or reply.data is None:
            raise UserError(f"The server at {self.url} is not Prometheus", _BASE_URL)
        return reply

    def _refusal(self, status: str) -> UserError:
        scheme = self._http.headers.get("Authorization", "").partition(" ")[0].lower()
        if scheme == "basic":
            return UserError(
                f"Prometheus refused the password ({status})", "Check the user name and the password"
            )
        if scheme:
            remedy = "Check that the token has not expired, and that it has permission to query"
            return UserError(f"Prometheus refused the token ({status})", remedy)
        remedy = "Pass --token-file or --header, or write the address as https://USER:PASSWORD@HOST"
        return UserError(f"Prometheus asks for credentials ({status})", remedy)


def _reply(response: urllib3.BaseHTTPResponse) -> _Reply | None:
    try:
        return _REPLY.validate_json(response.data)
    except ValidationError:
        return None


def _is_too_large(response: urllib3.BaseHTTPResponse) -> bool:
    """A busy store speaks of limits too, but more and smaller queries would not help it."""
    reply = _reply(response)
    return bool(reply and _TOO_LARGE.search(reply.error) and not _BUSY.search(reply.error))


def _points(series: _Series, later_milliseconds: int) -> list[Point]:
    points = series.values
    if later_milliseconds:
        points = tuple(((round(at * 1000) + later_milliseconds) / 1000, value) for at, value in points)
    return [Point(*point) for point in points if math.isfinite(point[1])]
