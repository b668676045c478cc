"""`serve`, `demo` and `metrics`."""

import gc
import os
import re
import signal
import socket
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from exporter import __version__
from exporter.analysis.model.curve import Target
from exporter.cli import options
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.logs import log
from exporter.units import parse_cores

if TYPE_CHECKING:
    from exporter.agent.runtime import Agent
    from exporter.web.app import Route
    from exporter.web.security.guard import Guard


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
    "--pod-labels",
    type=_pod_labels,
    default="",
    metavar="NAME,…",
    help="Export these pod labels on throttlescope_pod_info. For example, team becomes label_team.",
)
omit_metrics = option(
    "--omit-metrics",
    type=_metric_names,
    default="",
    metavar="NAME,…",
    help="Do not export these metrics, such as container_threads,container_cpus.",
)


@click.command()
@options.listen(f":{options.DEFAULT_PORT}")
@option(
    "--web-config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Read TLS settings and passwords from this file, in the format of Prometheus's exporter-toolkit.",
)
@option(
    "--interval",
    type=options.number(0.01, 3600),
    default=5,
    metavar="SECONDS",
    help="How often the agent reads the counters of the cgroups.",
)
@option(
    "--sampler-budget",
    type=parse_cores,
    default="15m",
    metavar="CPU",
    help="The CPU that the agent may use to sample containers and analyse the samples. 0 turns off sampling, "
    "and with it the recommended limits.",
)
@option(
    "--sample-unthrottled",
    is_flag=True,
    help="If budget is left, also sample containers that are not throttled, so that their limits can fall.",
)
@options.target()
@pod_labels
@omit_metrics
@node_options
def serve(
    node: NodeOptions,
    listen: tuple[str, int],
    web_config: Path | None,
    interval: float,
    sampler_budget: float,
    sample_unthrottled: bool,
    target: Target | None,
    pod_labels: tuple[str, ...],
    omit_metrics: tuple[str, ...],
) -> None:
    """Run the agent, which serves metrics, a web page and a JSON API."""
    _exit_on_signals()
    from exporter.agent.runtime import Agent
    from exporter.web.security.guard import Guard
    from exporter.web.server import bind

    guard, listener = Guard(web_config), bind(*listen)
    agent = Agent(
        open_reader(node, target, pod_labels=pod_labels, watch=True),
        interval,
        sampler_budget,
        sample_unthrottled=sample_unthrottled,
    )
    _run(agent, listener, guard, omit_metrics)


@click.command()
@options.listen(f"127.0.0.1:{options.DEFAULT_PORT}")
@options.target()
def demo(listen: tuple[str, int], target: Target | None) -> None:
    """Try throttlescope without a cluster.

    This runs the agent on a recording of a real node, and serves a plan for a made-up cluster at /plan.
    """
    _exit_on_signals()
    from exporter.demo.plan import route
    from exporter.demo.player import replaying_agent
    from exporter.web.security.guard import Guard
    from exporter.web.server import bind, url_of

    listener = bind(*listen)
    url = url_of(listener)
    log.info("This is a REPLAY of a recorded node. Open %s or run `throttlescope top --url %s`", url, url)
    log.info("A plan for a MADE-UP cluster is at %s/plan", url.rstrip("/"))
    target = target or Target()
    _run(replaying_agent(target), listener, Guard(None), more_routes={"/plan": route(target)})


def _exit_on_signals() -> None:
    """As PID 1 a process ignores SIGTERM without a handler. The agent has nothing to save or finish."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))


def _run(
    agent: "Agent",
    listener: socket.socket,
    guard: "Guard",
    omitted: Collection[str] = (),
    more_routes: "dict[str, Route] | None" = None,
) -> None:
    import asyncio

    from exporter.metrics.exposition import Exposition
    from exporter.web import monitoring, routes, sampling
    from exporter.web.app import App
    from exporter.web.server import Server, url_of

    scrapes = monitoring.Scrapes(agent, Exposition(agent, omitted))
    pages = routes.routes(agent) | sampling.routes(agent) | (more_routes or {})
    app = App(monitoring.probes(agent), {"/metrics": scrapes}, pages)
    guard.on_error = lambda: agent.reader.errors.count("web_config")
    # Each reading replaces thousands of tuples. At the default of 700 that alone starts the cycle collector.
    gc.set_threshold(20_000)
    agent.start()
    url = url_of(listener, tls=bool(guard.config.tls))
    log.info("throttlescope %s serves node %s at %s", __version__, agent.reader.node, url)
    asyncio.run(Server(app, guard).serve(listener))


@click.command()
@pod_labels
@omit_metrics
@node_options
def metrics(node: NodeOptions, pod_labels: tuple[str, ...], omit_metrics: tuple[str, ...]) -> None:
    """Print this node's metrics once, in the Prometheus text format."""
    from exporter.agent.runtime import Agent
    from exporter.metrics.exposition import Exposition

    agent = Agent(open_reader(node, None, pod_labels=pod_labels), 60, 0)
    agent.read()
    click.echo(b"".join(Exposition(agent, omit_metrics).render()), nl=False)
