"""`recommend --write` on the lab's node: applies lab/plan, watches it, rewrites it and applies it again."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from benchmarks import lab_node
from benchmarks.lab_node import Json, progress, run
from benchmarks.targets import Targets
from exporter.analysis.counters.rates import delay_ratio
from exporter.analysis.model.curve import DEFAULT_DELAY_RATIO
from exporter.kube.pods import parse_pod
from tests.support import prometheus as servers

NAMESPACES = ("plan", "plan-quota")
STALLED = ("throttled", "guaranteed", "quota-bound")
LONGEST_WATCH_SECONDS = 600


@contextmanager
def namespaces() -> Iterator[None]:
    try:
        for name in NAMESPACES:
            run("kubectl", "create", "namespace", name)
        yield
    finally:
        run("kubectl", "delete", "namespace", "--ignore-not-found", "--wait=false", *NAMESPACES)


def scrape_config(agent_url: str) -> Json:
    ours = {"source_labels": ["namespace"], "regex": "|".join(["", *NAMESPACES]), "action": "keep"}
    target = {"targets": [agent_url.removeprefix("http://")]}
    job = {"job_name": "agent", "scrape_interval": "5s", "honor_labels": True, "static_configs": [target]}
    return {"scrape_configs": [job | {"metric_relabel_configs": [ours]}]}


def apply(folder: Path) -> list[Json]:
    """Ends the benchmark if a rollout does not complete. Returns the pods."""
    run("kubectl", "apply", "--filename", folder)
    pods = []
    for namespace in NAMESPACES:
        kubectl = ("kubectl", "--namespace", namespace)
        for workload in run(*kubectl, "get", "deployments,statefulsets", "--output=name").split():
            run(*kubectl, "rollout", "status", workload, "--timeout=3m")
        pods += json.loads(run(*kubectl, "get", "pods", "--output=json"))["items"]
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def recommend(url: str, *options: str | Path) -> str:
    where = ("--prometheus", url, "--kubeconfig", os.environ["KUBECONFIG"])
    return run(
        sys.executable, "-m", "exporter", "recommend", *where, "--window=2m", "--min-history=1m", *options
    )


def watch(url: str) -> None:
    """Until the plan has a limit for each stalled workload."""
    deadline = time.monotonic() + LONGEST_WATCH_SECONDS
    time.sleep(150)
    while time.monotonic() < deadline:
        plan = json.loads(recommend(url, "--json"))
        reasons = {each["workload"]: each["containers"][0]["limit_reason"] for each in plan["workloads"]}
        if all(reasons[name].startswith("raised") for name in STALLED):
            return
        progress(f"still watching: {reasons}")
        time.sleep(20)
    sys.exit("The plan did not size every stalled workload.")


def delay_of(prometheus: servers.Prometheus, pod: Json, seconds: int) -> float:
    series = f'seconds_total{{pod="{pod["metadata"]["name"]}"}}[{seconds}s]'
    [(_, stall)], [(_, usage)] = (
        prometheus.query(f"rate(throttlescope_container_{name}_{series})") for name in ("stalled", "usage")
    )
    return delay_ratio(stall, usage)


@click.command(help=__doc__)
@click.option("--agent-url", help="Use this agent, and install none.")
@click.option("--seconds", default=90, help="For which the result is measured.")
def main(agent_url: str | None, seconds: int) -> None:
    lab_node.use_lab()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = agent_url or stack.enter_context(lab_node.installed_agent(lab_node.build_image())).url
        prometheus = stack.enter_context(servers.prometheus(scratch, scrape_config(url)))
        stack.enter_context(namespaces())
        folder = Path(shutil.copytree(lab_node.ROOT / "lab" / "plan", scratch / "manifests"))

        old = apply(folder)
        progress("watching")
        watch(prometheus.url)
        before = {parse_pod(pod).workload: delay_of(prometheus, pod, seconds) for pod in old}
        plan = json.loads(recommend(prometheus.url, "--json", "--write", folder))
        progress("applying the plan")
        new = apply(folder)
        time.sleep(seconds + 10)
        after = {parse_pod(pod).workload: delay_of(prometheus, pod, seconds) for pod in new}
        again = json.loads(recommend(prometheus.url, "--json"))

    targets = Targets()
    for workload in plan["workloads"]:
        name, [app] = workload["workload"], workload["containers"]
        moves = (
            f"{side} {app[f'{side}_cores']} to {app[f'recommended_{side}_cores']}"
            for side in ("request", "limit")
        )
        print(
            f"{name}: {', '.join(moves)}; delay ratio {before[name]:.3f} to {after[name]:.3f}",
            *workload["obstacles"],
        )
        if not workload["obstacles"]:
            targets.at_most(f"Delay ratio of {name}", after[name], DEFAULT_DELAY_RATIO, "")
    promised = plan["totals"]["recommended_reserved_cores"] - plan["totals"]["reserved_cores"]
    moved = sum(parse_pod(pod).reserved_cores for pod in new) - sum(
        parse_pod(pod).reserved_cores for pod in old
    )
    targets.at_most(
        "Reserved cores against the promise", round(abs(moved - promised), 3), 0, "off", f"{moved:+.3f}"
    )
    classes = [{(pod.workload, pod.qos) for pod in map(parse_pod, pods)} for pods in (old, new)]
    targets.at_most("Workloads whose QoS class changed", len(classes[1] - classes[0]), 0, "")
    print(
        "A second run changes:",
        [each["workload"] for each in again["workloads"] if each["changed"]] or "nothing",
    )
    sys.exit(targets.finish("plan-loop"))


if __name__ == "__main__":
    main()
