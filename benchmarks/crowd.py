"""A probe, a scrape and memory, beside 1,000 connections that misbehave. Exits with 1 on a miss."""

import sys
import time
from typing import Any

from benchmarks.footprint import peak_mib
from benchmarks.full_node import full_node
from benchmarks.targets import Targets
from tests.support.agent import serving
from tests.support.certificates import TLS, Authority, SecretVolume
from tests.support.crowd import crowd

CONNECTIONS = 1000
TIMEOUT_SECONDS = 10  # of the chart's probes, and Prometheus's default
SENT = {
    "idle": b"",
    "slow to ask": b"GET /metrics HTTP/1.1\r\n",
    "not reading /metrics": b"GET /metrics HTTP/1.1\r\n\r\n",
    "not reading the page": b"GET / HTTP/1.1\r\n\r\n",
}


def seconds_for(agent: Any, path: str) -> float:
    began = time.monotonic()
    assert agent.get(path, Accept_Encoding="gzip").status == 200
    return time.monotonic() - began


def main() -> int:
    targets = Targets()
    with full_node(int(sys.argv[1]) if sys.argv[1:] else 250) as full:
        volume = SecretVolume(full.node.root.with_name("web"))
        config = volume.write(Authority().issue("127.0.0.1"), tls_server_config=TLS)
        for tls in (False, True):
            with serving(*full.node.options, *("--web-config", config) * tls) as agent:
                seconds_for(agent, "/metrics")
                before = peak_mib(agent.process.pid)
                for kind, sent in SENT.items():
                    with crowd(agent, CONNECTIONS, sent, tls=tls):
                        slowest = max(seconds_for(agent, path) for path in ("/healthz", "/metrics"))
                    grown = f"memory +{peak_mib(agent.process.pid) - before:.0f} MiB so far"
                    targets.at_most(kind + ", with TLS" * tls, slowest, TIMEOUT_SECONDS, "s", grown)
    return targets.finish("crowd")


if __name__ == "__main__":
    sys.exit(main())
