"""Logs that a broken node cannot flood, and the count of what went wrong."""

import logging
import time
from collections import Counter

log = logging.getLogger("throttlescope")

REPEAT_SECONDS = 300
EVERY_TIME = {"every_time": True}  # as `extra`, for what a person did and waits to hear about


def printable(text: str) -> str:
    """Names come from users: none of their characters may steer a terminal or forge a log line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class RepeatFilter(logging.Filter):
    """Lets each line of code log once in five minutes, whatever it fills in."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}
        self._held: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        site, now = (record.pathname, record.lineno), time.monotonic()
        is_repeat = now - self._logged_at.get(site, -REPEAT_SECONDS) < REPEAT_SECONDS
        if is_repeat and not hasattr(record, "every_time"):
            self._held[site] += 1
            return False
        self._logged_at[site] = now
        held = self._held.pop(site, 0)
        record.msg = printable(record.getMessage()) + (f" ({held} more like it)" if held else "")
        record.args = None
        return True


def configure(*, timestamps: bool) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RepeatFilter())
    layout = "%(asctime)s %(levelname)s %(message)s" if timestamps else "throttlescope: %(message)s"
    logging.basicConfig(format=layout, handlers=[handler], level=logging.ERROR, force=True)
    log.setLevel(logging.INFO)
