"""`serve`, `demo` and `metrics`."""

import re
import socket
from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from exporter import __version__
from exporter.cli import options
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.logs import log

if TYPE_CHECKING:
    from exporter.agent.runtime import Agent


def _pod_labels(text: str) -> tuple[str, ...]:
    from exporter.metrics.catalog import label_name

    labels, exported = options.names(text), dict[str, str]()
    for label in labels:
        if not re.fullmatch(r"([a-z0-9.-]+/)?[A-Za-z0-9][\w.-]*", label, re.ASCII):
            raise ValueError(f"{label!r} is not a label's name, such as team or app.kubernetes.io/name")
        if (other := exported.setdefault(label_name(label), label)) != label:
            raise ValueError(f"{other} and {label} would both become {label_name(label)}; keep one")
    return labels


def _metric_names(text: str) -> tuple[str, ...]:
    import difflib

    from exporter.metrics.catalog import METRICS, PREFIX

    known = [metric.name for metric in METRICS]
    names = tuple(name.removeprefix(PREFIX) for name in options.names(text))
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise ValueError(f"there is no metric {name!r}; the nearest is {nearest}")
    return names


pod_labels = option(
    "--pod-labels", type=_pod_labels, default="", metavar="NAME,…", help="Pod labels to export on pod_info."
)
omit_metrics = option(
    "--omit-metrics", type=_metric_names, default="", metavar="NAME,…", help="Metrics to leave out."
)


@click.command()
@options.listen(f":{options.DEFAULT_PORT}")
@option("--interval", type=options.number(0.01, 3600), default=5, metavar="SECONDS", help="Between readings.")
@option(
    "--sampler-budget",
    type=options.cores,
    default="15m",
    metavar="CPU",
    help="What sampling and its analysis may use. 0 turns sampling off.",
)
@options.target_delay
@pod_labels
@omit_metrics
@node_options
def serve(
    node: NodeOptions,
    listen: tuple[str, int],
    interval: float,
    sampler_budget: float,
    target_delay: float,
    pod_labels: tuple[str, ...],
    omit_metrics: tuple[str, ...],
) -> None:
    """Run the agent: metrics, a page and JSON."""
    from exporter.agent.runtime import Agent
    from exporter.web import server

    server.exit_on_signals()
    listener = server.bind(*listen)
    agent = Agent(
        open_reader(node, target_delay, pod_labels=pod_labels, watch=True), interval, sampler_budget
    )
    run(agent, listener, omit_metrics)


@click.command()
@options.listen(f"127.0.0.1:{options.DEFAULT_PORT}")
@options.target_delay
def demo(listen: tuple[str, int], target_delay: float) -> None:
    """Run the agent on a recording of a real node."""
    from exporter.demo.player import replaying_agent
    from exporter.web import server

    server.exit_on_signals()
    listener = server.bind(*listen)
    url = server.url_of(listener)
    log.info("This is a REPLAY of a recorded node. Open %s or run `throttlescope top --url %s`", url, url)
    run(replaying_agent(target_delay), listener)


def run(agent: "Agent", listener: socket.socket, omitted: Collection[str] = ()) -> None:
    from exporter.metrics.exposition import Collector, Renderer
    from exporter.web import app, people, server

    routes = app.machine_routes(agent, Renderer(Collector(agent, omitted))) | people.routes(agent)
    http = server.create(app.App(routes), listener)
    agent.start()
    log.info("throttlescope %s serves node %s at %s", __version__, agent.reader.node, server.url_of(listener))
    http.run()


@click.command()
@pod_labels
@omit_metrics
@node_options
def metrics(node: NodeOptions, pod_labels: tuple[str, ...], omit_metrics: tuple[str, ...]) -> None:
    """Print one reading in Prometheus text format."""
    from prometheus_client import generate_latest

    from exporter.agent.runtime import Agent
    from exporter.metrics.exposition import Collector

    agent = Agent(open_reader(node, options.DEFAULT_TARGET_DELAY, pod_labels=pod_labels), 60, 0)
    agent.read()
    click.echo(generate_latest(Collector(agent, omit_metrics)), nl=False)
