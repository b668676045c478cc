"""The series of cAdvisor and kube-state-metrics for made-up pods, as kube-prometheus-stack keeps them.

Those of kube-state-metrics follow its documentation and source. No real one has written them.
"""

from typing import NamedTuple

from exporter.units import parse_cores

PERIODS_A_SECOND = 10
_STATE = {"job": "kube-state-metrics", "instance": "10.0.0.9:8080"}
_PARENTS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}


class Counted(NamedTuple):
    """One container. Each figure may be a dict by second."""

    uses: float | dict
    throttled: float | dict | None = 0  # the share of its active periods. None drops both counters.
    active: float = 1  # the share of all periods
    restarts: tuple[int, ...] = ()  # the seconds at which a new cgroup takes over


class Kubelet:
    """Writes into a History. `scrapes` are the jobs that scrape cAdvisor, and `drop` leaves metrics out."""

    def __init__(self, history, labels=None, scrapes=("kubelet",), drop=()):
        self._history, self._labels, self._scrapes, self._drop = history, labels or {}, scrapes, drop
        self._replica_sets = {}

    def pod(self, pod, containers, life=None, ready=1, pod_throttled=0):
        """`pod` is its object in the API, and `containers` has a Counted by name."""
        life = life or (0, self._history.seconds)
        self.listed(pod, life, ready)
        self.counted(pod, containers, life, pod_throttled)

    def listed(self, pod, life=None, ready=1):
        life = life or (0, self._history.seconds)
        for name, labels, value in state_of(pod, ready):
            self._add(name, _STATE | labels, value, life)
        for labels in replica_set_of(pod):
            lives = self._replica_sets.setdefault(tuple(labels.values()), [])
            if not any(start <= life[1] and life[0] <= end for start, end in lives):
                lives.append(life)
                self._add("kube_replicaset_owner", _STATE | labels, 1, life)

    def counted(self, pod, containers, life, pod_throttled=0):
        metadata, node = pod["metadata"], pod["spec"]["nodeName"]
        specs = {each["name"]: each for each in (*pod["spec"]["containers"], *_inits(pod))}
        limits = {name: _amounts(specs[name], "limits").get("cpu") for name in containers}
        cgroup = f"/kubepods/pod{metadata['uid']}"
        for job in self._scrapes:
            own = {"job": job, "instance": node, "node": node, "metrics_path": "/metrics/cadvisor"}
            own |= {"namespace": metadata["namespace"], "pod": metadata["name"]}
            # A sum over these two rows and the containers' would be more than twice too high.
            steady = sum(max(_phases(each.uses).values()) or 0 for each in containers.values())
            has_quota = all(limits.values()) or pod_throttled
            self._cgroup(own | {"id": cgroup}, Counted(steady, pod_throttled), has_quota, life)
            self._cgroup(
                own | {"id": f"{cgroup}/pause", "image": "pause", "name": "pause"}, Counted(0), False, life
            )
            for name, each in containers.items():
                starts, ends = (life[0], *each.restarts), (*each.restarts, life[1])
                for start, end in zip(starts, ends, strict=True):
                    run = f"{metadata['uid']}-{name}-{start}"
                    labels = own | {"container": name, "id": f"{cgroup}/{run}", "image": name, "name": run}
                    self._cgroup(labels, each, limits[name], (start, end))

    def node(self, name, cores):
        labels = _STATE | {"node": name, "resource": "cpu", "unit": "core"}
        self._add("kube_node_status_allocatable", labels, cores, None)

    def _cgroup(self, labels, counted, has_quota, life):
        self._add("container_cpu_usage_seconds_total", labels | {"cpu": "total"}, counted.uses, life)
        if has_quota and counted.throttled is not None:
            periods = PERIODS_A_SECOND * counted.active
            throttled = {at: share * periods for at, share in _phases(counted.throttled).items()}
            self._add("container_cpu_cfs_periods_total", labels, periods, life)
            self._add("container_cpu_cfs_throttled_periods_total", labels, throttled, life)

    def _add(self, name, labels, value, life):
        if name not in self._drop:
            self._history.add(name, self._labels | labels, value, life)


def state_of(pod, ready=1):
    """The name, labels and value of each series that kube-state-metrics has for a pod."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod["status"]
    own = {"namespace": metadata["namespace"], "pod": metadata["name"], "uid": metadata["uid"]}
    node = {"node": spec["nodeName"]} if spec.get("nodeName") else {}
    yield "kube_pod_info", own | node, 1
    for owner in metadata.get("ownerReferences") or ():
        yield "kube_pod_owner", own | _owner(owner["kind"], owner["name"], owner.get("controller")), 1
    if not metadata.get("ownerReferences"):
        yield "kube_pod_owner", own, 1
    yield "kube_pod_status_ready", own | {"condition": "true"}, ready
    yield (
        "kube_pod_status_ready",
        own | {"condition": "false"},
        {at: 1 - each for at, each in _phases(ready).items()},
    )
    for phase in ("Pending", "Running", "Succeeded", "Failed"):
        yield "kube_pod_status_phase", own | {"phase": phase}, int(phase == status.get("phase", "Running"))
    for qos in ("BestEffort", "Burstable", "Guaranteed"):
        yield "kube_pod_status_qos_class", own | {"qos_class": qos}, int(qos == status["qosClass"])
    if overhead := (spec.get("overhead") or {}).get("cpu"):
        yield "kube_pod_overhead_cpu_cores", own, parse_cores(overhead)
    for each in _inits(pod):
        policy = {"restart_policy": each["restartPolicy"]} if "restartPolicy" in each else {}
        yield "kube_pod_init_container_info", own | {"container": each["name"]} | policy, 1
    for kind, containers in (("container", spec["containers"]), ("init_container", _inits(pod))):
        for each in containers:
            for side in ("requests", "limits"):
                for resource, amount in _amounts(each, side).items():
                    unit = {"resource": resource, "unit": "core" if resource == "cpu" else "byte"}
                    yield (
                        f"kube_pod_{kind}_resource_{side}",
                        own | node | {"container": each["name"]} | unit,
                        amount,
                    )


def replica_set_of(pod):
    """The labels of its `kube_replicaset_owner`, if it has one."""
    metadata = pod["metadata"]
    for owner in (each for each in metadata.get("ownerReferences") or () if each["kind"] == "ReplicaSet"):
        own = {"namespace": metadata["namespace"], "replicaset": owner["name"]}
        label = next((each for each in _PARENTS if each in metadata.get("labels", {})), None)
        yield own | (_owner(_PARENTS[label], owner["name"].rpartition("-")[0], True) if label else {})


def _owner(kind, name, is_controller):
    return {"owner_kind": kind, "owner_name": name, "owner_is_controller": str(bool(is_controller)).lower()}


def _inits(pod):
    return pod["spec"].get("initContainers") or ()


def _amounts(container, side):
    stated = (container.get("resources") or {}).get(side) or {}
    found = {"cpu": parse_cores(stated["cpu"])} if "cpu" in stated else {}
    if memory := stated.get("memory"):
        found["memory"] = int(memory[:-2]) * 1024 ** ("KMG".index(memory[-2]) + 1)
    return found


def _phases(value):
    return value if isinstance(value, dict) else {0: value}
