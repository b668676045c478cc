"""`top`."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from exporter.cli import options, remote
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.errors import UserError
from exporter.logs import log

if TYPE_CHECKING:
    from exporter.agent.reader import Reader

Fetch = Callable[[], dict[str, Any]]

REFRESH_SECONDS = 2
SAMPLE_SECONDS = 10
LIVE_SAMPLER_BUDGET = 0.05  # more than the agent's, as someone is waiting
ROUTE = "/api/v1/containers"


@click.command()
@option("--namespace", "-n", metavar="NAME", help="Only this namespace.")
@option("--sort", type=click.Choice(["stall", "delay", "throttled", "usage", "name"]), default="stall")
@options.as_json
@remote.url
@options.target_delay
@node_options
def top(
    node: NodeOptions, namespace: str | None, sort: str, as_json: bool, url: str | None, target_delay: float
) -> None:
    """List the node's containers, worst first.

    STALL is the share of time lost, THROT the share of periods throttled, LIMIT what the kernel
    enforces, and NEEDS the recommended limit (+ means at least).
    """
    from exporter.terminal import console, table
    from exporter.views.listing import ORDERS

    screen = console.output()
    live = screen.is_terminal and not (as_json or screen.is_dumb_terminal)
    url = url or (_agent_in_this_pod() if node.in_cluster else None)
    if url:
        source = _from_agent(url)
    else:
        source = (_follow if live else _measure_once)(open_reader(node, target_delay, watch=live))

    def fetch() -> dict[str, Any]:
        document = source()
        entries = (entry for entry in document["containers"] if namespace in (None, entry["namespace"]))
        return {**document, "containers": sorted(entries, key=ORDERS[sort])}

    with remote.expecting_an_agent(url):
        document = fetch()
        if as_json:
            options.print_json(document)
        elif live:
            _keep_showing(document, fetch)
        else:
            if alerts := [*[table.REPLAY] * document["replay"], *document["warnings"]]:
                log.warning("%s", " ".join(alerts))
            for line in table.lines(document, screen.width, shorten=False):
                screen.print(line, soft_wrap=True)


def _agent_in_this_pod() -> str | None:
    """It has watched for longer than we could, and asking it takes little of the pod's memory."""
    with contextlib.suppress(UserError, ValueError):
        host, port = options.address(os.environ.get("THROTTLESCOPE_LISTEN", f":{options.DEFAULT_PORT}"))
        host = "127.0.0.1" if host in ("", "0.0.0.0") else "::1" if host == "::" else host
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        remote.fetch(url, ROUTE)
        return url
    return None


def _from_agent(url: str) -> Fetch:
    return lambda: remote.fetch(url, ROUTE)


def _follow(reader: "Reader") -> Fetch:
    from exporter.agent.runtime import Agent
    from exporter.views.listing import listing

    agent = Agent(reader, REFRESH_SECONDS, LIVE_SAMPLER_BUDGET)
    first = agent.read()
    reader.host.sleep(0.5)
    agent.start()
    return lambda: listing(agent.snapshot or first)


def _measure_once(reader: "Reader") -> Fetch:
    """A short look at all, then a longer one at those that are held back."""
    from exporter.agent import examine
    from exporter.agent.sampler import MOST_AT_ONCE
    from exporter.terminal import console
    from exporter.views.listing import listing

    reader.read()
    reader.host.sleep(REFRESH_SECONDS)
    snapshot, samples = reader.read(), dict[str, Any]()
    held = sorted(
        (row for row in snapshot.ranked_rows() if row.stalled_seconds), key=lambda r: -r.stalled_seconds
    )
    if held:
        with console.sampling("those that are throttled", SAMPLE_SECONDS) as tick:
            snapshot, samples = examine.sample(reader, held[:MOST_AT_ONCE], SAMPLE_SECONDS, tick)
    return lambda: listing(examine.all_judged(snapshot, samples))


def _keep_showing(document: dict[str, Any], fetch: Fetch) -> None:
    from rich.live import Live

    from exporter.terminal import console, table

    screen, problem = console.output(), None
    with (
        contextlib.suppress(KeyboardInterrupt),
        Live(console=screen, screen=True, auto_refresh=False) as live,
    ):
        while True:
            live.update(table.screen(document, screen.width, screen.height, problem), refresh=True)
            time.sleep(REFRESH_SECONDS)
            try:
                document, problem = fetch(), None
            except UserError as error:
                problem = f"These figures are old. {error}"
