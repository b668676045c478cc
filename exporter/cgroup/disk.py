"""This machine's cgroup files."""

import itertools
import os
import resource
from functools import partial

from exporter.cgroup.hierarchy import MAX_FOLDERS, Read, Stamp

_PAGE = 4096
_SPARE_DESCRIPTORS = 192  # for clients' connections and the API server's


class Disk:
    """Keeps descriptors open, as `pread` on one costs a fraction of opening the file again."""

    def __init__(self) -> None:
        self._descriptors: dict[Read, int] = {}
        self._highest_kept = _raise_descriptor_limit() - _SPARE_DESCRIPTORS

    def stamp(self, folder: str) -> Stamp:
        # cgroupfs leaves a folder's time alone, but counts its children in the links.
        status = os.stat(folder)
        return status.st_ino, status.st_nlink, status.st_mtime_ns

    def folders(self, folder: str) -> list[str]:
        with os.scandir(folder) as entries:
            names = (entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
            return list(itertools.islice(names, MAX_FOLDERS))

    def open(self, path: str) -> Read:
        descriptor = os.open(path, os.O_RDONLY)
        if descriptor > self._highest_kept:  # the kernel hands out the lowest that is free
            os.close(descriptor)
            return partial(_read_once, path)
        read = partial(os.pread, descriptor, _PAGE, 0)
        self._descriptors[read] = descriptor
        return read

    def close(self, read: Read) -> None:
        if read in self._descriptors:
            os.close(self._descriptors.pop(read))


def _read_once(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, _PAGE)
    finally:
        os.close(descriptor)


def _raise_descriptor_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 131_072 if hard == resource.RLIM_INFINITY else min(hard, 131_072)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    except (OSError, ValueError):
        return soft
    return wanted
