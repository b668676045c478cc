"""The agents themselves: what they aim at, their nodes, and which were heard at the window's end."""

from collections import defaultdict
from collections.abc import Iterator

from exporter.analysis.model.curve import DEFAULT_DELAY_RATIO, Target
from exporter.history.counters import key_of, read_presence
from exporter.history.growth import Increase, read_growth, seen_seconds
from exporter.history.prometheus import Labels
from exporter.history.scope import Scope
from exporter.history.selection import NodeName, Selection, any_of
from exporter.kube.surroundings import Node
from exporter.words import some_of

PATIENCE_SECONDS = 900  # for which a silent agent's last scrape stands for the present
_LATE_SECONDS = 90  # some stores show a sample only after a delay
_MOST_TARGETS = 200  # that one query names
_BUSY = "node_busy_seconds_total"


def read_target(scope: Scope) -> Target:
    """What the agents aim at: today's target, or else the last in the window."""

    def latest(name: str) -> float | None:
        scraped = scope.series("agent_target_delay_ratio")
        earlier = f"max({scope.over('last_over_time', name)}) unless on () {scraped}"
        return next((value for _, value in scope.query(f"max({scope.series(name)}) or {earlier}")), None)

    return Target(
        latest("agent_target_delay_ratio") or DEFAULT_DELAY_RATIO, latest("agent_target_latency_seconds")
    )


def read_nodes_without_psi(scope: Scope) -> set[NodeName]:
    """Their agents cannot see a wait for a free CPU."""
    label, series = scope.selection.cluster_label, scope.series("node_info", 'psi="false"')
    return {(labels.get(label, ""), labels.get("node", "")) for labels, _ in scope.query(series)}


def read_nodes(scope: Scope) -> list[Node]:
    """Those that were there at the window's end."""
    node_of = scope.selection.node_of

    def latest(name: str) -> dict[NodeName, float]:
        series, by = scope.series(name), f"by ({scope.selection.cluster}, node)"
        either = f"max {by} ({series}) or max {by} (last_over_time({series}[{PATIENCE_SECONDS}s]))"
        return {node_of(labels): value for labels, value in scope.query(either)}

    lives = {key_of(each.labels): each for each in read_presence(scope, _BUSY)}
    growth = read_growth(scope, _BUSY, lives)
    busy: dict[NodeName, float] = defaultdict(float)
    seen: dict[NodeName, float] = defaultdict(float)
    for key, presence in lives.items():
        grown = growth.get(key, Increase(0))
        busy[node_of(presence.labels)] += grown.amount
        seen[node_of(presence.labels)] += seen_seconds(presence, grown)
    used = {name: busy[name] / seconds for name, seconds in seen.items() if seconds}

    allocatable, reserved = latest("node_allocatable_cores"), latest("node_reserved_cores")
    return [
        Node(name[1], allocatable.get(name), reserved.get(name), used.get(name), cluster=name[0])
        for name in sorted({*allocatable, *reserved, *latest(_BUSY)})
    ]


class Agents:
    """A failed scrape ends every series of a node, but none of its pods."""

    def __init__(self, scope: Scope) -> None:
        """The scope has met the scrape intervals."""
        chosen, self._node = scope.selection, scope.selection.node_of
        # An agent is heard through any of its pods, selected or not.
        every = chosen.with_every_pod()
        pods, node = every.series("pod_info"), every.series(_BUSY)
        by_node, interval = f"by ({chosen.cluster}, node)", scope.longest_scrape_seconds
        self._slack = 1.5 * interval
        now = scope.query(f"max {by_node} (timestamp({pods}) or timestamp({node}))")
        self._heard = {self._node(labels): at for labels, at in now}
        lately = scope.query(f"group {by_node} (present_over_time({pods}[{PATIENCE_SECONDS}s]))")
        late = scope.end - max(_LATE_SECONDS, 2.5 * interval)
        self.silent = sorted(
            name for labels, _ in lately if self._heard.get(name := self._node(labels), 0) < late
        )
        self._last_scrapes: dict[tuple[NodeName, str, str], float] = {}
        if self.silent:
            theirs = every.series("pod_info", any_of("node", (name for _, name in self.silent)))
            times = f"max_over_time(timestamp({theirs})[{PATIENCE_SECONDS}s:{max(1, int(interval))}s])"
            for labels, at in scope.query(f"max by ({chosen.cluster}, node, namespace, pod) ({times})"):
                self._last_scrapes[self._pod(labels)] = at
                self._heard[self._node(labels)] = max(at, self._heard.get(self._node(labels), 0))
        self._down = [name for name in self._failing(scope, every) if name not in self._heard]

    def has(self, labels: Labels, scraped_at: float | None) -> bool:
        """Whether the pod was in its agent's last scrape."""
        at = max(scraped_at or 0, self._last_scrapes.get(self._pod(labels), 0))
        return bool(at) and at >= self._heard.get(self._node(labels), at) - self._slack

    def warnings(self, nodes: set[NodeName]) -> Iterator[str]:
        """About those of the nodes."""
        if silent := [name for name in self.silent if name in nodes]:
            yield f"The last scrape of {_named(silent)} failed or is missing. These are the last values."
        if down := [name for name in self._down if name in nodes]:
            minutes = PATIENCE_SECONDS // 60
            yield (
                f"Scrapes of {_named(down)} have failed for over {minutes} minutes. "
                "The pods there are not measured."
            )

    def _failing(self, scope: Scope, every: Selection) -> list[NodeName]:
        """The nodes whose agent had pods in the window, and cannot be scraped now."""
        label = every.cluster
        down = scope.query("group by (job, instance) (up == 0)")
        if not down:
            return []
        # Naming them spares a scan of every pod's window.
        named = [any_of(key, (each.get(key, "") for each, _ in down)) for key in ("job", "instance")]
        pods = every.series("pod_info", *named if len(down) <= _MOST_TARGETS else ())
        ours = f"present_over_time({pods}[{round(scope.seconds)}s])"
        failing = scope.query(f"group by ({label}, node) ({ours} and on ({label}, job, instance) up == 0)")
        return sorted({self._node(labels) for labels, _ in failing})

    def _pod(self, labels: Labels) -> tuple[NodeName, str, str]:
        return self._node(labels), labels.get("namespace", ""), labels.get("pod", "")


def _named(nodes: list[NodeName]) -> str:
    names = some_of([name for _, name in nodes])
    return f"the agents on nodes {names}" if len(nodes) > 1 else f"the agent on node {names}"
