"""A titled table with sentences under it, which the terminal and Markdown can both lay out."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from exporter.logs import printable

# Whatever could start markup, a mention or a link. An underscore inside a word starts nothing.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~@#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


class Section(NamedTuple):
    title: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    sentences: Sequence[str] = ()
    wordy: Collection[str] = ()  # the headings of columns that hold words, which are aligned to the left

    def cut(self, most_rows: int) -> "Section":
        """0 cuts nothing."""
        hidden = len(self.rows) - most_rows
        if not most_rows or hidden <= 0:
            return self
        return self._replace(
            rows=self.rows[:most_rows],
            sentences=[f"And {hidden:,} more. Pass --rows 0 to see all.", *self.sentences],
        )


def markdown(sections: Iterable[Section]) -> str:
    """In GitHub's dialect."""
    blocks: list[str] = []
    for index, section in enumerate(sections):
        blocks += f"{'##' if index else '#'} {escape(section.title)}", *markdown_body(section)
    return "\n\n".join(blocks)


def markdown_body(section: Section) -> Iterator[str]:
    if section.rows:
        yield markdown_table(list(map(escape, section.headings)), (map(escape, row) for row in section.rows))
    yield from map(escape, section.sentences)


def markdown_table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def escape(plain: str) -> str:
    """So that it shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", printable(plain))
