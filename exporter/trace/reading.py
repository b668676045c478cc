"""Reads a trace, also after a spreadsheet or PowerShell has saved it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from exporter.analysis.samples.intervals import periods_between
from exporter.analysis.samples.sample import Sample
from exporter.errors import UserError
from exporter.trace.columns import COUNTS, FORMAT_VERSION, QUOTAS, REQUIRED

MAX_SAMPLES = 400_000
MAX_BYTES = 64 * 2**20
_MAX_LINE_LENGTH = 64 * 2**10

_LARGEST = 2**64
# The kernel's bounds.
_PERIODS_USEC = range(1_000, 1_000_001)

_VERSION = re.compile(r"throttlescope trace (\d{1,9})\b")
_NOTE = re.compile(r"([a-z_]+): (.*)")
_NUMBER = re.compile(r"(-?\d{1,20})(?:[.,]0{1,2})?", re.ASCII)
_COLUMN = re.compile("|".join(name.replace("_", "[ _-]") for name in REQUIRED), re.IGNORECASE)
# #N/A, #REF! or ##### in any language, and then a row. A comment has a space or a digit after the #.
_SPREADSHEET_ERROR = re.compile(r'[ "]*#[^\s\d,;"][^\s,;]*[,;\t][ "]*(-?\d|#|max)', re.IGNORECASE)
_MOST_TITLE_LINES = 20
_SHORTEN = "Keep only a part of it"
_RECORD_AGAIN = "Fix the line, or record the trace again with `throttlescope record`"


class Trace(NamedTuple):
    samples: list[Sample]
    comments: dict[str, str]  # those of the form `# key: value` above the header


def read_trace(path: Path) -> Trace:
    samples: list[Sample] = []
    with _open(path) as lines:
        header_line, header, comments = _read_head(path, lines)
        table = _Table(path, header_line, header)
        for number, line in lines:
            if _comment(line) is not None and not _SPREADSHEET_ERROR.match(line):
                continue
            try:
                sample = table.parse(line)
                if samples:
                    _check_order(samples[-1], sample)
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}", _RECORD_AGAIN) from None
            if len(samples) == MAX_SAMPLES:
                raise UserError(f"{path} has more than {MAX_SAMPLES:,} samples, which is the limit", _SHORTEN)
            samples.append(sample)
    if len(samples) < 2:
        raise UserError(
            f"{path} has fewer than two samples under its header on line {header_line}",
            "Record for longer with `throttlescope record`",
        )
    return Trace(samples, comments)


@contextmanager
def _open(path: Path) -> Iterator[Iterator[tuple[int, str]]]:
    """The lines that are not empty, with their numbers."""

    def lines(file: TextIO) -> Iterator[tuple[int, str]]:
        size = 0
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), start=1):
            size += len(line)
            if size > MAX_BYTES:
                raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MiB, which is the limit", _SHORTEN)
            if len(line) == _MAX_LINE_LENGTH or "\0" in line:
                raise UserError(
                    f"{path}, line {number}: this is not a row of text", "Save the trace as UTF-8 CSV"
                )
            if line.strip(',;"\t\n '):
                yield number, line

    try:
        with path.open("rb") as file:
            yield lines(io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}", "Give the path of a trace") from None


def _comment(line: str) -> str | None:
    # A spreadsheet quotes a comment and pads it with separators.
    text = line.lstrip('"\t ')
    return text[1:].strip(',;"\t\n ') if text.startswith("#") else None


class _Table:
    """The header, and how to read a row under it."""

    def __init__(self, path: Path, line: int, header: str) -> None:
        self._delimiter = max(",;\t", key=header.count)
        names = [re.sub(r"[ -]", "_", name.strip().lower()) for name in self._split(header)]
        if missing := [name for name in REQUIRED if name not in names]:
            raise UserError(
                f"{path}, line {line}: the header lacks {', '.join(missing)}",
                f"A trace starts with {','.join(REQUIRED)}",
            )
        if repeated := [name for name in Sample._fields if names.count(name) > 1]:
            raise UserError(f"{path}, line {line}: the header has {repeated[0]} twice", "Remove one of them")
        self._columns = [(name, names.index(name) if name in names else None) for name in Sample._fields]
        self._width = max(index for index, name in enumerate(names) if name) + 1

    def _split(self, line: str) -> list[str]:
        return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))

    def parse(self, line: str) -> Sample:
        cells = self._split(line)
        if len(cells) < self._width:
            raise ValueError(f"the row is cut short, with {len(cells)} of {self._width} values")
        if any(cell.strip() for cell in cells[self._width :]):
            raise ValueError(f"the row has {len(cells)} values under a header of {self._width}")
        values: list[Any] = [
            None if index is None else _value(name, cells[index]) for name, index in self._columns
        ]
        sample = Sample(*values)
        if sample.period_usec not in _PERIODS_USEC:
            raise ValueError(f"period_usec is {sample.period_usec}, but a period lasts from 1000 to 1000000")
        return sample


def _read_head(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[int, str, dict[str, str]]:
    """The header's line number, the header and the comments. A title or `sep=;` above it is passed over."""
    comments, titles = dict[str, str](), list[tuple[int, str]]()
    for number, line in lines:
        if (comment := _comment(line)) is None:
            if len(_COLUMN.findall(line)) > 1:
                return number, line, comments
            titles.append((number, line))
            if len(titles) > _MOST_TITLE_LINES:
                break
        elif (version := _VERSION.match(comment)) and int(version[1]) > FORMAT_VERSION:
            cause = f"{path}, line {number}: format {version[1]} is newer than this release"
            raise UserError(cause, "Upgrade throttlescope")
        elif note := _NOTE.fullmatch(comment):
            comments[note[1]] = note[2]
    if titles:
        return *titles[0], comments  # the table then says which columns it lacks
    raise UserError(
        f"{path} is empty: line 1 should be a header", "Record a trace with `throttlescope record`"
    )


def _value(name: str, cell: str) -> int | None:
    if cell.isdecimal() and len(cell) < 20 and cell[0] != "0":
        return int(cell)
    text = cell.strip()
    if (name in QUOTAS and text.lower() in ("max", "-1")) or (not text and name not in REQUIRED):
        return None
    if not (number := _NUMBER.fullmatch(text)):
        rounded = " (a spreadsheet drops digits in this form)" if "E+" in text.upper() else ""
        raise ValueError(f"{name} is {text[:40]!r}, not a whole number{rounded}")
    value = int(number[1])
    smallest = -(2**31) if name in COUNTS else 1 if name in QUOTAS or name == "cpus" else 0
    if not smallest <= value < _LARGEST:
        raise ValueError(f"{name} cannot be {value}")
    return value


def _check_order(before: Sample, after: Sample) -> None:
    if after.time_usec < before.time_usec:
        raise ValueError(f"time_usec goes backwards, from {before.time_usec} to {after.time_usec}")
    for name in ("usage_usec", "throttled_usec"):
        if getattr(after, name) < getattr(before, name):
            raise ValueError(f"{name} goes backwards, from {getattr(before, name)} to {getattr(after, name)}")
    for name in ("nr_periods", "nr_throttled"):
        earlier, later = getattr(before, name), getattr(after, name)
        if later != earlier and not periods_between(earlier, later):
            raise ValueError(f"{name} goes backwards, from {earlier} to {later}")
