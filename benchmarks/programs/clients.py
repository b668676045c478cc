"""One connection for each protocol, as a function that sends a request and waits for its answer."""

import http.client
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import pg8000.native
import pymysql
from redis import Redis

Ask = Callable[[str], object]
Connect = Callable[[int], AbstractContextManager[Ask]]

_HOST = "127.0.0.1"
_PATIENCE_SECONDS = 60


@contextmanager
def web(port: int) -> Iterator[Ask]:
    def ask(path: str) -> None:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        response.read()
        if response.status != 200:
            raise ConnectionError(f"port {port} answered {path} with {response.status}")

    with closing(http.client.HTTPConnection(_HOST, port, timeout=_PATIENCE_SECONDS)) as connection:
        yield ask


@contextmanager
def postgres(port: int) -> Iterator[Ask]:
    with pg8000.native.Connection(
        "app", host=_HOST, port=port, database="postgres", timeout=_PATIENCE_SECONDS, ssl_context=False
    ) as connection:
        yield connection.run


@contextmanager
def mariadb(port: int) -> Iterator[Ask]:
    with pymysql.connect(
        host=_HOST, port=port, read_timeout=_PATIENCE_SECONDS, autocommit=True
    ) as connection:
        yield connection.cursor().execute


@contextmanager
def redis(port: int) -> Iterator[Ask]:
    with Redis(_HOST, port, socket_timeout=_PATIENCE_SECONDS) as connection:
        yield lambda script: connection.eval(script, 0)
