"""Holds the simulator of large machines, and the model, against a real kernel with more CPUs.

It replaces the lab's guest, and takes about three minutes. The guest's CPUs share the host's cores, but a
thread that the host holds back still counts as running, so the guest's kernel sees them run at once.
"""

import os
import sys
import tempfile
from itertools import permutations
from pathlib import Path

from benchmarks.lab_node import LAB, run
from benchmarks.targets import Targets
from exporter.trace.reading import read_trace
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import curve_of, without_pressure

# CPUs, and so threads: the limits in cores.
_LIMITS = {4: (0.4, 0.6, 1.0), 8: (0.8, 1.2, 2.0), 16: (1.6, 2.4, 4.0)}
_WORK_MS, _PER_SECOND, _SECONDS = 40, 1.3, 15


def main() -> int:
    targets, rows = Targets(), []
    for cpus, limits in _LIMITS.items():
        os.environ["LAB_CPUS"] = str(cpus)
        run(LAB, "up", "bare")
        measured, curves = {}, {}
        for limit in limits:
            load = f"load {cpus} {_WORK_MS} {_PER_SECOND} even {_SECONDS}"
            # The simulator has one quota, so the pod's is lifted.
            prepare = f"pod load limit {limit * 1000:.0f} && echo max >/sys/fs/cgroup/load/cpu.max"
            text = run(
                LAB, "ssh", f"{prepare} && {{ pod load run {load} >&2 & pod load trace {_SECONDS}; wait; }}"
            )
            with tempfile.NamedTemporaryFile("w") as file:
                print(text, file=file, flush=True)
                first, *_, last = samples = read_trace(Path(file.name)).samples
            pressure = (last.pressure_some_usec or 0) - (first.pressure_some_usec or 0)
            measured[limit] = pressure / (last.time_usec - first.time_usec)
            curves[limit] = curve_of(without_pressure(samples))
        requests = [Requests(cpus, _WORK_MS, _PER_SECOND, on_a_timer=True)]
        simulated = {limit: simulate(requests, cpus, limit, 60).stall_ratio for limit in limits}
        rows += [
            {"cpus": cpus, "limit": each, "kernel": measured[each], "simulator": simulated[each]}
            for each in limits
        ]
        print(*rows[-len(limits) :], sep="\n")
        errors = {
            "simulator": [simulated[each] - measured[each] for each in limits],
            "model": [
                curves[source].at(limit).stall_ratio - measured[limit]
                for source, limit in permutations(limits, 2)
            ],
        }
        for what, each in errors.items():
            targets.at_most(f"The {what}'s worst error on {cpus} CPUs", max(map(abs, each)), 0.06, "")
    run(LAB, "down")
    return targets.finish("many-cpus", rows)


if __name__ == "__main__":
    sys.exit(main())
