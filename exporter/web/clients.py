"""The open connections, and which of them is dropped when there is no room."""

import asyncio
import socket
import ssl
import struct
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from tornado.iostream import IOStream

from exporter.web.security.tls import Certificate, Tls

MOST_CONNECTIONS = 160  # leaves room under a descriptor limit of 256
MOST_UNSENT_BYTES = 16 << 20
_GRACE_SECONDS = 0.2  # enough to shake hands and ask
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


@dataclass(eq=False)
class Client:
    stream: IOStream
    address: str
    tls: Tls | None  # the settings under which it connected
    heard_at: float = field(default_factory=time.monotonic)  # it connected, asked or took a part of an answer
    waits_for_us: bool = False
    body: bytes = b""  # the answer that it is being sent

    @property
    def certificate(self) -> Certificate | None:
        connection = self.stream.socket
        try:
            return connection.getpeercert() if isinstance(connection, ssl.SSLSocket) else None
        except OSError:  # it has gone already
            return None

    def drop(self) -> None:
        """With a reset, or the kernel would keep the unsent bytes for minutes."""
        if not self.stream.closed():
            with suppress(OSError):
                self.stream.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self.stream.close()


class Clients:
    """A new client is always let in. The address with the most connections pays for that."""

    def __init__(self) -> None:
        self._open: set[Client] = set()

    @property
    def is_crowded(self) -> bool:
        return len(self._open) >= MOST_CONNECTIONS // 2

    def add(self, client: Client) -> None:
        self._open.add(client)

    def discard(self, client: Client) -> None:
        self._open.discard(client)

    async def make_room(self) -> None:
        while len(self._open) >= MOST_CONNECTIONS:
            held = Counter(client.address for client in self._open)
            idlest = min(self._open, key=lambda c: (-held[c.address], c.waits_for_us, c.heard_at))
            grace = idlest.heard_at + _GRACE_SECONDS - time.monotonic()
            if grace > 0:
                await asyncio.sleep(grace)
            else:
                self._drop(idlest)

    def limit_unsent(self, newest: Client) -> None:
        """Drops the slowest readers, until the answers in memory fit. A shared answer counts once."""
        others = [client for client in self._open if client.body and client.body is not newest.body]
        kept, total = set[int](), 0
        for client in sorted(others, key=lambda client: -client.heard_at):
            if id(client.body) in kept:
                continue
            if kept and total + len(client.body) > MOST_UNSENT_BYTES:
                self._drop(client)
            else:
                kept.add(id(client.body))
                total += len(client.body)

    def _drop(self, client: Client) -> None:
        client.drop()
        self.discard(client)
