"""The options by which a command trusts a server, and is let in."""

import functools
import re
from typing import Any

import click
from click.core import ParameterSource

from exporter.cli.options import Callback, option

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):\s*([ -~]*)", re.ASCII)
_OPTIONS = {
    "ca-file": ("FILE", "Trust the certificates in this PEM file."),
    "tls-server-name": ("NAME", "Expect this name in the server's certificate."),
    "client-cert": ("FILE", "Present this PEM certificate."),
    "client-key": ("FILE", "Its key, unless that is in the same file."),
    "username": ("NAME", "Log in as this user."),
    "password-file": ("FILE", "Log in with the password in this file."),
    "token-file": ("FILE", "Send the bearer token in this file."),
}


class _Header(click.ParamType[tuple[str, str]]):
    name = "header"
    envvar_list_splitter = "\n"  # values hold spaces

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        if not (match := _HEADER.fullmatch(value.strip())):
            self.fail("write it as 'Name: value', in ASCII", param, ctx)  # not quoted: it may be a secret
        return match[1], match[2]


def credentials(command: Callback) -> Callback:
    """For the server of --prometheus or --url. The command gets them as one `credentials`."""
    header = option(
        "--header", "headers", type=_Header(), multiple=True, metavar="'NAME: VALUE'", help="Repeatable."
    )
    return header(_bundle(command, ""))


def agent_credentials(command: Callback) -> Callback:
    """--agent-ca-file and so on, for a command that finds the agents by itself, as `agent_credentials`."""
    return _bundle(command, "agent-")


def _bundle(command: Callback, prefix: str) -> Callback:
    stem = prefix.replace("-", "_")

    @functools.wraps(command)
    def bundled(**arguments: Any) -> None:
        from exporter.httpclient import Credentials

        fields = [name.replace("-", "_") for name in _OPTIONS] + ([] if prefix else ["headers"])
        given = {field: arguments.pop(stem + field) for field in fields}
        if not prefix and not arguments.get("prometheus"):
            given = _without_prometheus_secrets(given)
        command(**arguments, **{f"{stem}credentials": Credentials(**given, option_prefix=f"--{prefix}")})

    for name, (metavar, help) in reversed(_OPTIONS.items()):
        text = f"For the agents. {help}" if prefix else help
        option(f"--{prefix}{name}", metavar=metavar, help=text)(bundled)
    return bundled


def _without_prometheus_secrets(given: dict[str, Any]) -> dict[str, Any]:
    """A token or header in the environment is Prometheus's, and no agent may get it."""
    source = click.get_current_context().get_parameter_source
    return {
        field: value
        for field, value in given.items()
        if field not in ("token_file", "headers") or source(field) != ParameterSource.ENVIRONMENT
    }
