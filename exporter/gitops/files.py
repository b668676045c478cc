"""Reads the YAML files under a path."""

import codecs
import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from exporter.errors import UserError

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
LARGEST_MIB = 16

_SUFFIXES = (".yaml", ".yml", ".json")
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(eq=False)
class File:
    name: str  # as shown to the user
    path: Path  # with links resolved
    text: str  # with its byte order mark and its line ends
    encoding: str
    read_only: str | None  # why

    def encoded(self, text: str) -> bytes:
        return text.encode(self.encoding, "surrogateescape")


class Folder:
    """Files outside it can be read, as Kustomize bases, but are never written."""

    def __init__(self, path: Path) -> None:
        if not os.path.exists(path):
            raise UserError(f"There is no file or folder {path}", "Pass --write the path of your manifests")
        self.unread: dict[str, str] = {}  # why, by the file's name
        self._given, self._root = path, path.resolve()
        self._files: dict[Path, File | None] = {}

    def files(self) -> Iterator[File]:
        paths = self._walk() if self._root.is_dir() else [self._root]
        yield from dict.fromkeys(filter(None, map(self.read, paths)))

    def read(self, path: Path) -> File | None:
        path = Path(os.path.realpath(path))
        if path not in self._files:
            self._files[path] = self._read(path) if os.path.isfile(path) else None
        return self._files[path]

    def _walk(self) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.unread[self._name(Path(error.filename))] = str(error.strerror)

        for folder, folders, names in os.walk(self._root, onerror=unreadable):
            folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATIONS:
                    yield Path(folder, name)

    def _name(self, path: Path) -> str:
        return os.path.normpath(self._given / os.path.relpath(path, self._root))

    def _read(self, path: Path) -> File | None:
        name = self._name(path)
        try:
            if path.stat().st_size > LARGEST_MIB << 20:
                self.unread[name] = f"it is larger than {LARGEST_MIB} MiB"
                return None
            data = path.read_bytes()
            encoding = _ENCODINGS.get(data[:2], "utf-8")
            text = data.decode(encoding, "surrogateescape")
        except (OSError, UnicodeError) as error:
            self.unread[name] = getattr(error, "strerror", None) or "it is not text"
            return None
        if not path.is_relative_to(self._root):
            return File(name, path, text, encoding, f"it is outside {self._given}")
        return File(name, path, text, encoding, None if os.access(path, os.W_OK) else "it is read-only")


def diff(file: File, text: str) -> str:
    """In the form that `git apply` takes."""
    name = file.name.lstrip("/")
    lines = difflib.unified_diff(_LINE.findall(file.text), _LINE.findall(text), f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
