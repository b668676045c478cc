"""GET requests to the API server. Nothing here can change a cluster."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import urllib3

from exporter.errors import UserError, one_line
from exporter.kube import connection
from exporter.kube.login import LoginError
from exporter.kube.model import Json
from exporter.retries import BriefRetry, asked_wait, wait_remark

MAX_LINE_BYTES = 16 << 20  # etcd stores no object near this size
PAGE_SIZE = 500

_REMEDIES = {
    401: "Check the token in the kubeconfig or the service account",
    403: "Grant the account `list` and `watch` on pods and `get` on nodes",
    429: "Try again later",
}
_NEEDS_TLS = "The kubeconfig's credentials are not sent to an http:// server, so give it an https:// one"


class ApiError(Exception):
    """`status` is the HTTP status, or None when there was no usable answer."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float = 0,
        *,
        login_remedy: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.login_remedy = login_remedy  # if no credentials were sent, which no grant of rights would mend

    @property
    def remedy(self) -> str:
        unreached = "Check that the API server is up and can be reached from here"
        return self.login_remedy or _REMEDIES.get(self.status or 0, unreached)


class MalformedError(ApiError):
    """An answer that cannot be decoded. Asking again from the same place would bring it again."""


class Api:
    def __init__(self, kubeconfig: str | None, context: str | None = None) -> None:
        """`kubeconfig` is a file, or a list as in $KUBECONFIG. None means the pod's service account."""
        self._kubeconfig, self.context = kubeconfig, context
        self.namespace = "default"  # of the context
        self.retries: urllib3.Retry | bool = BriefRetry()
        self._connect()

    def get(self, path: str, *, object_hook: Callable[[Json], Any] | None = None, **query: object) -> Json:
        with self._request(path, query, read_seconds=30) as response:
            document = json.loads(response.read(), object_hook=object_hook)
        if not isinstance(document, dict):
            raise ApiError(f"the answer for {path} is not an object")
        return document

    def items(self, path: str, **query: object) -> Iterator[Json]:
        """Every object of a list, a page at a time."""
        page: dict[str, Any] = {"limit": PAGE_SIZE, **query}
        while True:
            listing = self.get(path, **page)
            yield from listing.get("items") or ()
            page["continue"] = (listing.get("metadata") or {}).get("continue")
            if not page["continue"]:
                return

    def stream(self, path: str, *, silence_seconds: float, **query: object) -> Iterator[Json | None]:
        """None once the server has accepted, then each line. Ends quietly after a silence."""
        with self._request(path, query, read_seconds=silence_seconds) as response:
            yield None
            pending = bytearray()
            try:
                while chunk := response.read1(1 << 16):
                    pending += chunk
                    if b"\n" in chunk:
                        *lines, pending = pending.split(b"\n")
                        yield from (json.loads(line) or {} for line in lines if line.strip())
                    if len(pending) > MAX_LINE_BYTES:
                        raise MalformedError(f"a watch event is larger than {MAX_LINE_BYTES >> 20} MiB")
            except urllib3.exceptions.ReadTimeoutError:
                return
            if pending.strip():
                raise ApiError("the watch ended in the middle of an event")

    def login_remedy(self, status: int) -> str | None:
        return _NEEDS_TLS if status in (401, 403) and self.connection.withholds_credentials else None

    @contextmanager
    def _request(self, path: str, query: Json, read_seconds: float) -> Iterator[Any]:
        response = None
        try:
            response = self.connection.pool.request(
                "GET",
                f"{self.connection.server}{path}?{urlencode(query)}".rstrip("?"),
                headers=urllib3.HTTPHeaderDict([("Accept", "application/json"), *self.connection.headers()]),
                timeout=urllib3.Timeout(connect=connection.CONNECT_SECONDS, read=read_seconds),
                retries=self.retries,
                preload_content=False,
            )
            if response.status != 200:
                raise self._refusal(path, response)
            yield response
        except LoginError as error:
            raise ApiError(str(error), login_remedy=error.remedy) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            reason = one_line(str(error.__cause__ or getattr(error, "reason", None) or error), 200)
            raise ApiError(f"no answer from {self.connection.server}: {reason}") from None
        except (ValueError, RecursionError):  # its text could quote a token or a pod
            raise MalformedError(f"the answer for {path} is truncated or malformed") from None
        finally:
            if response is not None:
                response.close()
                response.release_conn()

    def _refusal(self, path: str, response: Any) -> ApiError:
        if response.status == 401:  # the token may have been rotated since it was read
            try:
                self._connect()
            except UserError as error:
                return ApiError(error.cause, 401, login_remedy=error.remedy)
        message = (
            f"the API server answered {response.status} {response.reason} for {path}{wait_remark(response)}"
        )
        return ApiError(
            message,
            response.status,
            min(asked_wait(response), 300),
            login_remedy=self.login_remedy(response.status),
        )

    def _connect(self) -> None:
        if not self._kubeconfig:
            self.connection = connection.from_service_account()
            return
        from exporter.kube.kubeconfig import read_context  # an agent in a pod never needs it

        context = read_context(self._kubeconfig, self.context)
        self.context = context.name
        self.connection, self.namespace = connection.from_context(context), context.namespace
