"""The options for TLS and for logging in to a server."""

import functools
import re
from typing import Any

import click
from click.core import ParameterSource

from exporter.cli.options import Callback, Decorator, option

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):\s*([ -~]*)", re.ASCII)
_OPTIONS = {
    "ca-file": ("FILE", "Verify the certificate of {server} with the CA certificates in this PEM file."),
    "tls-server-name": ("NAME", "Expect this name, instead of the host, in the certificate of {server}."),
    "client-cert": ("FILE", "Send this PEM client certificate to {server}."),
    "client-key": ("FILE", "The client certificate's private key, if it is in a separate file."),
    "username": ("NAME", "Log in to {server} as this user, with basic authentication."),
    "password-file": ("FILE", "Read the password for {prefix}username from this file."),
    "token-file": ("FILE", "Send the bearer token in this file to {server}."),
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


def credentials(server: str) -> Decorator:
    """The command gets them as one `credentials`. The help names the `server` of --prometheus or --url."""
    header = option(
        "--header",
        "headers",
        type=_Header(),
        multiple=True,
        metavar="'NAME: VALUE'",
        help=f"Send this HTTP header to {server}, such as 'X-Scope-OrgID: team'. It can be repeated.",
    )
    return lambda command: header(_bundle(command, "", server))


def agent_credentials(command: Callback) -> Callback:
    """--agent-ca-file and so on, for a command that finds the agents by itself, as `agent_credentials`."""
    return _bundle(command, "agent-", "the agents")


def _bundle(command: Callback, prefix: str, server: str) -> Callback:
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
        text = help.format(server=server, prefix=f"--{prefix}")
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
