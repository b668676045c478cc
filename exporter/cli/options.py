"""Options that several commands share, and the types of their values."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from exporter.analysis.model.curve import DEFAULT_DELAY_RATIO, Target
from exporter.api.document import write_json
from exporter.units import parse_delay_ratio, parse_number, parse_seconds

Command = TypeVar("Command", bound=Callable[..., Any])

DEFAULT_PORT = 9737


def option(name: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that can also be set as THROTTLESCOPE_<OPTION>, the same for every command."""
    variable = "THROTTLESCOPE_" + name.removeprefix("--").replace("-", "_").upper()
    settings["envvar"] = [variable, *settings.get("envvar", ())]
    return click.option(name, *names, show_default=True, **settings)


def number(low: float, high: float) -> Callable[[str], float]:
    return lambda text: parse_number(text, low, high)


def print_json(document: object) -> None:
    write_json(document, sys.stdout)


def names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9737, [::1]:9737 or :9737")
    return host.strip("[]"), int(port)


def listen(default: str) -> Callable[[Command], Command]:
    help = "Where to serve. Without a host: every address, IPv4 and IPv6."
    return option("--listen", type=address, default=default, metavar="HOST:PORT", help=help)


def target(
    default: float | None = DEFAULT_DELAY_RATIO,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """--target-delay and --target-latency, as one argument, `target`. It is None if neither was set."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @option(
            "--target-delay",
            type=parse_delay_ratio,
            default=default,
            metavar="RATIO",
            help="The delay ratio that a recommended limit must stay under."
            + "  [default: the agents' own]" * (default is None),
        )
        @option(
            "--target-latency",
            type=parse_seconds,
            metavar="TIME",
            help="In its place: the added p99 latency to stay under, such as 50ms.",
        )
        @functools.wraps(command)
        def bundled(target_delay: float | None, target_latency: float | None, **rest: Any) -> None:
            command(target=_target(target_delay, target_latency), **rest)

        return bundled

    return decorate


def _target(delay: float | None, latency: float | None) -> Target | None:
    """The command line goes before the environment, where the chart sets the agent's own target."""
    source = click.get_current_context().get_parameter_source
    delay_is_typed = source("target_delay") == ParameterSource.COMMANDLINE
    if delay_is_typed and source("target_latency") == ParameterSource.COMMANDLINE:
        raise click.UsageError("Pass only one of --target-delay and --target-latency.")
    if latency and not delay_is_typed:
        return Target(delay or DEFAULT_DELAY_RATIO, latency)
    return Target(delay) if delay and source("target_delay") != ParameterSource.DEFAULT else None


def seconds(default: float) -> Callable[[Command], Command]:
    return option(
        "--seconds", type=number(0.1, 1800), default=default, metavar="N", help="How long to sample."
    )


url = option("--url", metavar="URL", help="Show what the agent at this address knows.")
as_json = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
kubeconfig = option("--kubeconfig", metavar="FILE", help="Reach the API server with this kubeconfig.")
context = option("--context", metavar="NAME", help="The kubeconfig's context, in place of its current one.")
