"""HTTP over Tornado's non-blocking connections, so that no client ever holds a thread.

Beside 1,000 silent TLS connections, aiohttp needs four times the memory, and cheroot does not answer.
"""

import asyncio
import email.utils
import errno
import socket
import sys
import time
from functools import partial
from http import HTTPStatus

from tornado import httputil
from tornado.http1connection import HTTP1Connection, HTTP1ConnectionParameters
from tornado.iostream import IOStream, SSLIOStream, StreamClosedError, UnsatisfiableReadError

from exporter.errors import UserError
from exporter.logs import log
from exporter.web.app import HEADERS, App, Response
from exporter.web.clients import Client, Clients
from exporter.web.security.guard import Guard

PATIENCE_SECONDS = 10  # for a whole request to arrive, and for each part of an answer to be taken
_PART_BYTES = 32 << 10
_MOST_HEADER_BYTES = 16 << 10
_MOST_BODY_BYTES = 1 << 10
_PARAMETERS = HTTP1ConnectionParameters(
    max_header_size=2 * _MOST_HEADER_BYTES,  # up to here a client is told why it is refused
    max_body_size=_MOST_BODY_BYTES,
    header_timeout=PATIENCE_SECONDS,
    body_timeout=PATIENCE_SECONDS,
)
_BACKLOG = 4096  # a burst of clients waits here, where it costs no memory of ours


class Server:
    def __init__(self, app: App, guard: Guard) -> None:
        self.app, self.guard, self.clients = app, guard, Clients()

    async def serve(self, listener: socket.socket) -> None:
        """Never returns."""
        listener.setblocking(False)
        # While a thread renders a page, each system call of the loop costs this long. The default is 5 ms.
        sys.setswitchinterval(0.0005)
        conversations = set[asyncio.Task[None]]()  # the loop itself holds tasks only weakly
        while True:
            await self.clients.make_room()
            try:
                connection, address = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:
                log.warning("Cannot accept a connection: %s", error.strerror)
                await asyncio.sleep(0.1)
                continue
            if client := self._greet(connection, address[0]):
                self.clients.add(client)
                conversations.add(task := asyncio.create_task(self._converse(client)))
                task.add_done_callback(conversations.discard)
            await asyncio.sleep(0)  # a flood of new clients must not keep the others from their turn

    def _greet(self, connection: socket.socket, address: str) -> Client | None:
        tls = self.guard.refresh().tls
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Windows runs the demo
                # The kernel would queue megabytes for a stuck client, and charge them to the pod.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _PART_BYTES)
            if tls:
                connection = tls.context.wrap_socket(
                    connection, server_side=True, do_handshake_on_connect=False
                )
        except OSError:  # it has gone already
            connection.close()
            return None
        stream = (SSLIOStream if tls else IOStream)(connection, max_buffer_size=4 * _MOST_HEADER_BYTES)
        return Client(stream, address, tls)

    async def _converse(self, client: Client) -> None:
        """One request at a time: a client that asks ahead waits until it has read its answers."""
        try:
            while True:
                http = HTTP1Connection(client.stream, is_client=False, params=_PARAMETERS)
                if not await http.read_response(_Exchange(self, client, http)):
                    break
                await asyncio.sleep(0)
        except (StreamClosedError, UnsatisfiableReadError, OSError):
            pass
        finally:
            client.stream.close()
            self.clients.discard(client)


class _Exchange(httputil.HTTPMessageDelegate):
    """One request and its answer."""

    def __init__(self, server: Server, client: Client, http: HTTP1Connection) -> None:
        self._server, self._client, self._http = server, client, http
        self._task: asyncio.Task[None] | None = None

    async def headers_received(
        self,
        start_line: httputil.RequestStartLine | httputil.ResponseStartLine,
        headers: httputil.HTTPHeaders,
    ) -> None:
        assert isinstance(start_line, httputil.RequestStartLine)
        self._line, self._headers = start_line, headers
        if status := _too_large(start_line, headers):
            await self._send(Response(b"the request is too large\n", status=status))

    def finish(self) -> None:
        self._task = asyncio.create_task(self._answer())
        self._http.set_close_callback(self._abandon)

    def _abandon(self) -> None:
        """Work that still waits in a queue is not done for a client that has gone."""
        if self._task:
            self._task.cancel()

    async def _answer(self) -> None:
        client, guard = self._client, self._server.guard
        if client.stream.closed() or not guard.still_trusts(client.tls):
            client.drop()  # an HTTP client then connects again, and shakes hands under the new settings
            return
        client.heard_at, client.waits_for_us = time.monotonic(), True
        admit = partial(
            guard.admit, client.address, client.certificate, self._headers.get("Authorization", "")
        )
        line, crowded = self._line, self._server.clients.is_crowded
        await self._send(
            await self._server.app.answer(line.method, line.path, self._headers, admit, crowded=crowded)
        )

    async def _send(self, response: Response) -> None:
        client, http, status = self._client, self._http, response.status
        headers = httputil.HTTPHeaders(HEADERS | self._server.guard.config.headers | dict(response.headers))
        headers["Content-Type"], headers["Content-Length"] = response.content_type, str(len(response.body))
        headers["Date"] = email.utils.formatdate(usegmt=True)
        body = b"" if self._line.method == "HEAD" else response.body
        client.heard_at, client.waits_for_us, client.body = time.monotonic(), False, body
        self._server.clients.limit_unsent(client)
        try:
            line = httputil.ResponseStartLine("HTTP/1.1", status.value, status.phrase)
            await self._taken(http.write_headers(line, headers, body[:_PART_BYTES]))
            for start in range(_PART_BYTES, len(body), _PART_BYTES):
                await self._taken(http.write(body[start : start + _PART_BYTES]))
            http.finish()
        except (TimeoutError, StreamClosedError):
            client.drop()
        finally:
            client.body, self._task = b"", None

    async def _taken(self, written: "asyncio.Future[None]") -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await written
        self._client.heard_at = time.monotonic()


def _too_large(line: httputil.RequestStartLine, headers: httputil.HTTPHeaders) -> HTTPStatus | None:
    if len(line.path) + sum(len(name) + len(value) for name, value in headers.get_all()) > _MOST_HEADER_BYTES:
        return HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
    length = headers.get("Content-Length", "")
    if length.isdecimal() and float(length) > _MOST_BODY_BYTES:
        return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    return None


def bind(host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=both)
    except (OSError, UnicodeError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use", "Stop the program that uses it, or pass --listen"
            ) from None
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        remedy = "Pass --listen an address of this machine and a port above 1023"
        raise UserError(f"Cannot listen on {host}:{port}: {reason}", remedy) from None


def url_of(listener: socket.socket, *, tls: bool = False) -> str:
    host, port = listener.getsockname()[:2]
    shown = "localhost" if host in ("::", "0.0.0.0") else f"[{host}]" if ":" in host else host
    return f"{'https' if tls else 'http'}://{shown}:{port}"
