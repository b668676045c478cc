"""Runs in the guest, for `record`: traces `load` in a cgroup of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

GROUP = Path("/sys/fs/cgroup/recorded")
PERIOD_USEC = 100_000
STEP_SECONDS = 0.01
COUNTERS = ("usage_usec", "nr_periods", "nr_throttled", "throttled_usec")


def sample_while_running(child: subprocess.Popen[str]) -> list[tuple[float, bytes, bytes]]:
    """Parsing waits until the end: under emulation it would make the samples late."""
    stat, pressure = (os.open(GROUP / name, os.O_RDONLY) for name in ("cpu.stat", "cpu.pressure"))
    samples: list[tuple[float, bytes, bytes]] = []
    start = time.monotonic()
    while len(samples) % 50 or child.poll() is None:
        samples.append((time.monotonic() - start, os.pread(stat, 512, 0), os.pread(pressure, 256, 0)))
        time.sleep(STEP_SECONDS - (time.monotonic() - start) % STEP_SECONDS)
    return samples


def main(millicores: int, load: str) -> None:
    quota_usec = millicores * PERIOD_USEC // 1000
    (GROUP.parent / "cgroup.subtree_control").write_text("+cpu")
    GROUP.mkdir()
    (GROUP / "cpu.max").write_text(f"{quota_usec} {PERIOD_USEC}")
    script = f"echo $$ >{GROUP}/cgroup.procs; exec load {load}"
    child = subprocess.Popen(["busybox", "sh", "-c", script], stdout=subprocess.PIPE, text=True)
    samples = sample_while_running(child)
    GROUP.rmdir()

    print(f"# limit_m {millicores} load {load} {child.communicate()[0].strip()}")
    print("time_usec", "quota_usec", "period_usec", *COUNTERS, "pressure_some_usec", sep=",")
    for seconds, stat, pressure in samples:
        values = dict(line.split() for line in stat.decode().splitlines())
        waited_usec = pressure.decode().split()[4].removeprefix("total=")
        counters = (values[name] for name in COUNTERS)
        print(round(seconds * 1e6), quota_usec, PERIOD_USEC, *counters, waited_usec, sep=",")


if __name__ == "__main__":
    if "lab.bare" not in Path("/proc/cmdline").read_text():
        sys.exit("this writes cgroups, so it runs only in the guest of `lab up bare`")
    main(int(sys.argv[1]), " ".join(sys.argv[2:]))
