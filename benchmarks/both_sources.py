"""One plan from the agent's series and one from the kubelet's real cAdvisor, of the same loads.

Needs `lab/lab up`. Each source has a Prometheus of its own. No real kube-state-metrics runs: a stand-in
serves its series from the real API server's objects.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import lab_node
from benchmarks.lab_node import Json, kubectl, progress, run
from benchmarks.state_metrics import state_metrics
from benchmarks.targets import Targets
from tests.support import prometheus as servers
from tests.support.proxies import frontend

KUBELET = "127.0.0.1:10250"  # the lab forwards this port
SCRAPE_INTERVAL = "30s"
START_SECONDS = 120  # for the pods, before the window begins


class Name(NamedTuple):
    kind: str
    workload: str
    container: str


def job(name: str, address: str, labels: Json | None = None, **more: object) -> Json:
    target = {"targets": [address], "labels": labels or {}}
    common = {"scrape_interval": SCRAPE_INTERVAL, "scrape_timeout": "20s", "honor_labels": True}
    return {"job_name": name, "static_configs": [target], **common, **more}


@contextmanager
def store(folder: Path, *jobs: Json) -> Iterator[str]:
    folder.mkdir(parents=True, exist_ok=True)
    with servers.prometheus(folder, {"scrape_configs": list(jobs)}) as prometheus:
        yield prometheus.url


def collect(folder: Path, image: str, seconds: int) -> float:
    """Returns the time at which it ended."""
    with ExitStack() as stack:
        agent = stack.enter_context(lab_node.installed_agent(image))
        tls = {"scheme": "https", "tls_config": {"insecure_skip_verify": True}}
        cadvisor = job("kubelet", KUBELET, {"node": "localhost"}, metrics_path="/metrics/cadvisor", **tls)
        state = job("kube-state-metrics", stack.enter_context(state_metrics()))
        urls = [
            stack.enter_context(store(folder / "agent", job("agent", agent.url.removeprefix("http://")))),
            stack.enter_context(store(folder / "cadvisor", cadvisor, state)),
        ]
        kubectl("apply", "--filename", str(lab_node.ROOT / "lab" / "both-sources.yaml"))
        progress(f"collecting into {' and '.join(urls)}")
        time.sleep(seconds / 3)
        kubectl("rollout", "restart", "deployment/rolled-out")
        time.sleep(seconds * 2 / 3)
        return time.time()


def containers(url: str, command: str, *more: str) -> dict[Name, Json]:
    """As that command describes them."""
    options = f"--prometheus={url}", f"--namespace={lab_node.NAMESPACE}", *more, "--json"
    document = json.loads(run(sys.executable, "-m", "exporter", command, *options))
    return {
        Name(workload["workload_kind"], workload["workload"], each["container"]): each
        for workload in document["workloads"]
        for each in workload["containers"]
    }


def agree(agents: float, cadvisors: float) -> bool:
    return round(abs(agents - cadvisors), 6) <= max(0.05 * agents, 0.005)


def without_causes(fields: dict[str, str]) -> dict[str, str]:
    """Only the agent sees a wait for a CPU, and it sizes such a request by another rule."""
    return fields | {"query": fields["query"].replace("throttlescope_container_cause", "nothing")}


def compare(folder: Path, *window: str) -> int:
    with store(folder / "agent") as agent, store(folder / "cadvisor") as cadvisor:
        agents, cadvisors = (containers(url, "recommend", *window) for url in (agent, cadvisor))
        measured = containers(agent, "report", *window)
        with frontend(agent, without_causes) as url:
            from_use = containers(url, "recommend", "--limits=keep", *window)

    names = sorted(agents.keys() & cadvisors.keys())
    request = "recommended_request_cores"
    pairs = {
        what: {name: (plan[name][figure] or 0, cadvisors[name][figure] or 0) for name in names}
        for what, plan, figure in (
            ("Usage", agents, "usage_cores"),
            ("Request", agents, request),
            ("From use", from_use, request),
        )
    }
    stalls = {
        name: (measured[name]["stall_ratio"] or 0, cadvisors[name]["most_stall_ratio"] or 0) for name in names
    }
    print("Each pair is the agent's, then cAdvisor's. From use, the agent's ignores waits and keeps limits.")
    print(f"{'':40}", *(f"{what:>13}" for what in pairs), f"{'Stall':>7} {'At most':>7} The agent's cause")
    for name in names:
        amounts = (f"{cores * 1000:5.0f}m" for each in pairs.values() for cores in each[name])
        print(f"{'/'.join(name):40}", *amounts, *(f"{x:7.2%}" for x in stalls[name]), measured[name]["cause"])

    targets, alone = Targets(), sorted("/".join(name) for name in agents.keys() ^ cadvisors.keys())
    targets.at_most("Containers that only one plan names", len(alone), 0, "", " ".join(alone))
    other_roles = sum(agents[name]["role"] != cadvisors[name]["role"] for name in names)
    targets.at_most("Containers with two different roles", other_roles, 0, "")
    for what, each in pairs.items():
        apart = sum(not agree(*pair) for pair in each.values())
        targets.at_most(f"{what}: apart by more than 5% and 5m", apart, 0, f"of {len(names)}")
    understated = sum(most < stall for stall, most in stalls.values())
    targets.at_most("Stalls above cAdvisor's most", understated, 0, f"of {len(names)}")
    return targets.finish("both-sources")


@click.command(help=__doc__)
@click.option("--minutes", default=25, help="The window. From 20 on, its steps are five minutes.")
@click.option("--keep", type=Path, help="A folder for the stores. If it has them, the lab is not needed.")
def main(minutes: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        if not (end := folder / "end").exists():
            lab_node.use_lab()
            end.write_text(str(collect(folder, lab_node.build_image(), 60 * minutes + START_SECONDS)))
        sys.exit(compare(folder, f"--window={minutes}m", f"--end={float(end.read_text()):.0f}"))


if __name__ == "__main__":
    main()
