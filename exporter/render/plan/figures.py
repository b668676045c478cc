"""The plan's figures. One container's amounts are in millicores, and sums are in cores."""

from exporter import words
from exporter.units import millicores


def two_digits(amount: float) -> float:
    """No more is known of anything that was measured or predicted."""
    return float(f"{amount:.2g}")


def move(today: float | None, new: float | None) -> str:
    return millicores(today) if today == new else f"{millicores(today)} → {millicores(new)}"


def usage(cores: float | None) -> str:
    return millicores(two_digits(cores or 0))


def total(cores: float) -> str:
    """Without its unit."""
    return f"{cores:,.0f}" if cores >= 10 else f"{two_digits(cores):g}"


def total_cores(cores: float) -> str:
    return f"{total(cores)} core{'s' * (total(cores) != '1')}"


def money(amount: float) -> str:
    return f"{two_digits(amount):,.0f}" if amount >= 9.5 else f"{two_digits(amount):.2f}"


def time(seconds: float) -> str:
    return words.duration(seconds) if seconds < 36_000 else f"{two_digits(seconds / 3600):,.0f} h"
