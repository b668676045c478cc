"""CPU amounts as Kubernetes spells them, latencies and ratios."""

import functools
import math
import re
from decimal import Decimal

_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})|(?P<binary>[KMGTPE])i|(?P<decimal>[numkMGTPE]))?",
    re.ASCII,
)
_DECIMAL_EXPONENTS = dict(zip("numkMGTPE", (-9, -6, -3, 3, 6, 9, 12, 15, 18), strict=True))


@functools.lru_cache(maxsize=512)
def parse_millicores(text: str) -> int:
    """A Kubernetes quantity in whole millicores, rounded up as Kubernetes does."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not a CPU amount such as 500m or 0.5")
    exponent = int(match["exponent"] or _DECIMAL_EXPONENTS.get(match["decimal"], 0))
    multiple = 1024 ** ("KMGTPE".index(match["binary"]) + 1) if match["binary"] else 1
    return math.ceil(Decimal(match["number"]).scaleb(exponent + 3) * multiple)


def parse_cores(text: str) -> float:
    cores = parse_millicores(str(text).strip()) / 1000
    if not 0 <= cores <= 10_000:
        raise ValueError(f"{text!r} is not from 0 to 10000 cores; a thousandth of a core is written 1m")
    return cores


def parse_number(text: str, low: float, high: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise ValueError(f"{text!r} is not a number from {low:g} to {high:g}")
    return value


def parse_delay_ratio(text: str) -> float:
    return parse_number(text, 0.001, 0.99)


def parse_limits(text: str) -> tuple[float | None, ...]:
    """A list of limits to try, such as `200m,0.5,none`, in cores. None is no limit."""
    parts = filter(None, map(str.strip, text.split(",")))
    limits = tuple(None if part.lower() == "none" else parse_millicores(part) / 1000 for part in parts)
    if len(limits) > 32 or not all(limit is None or 0 < limit <= 10_000 for limit in limits):
        raise ValueError(f"{text[:40]!r} is not up to 32 limits between 1m and 10000 cores")
    return limits


def parse_seconds(text: str) -> float:
    """A latency such as `50ms` or `1.5s`. It needs its unit, as a bare 50 could mean either."""
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,20})?|\.[0-9]{1,20}) ?(ms|s)", text.strip().lower())
    seconds = round(float(match[1]) / (1000 if match[2] == "ms" else 1), 6) if match else 0
    if not 0.001 <= seconds <= 600:
        raise ValueError(f"{text[:40]!r} is not a latency from 1ms to 600s, such as 50ms or 1.5s")
    return seconds


def format_cores(cores: float) -> str:
    """`250m`, `2` or `1500m`: always valid in a manifest."""
    millicores = round(cores * 1000)
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


def millicores(cores: float | None) -> str:
    """For amounts that stand side by side, where `2` beside `600m` would be misread."""
    return "none" if cores is None else f"{round(cores * 1000)}m"
