"""GET requests to the API server. The official client supplies credentials and transport, not models."""

import json
import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import urllib3
from kubernetes import client, config
from kubernetes.client import rest

from exporter import __version__
from exporter.errors import UserError
from exporter.kube.model import Json

CONNECT_SECONDS = 10
MAX_LINE_BYTES = 16 << 20  # etcd stores no object near this size

_REMEDIES = {
    401: "Check the token in the kubeconfig or the service account",
    403: "Grant the account `list` and `watch` on pods and `get` on nodes",
}


class ApiError(Exception):
    """`status` is the HTTP status, or None when there was no usable answer."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def remedy(self) -> str:
        return _REMEDIES.get(self.status or 0, "Check that the API server is up and can be reached from here")


class MalformedError(ApiError):
    """An answer that cannot be decoded. Asking again from the same place would bring it again."""


class Api:
    def __init__(self, kubeconfig: str | None) -> None:
        """Without a kubeconfig it uses the pod's service account."""
        self._kubeconfig = kubeconfig
        self._connect()

    def get(self, path: str, *, object_hook: Callable[[Json], Any] | None = None, **query: object) -> Json:
        with self._request(path, query, read_seconds=30) as response:
            document = json.loads(response.read(), object_hook=object_hook)
        if not isinstance(document, dict):
            raise ApiError(f"the answer for {path} is not an object")
        return document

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
                        raise MalformedError("a watch event has no end")
            except urllib3.exceptions.ReadTimeoutError:
                return
            if pending.strip():
                raise ApiError("the watch was cut in mid-event")

    @contextmanager
    def _request(self, path: str, query: Json, read_seconds: float) -> Iterator[Any]:
        response = None
        try:
            response = self._transport.request(
                "GET",
                f"{self._settings.host}{path}?{urlencode(query)}".rstrip("?"),
                headers=self._headers(),
                _request_timeout=(CONNECT_SECONDS, read_seconds),
            ).response
            if response.status != 200:
                raise self._refusal(path, response)
            yield response
        except (urllib3.exceptions.HTTPError, rest.ApiException, OSError, config.ConfigException) as error:
            reason = " ".join(str(error.__cause__ or getattr(error, "reason", None) or error).split())
            raise ApiError(f"no answer from {self._settings.host}: {reason[:200]}") from None
        except (ValueError, RecursionError):  # its text could quote a token or a pod
            raise MalformedError(f"the answer for {path} is cut or malformed") from None
        finally:
            if response is not None:
                response.close()
                response.release_conn()

    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json", "User-Agent": f"throttlescope/{__version__}"}
        for credential in self._settings.auth_settings().values():  # re-reads a token that is due
            if credential["value"]:
                headers["Authorization"] = credential["value"].strip()
        return headers

    def _refusal(self, path: str, response: Any) -> ApiError:
        if response.status == 401:  # the token may have been rotated since it was read
            try:
                self._connect()
            except UserError as error:
                return ApiError(str(error), 401)
        wait = response.headers.get("Retry-After", "")
        message = f"the API server answered {response.status} {response.reason} for {path}"
        return ApiError(message, response.status, min(int(wait), 300) if wait.isdecimal() else 0)

    def _connect(self) -> None:
        settings = client.Configuration()
        if self._kubeconfig:
            _load_kubeconfig(self._kubeconfig, settings)
        else:
            _load_service_account(settings)
        settings.retries = False  # urllib3's own would block, and without jitter
        settings.keep_alive = True
        self._settings, self._transport = settings, rest.RESTClientObject(settings)
        if settings.verify_ssl and settings.ssl_ca_cert:
            # Python 3.13 turns on a strictness that the CAs of older clusters fail and kubectl lacks.
            context = urllib3.util.create_urllib3_context()
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            self._transport.pool_manager.connection_pool_kw["ssl_context"] = context


def _load_kubeconfig(path: str, settings: Any) -> None:
    remedy = "Pass --kubeconfig a file that works with kubectl"
    if not os.path.isfile(path):
        raise UserError(f"There is no kubeconfig at {path}", remedy)
    try:
        config.load_kube_config(path, client_configuration=settings, persist_config=False)
    except Exception as error:  # the loader raises whatever the file's shape leads to
        # Only its own errors are quoted: a YAML error shows the line, which may hold a token.
        detail = f": {str(error).rstrip('.')}" if isinstance(error, config.ConfigException | OSError) else ""
        raise UserError(f"The kubeconfig {path} cannot be used{detail}", remedy) from None


def _load_service_account(settings: Any) -> None:
    try:
        config.load_incluster_config(settings)
    except (config.ConfigException, OSError) as error:
        raise UserError(
            f"The pod's service account cannot be used: {str(error).rstrip('.')}",
            "Mount its token, or pass --no-kubernetes",
        ) from None
    settings.proxy = None  # the address is an IP, which the usual NO_PROXY does not cover
