"""A tree of cgroup files, and its cpu controller. This is the one place where cgroup v1 and v2 differ."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from exporter.cgroup import parse
from exporter.errors import UserError

Read = Callable[[], bytes]
Stamp = tuple[int, int, int]

MAX_FOLDERS = 20_000
# ENODEV: a descriptor outlived its cgroup. EOPNOTSUPP: cpu.pressure on an older kernel with PSI off.
ABSENT = (errno.ENOENT, errno.ENODEV, errno.ENOTDIR, errno.EOPNOTSUPP)
_REMEDY = "Point --cgroup-root at the host's /sys/fs/cgroup"


class Files(Protocol):
    """The machine's files, or a recording of them. Every method may raise OSError."""

    def stamp(self, folder: str) -> Stamp:
        """The folder's identity, then two numbers that change with its list of children."""

    def folders(self, folder: str) -> list[str]: ...

    def open(self, path: str) -> Read:
        """A function that returns the file's present content at every call."""

    def close(self, read: Read) -> None: ...


@dataclass(frozen=True)
class Hierarchy:
    files: Files
    version: int
    mount: str  # of the cpu controller; a cgroup's path is relative to it
    # What each figure is read from: (mount, file name) pairs, in the order of its parser's arguments.
    sources: dict[str, tuple[tuple[str, str], ...]]
    parse_counters: Callable[..., parse.Counters]

    def paths(self, cgroup: str, figure: str) -> list[str]:
        return [f"{mount}{cgroup.rstrip('/')}/{name}" for mount, name in self.sources.get(figure, ())]


def detect(files: Files, root: str) -> Hierarchy:
    try:
        names = files.folders(root)
    except OSError as error:
        raise UserError(f"Cannot read the cgroup root {root}: {error.strerror}", _REMEDY) from None
    root = root.rstrip("/")
    # A hybrid host has a v2 mount too, but without the cpu controller.
    if b"cpu" in _content(files, f"{root}/cgroup.controllers").split():
        return _v2(files, root)
    mounts = {controller: f"{root}/{name}" for name in names for controller in name.split(",")}
    if "cpu" in mounts and "cpuacct" in mounts:
        return _v1(files, mounts)
    raise UserError(f"{root or '/'} holds no cgroups with the cpu controller", _REMEDY)


def _v2(files: Files, root: str) -> Hierarchy:
    names = {
        "counters": "cpu.stat",
        "local": "cpu.stat.local",
        "quota": "cpu.max",
        "burst": "cpu.max.burst",
        "pressure": "cpu.pressure",
        "threads": "pids.current",
        "cpus": "cpuset.cpus.effective",
    }
    return Hierarchy(files, 2, root, {k: ((root, name),) for k, name in names.items()}, parse.counters_v2)


def _v1(files: Files, mounts: dict[str, str]) -> Hierarchy:
    cpu = mounts["cpu"]
    sources = {
        "counters": ((cpu, "cpu.stat"), (mounts["cpuacct"], "cpuacct.usage")),
        "local": ((cpu, "cpu.stat.local"),),
        "quota": ((cpu, "cpu.cfs_quota_us"), (cpu, "cpu.cfs_period_us")),
        "burst": ((cpu, "cpu.cfs_burst_us"),),
        "pressure": ((mounts.get("unified", cpu), "cpu.pressure"),),
        "threads": ((mounts.get("pids", cpu), "pids.current"),),
        "cpus": ((mounts.get("cpuset", cpu), "cpuset.effective_cpus"),),
    }
    return Hierarchy(files, 1, cpu, sources, parse.counters_v1)


def _content(files: Files, path: str) -> bytes:
    try:
        read = files.open(path)
    except OSError:
        return b""
    try:
        return read()
    except OSError:
        return b""
    finally:
        files.close(read)
