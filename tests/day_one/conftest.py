import pytest

from exporter.cli.main import throttlescope
from tests.day_one.shop import made_up_shop
from tests.support.schemas import valid


class Asking:
    """Runs the commands on one history, over all of it unless a test names another window."""

    def __init__(self, in_process, history, url):
        self._in_process, self._history, self._url = in_process, history, url

    def run(self, command, *options):
        when = f"--{'at' if command == 'explain' else 'end'}={self._history.end}"
        window = f"--window={self._history.seconds}s"
        return self._in_process(throttlescope, command, "--prometheus", self._url, when, window, *options)

    def document(self, command, *options):
        """With its workloads and their containers by name."""
        document = valid(command, self.run(command, "--json", *options).document)
        if command == "explain":
            return document
        for each in document["workloads"]:
            each["containers"] = {part["container"]: part for part in each["containers"]}
        names = [each["workload"] for each in document["workloads"]]
        assert len(names) == len(set(names))
        return document | {"workloads": dict(zip(names, document["workloads"], strict=True))}

    def one(self, command, workload, *options):
        """The entry of its container `app`."""
        document = self.document(command, f"--selector=workload={workload}", *options)
        return document["workloads"][workload]["containers"]["app"]


@pytest.fixture(scope="module")
def history():
    return made_up_shop()


@pytest.fixture(scope="module")
def url(history, tmp_path_factory):
    with history.served(tmp_path_factory.mktemp("day-one")) as prometheus:
        yield prometheus.url


@pytest.fixture
def ask(in_process, history, url):
    return Asking(in_process, history, url)
