"""Where the terminal's output goes: results to standard output, progress to standard error."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from exporter.logs import log, printable

_WIDTH = 80
_ASCII = str.maketrans("█░·╷–", "#x.|-")


def output(*, stderr: bool = False) -> Console:
    # Under NO_COLOR, Rich would still send bold and dim.
    plain = bool(os.environ.get("NO_COLOR"))
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, color_system=None if plain else "auto"
    )


def print_lines(console: Console, lines: Iterable[Text]) -> None:
    """They are laid out already."""
    for line in lines:
        console.print(line, soft_wrap=True)


@contextmanager
def sampling(what: str, seconds: float) -> Iterator[Callable[[], None]]:
    """Yields what to call once a second."""
    console = output(stderr=True)
    if not console.is_terminal:
        log.info("Sampling %s for %g s", what, seconds)
        yield lambda: None
        return
    columns = (
        TextColumn("Sampling {task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:.0f}/{task.total:.0f} s"),
    )
    # No thread of its own: one would compete with the samples for the interpreter.
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(what)[-44:], total=seconds)
        yield lambda: bar.update(task, advance=1, refresh=True)


@contextmanager
def counting(what: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields what to call with each number done. Only a terminal shows it."""
    console = output(stderr=True)
    columns = TextColumn(what), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.advance(task, done)


class Writer:
    """Headings, wrapped prose and lines to copy."""

    def __init__(self, console: Console) -> None:
        self.console = console

    def prose(self, text: str, style: str = "", indent: int = 2) -> None:
        self._wrapped(Text(printable(text), style), indent)

    def heading(self, title: str, detail: str = "") -> None:
        self.console.line()
        self._wrapped(Text.assemble((title, "bold"), printable(detail)), indent=0)

    def verbatim(self, line: Text) -> None:
        """Never wrapped, so that it can be copied."""
        if self.console.options.ascii_only:
            line.plain = line.plain.translate(_ASCII)
        self.console.print(Text("  ") + line, soft_wrap=True)

    def _wrapped(self, line: Text, indent: int) -> None:
        for part in line.wrap(self.console, min(self.console.width, _WIDTH) - indent):
            part.rstrip()
            self.console.print(Text(" " * indent) + part, soft_wrap=True)
