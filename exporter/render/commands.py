"""A change as a manifest snippet and as shell commands."""

import json
import math
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import yaml

from exporter import patches
from exporter.advice.change import Change
from exporter.api.explain import ShellCommand
from exporter.cgroup.paths import classify
from exporter.kube.fields import FieldEdit
from exporter.kube.kinds import kind_of
from exporter.kube.model import Json
from exporter.workload.facts import Names

_IN_PLACE = {
    "resize": "This pod, in place (Kubernetes 1.33 or later)",
    "resize_and_restart": "This pod (Kubernetes 1.33 or later). Its resizePolicy restarts the container",
}


def kubectl_command(kubeconfig: str | None, context: str | None) -> list[str]:
    """A printed command must reach the cluster that was asked. kubectl takes a list only from $KUBECONFIG."""
    command = ["kubectl", *(["--context", context] if context else [])]
    if kubeconfig and not os.path.exists(kubeconfig):
        return ["env", f"KUBECONFIG={kubeconfig}", *command]
    return [*command, *(["--kubeconfig", os.path.abspath(kubeconfig)] if kubeconfig else [])]


def snippet(change: Change) -> str:
    """For people to copy from: of the workload or, where its kind is unknown, of the pod's template."""
    workload = change.workload
    name, is_known = workload.manifest_name, bool(workload.kind.api_version) and not workload.owner
    patch = _patch(patches.pod_edits(change, change.resizes, kind_of(name.kind).template if is_known else ()))
    shown = patches.manifest(name, patch) if is_known else patch
    # One key on each line, so that nobody pastes over the memory beside it.
    text = yaml.safe_dump(shown, sort_keys=False)
    return text.replace("cpu: null\n", "cpu: null  # delete this line\n").rstrip()


def commands(change: Change, names: Names, kubectl: Sequence[str]) -> Iterator[ShellCommand]:
    if names.cgroup and not names.pod:
        yield from _for_cgroup(names.cgroup, change)
        return
    pod, way, patch = change.workload.pod, change.delivery, _patch_command(change, kubectl)
    as_it_runs = _json(_patch(patches.pod_edits(change, change.resizes, as_it_runs=True)))
    if purpose := _IN_PLACE.get(way.pod):
        yield ShellCommand(
            purpose, shlex.join([*patch, "pod", pod.name, "--subresource=resize", "-p", as_it_runs])
        )
    elif way.pod == "recreate":
        patched = [*patch, "pod", pod.name, "--dry-run=client", "-o", "json", "-p", as_it_runs]
        again = f"{shlex.join(patched)} | {shlex.join([*kubectl, 'replace', '--force', '-f', '-'])}"
        yield ShellCommand("This deletes the pod and creates it again", again)
    if way.workload == "patch":
        yield from for_workload(change, kubectl, None if names.workload else "With your names filled in")


def for_workload(
    change: Change, kubectl: Sequence[str], purpose: str | None = None
) -> Iterator[ShellCommand]:
    name, patch = change.workload.manifest_name, _patch_command(change, kubectl)
    purpose = purpose or f"Every new pod of the {change.workload.pod.workload_kind}"
    of_template = _json(_patch(patches.edits(change)[0].fields))
    yield ShellCommand(purpose, shlex.join([*patch, f"{name.kind.lower()}/{name.name}", "-p", of_template]))
    for each in change.scalings:
        kind, _, scaler = patches.autoscaler_name(each.hpa)
        for metric, percent in each.moved.items():
            if steps := patches.target_patch(change, each.hpa, metric, percent):
                command = [*patch, f"{kind.lower()}/{scaler}", "--type=json", "-p", _json(steps)]
                yield ShellCommand("Its autoscaler, to scale at the same usage as today", shlex.join(command))


def _patch_command(change: Change, kubectl: Sequence[str]) -> list[str]:
    namespace = change.workload.pod.namespace
    return [*kubectl, *(("-n", namespace) if namespace else ()), "patch"]


def _patch(fields: Iterable[FieldEdit]) -> Json:
    """With every amount as text, as the API server prints it."""
    return patches.merge_patch(replace(each, value=each.value and str(each.value)) for each in fields)


def _for_cgroup(path: str, change: Change) -> Iterator[ShellCommand]:
    own = next((each for each in change.resizes if each.container), None)
    place, name, limit = classify(path), path.rpartition("/")[2], own and own.proposed.limit_cores
    if own is None or place.pod_uid:
        return
    if place.container_id and limit:
        engine = "podman" if "libpod" in name else "nerdctl" if "nerdctl" in name else "docker"
        yield ShellCommand(
            "On the machine", shlex.join([engine, "update", "--cpus", f"{limit:g}", place.container_id[:12]])
        )
    elif name.endswith((".service", ".scope", ".slice")):
        quota = f"{math.ceil(limit * 100 - 1e-6)}%" if limit else ""
        yield ShellCommand(
            "On the machine", shlex.join(["systemctl", "set-property", "--", name, f"CPUQuota={quota}"])
        )


def _json(patch: object) -> str:
    return json.dumps(patch, separators=(",", ":"))
