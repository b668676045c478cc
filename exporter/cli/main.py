"""The `throttlescope` command, and the one line that every failure ends in."""

import io
import sys

import click

from exporter import __version__, logs
from exporter.cli import explain, report, serve, top
from exporter.errors import UserError


@click.group(
    commands=[
        serve.serve,
        serve.metrics,
        top.top,
        explain.explain,
        explain.record,
        report.report,
        serve.demo,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Every option can also be set as THROTTLESCOPE_<OPTION>.",
)
@click.version_option(__version__, message="throttlescope %(version)s")
@click.pass_context
def throttlescope(context: click.Context) -> None:
    """How much time a container lost to CPU throttling, why, and which limit would stop it."""
    logs.configure(timestamps=context.invoked_subcommand in ("serve", "demo"))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every terminal speaks UTF-8
    try:
        sys.exit(throttlescope.main(prog_name="throttlescope", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "throttlescope"
        _fail(f"{error.format_message().rstrip('.')}. See `{command} --help`.", 2)
    except UserError as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    click.echo(f"throttlescope: {logs.printable(message)}", err=True)
    sys.exit(status)
