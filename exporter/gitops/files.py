"""Reads the YAML files under a path."""

import codecs
import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from exporter.errors import UserError

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
LARGEST_MIB = 16
MOST_FILES = 200_000
MOST_MIB = 256  # of all the files that are kept in memory

_SUFFIXES = (".yaml", ".yml", ".json")
_NEVER_DEPLOYED = (".git", ".terraform", ".venv", "node_modules")
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SOPS = re.compile(r"""(?m)^(?:sops|\s*"sops")\s*:\s*(?:\{|$)|^sops_mac=""")
_HEADER = re.compile(r"\ufeff?(?:[ \t]*(?:(?:#|//|/?\*|--|<!--)[^\r\n]*)?(?:\r\n|\r|\n)){0,50}")
_SAYS_GENERATED = re.compile(
    r"do(?: not|n't) (?:edit|modify)|auto(?:matically)?[- ]?generated|@generated|# Source: \S+/templates/"
    r"|(?:file|manifest|code)s? (?:is |was |are |were |has been )?generated"
    r"|[#/*] *generated (?:by|from|with)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class File:
    name: str  # as shown to the user
    path: Path  # with links resolved
    text: str  # with its byte order mark and its line ends
    encoding: str
    read_only: str | None  # why
    is_outside: bool = False  # of the path that may be written

    def encoded(self, text: str) -> bytes:
        return text.encode(self.encoding, "surrogateescape")


class Folder:
    """The rest of its Git repository may share its files, so that is read too. It is never written."""

    def __init__(self, path: Path) -> None:
        if not os.path.exists(path):
            raise UserError(f"There is no file or folder {path}", "Pass --write the path of your manifests")
        self.unread: dict[str, str] = {}  # why, by the file's name
        self._given, self.root = path, path.resolve()
        self.top = next(
            (each for each in (self.root, *self.root.parents) if (each / ".git").exists()), self.root
        )
        self._files: dict[Path, File | None] = {}
        self._bytes_read = 0

    @cached_property
    def paths(self) -> list[Path]:
        found = list(islice(self.walk(self.top), MOST_FILES + 1)) if self.top.is_dir() else [self.top]
        if len(found) > MOST_FILES:
            raise self._too_much(f"{MOST_FILES:,} files")
        return found

    @cached_property
    def yaml_files(self) -> list[File]:
        return list(dict.fromkeys(filter(None, map(self.read, filter(is_yaml, self.paths)))))

    def files_that_say(self, word: str) -> list[File]:
        """Of any kind, under the path. The others are not kept, as most are large and no text."""
        spellings = [word.encode(encoding) for encoding in ("utf-8", *_ENCODINGS.values())]

        def says_it(path: Path) -> bool:
            with suppress(OSError):
                is_own_file = path.is_relative_to(self.root) and path.is_file()
                if is_own_file and path.stat().st_size <= LARGEST_MIB << 20:
                    return any(map(path.read_bytes().lower().__contains__, spellings))
            return False

        return list(dict.fromkeys(filter(None, map(self.read, filter(says_it, self.paths)))))

    def read(self, path: Path) -> File | None:
        path = resolved(path)
        if path not in self._files:
            self._files[path] = self._read(path) if os.path.isfile(path) else None
        return self._files[path]

    def walk(self, top: Path) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.unread[self.name(Path(error.filename))] = str(error.strerror)

        for folder, folders, names in os.walk(top, onerror=unreadable):
            folders[:] = sorted(name for name in folders if name not in _NEVER_DEPLOYED)
            yield from (Path(folder, name) for name in sorted(names))

    def name(self, path: Path) -> str:
        return os.path.normpath(self._given / os.path.relpath(path, self.root))

    def _read(self, path: Path) -> File | None:
        name = self.name(path)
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
        self._bytes_read += len(data)
        if self._bytes_read > MOST_MIB << 20:
            raise self._too_much(f"{MOST_MIB} MiB of manifests and charts")
        if not path.is_relative_to(self.root):
            return File(name, path, text, encoding, f"it is outside {self._given}", is_outside=True)
        return File(name, path, text, encoding, _protection(path, text))

    def _too_much(self, limit: str) -> UserError:
        return UserError(
            f"{self.name(self.top)} has more than {limit}", "Use a sparse checkout of your manifests"
        )


def is_yaml(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) or path.name in KUSTOMIZATIONS


def resolved(path: Path) -> Path:
    """Also for a path that a file names, which may hold anything."""
    return Path(os.path.realpath(str(path).replace("\0", "")))


def _protection(path: Path, text: str) -> str | None:
    if _SOPS.search(text) and "mac" in text:
        return "SOPS signs it, and would reject it after an edit"
    header = _HEADER.match(text)
    if header and _SAYS_GENERATED.search(header[0]):
        return "it says that it is generated"
    return None if os.access(path, os.W_OK) else "it is read-only"


def diff(file: File, text: str) -> str:
    """In the form that `git apply` takes."""
    name = file.name.lstrip("/")
    lines = difflib.unified_diff(_LINE.findall(file.text), _LINE.findall(text), f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
