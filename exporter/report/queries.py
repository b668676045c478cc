"""Fills a `Fleet` from the agent's raw series, so that no recording rule is needed."""

import json
from collections.abc import Iterator

from exporter.errors import UserError
from exporter.report.fleet import Container, Fleet, Node, Pod, WorkloadName
from exporter.report.prometheus import Prometheus, Vector

RECENT_SECONDS = 300  # what stands for "now", as an autoscaler sees it
_STEPS = 150
_POD_LABELS = ("namespace", "workload", "workload_kind", "pod", "container")
_SAME_POD = "on (cluster, namespace, pod)"


def read_fleet(source: Prometheus, window: int, selector: dict[str, str], namespace: str | None) -> Fleet:
    reading = _Reading(source, window, selector, namespace)
    reading.counters()
    if not reading.fleet.workloads:
        among = " that match the --namespace and --selector" if selector or namespace else ""
        raise UserError(
            f"Prometheus at {source.url} has no throttlescope series of pods in the window{among}",
            "Check that it has scraped the agents twice, or pass a longer --window",
        )
    reading.settings()
    reading.advice()
    reading.nodes()
    reading.fleet.warnings += source.warnings
    return reading.fleet


def _seen_seconds(counter: str, span: int) -> str:
    return f"delta(timestamp({counter})[{span}s:{_step(span)}s])"


def _rate(counter: str, span: int) -> str:
    """Over the time for which the series was there. `rate` would dilute a young pod by the whole span."""
    steps = f"{counter}[{span}s:{_step(span)}s]"
    # `delta` extrapolates as it does for the timestamps, so that cancels. Only `increase` knows resets.
    growth = f"delta({steps}) and resets({steps}) == 0 or increase({steps})"
    return f"({growth}) / {_seen_seconds(counter, span)}"


def _step(span: int) -> int:
    return max(1, span // _STEPS)


class _Reading:
    def __init__(
        self, source: Prometheus, window: int, selector: dict[str, str], namespace: str | None
    ) -> None:
        self.fleet = Fleet(window, source.at)
        self._source = source
        self._window = window
        self._of_nodes = {label: value for label, value in selector.items() if label not in _POD_LABELS}
        self._of_pods = selector | ({"namespace": namespace} if namespace else {})

    def counters(self) -> None:
        window, recent = self._window, min(self._window, RECENT_SECONDS)
        for level in ("container", "pod"):
            stalled, used = (self._series(f"{level}_{name}_seconds_total") for name in ("stalled", "usage"))
            has_containers = self._over("present", "container_stalled_seconds_total")
            stands_in = f" unless {_SAME_POD} {has_containers}" if level == "pod" else ""
            for figure, expression in {
                "lost_seconds": f"increase({stalled}[{window}s])",
                "seen_seconds": _seen_seconds(stalled, window),
                "stall_ratio": _rate(stalled, window),
                "usage_cores": _rate(used, window),
                "recent_stall_ratio": _rate(stalled, recent),
                "recent_usage_cores": _rate(used, recent),
            }.items():
                for labels, value in self._query(f"({expression}){stands_in}"):
                    container = self._pod(labels).containers.setdefault(
                        labels.get("container", ""), Container()
                    )
                    setattr(container, figure, max(0.0, value))
        for pods in self.fleet.workloads.values():
            for container in (each for pod in pods.values() for each in pod.containers.values()):
                # The window's steps are too coarse for a container that has only just started.
                if (container.seen_seconds or 0) < recent and container.recent_usage_cores is not None:
                    container.stall_ratio = container.recent_stall_ratio
                    container.usage_cores = container.recent_usage_cores

    def settings(self) -> None:
        for labels, _ in self._query(self._series("pod_info"), "qos", "exported_namespace"):
            pod = self._pod(labels)
            pod.alive, pod.qos = True, labels.get("qos")
            if "exported_namespace" in labels:
                self.fleet.warnings = [
                    "Prometheus renames the labels to exported_*: scrape with honorLabels."
                ]
        for figure in (
            "ready",
            "reserved_cores",
            "overhead_cores",
            "autoscaler_request_cores",
            "quota_cores",
        ):
            for labels, value in self._query(self._latest(f"pod_{figure}")):
                setattr(self._pod(labels), figure, value)
        for figure in ("request_cores", "limit_cores", "quota_cores"):
            for container, _, value in self._containers(self._latest(f"container_{figure}")):
                setattr(container, figure, value)
        for container, labels, _ in self._containers(
            self._latest("container_info"), "role", "request_source"
        ):
            container.role = labels.get("role", container.role)
            container.request_source = labels.get("request_source", container.request_source)

    def advice(self) -> None:
        for container, labels, scrapes in self._containers(self._over("count", "container_cause"), "cause"):
            container.causes[labels.get("cause", "none")] = round(scrapes)
        for container, _, seconds in self._containers(self._over("last", "container_sampled_seconds_total")):
            container.sampled_seconds = seconds
        # Today's state, or else the one that stood longest.
        state = "container_recommendation_info"
        weighed = f"1e9 * {self._series(state)} or {self._over('count', state)}"
        for container, labels, _ in sorted(self._containers(weighed, "state"), key=lambda found: found[2]):
            container.state = labels.get("state")
        for container, _, cores in self._containers(self._over("last", "container_recommended_limit_cores")):
            container.recommended_limit_cores = cores
        for labels, cores in self._query(self._over("last", "pod_recommended_limit_cores")):
            self._pod(labels).recommended_limit_cores = cores
        curve = self._over("last", "container_predicted_stall_ratio", ', limit_factor=~"[0-9]+([.][0-9]+)?"')
        for container, labels, ratio in self._containers(curve, "limit_factor"):
            container.predicted_stall[float(labels["limit_factor"])] = ratio
        for _, ratio in self._source.query(f"max({self._series('agent_target_delay_ratio')})"):
            self.fleet.target_delay = ratio

    def nodes(self) -> None:
        busy = self._series("node_busy_seconds_total")
        for figure, expression in {
            "allocatable_cores": self._series("node_allocatable_cores"),
            "reserved_cores": self._series("node_reserved_cores"),
            "used_cores": f"({_rate(busy, self._window)} or {_rate(busy, RECENT_SECONDS)}) and {busy}",
        }.items():
            for labels, value in self._source.query(f"max by (cluster, node) ({expression})"):
                key = labels.get("cluster", ""), labels.get("node", "")
                setattr(self.fleet.nodes.setdefault(key, Node()), figure, value)

    def _series(self, name: str, more: str = "") -> str:
        chosen = self._of_pods if name.startswith(("container_", "pod_")) else self._of_nodes
        matchers = ", ".join(
            f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in chosen.items()
        )
        return f"throttlescope_{name}{{{(matchers + more).removeprefix(', ')}}}"

    def _over(self, function: str, name: str, more: str = "") -> str:
        return f"{function}_over_time({self._series(name, more)}[{self._window}s])"

    def _latest(self, name: str) -> str:
        """Today's, and for a pod that has ended its last."""
        alive = self._series("pod_info")
        return f"{self._series(name)} or {self._over('last', name)} unless {_SAME_POD} {alive}"

    def _query(self, expression: str, *labels: str) -> Vector:
        """`max`, so that two jobs or two Prometheus replicas that scrape one agent do not add up."""
        return self._source.query(f"max by ({', '.join(['cluster', *_POD_LABELS, *labels])}) ({expression})")

    def _pod(self, labels: dict[str, str]) -> Pod:
        name = WorkloadName(*(labels.get(label, "") for label in WorkloadName._fields))
        return self.fleet.workloads.setdefault(name, {}).setdefault(labels.get("pod", ""), Pod())

    def _containers(self, expression: str, *kept: str) -> Iterator[tuple[Container, dict[str, str], float]]:
        for labels, value in self._query(expression, *kept):
            yield (
                self._pod(labels).containers.setdefault(labels.get("container", ""), Container()),
                labels,
                value,
            )
