"""A yes or no for each interval, as bytes: they are searched far faster than a list."""

from collections.abc import Iterable, Iterator


def marks(count: int, marked: Iterable[tuple[int, int]]) -> bytes:
    row = bytearray(count)
    for start, end in marked:
        start, end = max(0, start), min(count, end)
        row[start:end] = b"\1" * (end - start)
    return bytes(row)


def ranges(row: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """The start and end of each run of ones."""
    row = row + b"\0"
    end = 0
    while (start := row.find(1, end)) >= 0:
        end = row.find(0, start)
        yield start, end
