"""Figures as people read them."""

from collections.abc import Sequence
from datetime import datetime

from exporter.units import format_cores

UNKNOWN = "-"


def percent(ratio: float | None) -> str:
    if ratio is None:
        return UNKNOWN
    return f"{ratio:.1%}" if 0.0005 <= ratio < 0.0995 else f"{ratio:.0%}"


def cores(amount: float | None, absent: str = UNKNOWN) -> str:
    """As in a manifest, so that one amount has one spelling. Large ones are rounded, for reading."""
    if amount is None:
        return absent
    return format_cores(amount) if amount < 10 else f"{amount:.2f}".rstrip("0").rstrip(".")


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h".replace(".0 ", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return f"{', '.join(first)} and {last}" if first else last


def span(seconds: float) -> str:
    """A duration that may be days."""
    days = seconds / 86_400
    return f"{round(days, 1):g} days" if days >= 2 else duration(seconds)


def clock(unix_time: float) -> str:
    """In the local zone, which it names."""
    return f"{datetime.fromtimestamp(unix_time).astimezone():%Y-%m-%d %H:%M %Z}"


def time_of_day(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%H:%M}"


def recommendation(state: str | None, limit_cores: float | None) -> str:
    """In the few characters of a table's cell."""
    if state == "remove":
        return "remove"
    return UNKNOWN if limit_cores is None else cores(limit_cores) + "+" * (state == "at_least")


def about(seconds: float) -> str:
    """An inferred time, with no more digits than the model supports."""
    return "under 1 ms" if seconds < 0.001 else f"about {duration(_roughly(seconds))}"


def rough_duration(seconds: float | None) -> str:
    """The same in a table's cell."""
    return UNKNOWN if seconds is None else duration(_roughly(seconds))


def _roughly(seconds: float) -> float:
    text = f"{seconds:.1e}"
    return float(text if text[0] in "12" else f"{seconds:.0e}")


def goal(delay_ratio: float, latency_seconds: float | None) -> str:
    """What a recommended limit stays under."""
    if latency_seconds is None:
        return f"a delay ratio of {100 * delay_ratio:g}%"
    return f"{duration(latency_seconds)} of added latency at p99"
