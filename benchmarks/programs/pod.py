"""A program as a Deployment on the lab's node. Its files are the programs' disk, and its port the guest's."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.lab_node import LOAD_IMAGE, Json, kubectl
from benchmarks.programs import guest
from benchmarks.programs.catalog import Program
from benchmarks.programs.search import GUEST_MILLICORES

_RESIZE_SECONDS = 45


@dataclass(frozen=True)
class InPod:
    program: Program

    def await_rollout(self) -> None:
        kubectl("rollout", "status", f"deployment/{self.program.name}", "--timeout=2m")

    def set_limit(self, millicores: int | None) -> None:
        """Returns once the kernel has it."""
        wanted = millicores or GUEST_MILLICORES  # a resize cannot remove a limit
        patch = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": f"{wanted}m"}}}]}}
        kubectl(
            "patch", "pod", self._pod()["metadata"]["name"], "--subresource=resize", "-p", json.dumps(patch)
        )
        folder, deadline = self.folder(), time.monotonic() + _RESIZE_SECONDS
        while (quotas := guest.ssh(f"cat {folder}/cpu.max {folder}/app/cpu.max").split()[::2]) != [
            str(wanted * 100)
        ] * 2:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the quotas are {quotas} after a resize to {wanted}m")
            time.sleep(0.5)

    def folder(self) -> str:
        identifier = self._pod()["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        links = f"/tmp/{identifier}"
        guest.ssh(
            f"[ -d {links} ] || {{ app=$(find /sys/fs/cgroup -type d -name '*{identifier}*');"
            f" mkdir {links} && ln -s $app {links}/app && ln -s $app/../cpu.stat $app/../cpu.max {links}; }}"
        )
        return links

    def _pod(self) -> Json:
        pods: list[Json] = json.loads(kubectl("get", "pods", "-l", f"app={self.program.name}", "-o=json"))[
            "items"
        ]
        return next(each for each in pods if "deletionTimestamp" not in each["metadata"])


@contextmanager
def deployed(program: Program, millicores: int) -> Iterator[InPod]:
    labels, disk = {"app": program.name}, {"name": "disk"}
    container = {
        "name": "app",
        "image": LOAD_IMAGE,
        "command": ["chroot", guest.ROOT, "sh", "-c", f"exec {program.command}"],
        "resources": {"requests": {"cpu": "150m"}, "limits": {"cpu": f"{millicores}m"}},
        "startupProbe": {"tcpSocket": {"port": program.port}, "periodSeconds": 2, "failureThreshold": 150},
        "volumeMounts": [disk | {"mountPath": guest.ROOT}],
    }
    pod = {
        "hostNetwork": True,
        "hostPID": True,  # the disk has the guest's /proc
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [disk | {"hostPath": {"path": guest.ROOT}}],
    }
    spec = {
        "strategy": {"type": "Recreate"},  # two pods cannot share the port
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    manifest = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": program.name},
        "spec": spec,
    }
    kubectl("create", "--filename=-", stdin=json.dumps(manifest))
    try:
        running = InPod(program)
        running.await_rollout()
        yield running
    finally:
        kubectl("delete", f"deployment/{program.name}", "--wait=false")
