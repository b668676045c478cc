"""The output of `explain`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from rich.console import Console
from rich.text import Text

from exporter.logs import printable
from exporter.terminal.table import REPLAY
from exporter.views import words
from exporter.views.explanation import no_fix_because
from exporter.views.listing import Document

_WIDTH = 80
_STRIP_CELLS = 75
_BAR_CELLS = 28
_EDGES = ("start_seconds", "end_seconds")
_GLYPHS = {"running": ("█", "green"), "stalled": ("░", "red"), "idle": ("·", "dim")}
_ASCII = str.maketrans("█░·╷", "#x.|")


def show(console: Console, document: Document) -> None:
    def prose(text: str | Text, indent: int = 2) -> None:
        line = Text(printable(text)) if isinstance(text, str) else text
        for wrapped in line.wrap(console, min(console.width, _WIDTH) - indent):
            wrapped.rstrip()
            console.print(Text(" " * indent) + wrapped, soft_wrap=True)

    def verbatim(line: Text) -> None:
        """Never wrapped, so that it can be copied."""
        if console.options.ascii_only:
            line.plain = line.plain.translate(_ASCII)
        console.print(Text("  ") + line, soft_wrap=True)

    def heading(title: str, detail: str = "") -> None:
        console.line()
        prose(Text.assemble((title, "bold"), detail), indent=0)

    if document["replay"]:
        prose(Text(REPLAY, "reverse"), indent=0)
    healthy = document["cause"] == "none"
    console.print(Text(printable(document["target"]), "bold"), soft_wrap=True)
    prose(Text(printable(document["verdict"]), "bold green" if healthy else "bold red"), indent=0)

    heading("Cause: ", printable(document["cause"]))
    prose(" ".join(document["evidence"]))
    if document["strip"]:
        heading("Periods", f" ({words.duration(document['strip']['seconds'])} of samples)")
        for line in _strip(document["strip"]):
            verbatim(line)
    if document["predictions"]:
        at_best = " (at best: it may want more than was seen)" * (document["recommendation"] == "at_least")
        heading("At other limits", " of the pod" * (document["cause"] == "shared_limit") + at_best)
        for line in _curve(document):
            verbatim(line)
    for note in document["notes"]:
        if note is document["notes"][0]:
            heading("Also")
        prose(note["text"])
        if note is not document["notes"][-1]:
            console.line()

    fix = document["fix"]
    heading("Fix")
    prose(Text(printable(fix["summary"] if fix else no_fix_because(document)), "bold"))
    if fix and fix["manifest"]:
        console.line()
        for source in fix["manifest"].split("\n"):
            verbatim(Text(printable(source), "cyan"))
    for command in fix["commands"] if fix else ():
        console.line()
        verbatim(Text(f"# {printable(command['purpose'])}", "dim"))
        verbatim(Text(printable(command["command"]), "cyan"))


def _strip(strip: Document) -> Iterator[Text]:
    step = strip["seconds"] / _STRIP_CELLS
    ticks = {int(start / step) for start in strip["period_starts_seconds"]}
    legible = 0 < len(ticks) <= _STRIP_CELLS / 2
    if legible:
        yield Text("".join("╷" if cell in ticks else " " for cell in range(_STRIP_CELLS)).rstrip(), "dim")
    yield Text.assemble(*(_GLYPHS[state] for state in _cell_states(strip["spans"], step)))
    legend = [Text.assemble(glyph, f" {state}") for state, glyph in _GLYPHS.items()]
    yield Text("   ").join(legend + [Text.assemble(("╷", "dim"), " new period")] * legible)


def _cell_states(spans: list[Document], step: float) -> list[str]:
    states = []
    for cell in range(_STRIP_CELLS):
        covered = defaultdict(float, idle=0.0)
        for span in spans:
            overlap = min(span["end_seconds"], (cell + 1) * step) - max(span["start_seconds"], cell * step)
            covered[span["state"]] += max(0, overlap)
        states.append(max(covered, key=covered.__getitem__))
    # A run far shorter than a cell still earns one, or a tight limit would look like a full stop.
    for run, following in pairwise(spans):
        if run["state"] == "running" and following["state"] == "stalled":
            first, last = (min(int(run[edge] / step), _STRIP_CELLS - 1) for edge in _EDGES)
            if "running" not in states[first : last + 1]:
                states[first] = "running"
    return states


def _curve(document: Document) -> Iterator[Text]:
    yield Text(f"{'limit':>6} {'stalled':>8} {'delay':>6}", "dim")
    largest = max(0.05, *(prediction["stall_ratio"] for prediction in document["predictions"]))
    for prediction in document["predictions"]:
        limit, stall = prediction["limit_cores"], prediction["stall_ratio"]
        marks = [
            mark
            for key, mark in (("quota_cores", "today"), ("recommended_limit_cores", "recommended"))
            if document[key] == limit
        ]
        delay = words.percent(prediction["delay_ratio"])
        figures = f"{words.cores(limit):>6} {words.percent(stall):>8} {delay:>6}  "
        bar = "░" * round(stall / largest * _BAR_CELLS)
        line = Text.assemble(
            figures, (bar, "red"), " " * bool(bar), " and ".join(marks), style="bold" * bool(marks)
        )
        line.rstrip()
        yield line
