import threading
import time
from collections import Counter

import pytest

from exporter.kube.client import Api
from exporter.kube.watch import PodWatch


class Stop(BaseException):
    pass


class Watching(PodWatch):
    """On a thread, with its waits noted and cut short."""

    def __init__(self, kubeconfig, node):
        self.errors, self.waits, self.stopping = Counter(), [], False
        super().__init__(Api(str(kubeconfig)), node, (), lambda source: self.errors.update([source]))

    @property
    def names(self):
        return sorted(pod.name for pod in self.inventory().pods)

    def _wait(self, seconds):
        if self.stopping:
            raise Stop
        self.waits.append(seconds)
        time.sleep(0.02)

    def until_stopped(self):
        try:
            self.run(self._wait)
        except Stop:
            return


@pytest.fixture
def watching():
    started = []

    def start(kubeconfig, node):
        started.append(Watching(kubeconfig, node))
        threading.Thread(target=started[-1].until_stopped, daemon=True).start()
        return started[-1]

    yield start
    for watch in started:
        watch.stopping = True
