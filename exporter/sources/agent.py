"""A running agent, asked over HTTP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from exporter.analysis.model.curve import Target
from exporter.api.containers import Listing
from exporter.api.document import SCHEMA_VERSION, Refusal
from exporter.api.explain import Explanation
from exporter.errors import UserError
from exporter.httpclient import Credentials, HttpClient, NoAnswerError
from exporter.sources.source import Question
from exporter.units import format_cores

Answer = TypeVar("Answer")
_parser: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass
class _Versioned:
    schema_version: int


class AgentSource:
    def __init__(self, url: str, credentials: Credentials, read_seconds: float = 30) -> None:
        self._http = HttpClient(url, credentials, option="--url", read_seconds=read_seconds)
        self._credentials = credentials

    def listing(self, target: Target | None) -> Listing:
        listing = self.ask(Listing, "/api/v1/containers", _fields(target))
        self._check_target(target, Target(listing.target_delay_ratio, listing.target_latency_seconds))
        return listing

    def explain(self, question: Question) -> Explanation:
        what_if = ",".join("none" if limit is None else format_cores(limit) for limit in question.what_if)
        fields = {"target": question.name, "what_if": what_if, **_fields(question.target)}
        found = self.ask(Explanation, "/api/v1/explain", fields)
        if found.action is None:  # a newer agent knows every target, but may obey an annotation instead
            self._check_target(
                question.target, Target(found.target_delay_ratio, found.target_latency_seconds)
            )
        return found

    def ask(self, kind: type[Answer], route: str, fields: dict[str, str]) -> Answer:
        url = self._http.url
        try:
            response = self._http.ask(route, fields)
        except NoAnswerError as error:
            remedy = "Check the address, and that `kubectl port-forward` is still running"
            if url.startswith("http:") and str(error) == "ProtocolError":
                remedy += ". If the agent has TLS, start the address with https://"
            raise UserError(f"No agent answers at {url}: {error}", remedy) from None
        try:
            if response.status != 200:
                refusal = _parser(Refusal).validate_json(response.data)
                raise UserError(refusal.error, refusal.remedy)
            if _parser(_Versioned).validate_json(response.data).schema_version > SCHEMA_VERSION:
                raise UserError(
                    f"The agent at {url} is newer than this command", "Upgrade throttlescope here"
                )
            answer: Answer = _parser(kind).validate_json(response.data)
        except ValidationError:
            raise self._not_a_document(response.status) from None
        return answer

    def _not_a_document(self, status: int) -> UserError:
        """The agent's server, or a proxy before it, answers in plain text."""
        url, prefix = self._http.url, self._credentials.option_prefix
        sent = self._http.headers.get("Authorization", "")
        if status == 401:
            what = "password" if sent.startswith("Basic") else "token"
            problem = f"refused the {what}" if sent else "needs a login"
            remedy = f"Pass {prefix}username and {prefix}password-file, or {prefix}token-file behind a proxy"
            return UserError(f"The agent at {url} {problem}", remedy)
        if status == 403:
            remedy = f"Pass {prefix}client-cert and {prefix}client-key a certificate that it allows"
            return UserError(
                f"The agent at {url} refused access",
                "Check the token's rights" if sent.startswith("Bearer") else remedy,
            )
        if status == 429 or status >= 500:
            return UserError(
                f"The agent at {url} answered {status}", "Try again, and see its log if this lasts"
            )
        remedy = "Pass --url the agent's address without a path, such as http://localhost:9737"
        return UserError(f"The server at {url} is not a throttlescope agent", remedy)

    def _check_target(self, asked: Target | None, used: Target) -> None:
        if asked and _figure(asked) != _figure(used):
            cause = f"The agent at {self._http.url} is too old to support that target option"
            raise UserError(cause, "Upgrade the agent, or leave the option out")


def _figure(target: Target) -> float:
    """A latency takes the place of the delay ratio."""
    return target.latency_seconds or target.delay_ratio


def _fields(target: Target | None) -> dict[str, str]:
    if target is None:
        return {}
    if target.latency_seconds is None:
        return {"target_delay": str(target.delay_ratio)}
    return {"target_latency": f"{target.latency_seconds}s"}
