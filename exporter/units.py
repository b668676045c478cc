"""CPU amounts, read and written as Kubernetes spells them."""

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


def parse_limits(text: str) -> tuple[float, ...]:
    """A list of limits to try, such as `200m,0.5`, in cores."""
    limits = tuple(parse_millicores(part.strip()) / 1000 for part in text.split(",") if part.strip())
    if len(limits) > 32 or not all(0 < limit <= 10_000 for limit in limits):
        raise ValueError(f"{text[:40]!r} is not up to 32 limits between 1m and 10000 cores")
    return limits


def format_cores(cores: float) -> str:
    """`250m`, `2` or `1500m`: always valid in a manifest."""
    millicores = round(cores * 1000)
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
