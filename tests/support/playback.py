"""Containers of a made-up node that play real traces, by the agent's stepped clock."""

import bisect
import functools

from exporter.cgroup.disk import Disk
from exporter.trace.reading import read_trace
from tests.support.node import container_path, pod_path
from tests.support.pods import container, pod
from tests.support.services import DATA


@functools.cache
def lab_trace(name):
    return read_trace(DATA / "traces" / f"{name}.csv").samples


class Playback(Disk):
    """Each read of a playing cgroup costs the reader `read_cost` seconds of CPU."""

    def __init__(self, node, read_cost=0.0, sampler_budget=0.015, **settings):
        super().__init__()
        self.node, self.read_cost, self.reads = node, read_cost, 0
        self.at = {}  # what to do, by the time at which to do it
        self.cpus_visited = 2  # between readings: the kernel gives the mean of a thread's waits on them
        self._traces, self._is_reading = {}, False
        self.agent = node.agent(files=self, sampler_budget=sampler_budget, **settings)
        self.host = host = self.agent.reader.host
        self._next_reading = self._began = host.now()
        host.sleep, host.thread_cpu_seconds = self._sleep, lambda: self.reads * self.read_cost

    @property
    def elapsed(self):
        return self.host.now() - self._began

    def add(self, name, trace, *containers, **fields):
        """`trace` is such as web-250m."""
        made = pod(name, *(containers or [container(limit=trace.partition("-")[2])]), **fields)
        return self.play(container_path(self.node.run(made)), trace)

    def add_shared(self, made, trace, pod_cores):
        """The pod's cgroup plays the trace, and its containers share the usage."""
        self.play(pod_path(self.node.run(made, pod_cores)), trace)
        for each in made["spec"]["containers"]:
            self.play(container_path(made, each["name"]), trace, share=1 / len(made["spec"]["containers"]))

    def play(self, path, trace, share=None):
        """With a `share` of the usage, it is never throttled itself."""
        samples = lab_trace(trace)
        if share:
            calm = {"nr_throttled": 0, "throttled_usec": 0}
            samples = [each._replace(usage_usec=int(each.usage_usec * share), **calm) for each in samples]
        return self.play_samples(path, samples)

    def play_samples(self, path, samples):
        (self.node.folder(path) / "cpu.stat.local").unlink()
        self._traces[f"{self.node.folder(path)}/cpu.stat"] = samples, self._stat
        if samples[0].pressure_some_usec is not None:
            self._traces[f"{self.node.folder(path)}/cpu.pressure"] = samples, self._pressure
        return path

    def run(self, seconds):
        """As the agent's two threads would."""
        end = self.host.now() + seconds
        while self.host.now() < end:
            if not (self.agent.sampler and self.agent.sampler.take_turn()):
                self._sleep(5)
        self._read()
        return self.agent.scrape()

    def open(self, path):
        read = super().open(path)
        if path not in self._traces:
            return read
        self.close(read)
        samples, text_of = self._traces[path]
        first, last = samples[0], samples[-1]

        def play():
            self.reads += 1
            if not self.node.folder(path.removeprefix(str(self.node.root))).exists():
                raise FileNotFoundError(2, "gone")
            laps, usec = divmod(round(self.elapsed * 1e6), last.time_usec - first.time_usec)
            now = samples[bisect.bisect_right(samples, first.time_usec + usec, key=lambda s: s.time_usec) - 1]
            return text_of(lambda column: now[column] + laps * (last[column] - first[column]))

        return play

    def _stat(self, figure):
        figures = tuple(map(figure, range(3, 7)))
        return b"usage_usec %d\nnr_periods %d\nnr_throttled %d\nthrottled_usec %d\n" % figures

    def _pressure(self, figure):
        total = figure(-1) / (self.cpus_visited if self._is_reading else 1)
        return b"some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n" % total

    def _sleep(self, seconds):
        end = self.host.time + max(0, seconds)
        while self._next_reading <= end:
            self.host.time = max(self.host.time, self._next_reading)
            self._next_reading += 5
            self._read()
        self.host.time = end
        for due in [due for due in self.at if due <= self.elapsed]:
            self.at.pop(due)()

    def _read(self):
        reads, self._is_reading = self.reads, True
        self.agent.read()
        self.reads, self._is_reading = reads, False
