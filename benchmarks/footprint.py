"""CPU and peak memory of `throttlescope serve`, all in. Takes about ten minutes; exits with 1 on a miss.

The node is made of files: two limited containers and a sandbox in each pod, and 40 system units. The agent
watches a stand-in API server, is scraped every 15 s and probed every 10 s, each time on a new connection.
TLS includes a client certificate and a password. For sampling, 20 containers play a real trace.
"""

import compileall
import copy
import math
import re
import sys
import sysconfig
import time
from pathlib import Path
from typing import NamedTuple

import exporter
from benchmarks.full_node import TRACE_STEP_SECONDS, full_node
from benchmarks.targets import Targets
from tests.support.agent import serving
from tests.support.api_server import ApiServer
from tests.support.certificates import MUTUAL, TLS, Authority, SecretVolume, basic, hashed
from tests.support.scrape import Scrape

SCRAPE_SECONDS = 15
WARM_UP_SECONDS = 30
THROTTLED = 20  # more than the sampler can serve, so that it spends its whole budget
AS_PROMETHEUS = {"Accept": "application/openmetrics-text;version=1.0.0", "Accept_Encoding": "gzip"}
AUTHORITY, LOGIN = Authority(), basic("prometheus", "secret")


class Footprint(NamedTuple):
    millicores: float
    peak_mib: float
    sampler_millicores: float


def measure(containers: int, throttled: int, seconds: int, *, tls: bool = False) -> Footprint:
    with full_node(containers) as full:
        api = ApiServer(full.node.root.parent)
        api.put(*full.node.pods)
        full.throttle(throttled)
        protection = ("--web-config", _web_config(full.node.root.with_name("web"))) if tls else ()
        with serving("--cgroup-root", full.node.root, *api.options, *protection) as agent:
            kubelet = copy.copy(agent)  # which has no certificate
            agent.tls = AUTHORITY.client("prometheus")

            def scraped() -> Scrape:
                return Scrape(agent.get("/metrics", Authorization=LOGIN).body.decode())

            def run(duration: int) -> None:
                began, played = time.monotonic(), 0
                for second in range(duration):
                    if second % 5 == 0:
                        full.work(5)
                    if second % SCRAPE_SECONDS == 0:
                        api.put(full.node.pods[second % len(full.node.pods)])
                        assert agent.get("/metrics", Authorization=LOGIN, **AS_PROMETHEUS).status == 200
                    if second % 10 == 0:
                        assert kubelet.get("/healthz").status == kubelet.get("/readyz").status == 200
                    while (elapsed := time.monotonic() - began) < second + 1:
                        for _ in range(due := math.floor(elapsed / TRACE_STEP_SECONDS) - played):
                            full.play()
                        played += due
                        time.sleep(TRACE_STEP_SECONDS / 2 if throttled else 0.2)

            run(WARM_UP_SECONDS)
            sampler_before = scraped().value("agent_sampler_cpu_seconds_total")
            cpu_before, began = _cpu_seconds(agent.process.pid), time.monotonic()
            run(seconds)
            cpu, elapsed = _cpu_seconds(agent.process.pid) - cpu_before, time.monotonic() - began
            scrape = scraped()
            assert len(scrape.series("container_info")) == containers
            assert bool(scrape.series("container_recommended_limit_cores")) == bool(throttled)
            sampler = scrape.value("agent_sampler_cpu_seconds_total") - sampler_before
            peak = peak_mib(agent.process.pid)
        api.stop()
    return Footprint(1000 * cpu / elapsed, peak, 1000 * sampler / elapsed)


def _web_config(folder: Path) -> Path:
    """The dearest kind: a client certificate and a password."""
    users = {"prometheus": hashed("secret", cost=10)}
    written: Path = SecretVolume(folder).write(
        AUTHORITY.issue("127.0.0.1"), tls_server_config=TLS | MUTUAL, basic_auth_users=users
    )
    return written


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond. /proc/PID/stat counts in hundredths of a second."""
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def main() -> int:
    # As in the image. An agent that has to compile its modules when it starts holds about 3 MiB more.
    for folder in (sysconfig.get_path("purelib"), *exporter.__path__):
        compileall.compile_dir(folder, quiet=2, workers=0)
    targets = Targets()
    calm = measure(250, 0, seconds=90)
    targets.at_most("CPU at 250 containers, nothing throttled", calm.millicores, 6, "millicores")
    protected = measure(250, 0, seconds=90, tls=True)
    targets.at_most("The same with TLS", protected.millicores, 7, "millicores")
    busy = measure(250, THROTTLED, seconds=180, tls=True)
    detail = f"of which the sampler {busy.sampler_millicores:.1f}"
    targets.at_most("CPU at 250 containers, while sampling", busy.millicores, 30, "millicores", detail)
    detail = f"{protected.peak_mib:.1f} with nothing throttled, {calm.peak_mib:.1f} without TLS too"
    targets.at_most(
        "Peak memory at 250 containers, with TLS", max(protected.peak_mib, busy.peak_mib), 60, "MiB", detail
    )
    large = measure(2500, 0, seconds=60)
    targets.at_most("Peak memory at 2,500 containers", large.peak_mib, 250, "MiB")
    detail = f"{large.millicores:.0f} millicores"
    targets.at_most(
        "CPU at 2,500 containers, beside 250", large.millicores / calm.millicores, 10.5, "times", detail
    )
    return targets.finish("footprint")


if __name__ == "__main__":
    sys.exit(main())
