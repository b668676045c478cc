"""Instant queries to Prometheus, all for one moment."""

import json
import math
import ssl
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3

from exporter import __version__
from exporter.errors import UserError

Vector = list[tuple[dict[str, str], float]]

_BASE_URL = "Pass --prometheus the address that serves /api/v1/query, such as http://localhost:9090"


class Prometheus:
    def __init__(
        self,
        url: str,
        *,
        token_file: str | None,
        ca_file: str | None,
        headers: Iterable[tuple[str, str]],
        at: float | None,
    ) -> None:
        address = _parse(url)
        self.url = address._replace(auth=None, query=None, fragment=None).url.rstrip("/")  # fit to be shown
        self.warnings: list[str] = []
        sent = urllib3.HTTPHeaderDict(
            urllib3.make_headers(
                accept_encoding=["gzip"],
                user_agent=f"throttlescope/{__version__}",
                basic_auth=unquote(address.auth or ""),
                basic_auth_encoding="utf-8",
            )
        )
        if token_file:
            sent["Authorization"] = f"Bearer {_read_token(token_file)}"
        sent.update(headers)
        # No redirects: one could carry the headers, which may be secrets, to another host.
        self._pool = urllib3.PoolManager(
            headers=sent,
            ssl_context=_trusting(ca_file),
            retries=False,
            timeout=urllib3.Timeout(None, 10, 150),
        )
        self._moment: dict[str, str] = {}
        if at is None:  # by its clock, which stamped the samples
            at = next((seconds for _, seconds in self.query("vector(time())")), time.time())
        self.at, self._moment = at, {"time": str(at)}

    def query(self, expression: str) -> Vector:
        """Series whose value is not a finite number are left out."""
        reply = self._reply(self._ask(expression))
        try:
            series = [(dict(each["metric"]), float(each["value"][1])) for each in reply["data"]["result"]]
            said = [f"Prometheus warns: {str(warning)[:200]}" for warning in reply.get("warnings") or ()]
        except (KeyError, IndexError, TypeError, ValueError):
            raise UserError(f"What answers at {self.url} is not Prometheus", _BASE_URL) from None
        self.warnings = list(dict.fromkeys(self.warnings + said))
        return [(labels, value) for labels, value in series if math.isfinite(value)]

    def _ask(self, expression: str) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request(
                "GET", f"{self.url}/api/v1/query", fields={"query": expression, **self._moment}
            )
        except urllib3.exceptions.SSLError as error:
            reason = getattr(error.args[0], "verify_message", None) or getattr(error.args[0], "reason", error)
            remedy = "Pass --ca-file its authority's certificate, or check that it speaks HTTPS"
            raise UserError(f"No trusted connection to {self.url}: {reason}", remedy) from None
        except urllib3.exceptions.ReadTimeoutError:
            raise UserError(
                "Prometheus did not answer in time", "Try a shorter --window or one --namespace"
            ) from None
        except urllib3.exceptions.HTTPError as error:
            reason = getattr(error.__cause__, "strerror", None) or type(error).__name__
            remedy = "Check the address, and that any `kubectl port-forward` is still running"
            raise UserError(f"Cannot reach Prometheus at {self.url}: {reason}", remedy) from None

    def _reply(self, response: urllib3.BaseHTTPResponse) -> Any:
        status = f"{response.status} {response.reason}"
        if response.status in (401, 403):
            if "Authorization" in self._pool.headers:
                raise UserError(
                    f"Prometheus refused the token ({status})", "Check that it is current and may query"
                )
            raise UserError(f"Prometheus asks for credentials ({status})", "Pass --token-file or --header")
        try:
            reply = json.loads(response.data)
        except (ValueError, RecursionError):
            reply = None
        if isinstance(reply, dict) and reply.get("status") == "error":
            said = " ".join(str(reply.get("error")).split())[:300].rstrip(".")
            remedy = "If the query was too large, try a shorter --window or one --namespace"
            raise UserError(f"Prometheus answered with an error: {said}", remedy)
        if response.status != 200:
            remedy = "Try again later" if response.status >= 429 else _BASE_URL
            raise UserError(f"{self.url} answered {status}", remedy)
        return reply


def _parse(url: str) -> urllib3.util.Url:
    try:
        address = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host:
        raise UserError(
            "--prometheus is not an HTTP address", _BASE_URL
        )  # not quoted: it may hold a password
    return address


def _read_token(path: str) -> str:
    remedy = "Pass --token-file a file that holds only the token"
    try:
        token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UserError(f"Cannot read the token file {path}: {error.strerror}", remedy) from None
    if not (token and token.isascii() and token.isprintable()):
        raise UserError(f"The token file {path} is empty or holds more than one line of ASCII", remedy)
    return token


def _trusting(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"Cannot use the CA file {ca_file}: {reason}", "Pass --ca-file a PEM file") from None
