"""Options that several commands share, and the types of their values."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from exporter.analysis.model.curve import DEFAULT_DELAY_RATIO, Target
from exporter.api.document import write_json
from exporter.logs import printable
from exporter.units import parse_delay_ratio, parse_number, parse_seconds

Command = TypeVar("Command", bound=Callable[..., Any])
Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

DEFAULT_PORT = 9737
GROUP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def option(name: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that can also be set as THROTTLESCOPE_<OPTION>, the same for every command."""
    variable = "THROTTLESCOPE_" + name.removeprefix("--").replace("-", "_").upper()
    settings["envvar"] = [variable, *settings.get("envvar", ())]
    return click.option(name, *names, show_default=settings.get("default") != "", **settings)


def bundle(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Adds the options. The command gets what `build` returns as `name`, in place of the values it took."""

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def bundled(**arguments: Any) -> None:
            taken = {key: arguments.pop(key) for key in inspect.signature(build).parameters}
            command(**arguments, **{name: build(**taken)})

        decorated: Callback = bundled
        for add in reversed(options):
            decorated = add(decorated)
        return decorated

    return decorate


def number(low: float, high: float) -> Callable[[str], float]:
    return lambda text: parse_number(text, low, high)


def print_json(document: object) -> None:
    write_json(document, sys.stdout)


def say(text: str) -> None:
    click.echo(f"throttlescope: {printable(text)}", err=True)


def names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9737, [::1]:9737 or :9737")
    return host.strip("[]"), int(port)


def listen(default: str) -> Decorator:
    help = "The address to listen on. Without a host, it listens on all IPv4 and IPv6 addresses."
    return option("--listen", type=address, default=default, metavar="HOST:PORT", help=help)


def target(default: float | None = DEFAULT_DELAY_RATIO) -> Decorator:
    """--target-delay and --target-latency, as one argument, `target`. It is None if neither was set."""
    help = (
        "Recommend limits that keep the delay ratio under this. The delay ratio is the time that a container "
        "is stalled, as a share of the time that it wants to run: 0.05 means 5%."
    )
    help += "  [default: the agents' target]" * (default is None)
    delay = option("--target-delay", type=parse_delay_ratio, default=default, metavar="RATIO", help=help)
    help = "Recommend limits that add less than this latency at p99, such as 50ms. Replaces --target-delay."
    latency = option("--target-latency", type=parse_seconds, metavar="TIME", help=help)
    return bundle("target", _target, delay, latency)


def _target(target_delay: float | None, target_latency: float | None) -> Target | None:
    """The command line goes before the environment, where the chart sets the agent's own target."""
    source = click.get_current_context().get_parameter_source
    delay_is_typed = source("target_delay") == ParameterSource.COMMANDLINE
    if delay_is_typed and source("target_latency") == ParameterSource.COMMANDLINE:
        raise click.UsageError("Pass only one of --target-delay and --target-latency.")
    if target_latency and not delay_is_typed:
        return Target(target_delay or DEFAULT_DELAY_RATIO, target_latency)
    is_set = source("target_delay") != ParameterSource.DEFAULT
    return Target(target_delay) if target_delay and is_set else None


def seconds(default: float, help: str) -> Decorator:
    return option("--seconds", type=number(0.1, 1800), default=default, metavar="N", help=help)


def kubeconfig(help: str) -> Decorator:
    return option("--kubeconfig", metavar="FILE", help=help)


url = option(
    "--url",
    metavar="URL",
    help="Ask the agent at this address, such as localhost:9737, instead of reading this node.",
)
as_json = option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
context = option(
    "--context", metavar="NAME", help="Use this context of --kubeconfig instead of its current context."
)
