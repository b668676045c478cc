"""The `throttlescope` command, and the one line that every failure ends in."""

import io
import os
import sys
import traceback
from pathlib import Path

import click

from exporter import __version__, logs
from exporter.cli import explain, options, recommend, record, report, serve, top
from exporter.errors import UserError


@click.group(
    commands=[
        serve.serve,
        serve.metrics,
        top.top,
        explain.explain,
        record.record,
        report.report,
        recommend.recommend,
        serve.demo,
    ],
    context_settings=options.GROUP_SETTINGS,
    epilog="Options can also be set as environment variables: for example, THROTTLESCOPE_TARGET_DELAY sets "
    "--target-delay.",
)
@click.version_option(__version__, message="throttlescope %(version)s")
@click.pass_context
def throttlescope(context: click.Context) -> None:
    """Show how much time a container lost to CPU throttling, why, and which limit would stop it."""
    logs.configure(timestamps=context.invoked_subcommand in ("serve", "demo"))


def main() -> None:
    run(throttlescope, "throttlescope")


def run(commands: click.Group, name: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every terminal speaks UTF-8
    try:
        status = commands.main(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
        sys.exit(status)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else name
        _fail(f"{error.format_message().rstrip('.')}. See `{command} --help`.", 2)
    except UserError as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)
    except OSError as error:
        where = f" {error.filename}" if error.filename else ""
        _fail(f"Cannot read or write{where}: {error.strerror or error}. Check the disk and the output.", 1)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        _fail(f"Internal error: {type(error).__name__} in {where}. Please report this, with the command.", 1)


def _fail(message: str, status: int) -> None:
    options.say(message)
    try:
        sys.stdout.flush()
    except OSError:  # Python would flush again as it exits, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
