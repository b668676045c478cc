"""Reduces a pod's JSON to a `Pod`."""

import re
from collections.abc import Sequence

from exporter.kube import origins, resources
from exporter.kube.model import SIDES, Container, HealthCheck, Json, Mesh, Pod, PodState, Role, Side, Source
from exporter.kube.origins import unix_time, workload_of

HPA_START_UP_SECONDS, _HPA_READINESS_DELAY_SECONDS = 300, 30  # the controller's defaults

_JAVA_OPTIONS = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "_JAVA_OPTIONS")
_ACTIVE_PROCESSORS = re.compile(r"-XX:ActiveProcessorCount=([0-9]{1,4})\b")
_GOMAXPROCS = re.compile(r"\A([0-9]{1,4})\Z")
_STOPPED = (0, 137, 143)  # the exit codes of a clean shutdown, SIGKILL and SIGTERM
_RESTART_FOR_CPU = {"resourceName": "cpu", "restartPolicy": "RestartContainer"}


def parse_pod(pod: Json, exported_labels: Sequence[str] = ()) -> Pod:
    """Raises ValueError, which names the pod and quotes nothing else of it."""
    try:
        return _pod(pod, exported_labels)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        metadata = pod.get("metadata") if isinstance(pod, dict) else None
        name = f"{metadata.get('namespace')}/{metadata.get('name')}" if isinstance(metadata, dict) else "?"
        problem = f"it has no {error}" if isinstance(error, KeyError) else "a field has an invalid value"
        raise ValueError(f"pod {name} is left out: {problem}") from None


def own_annotations(metadata: Json) -> dict[str, str]:
    """Those of throttlescope, without their prefix."""
    pairs = ((str(key).partition("/"), value) for key, value in (metadata.get("annotations") or {}).items())
    return {_text(name): _text(value)[:80] for (prefix, _, name), value in pairs if prefix == "throttlescope"}


def state_of(pod: Json, now: float) -> PodState:
    """Whether an HPA counts it."""
    status = pod.get("status") or {}
    if pod["metadata"].get("deletionTimestamp") or status.get("phase") == "Failed":
        return "terminating"
    if status.get("phase", "Pending") == "Pending":
        return "pending"
    ready = next((each for each in status.get("conditions") or () if each.get("type") == "Ready"), None)
    if ready and ready.get("status") != "False":
        return "ready"
    started, changed = unix_time(status.get("startTime")), unix_time((ready or {}).get("lastTransitionTime"))
    was_ready = started and changed and changed >= started + _HPA_READINESS_DELAY_SECONDS
    return "failing" if was_ready and now >= (started or 0) + HPA_START_UP_SECONDS else "starting"


def _cores(millicores: float | None) -> float | None:
    return None if millicores is None else millicores / 1000


def _text(value: object) -> str:
    """JSON can carry half a surrogate pair, which no scrape could encode."""
    return str(value).encode(errors="replace").decode()


def _pod(pod: Json, exported_labels: Sequence[str]) -> Pod:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    annotations, labels = metadata.get("annotations") or {}, metadata.get("labels") or {}
    workload, workload_kind, workload_group = workload_of(metadata)
    operator, deployed_by, _ = origins.managers(metadata)
    conditions = {
        condition.get("type"): condition.get("status") for condition in status.get("conditions") or ()
    }

    def pod_level(side: Side) -> float | None:
        # From Kubernetes 1.35 the status also sums up pods that have no pod-level resources.
        if resources.stated(spec, side) is None:
            return None
        return _cores(resources.applied(spec, status, side, resizing=False))

    limit_cores, ready = pod_level("limits") or None, conditions.get("Ready") == "True"
    return Pod(
        namespace=_text(metadata.get("namespace", "default")),
        name=_text(metadata["name"]),
        uid=_text(metadata["uid"]),
        cgroup_uid=_text(_static_uid(annotations) or metadata["uid"]),
        node=_text(spec["nodeName"]) if spec.get("nodeName") else None,
        workload=_text(workload),
        workload_kind=_text(workload_kind),
        workload_group=workload_group and _text(workload_group),
        operator=operator and _text(operator),
        deployed_by=deployed_by and _text(deployed_by),
        qos=_text(status.get("qosClass", "")),
        phase=_text(status.get("phase", "Unknown")),
        ready=ready and not metadata.get("deletionTimestamp"),
        annotations=own_annotations(metadata),
        labels={name: _text(labels[name]) for name in exported_labels if name in labels},
        containers=_containers(pod, annotations, has_pod_limit=bool(limit_cores), pod_is_ready=ready),
        request_cores=pod_level("requests"),
        limit_cores=limit_cores,
        has_pod_level_resources=any((spec.get("resources") or {}).values()),
        reserved_cores=resources.scheduled(pod, "requests") / 1000,
        total_limit_cores=resources.scheduled(pod, "limits") / 1000,
        overhead_cores=_cores(resources.amount_of(spec.get("overhead"))),
        autoscaler_request_cores=_cores(resources.autoscaler_request(spec)),
    )


def _static_uid(annotations: Json) -> object:
    """A static pod's cgroup has the kubelet's own uid, which its mirror in the API carries here."""
    if "kubernetes.io/config.mirror" not in annotations:
        return None
    return annotations["kubernetes.io/config.mirror"] or annotations.get("kubernetes.io/config.hash")


def _containers(
    pod: Json, annotations: Json, *, has_pod_limit: bool, pod_is_ready: bool
) -> tuple[Container, ...]:
    statuses, resizing = resources.statuses(pod), bool(resources.pending_resize(pod))
    defaulted, meshes = origins.limitrange_defaults(annotations), origins.injected(annotations)
    hand_written = origins.hand_written(annotations)

    def container(spec: Json, listed_in: str) -> Container:
        name = spec["name"]
        status = statuses.get(name, {})
        state, mesh = status.get("state") or {}, None if name in hand_written else meshes.get(name)
        last_end = state.get("terminated") or (status.get("lastState") or {}).get("terminated") or {}
        request = resources.applied(spec, status, "requests", resizing=resizing)
        limit = resources.applied(spec, status, "limits", resizing=resizing) or None  # 0 means none

        def source(side: Side, amount: int | None) -> Source:
            if amount is None:
                return "pod" if side == "limits" and has_pod_limit else "none"
            return "limitrange" if (name, side) in defaulted else "injected" if mesh else "container"

        return Container(
            name=_text(name),
            id=(status.get("containerID") or "").rpartition("://")[2] or None,
            ended="terminated" in state,
            role=_role(spec, listed_in, meshes.get(name)),
            listed_in=listed_in,
            written_in=hand_written.get(name, listed_in),
            mesh=mesh,
            proxy_memory=_memory(spec) if mesh == "istio" else None,
            request_cores=_cores(request),
            limit_cores=_cores(limit),
            request_source=source("requests", request),
            limit_source=source("limits", limit),
            started_at=unix_time((state.get("running") or {}).get("startedAt")),
            ready=bool(status.get("ready", pod_is_ready)),
            restarts=int(status.get("restartCount") or 0),
            will_restart=_will_restart(pod, spec, listed_in, state),
            was_stopped=last_end.get("exitCode") in _STOPPED and last_end.get("reason") != "OOMKilled",
            liveness_probe=_probe(spec.get("livenessProbe")),
            startup_probe=_probe(spec.get("startupProbe")),
            restarts_on_resize=_RESTART_FOR_CPU in (spec.get("resizePolicy") or ()),
            gomaxprocs=_env_number(spec, ("GOMAXPROCS",), _GOMAXPROCS),
            active_processor_count=_env_number(spec, _JAVA_OPTIONS, _ACTIVE_PROCESSORS),
        )

    lists = ("initContainers", "containers", "ephemeralContainers")
    return tuple(container(spec, name) for name in lists for spec in pod["spec"].get(name) or ())


def _memory(spec: Json) -> tuple[tuple[Side, str], ...] | None:
    sides = {side: (spec.get("resources") or {}).get(side) or {} for side in SIDES}
    if any(stated.keys() - {"cpu", "memory"} for stated in sides.values()):
        return None
    return tuple((side, _text(stated["memory"])) for side, stated in sides.items() if "memory" in stated)


def _will_restart(pod: Json, spec: Json, listed_in: str, state: Json) -> bool:
    if pod["metadata"].get("deletionTimestamp") or listed_in == "ephemeralContainers":
        return False
    policy = spec.get("restartPolicy") or pod["spec"].get("restartPolicy", "Always")
    runs_once = policy == "OnFailure" or (listed_in == "initContainers" and not resources.restartable(spec))
    return policy != "Never" and not (runs_once and "waiting" not in state)


def _probe(probe: Json | None) -> HealthCheck | None:
    if not probe:
        return None
    failing = int(probe.get("periodSeconds", 10)) * int(probe.get("failureThreshold", 3))
    return HealthCheck(
        int(probe.get("timeoutSeconds", 1)), int(probe.get("initialDelaySeconds", 0)) + failing
    )


def _role(spec: Json, listed_in: str, mesh: Mesh | None) -> Role:
    if listed_in == "initContainers":
        return "sidecar" if resources.restartable(spec) else "init"
    if listed_in == "ephemeralContainers":
        return "ephemeral"
    return "sidecar" if mesh else "app"


def _env_number(spec: Json, names: Sequence[str], pattern: re.Pattern[str]) -> int | None:
    """A thread count is the only thing ever taken from `env`."""
    for variable in spec.get("env") or ():
        if variable.get("name") in names and (match := pattern.search(str(variable.get("value", "")))):
            return int(match[1])
    return None
