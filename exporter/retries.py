"""When a request to Prometheus or the API server is sent again. Every such request only reads."""

from collections.abc import Callable
from typing import Any, Self

from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader, MaxRetryError, ProtocolError

_MOST_WAIT_SECONDS = 30  # for one request, over all its tries
_YEAR_SECONDS = 365 * 86400


class BriefRetry(Retry):
    """It gives up at once, with the server's answer, rather than wait past the bound."""

    # Without a Retry-After, these are a fault or a timeout that would only come again.
    RETRY_AFTER_STATUS_CODES = frozenset({500, 504})

    def __init__(
        self, *, is_final: Callable[[BaseHTTPResponse], bool] = lambda _: False, **state: Any
    ) -> None:
        """`is_final` knows the answers that no wait would mend, whatever their status."""
        policy: dict[str, Any] = {
            "total": 4,
            "redirect": False,
            "allowed_methods": None,
            "status_forcelist": (429, 502, 503),
            "backoff_factor": 0.5,
            "raise_on_status": False,
            "retry_after_max": _YEAR_SECONDS,  # a wait is never cut short
        }
        super().__init__(**policy | state)
        self._is_final, self._waited = is_final, 0.0

    def new(self, **state: Any) -> Self:
        return super().new(is_final=self._is_final, **state)

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except (InvalidHeader, ValueError):
            return 0

    def increment(  # type: ignore[override]
        self,
        method: str | None = None,
        url: str | None = None,
        response: BaseHTTPResponse | None = None,
        error: Exception | None = None,
        **rest: Any,
    ) -> Self:
        # A kept connection may have been closed meanwhile. A second hang-up has another cause.
        if error and (not _is_hang_up(error) or not self.total or any(each.error for each in self.history)):
            raise error
        after = super().increment(method, url, response, error, **rest)
        asked = response and self.get_retry_after(response)
        after._waited = self._waited + (asked or after.get_backoff_time())
        if response and (after._waited > _MOST_WAIT_SECONDS or self._is_final(response)):
            raise MaxRetryError(rest.get("_pool"), url)  # type: ignore[arg-type]
        return after

    def wait_after(self, response: BaseHTTPResponse) -> Self | None:
        """For a GET that urllib3 does not send. None if it is not to be sent again."""
        if not self.is_retry("GET", response.status, "Retry-After" in response.headers):
            return None
        try:
            after = self.increment("GET", response=response)
        except MaxRetryError:
            return None
        after.sleep(response)
        return after


def asked_wait(response: BaseHTTPResponse) -> float:
    """In seconds, or 0."""
    return BriefRetry().get_retry_after(response) or 0


def wait_remark(response: BaseHTTPResponse) -> str:
    """To follow the status in a message."""
    wait = asked_wait(response)
    return f", and asks for a wait of {wait:.0f} s" if wait else ""


def _is_hang_up(error: Exception) -> bool:
    return isinstance(error, ProtocolError) and any(isinstance(each, ConnectionError) for each in error.args)
