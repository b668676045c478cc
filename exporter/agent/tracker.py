"""One cgroup followed over time: its cause, its start-up and where its samples go."""

from exporter.agent.lineage import Lineage
from exporter.agent.meter import Meter
from exporter.agent.pool import Pool, Sampled
from exporter.agent.snapshot import Identity, Row
from exporter.analysis.counters.cause import Diagnosis, FromSamples, fills
from exporter.analysis.counters.rates import Rates, Totals, between
from exporter.analysis.counters.start_up import Life, StartUpClock
from exporter.analysis.model.curve import Target
from exporter.analysis.model.forecast import Forecast
from exporter.cgroup.group import Cgroup
from exporter.cgroup.parse import Quota


class Tracker:
    def __init__(self, cgroup: Cgroup) -> None:
        self.cgroup = cgroup
        self.identity = Identity(cgroup.path)
        self.meter = Meter(cgroup)
        self.shared_with: Tracker | None = None  # the ancestor with the tightest quota that it shares
        self.quota: Quota | None = None
        self.cpus: int | None = None
        self.worth_sampling = False

        self.lineage = Lineage()
        self.row: Row | None = None
        self.sampled: Sampled | None = None
        self.diagnosis = Diagnosis(self.meter.totals)

        self._quotas: list[Quota] = []
        self._start_up = StartUpClock()
        self._baseline = True
        self._resized = False

    def place(self) -> None:
        """Finds the quotas that apply. To be called when the tree or a quota in it has changed."""
        quotas = self.meter.find_quotas()
        if quotas != self._quotas:
            self._quotas, self.quota = quotas, min(quotas, default=None)
            self.diagnosis, self._resized = Diagnosis(self.meter.totals), not self._baseline
        self.lineage.run_under(quotas)

    def succeed(self, lineage: Lineage) -> None:
        """Goes on from an earlier run of the same container, so that a restart loop keeps its cause."""
        self.lineage = lineage
        lineage.run_under(self._quotas)
        if lineage.last_run and not self.diagnosis.cause:
            self.diagnosis = Diagnosis(self.diagnosis.oldest, lineage.last_run.cause)

    @property
    def rates(self) -> Rates | None:
        return between(self.diagnosis.window_start, self.meter.totals)

    @property
    def starting(self) -> bool:
        return not self._start_up.is_over and self._start_up.start_up is not None

    @property
    def limit_owner(self) -> "Tracker":
        """The cgroup whose limit stalls it. One limit has one pool, and so one recommendation."""
        if self.shared_with is None:
            return self
        cause, rates = self.diagnosis.cause, self.rates
        shared = cause == "shared_limit" if cause else rates and rates.shared_part > 0.5
        return self.shared_with if shared else self

    @property
    def pool(self) -> Pool:
        """Where its samples go."""
        lineage = self.limit_owner.lineage
        return lineage.starting if self.starting else lineage.steady

    @property
    def trouble_usage_cores(self) -> float:
        """Its recent usage, undiluted by the quiet before the trouble began."""
        rates = between(self.diagnosis.trouble_start, self.meter.totals) or self.rates
        return rates.usage_cores if rates else 0.0

    def update(self, now: float, unix_time: float, inherited_cpus: int, target: Target) -> Row:
        """Takes in the reading that its cgroups have just made."""
        cgroup, meter, before = self.cgroup, self.meter, self.meter.totals
        self.cpus = cgroup.cpus or inherited_cpus
        if cgroup.growth and not self._baseline:
            meter.advance(now, cgroup.growth.usage_seconds, self.cpus)
            self._diagnose(now, target)
        elif cgroup.counters:  # the first reading, or the first after a reset
            inherited = self.diagnosis.cause if self._baseline else None
            meter.begin(now)
            self._baseline, before = False, meter.totals
            self.diagnosis = Diagnosis(self.meter.totals, inherited)
        if not self._start_up.is_over:
            self._follow_start_up(unix_time, before)
        earlier = self.diagnosis.window_start
        if self._resized:  # this interval was partly under the old limit, so it is shown only once
            self.diagnosis, self._resized = Diagnosis(self.meter.totals), False
        row = Row(
            self.identity,
            self.quota,
            self.shared_with.cgroup.quota if self.shared_with else None,
            cgroup.counters,
            meter.own_throttling() if meter.own else None,
            meter.clock.seconds,
            meter.calm_since,
            cgroup.pressure_seconds,
            meter.inner.bursts or cgroup.bursts,
            cgroup.threads,
            self.cpus,
            earlier,
            meter.totals,
            self.diagnosis.cause,
            self._forecast(),
            self.sampled,
            self.lineage.ledger.show(now),
            target,
            self._start_up.start_up,
            self.lineage.restarts and self.lineage.recent_restarts(now),
        )
        if cgroup.counters:
            self.row = row
        return row

    def _forecast(self) -> Forecast | None:
        if self.shared_with is None and self._start_up.is_over:
            return self.lineage.steady.forecast
        lineage, start_up = self.limit_owner.lineage, self._start_up.start_up
        if lineage.steady.forecast or not (start_up and self.starting):
            return lineage.steady.forecast
        # Samples of a start-up count only where it may be steady load, or where it is all that ever runs.
        looping = self.lineage.restarts and self.lineage.restarts.while_starting
        return lineage.starting.forecast if looping or start_up.phase == "likely" else None

    def _follow_start_up(self, unix_time: float, before: Totals) -> None:
        _, pod, container = self.identity
        clock, counters, totals = self._start_up, self.cgroup.counters, self.meter.totals
        if not (pod and container and container.started_at and counters):
            return
        if container.role not in ("app", "sidecar") or pod.workload_kind in ("Job", "CronJob"):
            clock.is_over = True  # it has no steady load to tell a start-up from
            return
        # The kernel's totals also cover the time before the agent first saw it.
        cpus = max(1.0, totals.throttled / totals.stalled) if totals.stalled else 1.0
        throttled = max(self.meter.inner.local_seconds or 0.0, counters.throttled_seconds, totals.throttled)
        age, latest = max(0.0, unix_time - container.started_at), between(before, totals)
        life = Life(age, counters.usage_seconds, throttled / cpus, cpus, container.ready)
        clock.update(life, latest and latest.usage_cores, self.quota and self.quota.cores)
        if clock.is_over and clock.filled_its_limit:
            lineage = self.limit_owner.lineage
            if latest and self.quota and fills(latest, self.quota.cores, 0.9):  # it was steady load after all
                lineage.steady = lineage.steady if lineage.steady.forecast else lineage.starting
            else:
                self.diagnosis = Diagnosis(before)
            lineage.starting = Pool()

    def _diagnose(self, now: float, target: Target) -> None:
        found, sampled = self.lineage.steady.forecast, None
        if found and not self.starting:
            if not self.lineage.steady.holds(now, self.trouble_usage_cores):
                self.lineage.steady = Pool()
            elif found.longest_stall_seconds and found.parallelism and not found.shared:
                sampled = FromSamples(found.parallelism, found.curve.saturated)
        self.diagnosis.update(self.meter.totals, self.quota and self.quota.cores, target.delay_ratio, sampled)
