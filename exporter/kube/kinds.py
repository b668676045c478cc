"""The kinds of object that own pods, and the names by which users know one, such as `deploy/web`."""

import re
from dataclasses import dataclass
from typing import NamedTuple

HPA, VPA = "HorizontalPodAutoscaler", "VerticalPodAutoscaler"
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


class Kind(NamedTuple):
    api_version: str
    short: str
    template: tuple[str, ...] = ("spec", "template")  # the way from the top of a manifest to its pod
    is_patchable: bool = True  # kubectl can merge a patch into its template
    is_job: bool = False  # its pods end by themselves, and no rollout replaces them
    hashes_names: bool = False  # its pods are NAME-HASH-SUFFIX, where the hash stands for the template

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


KINDS = {
    "Pod": Kind("v1", "po", (), is_patchable=False),
    "Deployment": Kind("apps/v1", "deploy", hashes_names=True),
    "StatefulSet": Kind("apps/v1", "sts"),
    "DaemonSet": Kind("apps/v1", "ds"),
    "ReplicaSet": Kind("apps/v1", "rs"),
    "ReplicationController": Kind("v1", "rc"),
    "Job": Kind("batch/v1", "job", is_patchable=False, is_job=True),
    "CronJob": Kind("batch/v1", "cj", ("spec", "jobTemplate", "spec", "template"), is_job=True),
    "Rollout": Kind("argoproj.io/v1alpha1", "ro", is_patchable=False, hashes_names=True),
    "DeploymentConfig": Kind("apps.openshift.io/v1", "dc"),
    "Service": Kind("v1", "svc", is_patchable=False),
}
_UNKNOWN = Kind("", "", is_patchable=False)
_SPELLINGS = {
    spelling: name.lower() for name, kind in KINDS.items() for spelling in (f"{name.lower()}s", kind.short)
}


def kind_of(name: str, group: str | None = None) -> Kind:
    """In any letter case. A group of None is not known. Another group's kind may look very different."""
    found = next((kind for each, kind in KINDS.items() if each.lower() == name.lower()), _UNKNOWN)
    return found if group in (None, found.group) else _UNKNOWN


class WorkloadName(NamedTuple):
    cluster: str  # empty where the series have no such label
    namespace: str
    workload: str
    workload_kind: str


@dataclass(frozen=True)
class KubectlName:
    kind: str | None  # in lower case; None where the user gave only a name
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}" if self.kind else self.name

    def names(self, kind: str, name: str) -> bool:
        return name == self.name and self.kind in (None, kind.lower())

    def names_pod(self, name: str) -> bool:
        return self.names("Pod", name)


def parse_reference(text: str) -> KubectlName:
    """Any kind passes, as a pod's owner can be of any. Its group is dropped: `deployments.apps/web`."""
    kind, slash, name = text.rpartition("/")
    kind = kind.partition(".")[0].lower()
    if not _NAME.fullmatch(name) or (slash and not (kind.isascii() and kind.isalnum())):
        raise ValueError(f"{text[:80]!r} is not a pod's name or KIND/NAME, such as deploy/web")
    return KubectlName(_SPELLINGS.get(kind, kind) or None, name)
