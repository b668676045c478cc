"""`top`."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from exporter.analysis.model.curve import Target
from exporter.cli import access, options
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.errors import UserError
from exporter.logs import log

if TYPE_CHECKING:
    from exporter.api.containers import Listing
    from exporter.httpclient import Credentials
    from exporter.sources.agent import AgentSource
    from exporter.sources.node import FollowedNode, NodeSource

REFRESH_SECONDS = 2
SAMPLE_SECONDS = 10

COLUMNS = (
    "STALL is the share of time stalled by a CPU limit. WAIT is the share of time spent waiting for a free "
    "CPU. THROT is the share of periods that were throttled. USE, REQ and LIMIT are the CPU usage, request "
    "and limit. NEEDS is the recommended limit, where + means at least."
)

sort = option(
    "--sort",
    type=click.Choice(["stall", "delay", "throttled", "usage", "name"]),
    default="stall",
    help="Sort by the share of time lost, the delay ratio, the share of throttled periods, usage or name.",
)


@click.command(epilog=COLUMNS)
@option("--namespace", "-n", metavar="NAME", help="Include only this namespace.")
@sort
@options.as_json
@options.url
@access.credentials("the agent")
@options.target()
@node_options
def top(
    node: NodeOptions,
    namespace: str | None,
    sort: str,
    as_json: bool,
    url: str | None,
    credentials: "Credentials",
    target: Target | None,
) -> None:
    """List the node's containers, worst first.

    In a terminal, the list refreshes until you press Ctrl-C. Otherwise it is printed once.
    """
    from exporter.api.listing import in_order
    from exporter.render.terminal import console, top

    screen = console.output()
    live = screen.is_terminal and not (as_json or screen.is_dumb_terminal)
    source = _agent(url, credentials, in_its_pod=node.in_cluster) or _this_node(node, target, live=live)

    def fetch() -> "Listing":
        document = source.listing(target)
        entries = (entry for entry in document.containers if namespace in (None, entry.namespace))
        return replace(document, containers=in_order(entries, sort))

    document = fetch()
    if as_json:
        options.print_json(document)
    elif live:
        _keep_showing(document, fetch)
    else:
        if alerts := top.warnings(document):
            log.warning("%s", " ".join(alerts))
        console.print_lines(screen, top.lines(document.containers, screen.width, shorten=False))


def _agent(url: str | None, credentials: "Credentials", *, in_its_pod: bool) -> "AgentSource | None":
    """The agent in this pod has watched for longer than we could, and asking it takes little memory."""
    if not (url or in_its_pod):
        return None
    from exporter.sources.agent import AgentSource

    if url:
        return AgentSource(url, credentials)
    with contextlib.suppress(UserError, ValueError):
        host, port = options.address(os.environ.get("THROTTLESCOPE_LISTEN", f":{options.DEFAULT_PORT}"))
        host = "127.0.0.1" if host in ("", "0.0.0.0") else "::1" if host == "::" else host
        agent = AgentSource(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", credentials)
        agent.listing(None)
        return agent
    return None


def _this_node(node: NodeOptions, target: Target | None, *, live: bool) -> "NodeSource | FollowedNode":
    from exporter.render.terminal import console
    from exporter.sources.node import FollowedNode, NodeSource

    reader = open_reader(node, target, watch=live)
    return (
        FollowedNode(reader, REFRESH_SECONDS)
        if live
        else NodeSource(reader, SAMPLE_SECONDS, console.sampling)
    )


def _keep_showing(document: "Listing", fetch: Callable[[], "Listing"]) -> None:
    from rich.live import Live

    from exporter.render.terminal import console, top

    screen, problems = console.output(), list[str]()
    with (
        contextlib.suppress(KeyboardInterrupt),
        Live(console=screen, screen=True, auto_refresh=False) as live,
    ):
        while True:
            alerts = top.warnings(document) + problems
            live.update(
                top.screen(top.title(document), alerts, document.containers, *screen.size), refresh=True
            )
            time.sleep(REFRESH_SECONDS)
            try:
                document, problems = fetch(), []
            except UserError as error:
                problems = [f"This data is old. {error}"]
