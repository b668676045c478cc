"""The lab's node with the agent on it, for benchmarks that need a real kernel and kubelet."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
LAB = ROOT / "lab" / "lab"
NAMESPACE = "benchmark"
LOAD_IMAGE = "lab/busybox:1"
# Emulation makes the agent about twenty times slower, so it gets twenty times the default.
_SAMPLER_BUDGET = "300m"
_PATIENCE_SECONDS = 600

Json = dict[str, Any]


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=_PATIENCE_SECONDS)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def progress(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run("kubectl", "--namespace", NAMESPACE, *arguments, stdin=stdin)


def use_lab() -> None:
    """Points kubectl and helm at the lab, whatever cluster they pointed at before."""
    script = 'eval "$("$0" env)" && printf "%s\\n" "$KUBECONFIG" "$PATH"'
    os.environ["KUBECONFIG"], os.environ["PATH"] = run("bash", "-c", script, LAB).splitlines()
    try:
        kubectl("get", "node", "localhost")
    except (SystemExit, FileNotFoundError):
        sys.exit("The lab's node is not running. Start it with `lab/lab build && lab/lab up`.")


def build_image() -> str:
    name = "docker.io/lab/throttlescope:benchmark"
    progress("building and loading the image")
    run(LAB, "image", name, ROOT)
    run(LAB, "load")
    return name


class Agent:
    def __init__(self, url: str) -> None:
        self.url = url

    def metrics(self) -> str:
        with urllib.request.urlopen(f"{self.url}/metrics", timeout=60) as response:
            return str(response.read().decode())


@contextmanager
def installed_agent(image: str) -> Iterator[Agent]:
    """The chart in a namespace of its own, which goes afterwards with all that is in it."""
    repository, tag = image.rsplit(":", 1)
    values = {
        "fullnameOverride": "benchmark-agent",
        "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
        "agent": {"samplerBudget": _SAMPLER_BUDGET},
    }
    release = ("--namespace", NAMESPACE, "benchmark")
    progress("installing the agent")
    try:
        chart = ROOT / "deploy" / "helm" / "throttlescope"
        install = ("helm", "upgrade", "--install", "--create-namespace", "--values", "-")
        run(*install, *release, chart, stdin=json.dumps(values))
        kubectl("rollout", "status", "daemonset/benchmark-agent", "--timeout=5m")
        with _forwarded("daemonset/benchmark-agent", 9737) as address:
            yield Agent(f"http://{address}")
    finally:
        run("helm", "uninstall", "--ignore-not-found", *release)
        kubectl("delete", "namespace", NAMESPACE, "--ignore-not-found")


@contextmanager
def _forwarded(target: str, port: int) -> Iterator[str]:
    command = ["kubectl", "--namespace", NAMESPACE, "port-forward", "--address=127.0.0.1", target, f":{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
        try:
            # It prints a line for each connection; a benchmark makes too few to fill the pipe.
            address = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline() if forward.stdout else "")
            yield address[0] if address else sys.exit(f"Cannot forward a port to {target}.")
        finally:
            forward.terminate()


def container(command: str, limit_millicores: int | None, name: str = "app", image: str = LOAD_IMAGE) -> Json:
    limited = {"requests": {"cpu": "10m"}, "limits": {"cpu": f"{limit_millicores}m"}}
    resources = limited if limit_millicores else {}
    return {"name": name, "image": image, "command": command.split(), "resources": resources}


@contextmanager
def pods(specs: dict[str, Json]) -> Iterator[None]:
    """Creates pods by name, without waiting for them to start."""
    common = {"terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
    items = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": common | spec}
        for name, spec in specs.items()
    ]
    try:
        kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        yield
    finally:
        kubectl("delete", "pod", "--ignore-not-found", *specs)
