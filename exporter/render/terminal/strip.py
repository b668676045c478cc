"""A few periods of samples as one line of characters."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from rich.text import Text

from exporter.analysis.samples.timeline import Span
from exporter.api.explain import Periods

_CELLS = 75
_GLYPHS = {"running": ("█", "green"), "stalled": ("░", "red"), "idle": ("·", "dim")}
_MEANINGS = {"idle": "idle or waiting for a CPU"}


def lines(strip: Periods) -> Iterator[Text]:
    step = strip.seconds / _CELLS
    ticks = {int(start / step) for start in strip.period_starts_seconds}
    legible = 0 < len(ticks) <= _CELLS / 2
    if legible:
        yield Text("".join("╷" if cell in ticks else " " for cell in range(_CELLS)).rstrip(), "dim")
    yield Text.assemble(*(_GLYPHS[state] for state in _cell_states(strip.spans, step)))
    legend = [Text.assemble(glyph, f" {_MEANINGS.get(state, state)}") for state, glyph in _GLYPHS.items()]
    yield Text("   ").join(legend + [Text.assemble(("╷", "dim"), " new period")] * legible)


def _cell_states(spans: list[Span], step: float) -> list[str]:
    states = []
    for cell in range(_CELLS):
        covered = defaultdict(float, idle=0.0)
        for span in spans:
            overlap = min(span.end_seconds, (cell + 1) * step) - max(span.start_seconds, cell * step)
            covered[span.state] += max(0, overlap)
        states.append(max(covered, key=covered.__getitem__))
    # A run far shorter than a cell still earns one, or a tight limit would look like a full stop.
    for run, following in pairwise(spans):
        if run.state == "running" and following.state == "stalled":
            first, last = (min(int(edge / step), _CELLS - 1) for edge in (run.start_seconds, run.end_seconds))
            if "running" not in states[first : last + 1]:
                states[first] = "running"
    return states
