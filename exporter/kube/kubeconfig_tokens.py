"""Saves an auth-provider's refreshed tokens in a kubeconfig, and changes no other character of it.

Writing the whole file anew would drop its comments, and unquote values that kubectl then reads as numbers.
"""

import codecs
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

_LOCK_SECONDS = 2
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}  # these keep the mark


def save_tokens(path: Path, user: str, tokens: dict[str, str]) -> None:
    """Raises OSError, and the file is then as it was."""
    with _locked(path):
        with path.open("r+b") as file:  # a rename would also replace a file that is read-only
            content = file.read()
        encoding = _ENCODINGS.get(content[:2], "utf-8")
        try:
            text = _with_tokens(content.decode(encoding), user, tokens)
        except (yaml.YAMLError, ValueError, LookupError, TypeError):  # its text may quote a token
            raise OSError("its layout does not allow a safe change") from None
        _replace(path.resolve(), text.encode(encoding))


def _with_tokens(text: str, user: str, tokens: dict[str, str]) -> str:
    expected = yaml.safe_load(text)
    index = [str(each.get("name")) for each in expected["users"]].index(user)
    expected["users"][index]["user"]["auth-provider"]["config"].update(tokens)
    for key, token in tokens.items():
        config = _entry(yaml.compose(text, yaml.SafeLoader), "users").value[index]
        for step in ("user", "auth-provider", "config"):
            config = _entry(config, step)
        text = _with_value(text, config, key, json.dumps(token))
    if yaml.safe_load(text) != expected:
        raise ValueError("more than the tokens would change")
    return text


def _entry(mapping: Any, key: str) -> yaml.Node:
    entries: dict[str, yaml.Node] = {name.value: value for name, value in mapping.value}
    return entries[key]


def _with_value(text: str, mapping: yaml.Node, key: str, value: str) -> str:
    try:
        old = _entry(mapping, key)
    except KeyError:
        first = mapping.value[0][0].start_mark
        if isinstance(mapping, yaml.MappingNode) and mapping.flow_style:
            entry = f'"{key}": {value}, '
        else:
            entry = f"{key}: {value}" + ("\r\n" if "\r\n" in text else "\n") + " " * first.column
        return text[: first.index] + entry + text[first.index :]
    start = old.start_mark.index
    length = len(text[start : old.end_mark.index].rstrip())  # a folded value includes the end of its line
    return text[:start] + (value if length else f" {value}") + text[start + length :]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """With the file that kubectl makes while it writes."""
    lock, deadline = Path(f"{path}.lock"), time.monotonic() + _LOCK_SECONDS
    while True:
        with suppress(FileExistsError):
            lock.touch(exist_ok=False)
            break
        if time.monotonic() >= deadline:
            raise OSError(f"{lock} exists; remove it if no kubectl is running")
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _replace(path: Path, content: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if sys.platform != "win32":  # under sudo, the file would become root's
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
