"""Whether the series that a plan needs are there, and if not, what is there in their place."""

from exporter.history.kubelet.series import OF_CONTAINERS, OWNER, REQUESTS, USAGE
from exporter.history.scope import Scope
from exporter.history.selection import matcher

# With their exporter, and the labels that they must have.
_NEEDED = {
    USAGE: ("cAdvisor", ("namespace", "pod", "container")),
    OWNER: ("kube-state-metrics", ("namespace", "pod")),
    REQUESTS: ("kube-state-metrics", ("namespace", "pod", "container", "resource")),
}
_SIMILAR = '{__name__=~".*(container.cpu|pod.cpu|pod_owner|resource_requests).*"}'
_MOST_SHOWN = 12


def has_usage_and_requests(scope: Scope) -> bool:
    """A namespace may well have no requests, but a whole cluster has some."""
    cluster = scope.selection.with_every_pod()
    wanted = (
        scope.series(USAGE, *OF_CONTAINERS, 'pod!=""'),
        cluster.series(REQUESTS, 'resource!=""', 'pod!=""'),
    )
    # Most stores have them now, which costs far less to ask.
    return all(
        scope.query(f"group({each})")
        or scope.query(f"group(present_over_time({each}[{round(scope.seconds)}s]))")
        for each in wanted
    )


def what_is_there(scope: Scope) -> tuple[str, str | None]:
    """In a few sentences, and with a remedy if something is wrong with the series themselves."""
    chosen = [matcher(*pair) for pair in scope.selection.of_cluster.items()]
    found = {name: _labels(scope, name, chosen) for name in _NEEDED}
    sentences, remedy = [], None
    for name, (exporter, needed) in _NEEDED.items():
        labels, state = found[name], "is there"
        if not labels:
            state, remedy = "is missing", remedy or f"Let Prometheus scrape {exporter} and keep {name}"
        elif "exported_namespace" in labels:
            state = "has its namespace in exported_namespace"
            remedy = f"Scrape {exporter} with honorLabels: true"
        elif lacking := [label for label in needed if label not in labels]:
            state = (
                f"lacks the labels {', '.join(lacking)}, and has {', '.join(sorted(labels)[:_MOST_SHOWN])}"
            )
            remedy = f"Relabel the series of {exporter} so that they have {', '.join(needed)}"
        sentences.append(f"{exporter}'s {name} {state}")
    if not all(found.values()):
        names = {labels["__name__"] for labels, _ in scope.query(f"group by (__name__) ({_SIMILAR})")}
        if others := sorted(name for name in names - _NEEDED.keys() if "_cfs_" not in name):
            sentences.append(f"Similar metrics are {', '.join(others[:_MOST_SHOWN])}")
    # If the choice matches nothing at all, it is more likely wrong than the series.
    return ". ".join(sentences), remedy if any(found.values()) or not chosen else None


def _labels(scope: Scope, name: str, matchers: list[str]) -> set[str]:
    """Of a few of its series. Those of a container have most."""

    def last(*more: str) -> str:
        return (
            f"last_over_time({name}{{{', '.join([*matchers, *more])}}}[{round(min(scope.seconds, 3600))}s])"
        )

    of_containers = last('container!=""', 'pod!=""')
    found = scope.query(f"topk(5, {of_containers}) or topk(20, {last()}) or bottomk(20, {last()})")
    return {label for labels, _ in found for label in labels} - {"__name__"}
