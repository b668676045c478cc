"""One made-up history, served by any of the stores that are tested."""

import urllib.request
from contextlib import contextmanager

from tests.support.prometheus import Prometheus, fetch, free_address, prometheus, running

# By their programs. The first is the Prometheus 3 of all other tests.
STORES = ("prometheus", "prometheus-2", "victoria-metrics")


def served_by(store, history, folder):
    """A context that yields the store, with the history in it. VictoriaMetrics hides the last 30 seconds."""
    text = "".join(history.lines()) + "# EOF\n"
    if store == "victoria-metrics":
        return _victoria_metrics(folder, text)
    return prometheus(folder, history=text, program=store)


@contextmanager
def _victoria_metrics(folder, text):
    """Its cache and its latency offset are the defaults, as they are for users."""
    address = free_address()
    flags = f"-httpListenAddr={address}", f"-storageDataPath={folder / 'data'}", "-retentionPeriod=1y"
    with running(folder, "victoria-metrics", address, *flags):
        url = f"http://{address}"
        urllib.request.urlopen(f"{url}/api/v1/import/prometheus", text.encode(), timeout=60).close()
        fetch(f"{url}/internal/force_flush")  # or the samples would take seconds to show
        yield Prometheus(url)
