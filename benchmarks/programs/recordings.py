"""Keeps a program's traces, and what they really cost, in the form that `tests/support/services.py` reads."""

import gzip
import json
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.programs.traffic import Measurement, p99


def keep(
    folder: Path, name: str, per_second: float, unlimited: Measurement, runs: Sequence[Measurement]
) -> None:
    """All runs are of the same requests."""
    folder.mkdir(exist_ok=True)
    limits = {}
    for run in (unlimited, *runs):
        limit = "none" if run is unlimited else f"{run.millicores}m"
        keep_trace(folder, f"{name}-{limit}", run)
        added = [
            limited - free for limited, free in zip(run.latencies_ms, unlimited.latencies_ms, strict=True)
        ]
        limits[limit] = {
            "usage_cores": round(run.usage_cores, 3),
            "stall_ratio": round(run.stall_ratio, 4),
            "p99_ms": round(p99(run.latencies_ms), 1),
            "added_mean_ms": round(statistics.mean(added), 1),
            "added_p99_ms": round(p99(added), 1),
        }
    truth = folder / "truth.json"
    services = json.loads(truth.read_text()) if truth.exists() else {}
    services[name] = {"requests_per_second": per_second, "limits": limits}
    truth.write_text(json.dumps(services, indent=1) + "\n")


def keep_trace(folder: Path, name: str, run: Measurement) -> None:
    (folder / f"{name}.csv.gz").write_bytes(gzip.compress(run.trace.read_bytes(), mtime=0))
