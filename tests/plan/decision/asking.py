"""Runs the commands on a scene, and reads their answers in one form."""

import io
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple
from unittest import mock

import pytest

from exporter.api.document import write_json
from exporter.cli import recommend
from exporter.cli.main import throttlescope
from tests.support.scenes import NAMESPACE, Histories, Scene, Workload


def given(**scenes):
    """Runs the test on each scene."""
    return pytest.mark.parametrize("scene", scenes.values(), ids=list(scenes))


def expecting(**cases):
    """Runs the test on each scene, with the `expected` that follows it."""
    return pytest.mark.parametrize(("scene", "expected"), cases.values(), ids=list(cases))


def web(*containers, **traits):
    return Workload("web", list(containers), **traits)


def alone(*containers, others=(), **traits):
    """The workload `web`, on roomy nodes."""
    return Scene([web(*containers, **traits)], others=others)


@dataclass(frozen=True)
class Answer:
    """What one command says of one workload."""

    workload: Workload
    changes: dict  # a request and a limit by container, and under None the pod's own
    autoscalers: list
    reasons: str
    warnings: list
    document: dict  # for `recommend`, the workload's entry

    @classmethod
    def of_plan(cls, workload, plan):
        (entry,) = (each for each in plan["workloads"] if each["workload"] == workload.name)
        parts = [*entry["containers"], *filter(None, [entry["pod_level"]])]
        changes = {
            each["container"]: amounts(each, "recommended_")
            for each in parts
            if amounts(each, "recommended_") != amounts(each)
        }
        reasons = [*entry["obstacles"], *entry["notes"], *(each["reason"] for each in parts)]
        return cls(workload, changes, entry["autoscalers"], " ".join(reasons), plan["warnings"], entry)

    @classmethod
    def of_explanation(cls, workload, document):
        fix = document["fix"] or {"changes": [], "autoscalers": []}
        changes = {each["container"]: amounts(each["proposed"]) for each in fix["changes"]}
        unread = [
            each
            for each in document["checks"]
            if each["result"] == "unchecked" and each["topic"] != "admission"
        ]
        reasons = " ".join(each["text"] for each in document["checks"] if each not in unread)
        warnings = [*document["warnings"], *(each["text"] for each in unread)]
        return cls(workload, changes, fix["autoscalers"], reasons, warnings, document)

    @property
    def target(self):
        """Of its HPA, after the change."""
        return next((each["recommended_target_percent"] for each in self.autoscalers), self.workload.target)

    @property
    def applied(self):
        return self.workload.resized(self.changes, self.target)

    @property
    def request(self):
        """Of its first container, after the change."""
        return self.applied.containers[0].request

    @property
    def limit(self):
        return self.applied.containers[0].limit

    @property
    def commands(self):
        return [each["command"] for each in self.document["fix"]["commands"]]


def amounts(entry, prefix=""):
    return entry[f"{prefix}request_cores"], entry[f"{prefix}limit_cores"]


class Past(NamedTuple):
    url: str
    histories: Histories


@contextmanager
def served(scenes, folder):
    histories = Histories(scenes)
    with histories.served(folder) as prometheus:
        yield Past(prometheus.url, histories)


class Commands:
    """By default they look at the scene's whole history, and have a kubeconfig."""

    def __init__(self, in_process, cluster, past, scene):
        self._in_process, self._cluster, self._past = in_process, cluster, past
        self._selector = f"cluster={past.histories.clusters[scene]}"
        self.scene, self.window, self.kubeconfig = scene, f"{scene.seconds}s", cluster.kubeconfig
        self.change_cluster()

    def change_cluster(self, **fields):
        """Changes the API's objects, in what the history does not show."""
        self.scene = replace(self.scene, **fields)
        self._cluster.objects = list(self.scene.objects())

    def explain(self, *options, name="web"):
        document = self._run("explain", f"{NAMESPACE}/{name}", *options, time="--at")
        return Answer.of_explanation(self.scene.workload(name), document)

    def recommend(self, *options, name="web"):
        return Answer.of_plan(self.scene.workload(name), self._run("recommend", *options))

    def recommend_into(self, component):
        """The JSON of such a run is not printed, so it is taken on its way there."""
        with mock.patch.object(recommend, "_show") as show:
            self._run("recommend", "--format=kustomize", "--output", component, as_json=False)
        text = io.StringIO()
        write_json(show.call_args.args[0], text)
        return Answer.of_plan(self.scene.workload("web"), json.loads(text.getvalue()))

    def recommend_alone(self, name):
        plan = self._run("recommend", "-n", NAMESPACE, only=f",workload={name}")
        return Answer.of_plan(self.scene.workload(name), plan)

    def plan(self, *options):
        """The answers of one `recommend`, by workload."""
        plan = self._run("recommend", *options)
        return {each.name: Answer.of_plan(each, plan) for each in self.scene.workloads}

    def text(self, *arguments):
        return self._run(*arguments, as_json=False).out

    def report(self):
        return {each["workload"]: each for each in self._run("report")["workloads"]}

    def _run(self, *arguments, time="--end", only="", as_json=True):
        options = {
            "--prometheus": self._past.url,
            time: self._past.histories.end,
            "--selector": self._selector + only,
            "--window": self.window,
            "--kubeconfig": self.kubeconfig,
        }
        passed = (f"{option}={value}" for option, value in options.items() if value)
        done = self._in_process(throttlescope, *arguments, *passed, *["--json"] * as_json)
        return done.document if as_json else done
