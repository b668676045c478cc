"""Columns, sentences and sections that fit a width."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from rich.text import Text

from exporter.logs import printable
from exporter.render.sections import Section

WIDEST = 100


def columns(
    rows: Sequence[Sequence[str]],
    styles: Sequence[str],
    width: int,
    *,
    left: Collection[int] = (),
    shorten: bool = False,
    gap: int = 1,
) -> Iterator[Text]:
    return chain.from_iterable(laid_out(rows, styles, width, left=left, shorten=shorten, gap=gap))


def laid_out(
    rows: Sequence[Sequence[str]],
    styles: Sequence[str],
    width: int,
    *,
    left: Collection[int] = (),
    shorten: bool = False,
    gap: int = 1,
) -> Iterator[list[Text]]:
    """The lines of each row. A row starts with a name. One that does not fit loses its middle if `shorten`,
    and else gets a line of its own. Other cells are aligned to the right, but for those in `left`."""
    rows = [[printable(cell) for cell in row] for row in rows]
    longest_name, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    room = max(len(rows[0][0]), min(longest_name, width - sum(widths) - gap * len(widths)))
    for (name, *cells), style in zip(rows, styles, strict=True):
        above = []
        if len(name) > room and shorten:
            name = name[: room // 2] + "…" + name[room // 2 + 1 - room :]
        elif len(name) > room:
            above = [Text(name[at : at + width], style) for at in range(0, len(name), width)]
            name = ""
        padded = (
            cell.ljust(size) if index in left else cell.rjust(size)
            for index, (cell, size) in enumerate(zip(cells, widths, strict=True), start=1)
        )
        yield [*above, Text((" " * gap).join([name.ljust(room), *padded]).rstrip(), style)]


def lines(sections: Iterable[Section], width: int) -> Iterator[Text]:
    for index, section in enumerate(sections):
        if index:
            yield Text()
        yield Text(section.title, "bold")
        yield from body(section, width)


def body(section: Section, width: int) -> Iterator[Text]:
    if section.rows:
        rows = [[heading.upper() for heading in section.headings], *section.rows]
        left = [column for column, heading in enumerate(section.headings) if heading in section.wordy]
        yield from columns(rows, ["dim"] + [""] * len(section.rows), width, left=left, gap=2)
    yield from wrapped(section.sentences, width, break_words=True)


def wrapped(
    sentences: Iterable[str], width: int, style: str = "", indent: str = "", *, break_words: bool = False
) -> Iterator[Text]:
    wrapper = textwrap.TextWrapper(
        min(width, WIDEST), indent, "  ", break_on_hyphens=False, break_long_words=break_words
    )
    for sentence in sentences:
        yield from (Text(line, style) for line in wrapper.wrap(printable(sentence)))
