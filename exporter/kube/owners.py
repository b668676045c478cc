"""A pod's workload, from the pod alone."""

import re
from datetime import datetime

from exporter.kube.model import Json

_TEMPLATE_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_ROLLOUTS = "argoproj.io"
_DEPLOYMENT_CONFIG = "openshift.io/deployment-config.name"
_SCHEDULED_JOB = re.compile(r"(?P<cronjob>.+)-(?P<minutes>[0-9]{8})")
# Generous, for retries and late starts. A date such as 20261225 is still decades of minutes away.
_SCHEDULE_SLACK_SECONDS = 30 * 86400


def unix_time(timestamp: object) -> float | None:
    """YAML hands over a datetime where JSON has text."""
    return datetime.fromisoformat(str(timestamp)).timestamp() if timestamp else None


def workload_of(metadata: Json) -> tuple[str, str, str | None]:
    """Its name, its kind and, where known, its API group."""
    owner = next((o for o in metadata.get("ownerReferences") or () if o.get("controller")), None)
    if owner is None or owner["kind"] == "Node":
        return str(metadata["name"]), "Pod", ""
    name, kind = str(owner["name"]), str(owner["kind"])
    group = str(owner["apiVersion"]).rpartition("/")[0] if "apiVersion" in owner else None
    if kind == "ReplicaSet":
        for label, parent_kind in _TEMPLATE_HASH_LABELS.items():
            suffix = f"-{(metadata.get('labels') or {}).get(label)}"
            if name.endswith(suffix):
                return (
                    name.removesuffix(suffix),
                    parent_kind,
                    _ROLLOUTS if parent_kind == "Rollout" else group,
                )
    elif kind == "Job" and (match := _SCHEDULED_JOB.fullmatch(name)):
        created = unix_time(metadata.get("creationTimestamp"))
        if created and abs(created - int(match["minutes"]) * 60) < _SCHEDULE_SLACK_SECONDS:
            return match["cronjob"], "CronJob", group
    elif kind == "ReplicationController" and _DEPLOYMENT_CONFIG in (metadata.get("annotations") or {}):
        return str(metadata["annotations"][_DEPLOYMENT_CONFIG]), "DeploymentConfig", None
    return name, kind, group
