"""Access to a tree of cgroup files."""

import errno
from collections.abc import Callable
from typing import Protocol

Read = Callable[[], bytes]
Stamp = tuple[int, int, int]

MAX_FOLDERS = 20_000
# ENODEV: a descriptor outlived its cgroup. EOPNOTSUPP: cpu.pressure on an older kernel with PSI off.
ABSENT = (errno.ENOENT, errno.ENODEV, errno.ENOTDIR, errno.EOPNOTSUPP)


class Files(Protocol):
    """The machine's files, or a recording of them. Every method may raise OSError."""

    def stamp(self, folder: str) -> Stamp:
        """The folder's identity, then two numbers that change with its list of children."""

    def folders(self, folder: str) -> list[str]: ...

    def open(self, path: str) -> Read:
        """A function that returns the file's present content at every call."""

    def close(self, read: Read) -> None: ...
