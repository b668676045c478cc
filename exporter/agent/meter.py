"""Adds up one cgroup's usage and stall from its own counters and those of the quotas above it."""

from exporter.analysis.counters.rates import Totals
from exporter.analysis.counters.stall_clock import Level, StallClock, inherited_seconds
from exporter.cgroup.group import Cgroup
from exporter.cgroup.parse import Counters, Quota


class Meter:
    def __init__(self, cgroup: Cgroup) -> None:
        self.cgroup = cgroup
        self.inner = cgroup  # where its processes are
        self.own: list[Cgroup] = []  # its cgroups that have a quota
        self.above: list[Cgroup] = []  # its ancestors that have one
        self.shared: set[Cgroup] = set()  # those whose quota it has to share
        self.totals = Totals(0.0)
        self.clock = StallClock()
        self.calm_since = 0.0

        self._levels: list[Cgroup] = []
        self._local: float | None = None
        self._pressure: float | None = None
        self._exported: Counters | None = None

    def find_quotas(self) -> list[Quota]:
        """All that apply to it."""
        # crun runs a container in a child of its scope, and gives both a quota.
        child = self.cgroup.children.get("container") if self.cgroup.place.kind == "container" else None
        if (child or self.cgroup) is not self.inner:
            self.inner, self._local = child or self.cgroup, None
        self.own = [cgroup for cgroup in (self.cgroup, child) if cgroup and cgroup.quota]
        self.above = [cgroup for cgroup in self.cgroup.ancestors() if cgroup.quota]
        self._levels = self.own + self.above
        return [cgroup.quota for cgroup in self._levels if cgroup.quota]

    def begin(self, now: float) -> None:
        """At the first reading, and at the first after the counters were reset."""
        self._exported, self.calm_since = None, now
        self._local, self._pressure = self.inner.local_seconds, self.cgroup.pressure_seconds
        self.totals = self.totals._replace(at=now)

    def advance(self, now: float, usage: float, cpus: int) -> None:
        pressure_now, pressure = self.cgroup.pressure_seconds, 0.0
        if pressure_now is not None and self._pressure is not None and pressure_now > self._pressure:
            pressure = pressure_now - self._pressure
        local_now, local = self.inner.local_seconds, None
        if local_now is not None and self._local is not None:
            local = local_now - self._local if local_now > self._local else 0.0
        self._pressure, self._local = pressure_now, local_now

        # The levels' timers run apart, so periods are never added: the one throttled most stands for all.
        binding, periods, throttled_periods, was_throttled = None, 0, 0, bool(local)
        for cgroup in self._levels:
            if growth := cgroup.growth:
                if binding is None or growth.throttled_periods > throttled_periods:
                    binding, periods, throttled_periods = cgroup, growth.periods, growth.throttled_periods
                if growth.throttled_seconds:
                    was_throttled = True

        at, used, stalled, throttled, shared, waited, all_periods, all_throttled_periods = self.totals
        # Most cgroups skip this at most readings.
        if was_throttled or throttled_periods or not self.clock.pass_calmly(now - at):
            seconds = self._throttled_seconds(usage, pressure, local)
            level = _level(binding) if seconds or throttled_periods else None
            if stall := self.clock.advance(now - at, seconds, level, cpus):
                self.calm_since = now
            stalled, throttled = stalled + stall, throttled + seconds
            if binding in self.shared:
                shared += stall
            if seconds or binding in self.own:  # and not an idle container in a throttled pod
                all_throttled_periods += throttled_periods
        self.totals = Totals(
            now,
            used + usage,
            stalled,
            throttled,
            shared,
            waited + pressure,
            all_periods + periods,
            all_throttled_periods,
        )

    def _throttled_seconds(self, usage: float, pressure: float, local: float | None) -> float:
        own = sum(cgroup.growth.throttled_seconds for cgroup in self.own if cgroup.growth)
        if local is None:
            return own + self._inherited(usage, pressure)
        return max(local, own / (len(self.own) or 1))

    def _inherited(self, usage: float, pressure: float) -> float:
        seconds = 0.0
        for ancestor in self.above:
            if ancestor.growth and ancestor.growth.throttled_seconds and (level := _level(ancestor)):
                whole = max(usage, ancestor.growth.usage_seconds) or 1.0
                siblings = ancestor.children.values() if ancestor is self.cgroup.parent else ()
                busiest = max((s.growth.usage_seconds for s in siblings if s.growth), default=0.0) or whole
                seconds += inherited_seconds(level, usage / whole, usage / busiest, pressure)
        return seconds

    def own_throttling(self) -> Counters | None:
        if len(self.own) == 1 and self._exported is None:
            return self.own[0].counters
        readings = [cgroup.counters for cgroup in self.own if cgroup.counters]
        if not readings:
            return None
        most = max(readings, key=lambda counters: (counters.throttled_periods, counters.throttled_seconds))
        # When the other level takes the lead, none of the counters may step back.
        self._exported = Counters._make(map(max, most, self._exported or most))
        return self._exported


def _level(cgroup: Cgroup | None) -> Level | None:
    if not (cgroup and cgroup.growth and cgroup.quota):
        return None
    return Level(*cgroup.growth[1:], cgroup.quota.quota_usec / 1e6, cgroup.quota.period_usec / 1e6)
