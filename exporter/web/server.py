"""The listening socket, and waitress with limits fit for a node."""

import errno
import logging
import signal
import socket
import sys
from typing import Any

from waitress.channel import HTTPChannel
from waitress.server import create_server

from exporter.errors import UserError

MOST_CONNECTIONS = 160  # leaves room under a descriptor limit of 256
IDLE_SECONDS = 10


def bind(host: str, port: int) -> socket.socket:
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use", "Stop what holds it, or pass --listen"
            ) from None
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        remedy = "Pass --listen an address of this machine and a port above 1023"
        raise UserError(f"Cannot listen on {host}:{port}: {reason}", remedy) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    shown = "localhost" if host in ("::", "0.0.0.0") else f"[{host}]" if ":" in host else host
    return f"http://{shown}:{port}"


def exit_on_signals() -> None:
    """As PID 1 a process ignores SIGTERM unless it has a handler."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))


class _OneAtATime(HTTPChannel):
    """Hangs up on a client that asks ahead: answers that it never read would pile up in memory."""

    def received(self, data: bytes) -> bool:
        accepted = super().received(data)
        if len(self.requests) > 1:
            self.will_close = True
        return accepted


def create(app: Any, listener: socket.socket) -> Any:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server: Any = create_server(
        app,
        sockets=[listener],
        threads=4,
        connection_limit=MOST_CONNECTIONS,
        channel_timeout=IDLE_SECONDS,
        cleanup_interval=2,
        asyncore_loop_timeout=2,
        asyncore_use_poll=True,  # select() cannot take the high descriptors left after the cgroup files
        max_request_header_size=16 << 10,
        max_request_body_size=1 << 10,
        outbuf_overflow=1 << 30,  # never spill to a file: the root is read-only
        ident="throttlescope",
    )
    server.channel_class = _OneAtATime
    return server
