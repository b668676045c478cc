"""Figures as people read them."""

from exporter.units import format_cores

UNKNOWN = "-"


def percent(ratio: float | None) -> str:
    if ratio is None:
        return UNKNOWN
    return f"{ratio:.1%}" if 0.0005 <= ratio < 0.0995 else f"{ratio:.0%}"


def cores(amount: float | None) -> str:
    """For reading. `format_cores` is the exact spelling, for manifests."""
    if amount is None:
        return UNKNOWN
    return format_cores(amount) if amount < 0.9995 else f"{amount:.2f}".rstrip("0").rstrip(".")


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h".replace(".0 ", " ")


def recommendation(state: str | None, limit_cores: float | None) -> str:
    """In the few characters of a table's cell."""
    if state == "remove":
        return "remove"
    return UNKNOWN if limit_cores is None else cores(limit_cores) + "+" * (state == "at_least")
