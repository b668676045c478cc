"""One limit's evidence counters, which change only in ways that Prometheus can follow."""

import threading
from dataclasses import dataclass, replace

from exporter.analysis.model.curve import Curve
from exporter.analysis.model.sums import EvidenceSums, hinges_for, still_suit

# increase() misses a series' first value, and its last if no scrape sees it. So a series stands still for
# the longest usual scrape interval: after it appears, and before it goes.
STILL_SECONDS = 65


@dataclass(slots=True)
class _Page:
    """The counters on one choice of hinges."""

    hinges: tuple[float, ...]
    added: list[Curve]  # and not shown yet
    is_blank: bool = True  # none of its series has moved, so they can go at once


class Ledger:
    """Written by the sampler and shown by the reader. It outlives restarts and resizes."""

    __slots__ = ("_changed_at", "_lock", "_opened", "_opened_at", "_pages", "_shown")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pages: list[_Page] = []  # the one on show, and at most one that waits to replace it
        self._opened: _Page | None = None
        self._shown: EvidenceSums | None = None
        self._opened_at = self._changed_at = 0.0

    def add(self, latest: Curve, pooled: Curve) -> None:
        """`latest` is of samples that were not added before. `pooled` tells which hinges suit the load."""
        with self._lock:
            pages = self._pages
            if not pages or not still_suit(pages[-1].hinges, pooled):
                # The first few seconds seldom show the largest bursts, so the first choice often gives way.
                carried = pages.pop().added if pages and pages[-1].is_blank else []
                pages.append(_Page(hinges_for(pooled), carried))
            pages[-1].added.append(latest)

    def show(self, now: float) -> EvidenceSums | None:
        if not self._pages:
            return None
        with self._lock:
            page = self._pages[0]
            if self._shown is None or page is not self._opened:
                self._open(page, now)
            elif now - self._opened_at < STILL_SECONDS:
                pass
            elif page.added:
                sums = (EvidenceSums.of_curve(each, page.hinges) for each in page.added)
                self._shown, self._changed_at = sum(sums, self._shown), now
                page.added, page.is_blank = [], False
            elif len(self._pages) > 1 and now - self._changed_at >= STILL_SECONDS:
                del self._pages[0]
                self._open(self._pages[0], now)
            return self._shown

    def _open(self, page: _Page, now: float) -> None:
        before, self._opened = self._shown or EvidenceSums(), page
        self._opened_at = self._changed_at = now
        self._shown = replace(
            before,
            demand_seconds={cores: before.demand_seconds.get(cores, 0.0) for cores in page.hinges},
            latency_weights={cores: before.latency_weights.get(cores, 0.0) for cores in page.hinges},
        )
