"""The output of `explain`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from rich.console import Console
from rich.text import Text

from exporter import words
from exporter.analysis.samples.timeline import Span
from exporter.api.explain import Explanation, Periods
from exporter.api.listing import is_losing
from exporter.logs import printable
from exporter.render import curve, listing
from exporter.render.terminal import workload
from exporter.render.terminal.console import Writer
from exporter.render.terminal.top import REPLAY

_BAR_CELLS = 12
_STRIP_CELLS = 75
_GLYPHS = {"running": ("█", "green"), "stalled": ("░", "red"), "idle": ("·", "dim")}
_MEANINGS = {"idle": "idle or waiting for a CPU"}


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
    for check in document.checks:
        if check.result == "unchecked" and check.topic != "admission":
            out.prose(check.text, "yellow", indent=0)


def _evidence(out: Writer, document: Explanation) -> None:
    if document.evidence:
        unnamed = "not known" if document.stall_ratio is None else "not known yet"
        out.heading("Cause: ", unnamed if document.status == "measuring" else document.cause)
        out.prose(" ".join(document.evidence))
    if document.strip:
        out.heading("Periods", f" ({words.duration(document.strip.seconds)} of samples)")
        for line in _strip(document.strip):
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


def _strip(strip: Periods) -> Iterator[Text]:
    """A few periods of samples as one line of characters."""
    step = strip.seconds / _STRIP_CELLS
    ticks = {int(start / step) for start in strip.period_starts_seconds}
    legible = 0 < len(ticks) <= _STRIP_CELLS / 2
    if legible:
        yield Text("".join("╷" if cell in ticks else " " for cell in range(_STRIP_CELLS)).rstrip(), "dim")
    yield Text.assemble(*(_GLYPHS[state] for state in _cell_states(strip.spans, step)))
    legend = [Text.assemble(glyph, f" {_MEANINGS.get(state, state)}") for state, glyph in _GLYPHS.items()]
    yield Text("   ").join(legend + [Text.assemble(("╷", "dim"), " new period")] * legible)


def _cell_states(spans: list[Span], step: float) -> list[str]:
    states = []
    for cell in range(_STRIP_CELLS):
        covered = defaultdict(float, idle=0.0)
        for span in spans:
            overlap = min(span.end_seconds, (cell + 1) * step) - max(span.start_seconds, cell * step)
            covered[span.state] += max(0, overlap)
        states.append(max(covered, key=covered.__getitem__))
    # A run far shorter than a cell still earns one, or a tight limit would look like a full stop.
    for run, following in pairwise(spans):
        if run.state == "running" and following.state == "stalled":
            first, last = (
                min(int(edge / step), _STRIP_CELLS - 1) for edge in (run.start_seconds, run.end_seconds)
            )
            if "running" not in states[first : last + 1]:
                states[first] = "running"
    return states
