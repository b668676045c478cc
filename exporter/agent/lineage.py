"""What outlives a container's restart: its samples, and how its earlier runs ended."""

from exporter.agent.ledger import Ledger
from exporter.agent.pool import Pool
from exporter.agent.snapshot import Row
from exporter.analysis.counters.cause import diagnose
from exporter.analysis.counters.start_up import Restarts
from exporter.cgroup.parse import Quota

RESTART_MEMORY_SECONDS = 1800
# Lighter stalls are too common to be suspected of a restart.
_SUSPECT_STALL_RATIO = 0.1


class Lineage:
    """One container of one pod over all its runs, or any other cgroup."""

    __slots__ = ("_quotas", "_stalled_ends", "last_run", "ledger", "restarts", "starting", "steady")

    def __init__(self) -> None:
        # Kept apart, as a start-up must not set the steady limit.
        self.steady, self.starting = Pool(), Pool()
        self.ledger = Ledger()
        self.last_run: Row | None = None  # its last reading, if it ended while it was stalled
        self.restarts: Restarts | None = None
        self._quotas: list[Quota] = []
        self._stalled_ends: tuple[float, ...] = ()

    def run_under(self, quotas: list[Quota]) -> None:
        """Samples count only for the limits that they were taken under."""
        if quotas != self._quotas:
            self._quotas, self.last_run, self.steady, self.starting = quotas, None, Pool(), Pool()

    def end_run(self, row: Row) -> None:
        rates, self.last_run = row.rates, None
        if rates is None or rates.stall_ratio < _SUSPECT_STALL_RATIO:
            self.restarts = None
            return
        now = row.latest.at
        self._stalled_ends = (*(at for at in self._stalled_ends if now - at < RESTART_MEMORY_SECONDS), now)
        starting = row.start_up is not None and row.start_up.phase != "finished"
        self.restarts = Restarts(len(self._stalled_ends), now, rates.stall_ratio, starting)
        # A run can be killed sooner than a cause is named.
        cause = row.cause or diagnose(rates, row.quota and row.quota.cores, row.target.delay_ratio)
        found = row.forecast or self.steady.forecast or self.starting.forecast
        self.last_run = row._replace(cause=cause, forecast=found, restarts=self.restarts, running=False)

    def recent_restarts(self, now: float) -> Restarts | None:
        if self.restarts and now - self.restarts.at > RESTART_MEMORY_SECONDS:
            self.restarts = self.last_run = None
        return self.restarts
