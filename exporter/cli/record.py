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

output = option(
    "--output", "-o", metavar="FILE", help="Write the trace to this file instead of standard output."
)
seconds = options.seconds(60, "How many seconds to record, up to 1800.")


@click.command()
@click.argument("name", metavar="TARGET")
@seconds
@output
@node_options
def record(node: NodeOptions, name: str, seconds: float, output: str | None) -> None:
    """Record a trace of a container, for `explain --trace`.

    TARGET is NAMESPACE/POD/CONTAINER, or a cgroup's path. NAMESPACE/POD and NAMESPACE/WORKLOAD choose their
    most throttled container on the node. If you stop early with Ctrl-C, the trace keeps its samples so far.
    """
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
        raise UserError(
            f"Cannot write the trace: {error.strerror}", "Pass another file to --output"
        ) from None
