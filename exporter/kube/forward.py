"""Port-forwards through the API server. They are threads of this process, so none can outlive it."""

import json
import selectors
import socket
import ssl
import threading
from contextlib import suppress
from typing import Self
from urllib.parse import quote

import urllib3
import websocket

from exporter.errors import one_line
from exporter.kube.client import Api, ApiError
from exporter.kube.login import LoginError
from exporter.retries import BriefRetry, wait_remark

PING_SECONDS = 5  # a load balancer drops a tunnel that looks idle
_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = 0, 1  # a message's first byte names its channel
_PORT_BYTES = 2  # each channel starts with the port's number


class Forward:
    """A port on loopback that leads to a pod's port. Entering raises ApiError if the forward is refused."""

    def __init__(self, api: Api, namespace: str, pod: str, port: int) -> None:
        self._api = api
        self._path = f"/api/v1/namespaces/{quote(namespace)}/pods/{quote(pod)}/portforward?ports={port}"
        self.failure: str | None = None  # why a connection ended, which its client sees only as a hang-up

    def __enter__(self) -> Self:
        first = self._open_tunnel()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._closed, self._close = socket.socketpair()  # closing one end wakes every thread
        threading.Thread(target=self._accept, args=(first,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._close.close()

    def _open_tunnel(self) -> websocket.WebSocket:
        connection, retry = self._api.connection, BriefRetry()
        while True:
            try:
                return websocket.create_connection(
                    "ws" + connection.server.removeprefix("http") + self._path,
                    header=[f"{name}: {value}" for name, value in connection.headers()],
                    socket=connection.dial(),
                    subprotocols=[_PROTOCOL],
                    suppress_origin=True,
                    redirect_limit=0,
                )
            except websocket.WebSocketBadStatusException as refusal:
                answer = urllib3.HTTPResponse(headers=refusal.resp_headers, status=refusal.status_code)
                if not (retry_left := retry.wait_after(answer)):
                    raise ApiError(
                        _reason(refusal) + wait_remark(answer),
                        answer.status,
                        login_remedy=self._api.login_remedy(answer.status),
                    ) from None
                retry = retry_left
            except LoginError as error:
                raise ApiError(str(error), login_remedy=error.remedy) from None
            except (websocket.WebSocketException, OSError) as error:
                raise ApiError(f"no answer through {connection.server}: {str(error)[:200]}") from None

    def _accept(self, unused: websocket.WebSocket | None) -> None:
        relays = []
        with self._listener:
            while self._closed not in (ready := _readable(self._listener, self._closed)):
                if not ready:
                    unused = unused and _kept_alive(unused)
                    continue
                client = self._listener.accept()[0]
                relays.append(threading.Thread(target=self._serve, args=(client, unused), daemon=True))
                relays[-1].start()
                unused = None
        if unused and unused.sock:
            unused.sock.close()
        for relay in relays:
            relay.join()
        self._closed.close()

    def _serve(self, client: socket.socket, tunnel: websocket.WebSocket | None) -> None:
        """A tunnel carries one connection."""
        with client:
            try:
                tunnel = tunnel or self._open_tunnel()
            except ApiError as error:
                self.failure = str(error)
                return
            assert tunnel.sock is not None
            with tunnel.sock as remote, suppress(websocket.WebSocketException, OSError):  # a side has hung up
                self._relay(client, tunnel, remote)

    def _relay(self, client: socket.socket, tunnel: websocket.WebSocket, remote: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        started = set[int]()
        while True:
            decrypted = isinstance(remote, ssl.SSLSocket) and remote.pending()  # a selector cannot see these
            ready = [remote] if decrypted else _readable(client, remote, self._closed)
            if self._closed in ready:
                return
            if not ready:
                tunnel.ping()
            if client in ready:
                if not (data := client.recv(1 << 16)):
                    return
                tunnel.send_binary(bytes([_DATA]) + data)
            if remote in ready:
                opcode, message = tunnel.recv_data(control_frame=True)
                if opcode == websocket.ABNF.OPCODE_CLOSE:
                    return
                if opcode != websocket.ABNF.OPCODE_BINARY or not message:
                    continue
                channel = message[0]
                data = message[1 if channel in started else 1 + _PORT_BYTES :]
                started.add(channel)
                if channel == _DATA:
                    client.sendall(data)
                elif channel == _ERROR and data:
                    # Runtimes wrap the cause in several layers, and it comes last.
                    self.failure = data.decode(errors="replace").rpartition(": ")[2].strip()[:200]
                    return


def _kept_alive(tunnel: websocket.WebSocket) -> websocket.WebSocket | None:
    """None if it is lost, so that the first connection opens another."""
    try:
        tunnel.ping()
    except (websocket.WebSocketException, OSError):
        if tunnel.sock:
            tunnel.sock.close()
        return None
    return tunnel


def _reason(refusal: websocket.WebSocketBadStatusException) -> str:
    with suppress(ValueError):
        match json.loads(refusal.resp_body or ""):
            case {"message": str(message)}:
                return one_line(message)
    return f"the API server answered {refusal.status_code}"


def _readable(*sockets: socket.socket) -> list[object]:
    """Waits for any of them, until a ping is due. select.select() would refuse a descriptor over 1023."""
    with selectors.DefaultSelector() as selector:
        for each in sockets:
            selector.register(each, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(PING_SECONDS)]
