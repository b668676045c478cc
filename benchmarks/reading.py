"""One round of readings, beside a bare loop of `pread` over the same files.

It needs only the installed package, so that it can also be piped into an agent's pod.
"""

import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator

from exporter.agent.reader import Reader

_ROUNDS = 15
_STAGES = {
    "_notice_changes": "Looking for new cgroups and quotas",
    "_read_counters": "Reading and parsing counters",
    "_rows": "Stall, cause and start-up",
}


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def rounds_beside_bare(reader: Reader, between: Callable[[], object]) -> Iterator[tuple[float, float]]:
    """The two take turns without end, each after `between` has let the counters move."""
    reader.read()
    reader.read()
    mount = reader.hierarchy.mount
    root = os.path.dirname(mount) if reader.hierarchy.version == 1 else mount
    descriptors = [
        int(name)
        for name in os.listdir("/proc/self/fd")
        if os.path.realpath(f"/proc/self/fd/{name}").startswith(f"{root}/")
    ]

    def bare() -> None:
        for descriptor in descriptors:
            os.pread(descriptor, 4096, 0)

    while True:
        between()
        bare_seconds = cpu_seconds(bare)
        between()
        yield cpu_seconds(reader.read), bare_seconds


def profile(reader: Reader) -> dict[str, float]:
    """The CPU seconds that a reading spends in each stage."""
    spent = dict.fromkeys(_STAGES.values(), 0.0)

    def timed(stage: str, method: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object) -> object:
            began, result = time.thread_time(), method(*arguments)
            spent[stage] += (time.thread_time() - began) / _ROUNDS
            return result

        return run

    for name, stage in _STAGES.items():
        setattr(reader, name, timed(stage, getattr(reader, name)))
    for _ in range(_ROUNDS):
        time.sleep(1)
        reader.read()
    return spent


if __name__ == "__main__":
    from exporter.cli.node import NodeOptions, open_reader

    node = NodeOptions(os.environ["THROTTLESCOPE_CGROUP_ROOT"], os.environ["NODE_NAME"], None, None, False)
    reader = open_reader(node, None)
    taken = itertools.islice(rounds_beside_bare(reader, lambda: time.sleep(1)), _ROUNDS)
    medians = list(map(statistics.median, zip(*taken, strict=True)))
    print(json.dumps({"seconds": medians, "stages": profile(reader)}))
