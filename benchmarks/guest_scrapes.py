"""Runs in the guest: the median CPU seconds of one gzip scrape, for the agent and then for the kubelet.

Usage: guest_scrapes.py AGENT_ADDRESS
"""

import http.client
import ssl
import statistics
import sys
import time
from pathlib import Path

ROUNDS = 25
PAUSE_SECONDS = 2.7  # twice this outlasts the agent's interval, so every scrape meets a new reading


def threads_of(command: bytes) -> Path:
    return next(
        path.parent / "task" for path in Path("/proc").glob("*/cmdline") if command in path.read_bytes()
    )


def cpu_seconds(threads: Path) -> float:
    return sum(int(file.read_text().split()[0]) for file in threads.glob("*/schedstat")) / 1e9


def scrape_seconds(threads: Path, connection: http.client.HTTPConnection, path: str) -> float:
    """Less what the process spends on other work in as long a time."""
    time.sleep(PAUSE_SECONDS)
    before, began = cpu_seconds(threads), time.monotonic()
    connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
    answer = connection.getresponse()
    if not (answer.read() and answer.headers["Content-Encoding"] == "gzip"):
        sys.exit(f"{path} answered {answer.status}, without gzip")
    duration, after = time.monotonic() - began, cpu_seconds(threads)
    time.sleep(duration)
    return (after - before) - (cpu_seconds(threads) - after)


def main(address: str) -> None:
    self_signed = ssl.create_default_context()
    self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
    kubelet = http.client.HTTPSConnection("127.0.0.1", 10250, context=self_signed)
    servers = [
        (threads_of(b"throttlescope\0serve"), http.client.HTTPConnection(address, 9737), "/metrics"),
        (threads_of(b"kubelet\0--"), kubelet, "/metrics/cadvisor"),
    ]
    rounds = []
    for _ in range(ROUNDS):
        servers[0][1].close()  # the agent hangs up on an idle connection, as it does on Prometheus
        rounds.append([scrape_seconds(*server) for server in servers])
    print(*map(statistics.median, zip(*rounds, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1])
