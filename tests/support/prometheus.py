"""A real Prometheus, or Alertmanager, on loopback."""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import yaml

from tests.support.programs import require
from tests.support.waiting import eventually

# Below the range from which the kernel hands out ports, and apart from those of other workers:
# nothing may take a port between its choice and the start of its server.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = iter(range(20_000 + _WORKER, 32_768, 8))


def free_address():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"
    raise AssertionError("no port is free")


def fetch(url, form=None):
    data = form and urllib.parse.urlencode(form, doseq=True).encode()
    try:
        with urllib.request.urlopen(url, data, timeout=60) as reply:
            return reply.read().decode()
    except urllib.error.HTTPError as error:
        raise AssertionError(f"{url} {form}: {error.read().decode()}") from None


@dataclass
class Prometheus:
    url: str

    def api(self, path, **form):
        return json.loads(fetch(f"{self.url}/api/v1/{path}", form or None))["data"]

    def query(self, expression, **options):
        """An instant query, as a list of (labels, value)."""
        result = self.api("query", query=expression, **options)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]


@contextmanager
def running(folder, program, address, *flags):
    """Waits until it is ready at that address. Its log is in `folder`."""
    command, log = [require(program), *flags], folder / f"{program}.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: process.poll() is not None or fetch(f"http://{address}/-/ready"))
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()


@contextmanager
def serving(folder, program, config, *flags):
    """Yields the address once it is ready."""
    address, config_file = free_address(), folder / f"{program}.yaml"
    config_file.write_text(yaml.safe_dump(config))
    own = f"--config.file={config_file}", f"--web.listen-address={address}"
    with running(folder, program, address, *own, *flags):
        yield address


@contextmanager
def prometheus(folder, config=None, history=None, program="prometheus"):
    """`config` is prometheus.yml as a dict; `history` is OpenMetrics text with timestamps, to start from."""
    data = folder / "data"
    if history:
        (folder / "history.txt").write_text(history)
        backfill = [require("promtool"), "tsdb", "create-blocks-from", "openmetrics"]
        backfill.append("--max-block-duration=999h")  # it reads the whole file once for each block
        subprocess.run([*backfill, folder / "history.txt", data], check=True, stdout=subprocess.DEVNULL)
    flags = [f"--storage.tsdb.path={data}", "--rules.alert.resend-delay=1s"]
    with serving(folder, program, config or {}, *flags) as address:
        yield Prometheus(f"http://{address}")


@contextmanager
def alertmanager(folder, config):
    """Yields its address."""
    flags = [f"--storage.path={folder / 'alerts'}", "--cluster.listen-address="]
    with serving(folder, "prometheus-alertmanager", config, *flags) as address:
        yield address
