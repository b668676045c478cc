"""`report`."""

import click

from exporter.cli import history, options
from exporter.cli.options import option
from exporter.logs import log

THRESHOLD_PASSED = 3


@click.command()
@history.source("1h")
@option(
    "--format",
    "layout",
    type=click.Choice(["table", "markdown", "json"]),
    default="table",
    help="The output format.",
)
@options.as_json
@option(
    "--rows",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="Show at most this many rows in each table. 0 shows all. JSON always has all.",
)
@option(
    "--max-stall",
    type=options.number(0, 1),
    metavar="RATIO",
    help="Exit with status 3 if any container was stalled for more than this share of its time, such as "
    "0.05. Exit with status 1 if the data is too incomplete to tell.",
)
def report(
    source: history.HistoryOptions, layout: str, as_json: bool, rows: int, max_stall: float | None
) -> None:
    """Rank the cluster's workloads by lost time and unused CPU.

    If a request or a limit changed in the window, the report shows whether the change worked. With a
    kubeconfig, it also shows what each HPA does today and after the changes that `recommend` would plan,
    and what blocks those changes.
    """
    from exporter.answers.report import make_report, over_max_stall
    from exporter.render.report.sections import sections
    from exporter.render.sections import markdown
    from exporter.render.terminal import console
    from exporter.render.terminal.layout import lines

    result = make_report(source.open_reader(), max_stall)

    if as_json or layout == "json":
        options.print_json(result)
    elif layout == "markdown":
        click.echo(markdown(sections(result, rows)))
    else:
        screen = console.output()
        console.print_lines(screen, lines(sections(result, rows), screen.width))

    if over := over_max_stall(result):
        log.error("%s", over)
        raise click.exceptions.Exit(THRESHOLD_PASSED)
