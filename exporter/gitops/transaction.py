"""Replaces all the files of a run, or none.

First a journal names the files. Then each gets a draft and a backup beside it, and only then are the drafts
renamed. So a file has been replaced exactly if it has a backup and no draft.
"""

import hashlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from exporter.errors import UserError
from exporter.gitops.files import LARGEST_MIB, File

_JOURNAL = ".throttlescope-journal"
_JOURNAL_DRAFT = f"{_JOURNAL}.new"
_NEVER_WRITTEN = (".git", "node_modules")


class _Entry(NamedTuple):
    number: int
    path: Path
    old_digest: str | None  # None for a new file
    new_digest: str

    @property
    def draft(self) -> Path:
        return self.path.with_name(f".throttlescope-{self.number}.new")

    @property
    def backup(self) -> Path:
        return self.path.with_name(f".throttlescope-{self.number}.old")


class _Journal(NamedTuple):
    home: Path
    entries: list[_Entry]
    new_folders: list[Path]

    def save(self) -> None:
        files = [(os.path.relpath(path, self.home), old, new) for _, path, old, new in self.entries]
        folders = [os.path.relpath(each, self.home) for each in self.new_folders if self.home in each.parents]
        _create(self.home / _JOURNAL_DRAFT, json.dumps({"files": files, "folders": folders}).encode())
        os.replace(self.home / _JOURNAL_DRAFT, self.home / _JOURNAL)
        _sync(self.home)

    def sync(self) -> None:
        for folder in {each.parent for each in (*self.new_folders, *(each.path for each in self.entries))}:
            _sync(folder)

    def undo(self) -> list[Path]:
        """Returns the replaced files that have changed since, and that therefore stay."""
        kept = []
        for each in self.entries:
            if os.path.lexists(each.draft) or not os.path.lexists(each.backup):
                continue
            if (now := _digest_of(each.path)) == each.new_digest and each.old_digest is None:
                each.path.unlink()
            elif now == each.new_digest and _digest_of(each.backup) == each.old_digest:
                os.replace(each.backup, each.path)
            elif now != each.old_digest:
                kept.append(each.path)
        self.sync()
        return kept

    def clear(self) -> None:
        for each in self.entries:
            each.backup.unlink(missing_ok=True)  # before the draft, or the file would look replaced
            each.draft.unlink(missing_ok=True)
        self._remove_empty_folders()
        for name in (_JOURNAL_DRAFT, _JOURNAL):
            (self.home / name).unlink(missing_ok=True)
        self._remove_empty_folders()  # the journal's own may be new

    def _remove_empty_folders(self) -> None:
        for folder in sorted(self.new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def replace_all(path: Path, texts: Mapping[File, str]) -> None:
    """`path` is the file or folder that holds them all. A file with no text yet is created."""
    changed = {file: text for file, text in texts.items() if text != file.text}
    if not changed:
        return
    home, entries = _home(Path(os.path.realpath(path))), []
    for number, (file, text) in enumerate(changed.items()):
        place = Path(os.path.realpath(file.path))
        old = _digest(file.encoded(file.text)) if file.text or place.exists() else None
        entries.append(_Entry(number, place, old, _digest(file.encoded(text))))
    new_folders = {folder for each in entries for folder in each.path.parents if not folder.exists()}
    journal = _Journal(home, entries, sorted(new_folders))
    with _explaining_failure(path), _signals_deferred():
        home.mkdir(parents=True, exist_ok=True)
        with _locked(home):
            _replace(journal, changed)


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write in {path}: {error.strerror}",
            "Check the free space and the folders' permissions, and run the command again",
        ) from None


def recover(path: Path, *, dry_run: bool) -> list[str]:
    """Undoes a run that was killed part of the way. Call it before any file is read. Returns warnings."""
    root, warnings = Path(os.path.realpath(path)), []
    for above in _home(root).parents:
        if os.path.lexists(above / _JOURNAL):
            raise UserError(f"An earlier run was interrupted in {above}", "Run again on that whole folder")
    for home in _with_journals(root):
        if dry_run:
            raise UserError(
                f"An earlier run was interrupted in {home}, so its files may hold half of a change",
                "Run once without --dry-run",
            )
        with _explaining_failure(path), _signals_deferred(), _locked(home):
            journal = _read(home, root)
            is_complete = not any(
                os.path.lexists(each.draft) or _digest_of(each.path) == each.old_digest
                for each in journal.entries
            )
            warnings += [
                f"Check {kept}: it may hold half of a change. An interrupted run was undone, but this file "
                "had been edited since."
                for kept in (() if is_complete else journal.undo())
            ]
            journal.clear()
    return warnings


def _replace(journal: _Journal, texts: Mapping[File, str]) -> None:
    if os.path.lexists(journal.home / _JOURNAL):
        raise UserError(f"Another run was interrupted in {journal.home}", "Run the command again")
    try:
        journal.save()
        for entry, (file, text) in zip(journal.entries, texts.items(), strict=True):
            entry.path.parent.mkdir(parents=True, exist_ok=True)
            _create(entry.draft, file.encoded(text), mode_of=entry.path)
            _create(entry.backup, file.encoded(file.text), mode_of=entry.path)
        journal.sync()
        for entry, file in zip(journal.entries, texts, strict=True):
            if _digest_of(entry.path) != entry.old_digest:
                raise UserError(f"{file.name} changed while it was being edited", "Run the command again")
            os.replace(entry.draft, entry.path)
        journal.sync()
    except BaseException:
        journal.undo()  # if this fails too, the journal stays for the next run
        journal.clear()
        raise
    journal.clear()


def _read(home: Path, root: Path) -> _Journal:
    """Anyone who can commit a file can write a journal, so nothing in it is taken on trust."""

    def inside(name: str) -> Path:
        place = Path(os.path.realpath(home / name))
        if not place.is_relative_to(root) or place == home:
            raise ValueError(name)
        if any(part.lower() in _NEVER_WRITTEN for part in place.relative_to(home).parts):
            raise ValueError(name)
        return place

    file = home / _JOURNAL
    if not os.path.lexists(file):  # only its draft was written, or the run that held the lock has ended
        return _Journal(home, [], [])
    try:
        if not file.is_file() or file.stat().st_size > LARGEST_MIB << 20:
            raise ValueError(file)
        stated = json.loads(file.read_bytes())
        entries = [_Entry(n, inside(name), old, new) for n, (name, old, new) in enumerate(stated["files"])]
        return _Journal(home, entries, list(map(inside, stated["folders"])))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise UserError(
            f"{file} is not the journal of a run on {root}",
            f"If a run on {home} was interrupted, repeat it. Otherwise delete that file",
        ) from None


def _home(root: Path) -> Path:
    return root.parent if root.is_file() else root


def _with_journals(root: Path) -> Iterator[Path]:
    """The interrupted run may have been given a narrower path."""
    for folder, folders, names in os.walk(_home(root)):
        if {_JOURNAL, _JOURNAL_DRAFT} & {*folders, *names}:
            yield Path(folder)
        folders[:] = [name for name in folders if root.is_dir() and name not in _NEVER_WRITTEN]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    return _digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else "not a file"


def _create(path: Path, data: bytes, mode_of: Path | None = None) -> None:
    with path.open("xb") as file:  # this follows no link
        if mode_of and mode_of.exists():
            shutil.copymode(mode_of, path)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    """So that its renames outlast a power loss. Not every system can do that."""
    with suppress(OSError), _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """So that no run undoes one that is still writing, where the file system has locks."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A signal mask would not do, as it holds for only one thread."""
    received: list[int] = []
    numbers = (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    handlers = {each: signal.signal(each, lambda number, _: received.append(number)) for each in numbers}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in received:
            signal.raise_signal(number)
