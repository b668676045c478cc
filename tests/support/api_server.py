"""A stand-in for the API server on loopback: one node, its pods, and faults on request."""

import json
import queue
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.certificates import loopback_tls
from tests.support.pods import NODE

TOKEN = "token-that-must-stay-secret"


class Call(NamedTuple):
    verb: str  # list or watch for pods, node, or the plural of another kind
    query: dict
    at: float


class TlsServer(ThreadingHTTPServer):
    def finish_request(self, request, client_address):
        with suppress(OSError), loopback_tls()[0].wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class ApiServer:
    def __init__(self, folder):
        self.pods = {}
        self.others = []  # objects of other kinds, which can only be listed
        self.calls = []
        self.refusals = {}  # by verb: an HTTP status, or that and its headers
        self.token = TOKEN
        self.watches = []
        self._history = []  # an event's version is its place in this list
        self._oldest = 0
        self._lock = threading.Lock()
        self._port = 0
        self.start()

        self.token_file, self.kubeconfig = folder / "token", folder / "kubeconfig"
        self.token_file.write_text(TOKEN)
        cluster = {"server": f"https://127.0.0.1:{self._port}", **loopback_tls()[1]}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"tokenFile": str(self.token_file)}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        self.options = ["--kubeconfig", self.kubeconfig, "--node-name", NODE]

    def start(self):
        self._http = TlsServer(("127.0.0.1", self._port), _Handler)
        self._http.api, self._port = self, self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        self.cut()

    def put(self, *pods):
        for pod in pods:
            self._record("MODIFIED" if pod["metadata"]["uid"] in self.pods else "ADDED", pod)

    def delete(self, pod):
        self._record("DELETED", pod)

    def bookmark(self):
        self._record("BOOKMARK", {"metadata": {}})

    def forget_history(self):
        """A watch from any earlier version now gets 410."""
        self._oldest = len(self._history)

    def send(self, data):
        """Raw bytes, to every open watch."""
        for watch in self.watches:
            watch.put(data)

    def cut(self):
        self.send(None)
        self.silence()

    def silence(self):
        """The open watches stay open and hear nothing more."""
        self.watches = []

    def count(self, verb):
        return sum(call.verb == verb for call in self.calls)

    def _record(self, kind, pod):
        with self._lock:
            pod = pod | {"metadata": pod["metadata"] | {"resourceVersion": str(len(self._history) + 1)}}
            if kind == "DELETED":
                del self.pods[pod["metadata"]["uid"]]
            elif kind != "BOOKMARK":
                self.pods[pod["metadata"]["uid"]] = pod
            self._history.append(_line({"type": kind, "object": pod}))
            self.send(self._history[-1])

    def listing(self):
        with self._lock:
            return {"metadata": {"resourceVersion": str(len(self._history))}, "items": [*self.pods.values()]}

    def page(self, plural, query):
        """Two at a time, so that a client has to turn pages."""
        items = [item for item in self.others if f"{item['kind'].lower()}s" == plural]
        start = int(query.get("continue", 0))
        more = {"continue": str(start + 2)} if items[start + 2 :] else {}
        return {"metadata": more, "items": items[start : start + 2]}

    def watch(self, version):
        chunks = queue.SimpleQueue()
        with self._lock:
            if version < self._oldest:
                return [_line({"type": "ERROR", "object": {"kind": "Status", "code": 410}})]
            for line in self._history[version:]:
                chunks.put(line)
            self.watches.append(chunks)
        return iter(chunks.get, None)


def _line(document):
    return json.dumps(document).encode() + b"\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        api, url = self.server.api, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        verb = "node" if "/nodes/" in url.path else url.path.rpartition("/")[2]
        if verb == "pods":
            verb = "watch" if "watch" in query else "list"
        refusal = api.refusals.get(verb)
        api.calls.append(Call(verb, query, time.monotonic()))
        if self.headers.get("Authorization", "").partition(" ")[2] != api.token:
            self._answer([], 401)
        elif refusal:
            self._answer([], *(refusal if isinstance(refusal, tuple) else [refusal]))
        elif verb == "node":
            self._answer([_line({"status": {"allocatable": {"cpu": "7900m"}}})])
        elif verb == "watch":
            self._answer(api.watch(int(query["resourceVersion"])))
        else:
            self._answer([_line(api.listing() if verb == "list" else api.page(verb, query))])

    def _answer(self, chunks, status=200, headers=None):
        with suppress(OSError):  # the agent has hung up
            self.send_response(status)
            for header in {"Transfer-Encoding": "chunked", "Connection": "close", **(headers or {})}.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def api_server(tmp_path):
    server = ApiServer(tmp_path)
    yield server
    server.stop()
