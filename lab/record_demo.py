"""Records the lab's node for `throttlescope demo`. It runs in the guest, with the standard library alone:

kubectl -n shop delete pod crashing  # restarts cannot be played in a loop
lab/lab ssh python3 - <lab/record_demo.py >exporter/demo/node.json.gz
"""

import base64
import gzip
import json
import os
import re
import ssl
import sys
import time
import urllib.request
from itertools import pairwise
from pathlib import Path
from typing import Any

SECONDS = 60
ROOT = Path("/sys/fs/cgroup")
FIXED = ("cgroup.controllers", "cpu.max", "cpuset.cpus.effective", "pids.current")
COUNTING = ("cpu.stat", "cpu.stat.local", "cpu.pressure")
FIGURE = re.compile(r"^(usage_usec |nr_periods |nr_throttled |throttled_usec |some ).*?(\d+)$", re.MULTILINE)


def api(path: str) -> Any:
    kubeconfig = Path("/etc/kubernetes/kubeconfig").read_text()
    server, token = (re.findall(rf'{key}: "(.+?)"', kubeconfig)[0] for key in ("server", "token"))
    authority = re.findall(r"certificate-authority-data: ([\w+/=]+)", kubeconfig)[0]
    context = ssl.create_default_context(cadata=base64.b64decode(authority).decode())
    request = urllib.request.Request(server + path, headers={"Authorization": f"Bearer {token}"})
    return json.load(urllib.request.urlopen(request, context=context))


def node_ticks() -> tuple[int, int]:
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + irq + softirq, steal


def busy(folder: Path) -> bool:
    return "nr_throttled 0\n" not in (folder / "cpu.stat").read_text()


def as_steps(readings: list[tuple[float, bytes]]) -> dict[str, Any]:
    """A template, and for each change the milliseconds since the last and each figure's growth."""
    keys = [key for key, _ in FIGURE.findall(readings[0][1].decode())]
    rows = [[round(at * 1000), *(int(n) for _, n in FIGURE.findall(text.decode()))] for at, text in readings]
    rows[0][0] = 0
    steps = [rows[0], *([b - a for a, b in zip(x, y, strict=True)] for x, y in pairwise(rows))]
    template = "".join(f"{key}{'total=' * (key == 'some ')}%d\n" for key in keys)
    return {"template": template, "columns": [list(column) for column in zip(*steps, strict=True)]}


def main() -> None:
    folders = [Path(folder) for folder, _, _ in os.walk(ROOT / "kubepods.slice")]
    fixed = {
        f / name: (f / name).read_text() for f in (ROOT, *folders) for name in FIXED if (f / name).exists()
    }
    every = {
        f / name: os.open(f / name, os.O_RDONLY) for f in folders if "-pod" in str(f) for name in COUNTING
    }
    throttled = {f for f in folders if "-pod" in f.name and (busy(f) or any(map(busy, f.glob("*.scope"))))}
    fast = {
        path: fd
        for path, fd in every.items()
        if path.name != "cpu.pressure" and {path.parent, path.parent.parent} & throttled
        if "max" not in fixed[path.parent / "cpu.max"]
    }
    readings: dict[Path, list[tuple[float, bytes]]] = {path: [] for path in every}
    ticks, start, next_full = node_ticks(), time.monotonic(), 0.0
    while (elapsed := time.monotonic() - start) < SECONDS:
        chosen, next_full = (every, next_full + 2.5) if elapsed >= next_full else (fast, next_full)
        for path, descriptor in list(chosen.items()):
            try:
                text = os.pread(descriptor, 4096, 0)
            except OSError:  # a container that ends cannot be replayed in a loop
                readings.pop(path, None)
                continue
            if not readings[path] or readings[path][-1][1] != text:
                readings[path].append((time.monotonic() - start, text))
        time.sleep(0.01 - (time.monotonic() - start) % 0.01)
    busy_ticks, steal_ticks = (after - before for before, after in zip(ticks, node_ticks(), strict=True))

    pods = [pod for pod in api("/api/v1/pods")["items"] if pod["spec"].get("nodeName")]
    for pod in pods:
        pod["metadata"].pop("managedFields")
        pod["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    recording = {
        "seconds": SECONDS,
        "kernel": os.uname().release,
        "cpus": os.cpu_count(),
        "busy_cores": busy_ticks / 100 / SECONDS,
        "steal_cores": steal_ticks / 100 / SECONDS,
        "allocatable": api("/api/v1/nodes/localhost")["status"]["allocatable"]["cpu"],
        "pods": pods,
        "fixed": {str(path): text for path, text in fixed.items() if path.parent.exists()},
        "counting": {str(path): as_steps(found) for path, found in readings.items() if path.parent.exists()},
    }
    sys.stdout.buffer.write(gzip.compress(json.dumps(recording, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main()
