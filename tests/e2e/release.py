"""The chart as installed on the lab's node."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.chart import CHART
from tests.support.prometheus import fetch, free_address
from tests.support.waiting import eventually

NAME = NAMESPACE = "throttlescope"
SELECTOR = f"app.kubernetes.io/instance={NAME}"
PATIENCE = 420  # seconds; the node is emulated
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
    def __init__(self, lab):
        self.lab = lab
        self.address = free_address()
        self.url = f"http://{self.address}"

    def kubectl(self, *args):
        return self.lab.kubectl("--namespace", NAMESPACE, *args)

    def helm(self, verb, *flags):
        return self.lab.helm(
            verb, NAME, CHART, "--namespace", NAMESPACE, "--values=-", *flags, input=json.dumps(VALUES)
        )

    def uninstall(self):
        self.lab.helm("uninstall", NAME, "--namespace", NAMESPACE, "--ignore-not-found")

    def await_rollout(self):
        self.kubectl("rollout", "status", f"daemonset/{NAME}", f"--timeout={PATIENCE}s")

    def pod(self):
        (pod,) = json.loads(self.kubectl("get", "pods", "--selector", SELECTOR, "--output=json"))["items"]
        return pod

    def exec(self, *command):
        return self.kubectl("exec", f"daemonset/{NAME}", "--", *command)

    def scrape(self):
        return samples(fetch(f"{self.url}/metrics"))

    @contextmanager
    def forwarded(self):
        """Makes the present agent answer at `url`."""
        command = ["kubectl", "--kubeconfig", self.lab.kubeconfig, "--namespace", NAMESPACE, "port-forward"]
        command += ["--address=127.0.0.1", f"daemonset/{NAME}", f"{self.address.split(':')[1]}:metrics"]
        # kubectl gives up for good when one connection is reset, as a scrape that times out does.
        again = ["sh", "-c", 'while :; do "$@"; sleep 1; done', "-", *command]
        with subprocess.Popen(again, stdout=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                eventually(self.scrape, PATIENCE)
                yield
            finally:
                os.killpg(process.pid, signal.SIGKILL)
