"""The chart as installed on the lab's node."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.chart import CHART, PLAIN, discovered
from tests.support.lab import ROOT
from tests.support.laptop import PATIENCE
from tests.support.prometheus import fetch, free_address
from tests.support.waiting import eventually

NAME = NAMESPACE = "throttlescope"
WORKLOADS = ROOT / "lab" / "workloads.yaml"
VALUES = {
    "image": {"repository": "docker.io/lab/throttlescope", "tag": "dev", "pullPolicy": "Never"},
    # Emulation makes the agent's own work about twenty times dearer.
    "agent": {"samplerBudget": "300m", "podLabels": ["team"]},
    "prometheusRule": {"windowMinutes": 1, "alerts": {"ContainerCPUStalled": {"for": "10s"}}},
    "dashboards": {"enabled": True},
    "networkPolicy": {"enabled": True},
}


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


class Release:
    """It has a namespace of the same name."""

    def __init__(self, lab, name=NAME):
        self.lab, self.name = lab, name
        self.selector = f"app.kubernetes.io/instance={name}"
        self.address = free_address()
        self.url = f"http://{self.address}"

    def kubectl(self, *args):
        return self.lab.kubectl("--namespace", self.name, *args)

    def helm(self, verb, *flags, chart=CHART):
        where = ["--namespace", self.name, "--create-namespace"]
        return self.lab.helm(verb, self.name, chart, *where, "--values=-", *flags, input=json.dumps(VALUES))

    def uninstall(self):
        self.lab.helm("uninstall", self.name, "--namespace", self.name, "--ignore-not-found")

    @contextmanager
    def installed(self, *flags, chart=CHART):
        """One that is installed already is used as it is, and stays."""
        if self.lab.has("--namespace", self.name, f"daemonset/{self.name}"):
            yield self
            return
        try:
            self.helm("install", *flags, chart=chart)
            yield self
        finally:
            self.uninstall()
            self.lab.kubectl("delete", "namespace", self.name, "--ignore-not-found", "--wait=false")

    def await_rollout(self):
        self.kubectl("rollout", "status", f"daemonset/{self.name}", f"--timeout={PATIENCE}s")

    def pod(self):
        (pod,) = json.loads(self.kubectl("get", "pods", "--selector", self.selector, "-o=json"))["items"]
        return pod

    def pending_workloads(self):
        pods = json.loads(self.lab.kubectl("get", "pods", "--namespace=shop", "--output=json"))["items"]
        return {pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] != "Running"}

    def exec(self, *command):
        return self.kubectl("exec", f"daemonset/{self.name}", "--", *command)

    def scrape(self):
        return samples(fetch(f"{self.url}/metrics"))

    def scrape_config(self):
        """The example configuration of Prometheus, pointed at `address`."""
        config = yaml.safe_load((PLAIN / "scrape.yaml").read_text())
        (job,) = config["scrape_configs"]
        job["scrape_interval"] = "5s"
        # Debian builds Prometheus without Kubernetes discovery, so this states what it would have found.
        del job["kubernetes_sd_configs"]
        found = discovered(self.pod()["spec"]["nodeName"]) | {"cluster": "lab"}
        job["static_configs"] = [{"targets": [self.address], "labels": found}]
        return config

    @contextmanager
    def forwarded(self):
        """Makes the present agent answer at `url`."""
        command = ["kubectl", "--kubeconfig", self.lab.kubeconfig, "--namespace", self.name, "port-forward"]
        command += ["--address=127.0.0.1", f"daemonset/{self.name}", f"{self.address.split(':')[1]}:metrics"]
        # kubectl gives up for good when one connection is reset, as a scrape that times out does.
        again = ["sh", "-c", 'while :; do "$@"; sleep 1; done', "-", *command]
        with subprocess.Popen(again, stdout=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                eventually(self.scrape, PATIENCE)
                yield
            finally:
                os.killpg(process.pid, signal.SIGKILL)
