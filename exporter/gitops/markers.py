"""Lines that a comment marks as a workload's request, limit or HPA target, in any text file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from exporter.gitops.files import File, Folder
from exporter.gitops.splices import LeaveAlone, Splice, Spot
from exporter.kube.fields import FieldEdit, ObjectName, amount, is_same

_WORD = "throttlescope:"
_NAME = r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?"
_START = re.compile(rf"{_WORD}[ \t]*(?:request|limit|target)\b", re.IGNORECASE)
_WORKLOAD = f"{_NAME}/{_NAME}"
_MARKER = re.compile(
    rf"{_WORD}[ \t]*(?:(request|limit)[ \t]+({_WORKLOAD}/{_NAME})|(target)[ \t]+({_WORKLOAD}))"
    r"(?![\w/]|[.-]\w)",
    re.IGNORECASE,
)
_LINE = re.compile(r"[^\r\n]+")
_AMOUNT = re.compile(r"(?<![\w.$/-])(?<!\w\[)(?:[0-9]+m|[0-9]*\.[0-9]+|[0-9]+)(?![\w./-])")


@dataclass(frozen=True, eq=False)
class MarkedLine:
    file: File
    number: int
    start: int
    end: int  # where its first marker begins
    markers: tuple[str, ...]

    def __str__(self) -> str:
        return f"line {self.number} of {self.file.name}"

    @cached_property
    def amount(self) -> re.Match[str]:
        found = list(_AMOUNT.finditer(self.file.text, self.start, self.end))
        if len(found) != 1:
            raise LeaveAlone(f"{self} has {len(found)} amounts before its marker", "leave exactly one there")
        return found[0]

    def splice(self, edit: FieldEdit) -> Splice:
        text, stated = self.file.text, self.amount
        if edit.value is None:
            raise LeaveAlone(
                f"the plan removes the limit, which cannot be done by changing the amount on {self}",
                "remove it by hand",
            )
        is_bare = not (stated[0].endswith("m") or text[stated.start() - 1 : stated.start()] in ("'", '"'))
        # It may count millicores, or anything else.
        if stated[0].isdecimal() and not (edit.is_target or is_same(stated[0], edit.today)):
            raise LeaveAlone(
                f"{self} has {stated[0]} where the cluster has {edit.today or 'no value'}",
                "state it in cores, or with an m",
            )
        # In Jsonnet or HCL, 250m without quotes is no number.
        new = f"{Decimal(amount(edit.value) or 0) / 1000:f}" if is_bare else str(edit.value)
        return Splice(stated.start(), stated.end(), new)


def marker_for(workload: ObjectName, edit: FieldEdit) -> str | None:
    """Without the word before it. None for a field that no marker can name."""
    where = f"{workload.namespace}/{workload.name}"
    if edit.is_target:
        return f"target {where}"
    return f"{edit.side.removesuffix('s')} {where}/{edit.container}" if edit.side and edit.container else None


def the_one(lines: Sequence[MarkedLine]) -> MarkedLine:
    """Another cluster's files may have the same marker."""
    first, *others = lines
    if others:
        step = "keep one marker, or name this cluster's folder with --deployed-from"
        raise LeaveAlone(f"both {first} and {others[0]} have its marker", step)
    if first.file.read_only:
        raise LeaveAlone(
            f"{first} has its marker, but {first.file.read_only}", "move the marker to its source"
        )
    return first


def offer(marker: str) -> str:
    return f"put the comment `{_WORD} {marker}` after the value, on its line"


class Markers:
    def __init__(self, folder: Folder) -> None:
        self.mistakes: list[str] = []
        self.lines: dict[str, list[MarkedLine]] = defaultdict(list)  # by marker
        self._by_file = {file: list(self._read(file)) for file in folder.files_that_say(_WORD)}
        for line in (line for lines in self._by_file.values() for line in lines):
            for marker in line.markers:
                self.lines[marker].append(line)

    def check_free(self, file: File, spot: Spot) -> None:
        for line in self._by_file.get(file, ()) if not spot.rest else ():
            if line.start <= spot.node.start < line.end:
                raise LeaveAlone(
                    f"{line} has its value, but is marked as `{line.markers[0]}`", "correct that marker"
                )

    def _read(self, file: File) -> Iterator[MarkedLine]:
        number, counted_to = 1, 0
        for line in _LINE.finditer(file.text):
            if not (first := _START.search(line[0])):
                continue
            number += len(re.findall(r"\r\n|\r|\n", file.text[counted_to : line.start()]))
            counted_to = line.start()
            found = (" ".join(filter(None, each)).lower() for each in _MARKER.findall(line[0]))
            if markers := tuple(dict.fromkeys(found)):
                yield MarkedLine(file, number, line.start(), line.start() + first.start(), markers)
            else:
                self.mistakes.append(
                    f"Line {number} of {file.name} has an incomplete marker. A request or a limit needs "
                    "NAMESPACE/WORKLOAD/CONTAINER, and a target needs NAMESPACE/WORKLOAD."
                )
