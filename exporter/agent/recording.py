"""Unbroken samples of one cgroup, which the sampler takes for a client that keeps fetching them."""

from collections import deque

from exporter.agent.host import Host
from exporter.agent.probe import Probe, watch
from exporter.analysis.samples.sample import Sample

LONGEST_SECONDS = 1800
ABANDONED_SECONDS = 15  # without a fetch. This also bounds the samples that wait for one


class Recording:
    def __init__(self, probe: Probe, seconds: float, host: Host) -> None:
        self.done = False  # once it is, one more `take` gives the rest
        self._probe, self._host = probe, host
        self._seconds_left = min(seconds, LONGEST_SECONDS)
        self._taken_at = host.now()
        self._samples: deque[Sample] = deque()

    def take(self) -> list[Sample]:
        """The samples since the last call."""
        self._taken_at = self._host.now()
        return [self._samples.popleft() for _ in range(len(self._samples))]

    def cancel(self) -> None:
        self.done = True

    def go_on(self) -> None:
        """Samples for up to a second."""
        began = self._host.now()
        watch([self._probe], min(1.0, self._seconds_left), self._host)
        now, samples = self._host.now(), self._probe.take()
        self._samples += samples
        self._seconds_left -= now - began
        if not samples or self._seconds_left <= 0 or now - self._taken_at > ABANDONED_SECONDS:
            self.done = True
