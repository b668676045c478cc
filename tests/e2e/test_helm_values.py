"""A release is watched, rewritten through its values file and upgraded."""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from exporter.units import parse_cores
from tests.e2e.release import PATIENCE
from tests.support.lab import Namespace, run
from tests.support.waiting import eventually_passes

pytestmark = pytest.mark.lab

NAME = "till"
AS_INSTALLED = {"till-web": 0.08, "till-worker": 0.06}


class Till:
    """The chart in a Git repository of its own, and its release."""

    def __init__(self, repository, namespace, prometheus):
        self.repository, self.namespace, self.prometheus = repository, namespace, prometheus
        self.chart = shutil.copytree(Path(__file__).with_name(NAME), repository / NAME)
        self.git("init")
        self.git("add", "--all")

    def git(self, *args):
        return run("git", "-C", self.repository, *args)

    def edited_files(self):
        return self.git("ls-files", "--modified", "--others").split()

    def helm(self, verb):
        where = "--namespace", self.namespace.name, "--values", self.chart / "values-prod.yaml"
        self.namespace.lab.helm(verb, NAME, self.chart, *where)
        for name in AS_INSTALLED:
            self.namespace.kubectl("rollout", "status", f"deployment/{name}", f"--timeout={PATIENCE}s")

    def requests_of_pods(self):
        pods = json.loads(self.namespace.kubectl("get", "pods", "--output=json"))["items"]
        return {
            f"{NAME}-{pod['metadata']['labels']['app']}": parse_cores(app["resources"]["requests"]["cpu"])
            for pod in pods
            for app in pod["spec"]["containers"]
            if "deletionTimestamp" not in pod["metadata"]
        }

    def plan(self, *options):
        where = "--prometheus", self.prometheus.url, "--kubeconfig", self.namespace.lab.kubeconfig
        # Without --min-history, no request falls on so short a window.
        scope = "--namespace", self.namespace.name, "--window=80s", "--min-history=30s"
        output = run(sys.executable, "-m", "exporter", "recommend", *where, *scope, "--json", *options)
        return {each["workload"]: each for each in json.loads(output)["workloads"]}

    def write_when(self, requests, reason):
        """Waits until the plan has seen those requests and judges them so. It then writes that very plan."""

        def plan_until_now():
            end = f"--end={int(time.time())}"
            plan = self.plan(end)
            assert of_apps(plan, "request_cores") == requests
            assert set(of_apps(plan, "request_reason").values()) == {reason}
            return end

        end = eventually_passes(plan_until_now, PATIENCE, every=5)
        # Nothing in the repository says which values file the release was installed with.
        return self.plan(end, "--write", self.repository, "--deployed-from", self.chart / "values-prod.yaml")


def of_apps(plan, field):
    return {name: each["containers"][0][field] for name, each in plan.items()}


@pytest.fixture
def till(release, prometheus, tmp_path):
    namespace = Namespace(release.lab)
    yield Till(tmp_path, namespace, prometheus)
    release.lab.kubectl("delete", "namespace", namespace.name, "--wait=false")


def test_the_pods_get_the_planned_amounts_and_a_second_run_changes_no_file(till):
    till.helm("install")
    assert till.requests_of_pods() == AS_INSTALLED

    plan = till.write_when(AS_INSTALLED, "from_use")
    planned = of_apps(plan, "recommended_request_cores")
    assert all(planned[name] < cores for name, cores in AS_INSTALLED.items())
    assert [(each["written"]["left_alone"], each["written"]["proof"]) for each in plan.values()] == [
        (None, "built")
    ] * 2
    assert till.edited_files() == ["till/values-prod.yaml"]
    assert "# a guess" in (till.chart / "values-prod.yaml").read_text()
    till.git("add", "--all")

    till.helm("upgrade")
    assert till.requests_of_pods() == planned

    again = till.write_when(planned, "close_enough")
    assert not any(each["changed"] for each in again.values())
    assert till.edited_files() == []
