"""Gives the containers that lose time their turns under the probe, within a CPU budget."""

from exporter.agent.findings import POOLED_TURNS, Sampled
from exporter.agent.probe import Probe, watch
from exporter.agent.reader import Reader
from exporter.agent.subject import Subject

TURN_SECONDS = 5
MOST_AT_ONCE = 8
REST_SECONDS = 30  # between the turns of a container that has a full pool of evidence
HEAD_START_SECONDS = 300  # of one that has no answer yet
FIRST_TURNS = 2  # taken in a row, as one gives no recommendation


class Sampler:
    def __init__(self, reader: Reader, budget_cores: float) -> None:
        self.cpu_seconds = 0.0
        self._reader = reader
        self._host = reader.host
        self._budget = budget_cores
        self._at_once = 2
        self._waiting_since: dict[Subject, float] = {}
        # A turn starts only when its likely cost has been saved up, so the budget is never borrowed.
        self._price = budget_cores * TURN_SECONDS
        self._saved = 0.0
        self._saved_at = self._host.now()

    def take_turn(self) -> bool:
        """Waits for the budget, then samples the neediest. False when nobody is in need."""
        began = self._host.thread_cpu_seconds()
        if chosen := self._choose():
            self._host.sleep((self._price - self._save()) / self._budget)
            chosen = self._choose()
        if not chosen:
            return False
        self._save()
        try:
            self._sample(chosen)
        finally:
            self._pay(self._host.thread_cpu_seconds() - began, len(chosen))
        return True

    def _save(self, most: float | None = None) -> float:
        now = self._host.now()
        self._saved = min(self._saved + (now - self._saved_at) * self._budget, most or self._price)
        self._saved_at = now
        return self._saved

    def _pay(self, cost: float, containers: int) -> None:
        self.cpu_seconds += cost
        self._saved -= cost
        self._save(most=cost)
        self._price = cost
        # Waking up is most of the cost, so a full turn half the time beats a thin one all the time.
        affordable = int(containers * self._budget * 2 * TURN_SECONDS / max(cost, 1e-6))
        self._at_once = max(1, min(MOST_AT_ONCE, affordable, self._at_once + 2))

    def _choose(self) -> list[Subject]:
        now, before = self._host.now(), self._waiting_since
        stall_ratios = {
            subject: ratio for subject in self._reader.subjects.values() if (ratio := _need(subject))
        }
        self._waiting_since = {s: before.get(s, now - HEAD_START_SECONDS) for s in stall_ratios}
        waits = {
            subject: now - since
            for subject, since in self._waiting_since.items()
            if subject.findings.turns < POOLED_TURNS or now - since >= REST_SECONDS
        }
        # Worst first, but every claim grows with its wait, so none is left out for ever.
        return sorted(waits, key=lambda s: -waits[s] * (stall_ratios[s] + 0.05))[: self._at_once]

    def _sample(self, subjects: list[Subject]) -> None:
        reader = self._reader
        findings = [subject.findings for subject in subjects]
        probes = [Probe(reader.hierarchy, subject, reader.errors.in_cgroup) for subject in subjects]
        watch(probes, TURN_SECONDS, self._host)
        now = self._host.now()
        for subject, found, probe in zip(subjects, findings, probes, strict=True):
            since, self._waiting_since[subject] = self._waiting_since[subject], now
            rates, cause, turns = subject.rates, subject.diagnosis.cause, found.turns
            if rates is None or not _under_todays_quota(probe, subject):
                continue
            evidence = found.add(
                probe.samples,
                now=now,
                usage_cores=subject.trouble_usage_cores,
                shared=cause == "shared_limit" if cause else rates.shared_part > 0.5,
                target_delay=reader.target_delay,
            )
            if subject.sampled is None and turns < found.turns < FIRST_TURNS:
                self._waiting_since[subject] = since
            subject.sampled = (subject.sampled or Sampled()).plus(evidence)


def _need(subject: Subject) -> float:
    """Its stall ratio, or 0 when sampling it would tell nobody anything."""
    if not (subject.diagnosis.in_trouble and subject.quota and subject.worth_sampling):
        return 0.0
    rates = subject.rates
    return rates.stall_ratio if rates and subject.diagnosis.cause != "contention" else 0.0


def _under_todays_quota(probe: Probe, subject: Subject) -> bool:
    """False for a window with a resize in it, which the reader may not have seen yet."""
    quotas = {(sample.quota_usec, sample.pod_quota_usec, sample.period_usec) for sample in probe.samples}
    if len(quotas) != 1 or subject.quota is None:
        return False
    own, above, period = quotas.pop()
    return abs(min(filter(None, (own, above)), default=0) / period - subject.quota.cores) < 1e-4
