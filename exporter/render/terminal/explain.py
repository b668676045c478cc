"""The output of `explain`."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from exporter import words
from exporter.api.explain import Explanation
from exporter.api.listing import is_losing
from exporter.logs import printable
from exporter.render import curve, listing
from exporter.render.terminal import strip, workload
from exporter.render.terminal.top import REPLAY
from exporter.render.terminal.writer import Writer

_BAR_CELLS = 12


def show(console: Console, document: Explanation) -> None:
    out = Writer(console)
    _verdict(out, document)
    workload.replicas(out, document)
    workload.timeline(out, document)
    _evidence(out, document)
    _fix(out, document)


def _verdict(out: Writer, document: Explanation) -> None:
    if document.replay:
        out.prose(REPLAY, "reverse", indent=0)
    out.console.print(Text(printable(document.target), "bold"), soft_wrap=True)
    colour = "red" if is_losing(document) else "yellow" if listing.state_of(document) else "green"
    out.prose(document.verdict, f"bold {colour}", indent=0)
    if document.latency:
        out.prose(document.latency, indent=0)
    for check in filter(
        lambda check: check.result == "unchecked" and check.topic != "admission", document.checks
    ):
        out.prose(check.text, "yellow", indent=0)


def _evidence(out: Writer, document: Explanation) -> None:
    if document.evidence:
        unnamed = document.status == "measuring"
        out.heading("Cause: ", "not known yet" if unnamed else document.cause)
        out.prose(" ".join(document.evidence))
    if document.strip:
        out.heading("Periods", f" ({words.duration(document.strip.seconds)} of samples)")
        for line in strip.lines(document.strip):
            out.verbatim(line)
    if document.predictions:
        out.heading(curve.title(document), f" ({curve.basis(document)})")
        for line in _curve(document):
            out.verbatim(line)
    for index, note in enumerate(document.notes):
        if index:
            out.console.line()
        else:
            out.heading("Also")
        out.prose(note.text)


def _curve(document: Explanation) -> Iterator[Text]:
    headings, rows = curve.table(document)
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    yield Text("  ".join(map(str.rjust, headings, widths)).lower(), "dim")
    largest = max(0.05, *(point.stall_ratio or 0 for point in document.predictions))
    for point, cells in zip(document.predictions, rows, strict=True):
        bar, mark = "░" * round((point.stall_ratio or 0) / largest * _BAR_CELLS), curve.mark(document, point)
        figures = "  ".join(map(str.rjust, cells, widths))
        line = Text.assemble(figures, "  ", (bar, "red"), " " * bool(bar), mark, style="bold" * bool(mark))
        line.rstrip()
        yield line


def _fix(out: Writer, document: Explanation) -> None:
    fix = document.fix
    out.heading("Fix")
    out.prose(fix.summary if fix else document.advice, "bold")
    workload.checks(out, document)
    if fix and fix.manifest:
        out.console.line()
        for source in fix.manifest.split("\n"):
            out.verbatim(Text(printable(source), "cyan"))
    for command in fix.commands if fix else ():
        out.console.line()
        out.verbatim(Text(f"# {printable(command.purpose)}", "dim"))
        out.verbatim(Text(printable(command.command), "cyan"))
