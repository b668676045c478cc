"""Tells a container's start-up from its steady load."""

import math
from typing import Literal, NamedTuple

Phase = Literal["unready", "likely", "finished"]

# After this long a load counts as steady: for a container that is ready, and for one that never was.
LONGEST_READY_SECONDS, LONGEST_UNREADY_SECONDS = 300, 600
_LONGEST_PAUSE_SECONDS = 9  # a program that starts also waits, for its database say
_FULL = 0.9  # of the limit


class StartUp(NamedTuple):
    phase: Phase
    seconds: float
    stalled_seconds: float
    limit_cores: float | None
    cpus: float  # stalled at once

    @property
    def was_stalled(self) -> bool:
        return self.stalled_seconds >= 1

    def seconds_at(self, limit_cores: float | None) -> float:
        """The same work under another limit. Time that was not stalled stays as it is."""
        unlimited = 1 / max(self.cpus, 1.1 * (self.limit_cores or 0))  # seconds for each CPU second
        today, then = (
            max(0.0, 1 / (limit or math.inf) - unlimited) for limit in (self.limit_cores, limit_cores)
        )
        return self.seconds - self.stalled_seconds * (1 - then / today if today else 0)


class Restarts(NamedTuple):
    """Runs of one container that ended while it was stalled."""

    runs: int
    at: float  # the last one's end, by the clock of `Totals`
    stall_ratio: float  # before that end
    while_starting: bool


class Life(NamedTuple):
    """A running container's figures since its start."""

    seconds: float
    usage_seconds: float
    stalled_seconds: float
    cpus: float
    ready: bool


class StartUpClock:
    """A start-up lasts until the container is ready and has stopped filling its limit."""

    __slots__ = ("_busy_at", "_until_ready", "_was_ready", "is_over", "start_up")

    def __init__(self) -> None:
        self.start_up: StartUp | None = None
        self.is_over = False
        self._was_ready = False
        self._until_ready: StartUp | None = None
        self._busy_at: float | None = None

    @property
    def filled_its_limit(self) -> bool:
        return self._busy_at is not None

    def update(self, life: Life, latest_usage_cores: float | None, limit_cores: float | None) -> None:
        self._was_ready |= life.ready
        busy = self._is_busy(life, latest_usage_cores, limit_cores)
        if busy:
            self._busy_at = life.seconds
        so_far = StartUp(
            "likely", life.seconds, min(life.stalled_seconds, life.seconds), limit_cores, life.cpus
        )
        if not self._was_ready:
            self.start_up = self._until_ready = so_far._replace(phase="unready")
            if life.seconds > LONGEST_UNREADY_SECONDS:
                self._finish(None)
        elif busy and life.seconds > LONGEST_READY_SECONDS:
            self._finish(self._until_ready)  # what followed was steady load
        elif busy:
            self.start_up = so_far
        elif self._busy_at is None or life.seconds - self._busy_at > _LONGEST_PAUSE_SECONDS:
            if latest_usage_cores is not None:
                self._finish(self.start_up)
        elif self.start_up:
            self.start_up = self.start_up._replace(phase="likely")

    def _is_busy(self, life: Life, latest_usage_cores: float | None, limit_cores: float | None) -> bool:
        if limit_cores is None:
            return False
        # The start is known to a second, and the agent may not have seen it.
        from_the_start = self.start_up or life.usage_seconds > limit_cores * max(1.0, life.seconds) / 2
        return bool(from_the_start) and (
            latest_usage_cores is None or latest_usage_cores >= _FULL * limit_cores
        )

    def _finish(self, start_up: StartUp | None) -> None:
        self.is_over, self.start_up = True, None
        if start_up and start_up.was_stalled:
            self.start_up = start_up._replace(phase="finished")
