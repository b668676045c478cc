"""`record`."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from exporter.cli import options
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.errors import UserError

output = option("--output", "-o", metavar="FILE", help="Where to write, in place of standard output.")


@click.command()
@click.argument("name", metavar="TARGET")
@options.seconds(default=60)
@output
@node_options
def record(node: NodeOptions, name: str, seconds: float, output: str | None) -> None:
    """Write a trace of a container, for `explain --trace`. Ctrl-C keeps the samples so far."""
    from exporter.render.terminal import console
    from exporter.sources.recording import Recorder

    recorder = Recorder(open_reader(node, None), name)  # first, so that a wrong name costs no earlier trace
    with trace_output(output) as out:
        recorder.record(out, seconds, console.sampling)


@contextlib.contextmanager
def trace_output(path: str | None) -> Iterator[TextIO]:
    # So that the last rows are written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with open(path, "w", encoding="utf-8") if path else contextlib.nullcontext(sys.stdout) as out:
            yield out
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write the trace: {error.strerror}", "Pass --output another file") from None
