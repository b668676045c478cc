"""One round of readings, beside a bare loop of `pread` over the same files.

It needs only the installed package, so that it can also be piped into an agent's pod.
"""

import os
import statistics
import time
from collections.abc import Callable

from exporter.agent.reader import Reader


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def round_and_bare_seconds(reader: Reader, between: Callable[[], object], rounds: int) -> tuple[float, float]:
    """Medians. The two take turns, each after `between` has let the counters move."""
    reader.read()
    links = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))
    mount = (
        os.path.dirname(reader.hierarchy.mount) if reader.hierarchy.version == 1 else reader.hierarchy.mount
    )
    paths = [path for path in map(os.path.realpath, links) if path.startswith(f"{mount}/")]
    descriptors = [os.open(path, os.O_RDONLY) for path in paths]

    def bare() -> None:
        for descriptor in descriptors:
            os.pread(descriptor, 4096, 0)

    def after_a_while(work: Callable[[], object]) -> float:
        between()
        return cpu_seconds(work)

    pairs = [(after_a_while(reader.read), after_a_while(bare)) for _ in range(rounds)]
    for descriptor in descriptors:
        os.close(descriptor)
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return ours, theirs


if __name__ == "__main__":
    from exporter.cli.node import NodeOptions, open_reader

    node = NodeOptions(os.environ["THROTTLESCOPE_CGROUP_ROOT"], os.environ["NODE_NAME"], None, None, False)
    print(*round_and_bare_seconds(open_reader(node, 0.05), lambda: time.sleep(1), rounds=15))
