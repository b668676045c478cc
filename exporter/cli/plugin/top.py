"""`kubectl throttlescope top`."""

import click

from exporter.analysis.model.curve import Target
from exporter.cli import options
from exporter.cli.options import option
from exporter.cli.plugin import options as kubectl
from exporter.cli.plugin.options import AgentOptions, ClusterOptions, PodOptions, StoreOptions
from exporter.cli.top import COLUMNS, sort


@click.command(epilog=COLUMNS)
@kubectl.pods
@kubectl.cluster
@kubectl.json_output
@sort
@option(
    "--rows",
    type=click.IntRange(0),
    default=50,
    metavar="N",
    help="Show at most this many rows. 0 shows all. JSON always has all.",
)
@options.target(default=None)
@kubectl.store
@kubectl.agents
def top(
    pods: PodOptions,
    cluster: ClusterOptions,
    as_json: bool,
    sort: str,
    rows: int,
    target: Target | None,
    store: StoreOptions,
    agents: AgentOptions,
) -> None:
    """List the containers of a namespace or cluster, worst first.

    To list only some, name a pod or a workload such as deploy/web, or pass --selector.
    """
    from pydantic import TypeAdapter

    from exporter.api.containers import ClusterListing
    from exporter.api.listing import in_order
    from exporter.render.terminal import console, top
    from exporter.sources.cluster.access import wanted_pods

    pods.refuse_name_everywhere(cluster)
    api, namespace = cluster.connect()
    wanted = wanted_pods(api, namespace, pods.reference, pods.selector)
    with store.opened(api, namespace) as sources:
        source, overview, warnings = sources.ask(
            agents.source(api), lambda source: source.overview(wanted, target)
        )
    entries = (each for each in overview.entries if pods.container in (None, each.container))
    document = ClusterListing(
        source=source.name,
        timestamp_seconds=round(overview.at, 3),
        namespace=namespace,
        containers=in_order(entries, sort),
        unanswered=overview.unanswered,
        warnings=[*warnings, *overview.warnings],
    )
    if as_json:  # with a large cluster's containers, the json module would take longer than the agents
        click.echo(TypeAdapter(ClusterListing).dump_json(document, indent=2))
        return
    screen = console.output()
    console.print_lines(screen, top.lines(document.containers[: rows or None], screen.width, shorten=False))
    for text in top.remarks(document, rows):
        options.say(text)
