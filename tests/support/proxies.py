"""Proxies on loopback. Whatever they are asked for, they connect to one loopback port."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import wait
from urllib.parse import parse_qsl

import urllib3


@contextmanager
def proxy(scheme, port):
    """Yields its address, and the list of the names that it was asked for."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            asked.append({"socks5": _socks5, "http": _connect}[scheme](self.rfile, self.wfile))
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                other = {server: self.connection, self.connection: server}
                while data := (ready := wait(other)[0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{scheme}://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


@contextmanager
def frontend(url, rewrite):
    """Stands before a Prometheus, and passes each query's fields through `rewrite`. Yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            form = query or self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            reply = urllib3.request("POST", url + path, fields=rewrite(dict(parse_qsl(form))), timeout=60)
            self.send_response_only(reply.status)
            self.end_headers()
            self.wfile.write(reply.data)

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def align_to_step(fields):
    """As Thanos's query frontend does by default."""
    if "step" not in fields:
        return fields
    step = int(fields["step"][:-2]) if fields["step"].endswith("ms") else int(float(fields["step"]) * 1000)
    ends = {end: round(float(fields[end]) * 1000) // step * step for end in ("start", "end")}
    return fields | {end: f"{at / 1000:.3f}" for end, at in ends.items()}


def _socks5(incoming, outgoing):
    incoming.read(incoming.read(2)[1])
    outgoing.write(b"\5\0")
    name = incoming.read(incoming.read(5)[4] + 2)[:-2]
    outgoing.write(b"\5\0\0\1" + bytes(6))
    return name.decode()


def _connect(incoming, outgoing):
    name = incoming.readline().split()[1].partition(b":")[0]
    while incoming.readline().strip():
        pass
    outgoing.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return name.decode()
