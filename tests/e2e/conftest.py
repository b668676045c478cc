"""The chart on the lab's node, beside its workloads, under a real Prometheus and Alertmanager."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.deploy import chart
from tests.e2e.release import PATIENCE, VALUES, WORKLOADS, Release
from tests.support import prometheus as servers
from tests.support.laptop import Laptop
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def release(lab_node_image, lab_node):
    """Tests share it and the workloads, in any order, so none may change either."""
    with Release(lab_node).installed() as release, workloads(lab_node):
        release.await_rollout()
        with release.forwarded():
            # Under its 10m, the emulated runtime needs two minutes to start `tiny`.
            eventually(lambda: release.pending_workloads() <= {"tiny"}, PATIENCE, every=2)
            yield release


@contextmanager
def workloads(lab):
    """Those that run already stay."""
    ran_already = lab.has("namespace", "shop")
    lab.kubectl("apply", "--filename", WORKLOADS)
    lab.kubectl("label", "--namespace=shop", "--overwrite", "pod/pod-limit", "team=checkout")
    try:
        yield
    finally:
        if not ran_already:
            lab.kubectl("delete", "namespace", "shop", "defaults", "--wait=false")


@pytest.fixture(scope="package")
def webhook():
    """Its `messages` are what Alertmanager has sent."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="package")
def alertmanager(webhook, tmp_path_factory):
    """The example configuration, with shorter waits."""
    config = yaml.safe_load((chart.PLAIN / "alertmanager.yaml").read_text())
    config["route"] |= {"group_wait": "1s", "group_interval": "5s"}
    for route in config["route"]["routes"]:
        route["repeat_interval"] = "10s"
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": f"http://127.0.0.1:{webhook.server_port}"}]
    with servers.alertmanager(tmp_path_factory.mktemp("alertmanager"), config) as address:
        yield address


@pytest.fixture(scope="package", autouse=True)
def prometheus(release, alertmanager, tmp_path_factory):
    """The example scrape job and the chart's rules. It starts first, to gather history during other tests."""
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "rules.yaml").write_text(yaml.safe_dump(chart.rules(VALUES)))
    config = release.scrape_config()
    config["global"] = {"evaluation_interval": "5s"}
    config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    with servers.prometheus(folder, config) as server:
        yield server


@pytest.fixture
def admin(lab, tmp_path):
    return Laptop(tmp_path, lab.kubeconfig)
