"""A made-up node in a folder: a cgroup v2 tree of ordinary files, and a pods file."""

import json
import os
import shutil
from collections import Counter

import pytest

from exporter.units import parse_millicores
from tests.support.agent import SteppedAgent
from tests.support.pods import id_of

BURSTABLE = "/kubepods.slice/kubepods-burstable.slice"


def pod_path(pod):
    return f"{BURSTABLE}/kubepods-burstable-pod{pod['metadata']['uid'].replace('-', '_')}.slice"


def container_path(pod, name="app"):
    return f"{pod_path(pod)}/cri-containerd-{id_of(pod, name)}.scope"


class Node:
    def __init__(self, folder, cpus=8):
        self.root, self.pods_file = folder / "cgroup", folder / "pods.json"
        self.options = ["--cgroup-root", self.root, "--pods-file", self.pods_file]
        self.pods = []
        self._counters = {}
        self.root.mkdir()
        self.write("/", "cgroup.controllers", "cpuset cpu pids")
        self.write("/", "cpuset.cpus.effective", f"0-{cpus - 1}")
        self.publish()

    def agent(self, **settings):
        return SteppedAgent(self.root, self.pods_file, **settings)

    def folder(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, name, text):
        _overwrite(self.folder(path) / name, text)

    def add(self, path, cores=None, **counters):
        """A cgroup, and the ancestors that it lacks. `counters` are those of `spend`."""
        folder = self.folder(path)
        if not folder.parent.exists():
            self.add(os.path.dirname(path))
        # The kernel's folders appear with their files in them.
        draft = self.root.with_name("draft")
        draft.mkdir()
        self._counters[path] = Counter(counters)
        for name, text in {"cpu.max": _cpu_max(cores), "pids.current": "1", **self._texts(path)}.items():
            _overwrite(draft / name, text)
        draft.rename(folder)
        return path

    def limit(self, path, cores):
        self.write(path, "cpu.max", _cpu_max(cores))

    def spend(self, path, **growth):
        """Adds to `periods`, `throttled_periods`, or seconds: `usage`, `throttled`, `local`, `pressure`."""
        self._counters[path].update(growth)
        for name, text in self._texts(path).items():
            if (self.folder(path) / name).exists():
                self.write(path, name, text)

    def remove(self, path):
        shutil.rmtree(self.folder(path).rename(self.root.with_name("removed")))
        self._counters = {
            kept: c for kept, c in self._counters.items() if not f"{kept}/".startswith(f"{path}/")
        }

    def start(self, pod, pod_cores=None):
        """Makes its cgroups as the kubelet would, but for the pod's quota. `publish` then lists it."""
        self.add(pod_path(pod), pod_cores)
        for field in ("initContainers", "containers", "ephemeralContainers"):
            for container in pod["spec"].get(field, ()):
                limit = container["resources"].get("limits", {}).get("cpu")
                self.add(container_path(pod, container["name"]), limit and parse_millicores(limit) / 1000)
        self.pods.append(pod)
        return pod

    def run(self, pod, pod_cores=None):
        self.start(pod, pod_cores)
        self.publish()
        return pod

    def publish(self, *pods):
        """Writes `self.pods`, with these added, to the pods file."""
        self.pods += pods
        before = self.pods_file.stat().st_mtime if self.pods_file.exists() else 0
        draft = self.pods_file.with_suffix(".new")
        draft.write_text(json.dumps({"kind": "List", "items": self.pods}))
        os.utime(draft, (before + 1, before + 1))  # a file's time is coarser than a test's steps
        draft.replace(self.pods_file)

    def _texts(self, path):
        count = self._counters[path]
        usec = {name: round(count[name] * 1e6) for name in ("usage", "throttled", "local", "pressure")}
        return {
            "cpu.stat": f"usage_usec {usec['usage']}\nnr_periods {count['periods']}\n"
            f"nr_throttled {count['throttled_periods']}\nthrottled_usec {usec['throttled']}",
            "cpu.stat.local": f"throttled_usec {max(usec['local'], usec['throttled'])}",
            "cpu.pressure": f"some avg10=0.00 avg60=0.00 avg300=0.00 total={usec['pressure']}",
        }


def _cpu_max(cores):
    return f"{round(cores * 100_000) if cores else 'max'} 100000"


def _overwrite(file, text):
    """In place and never empty in between, as the agent keeps the file open."""
    with open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as stream:
        stream.write(text if isinstance(text, bytes) else f"{text}\n".encode())
        stream.truncate()


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)
