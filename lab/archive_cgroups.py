"""Runs in the guest, for `capture`: writes the pods' and the system's CPU files to standard output as tar."""

import io
import os
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
FILES = (
    *("cpu.", "cpuacct.usage", "cpuset.cpus.effective", "cpuset.effective_cpus"),
    *("cgroup.controllers", "cgroup.threads", "cgroup.events", "pids.current"),
)


def cpu_files() -> Iterator[Path]:
    for folder, _, names in os.walk(ROOT):
        if "kubepods" in folder or folder.endswith(
            (str(ROOT), "/system.slice", "kubelet.service", "cpuacct")
        ):
            yield from (Path(folder, name) for name in names if name.startswith(FILES))


def main() -> None:
    # Cgroup files report a size of zero, so tar itself would archive them empty.
    contents = {"taken_at": b"%.3f\n" % time.monotonic()}
    for path in cpu_files():
        with suppress(OSError):  # its container has just ended
            contents[str(path.relative_to(ROOT.parent))] = path.read_bytes()
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for name, data in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(data), int(time.time())
            archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    main()
