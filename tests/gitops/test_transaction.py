"""A run changes all its files or none."""

import errno
import hashlib
import itertools
import json
import os
import signal
import subprocess
import sys

import pytest

from exporter.errors import UserError
from exporter.gitops import transaction
from exporter.gitops.files import File, Folder
from tests.support.lab import ROOT
from tests.support.manifests import contents, save

OLD = {"web.yaml": "request: 1\n", "scaling/hpa.yaml": "target: 50\n"}
NEW = {"web.yaml": "request: 2\n", "patches/cpu/web.yaml": "new\n", "scaling/hpa.yaml": "target: 25\n"}
JOURNAL = ".throttlescope-journal"
# Sends itself a signal before its nth call of some functions of `os`.
INTERRUPTED = """
import itertools, os, pathlib, sys
from tests.gitops import test_transaction as test
action, folder, number, nth, *names = sys.argv[1:]
calls = itertools.count(1)
def interrupting(function):
    def call(*arguments, **options):
        if next(calls) == int(nth):
            os.kill(os.getpid(), int(number))
        return function(*arguments, **options)
    return call
for name in names:
    setattr(os, name, interrupting(getattr(os, name)))
getattr(test, action)(pathlib.Path(folder))
"""


def write(folder, texts=NEW):
    read = Folder(folder.parent).read
    files = {name: read(folder / name) or File(name, folder / name, "", "utf-8", None) for name in texts}
    transaction.replace_all(folder, {files[name]: text for name, text in texts.items()})


def recover(folder):
    return transaction.recover(folder, dry_run=False)


def interrupted(action, folder, number, nth, *functions):
    command = [sys.executable, "-c", INTERRUPTED, action, folder, str(int(number)), str(nth), *functions]
    # A job in the background, or under nohup, inherits signals that are ignored.
    return subprocess.run(["env", "--default-signal", *command], cwd=ROOT, capture_output=True).returncode


def state(folder):
    """With the folders that are empty."""
    empty = (each for each in folder.rglob("*") if each.is_dir() and not any(each.iterdir()))
    return contents(folder) | {str(each): None for each in empty}


@pytest.fixture
def folder(tmp_path):
    return save(tmp_path / "apps", OLD)


@pytest.fixture
def split(folder):
    """Killed before the last file's rename. The journal's is the first."""
    assert interrupted("write", folder, signal.SIGKILL, 4, "replace") == -signal.SIGKILL
    assert contents(folder).items() >= (NEW | {"scaling/hpa.yaml": OLD["scaling/hpa.yaml"]}).items()
    return folder


@pytest.mark.parametrize("function", ["replace", "fsync", "mkdir"])
def test_an_error_at_any_step_leaves_everything_as_it_was(tmp_path, monkeypatch, function):
    real, failures = getattr(os, function), 0
    for nth in itertools.count():
        monkeypatch.undo()
        folder, calls = save(tmp_path / str(nth), OLD), itertools.count()

        def failing(*arguments, calls=calls, nth=nth):
            if next(calls) == nth:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        monkeypatch.setattr(os, function, failing)
        try:
            write(folder)
        except UserError:
            failures += 1
            assert state(folder) == OLD
        else:
            assert state(folder) == NEW
            if next(calls) <= nth:
                break
    assert failures > 1


def test_an_error_removes_the_folder_of_a_new_component(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(UserError):
        write(tmp_path / "cpu", {"kustomization.yaml": "new"})
    assert state(tmp_path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_between_two_renames_ends_the_run_after_the_last(folder, number):
    assert interrupted("write", folder, number, 3, "replace") == -number
    assert state(folder) == NEW


@pytest.mark.slow
def test_after_a_kill_at_any_step_the_next_run_finds_all_or_nothing(tmp_path):
    found = []
    for nth in itertools.count(1):
        folder = save(tmp_path / str(nth), OLD)
        if not interrupted("write", folder, signal.SIGKILL, nth, "replace", "unlink", "mkdir"):
            break
        recover(folder)
        found.append(state(folder))
    assert all(each in (OLD, NEW) for each in found)
    assert OLD in found
    assert NEW in found


@pytest.mark.slow
@pytest.mark.parametrize("nth", [1, 2, 3, 5])
def test_a_kill_while_undoing_is_undone_too(split, nth):
    assert interrupted("recover", split, signal.SIGKILL, nth, "replace", "unlink") == -signal.SIGKILL
    recover(split)
    assert state(split) == OLD


@pytest.mark.slow
@pytest.mark.parametrize("name", NEW)
def test_a_file_that_was_changed_since_the_kill_stays(split, name):
    save(split, {name: "mine"})
    warnings = " ".join(recover(split))
    assert state(split) == OLD | {name: "mine"}
    holds_half_a_change = name != "scaling/hpa.yaml"
    assert (name in warnings) == holds_half_a_change


@pytest.mark.slow
def test_a_dry_run_refuses_a_split_state_and_writes_nothing(split):
    before = state(split)
    with pytest.raises(UserError, match="without --dry-run"):
        transaction.recover(split, dry_run=True)
    assert state(split) == before


@pytest.mark.slow
def test_a_narrower_path_is_refused_and_a_wider_one_recovers(split):
    for narrower in ("scaling", "web.yaml"):
        with pytest.raises(UserError, match=str(split)):
            recover(split / narrower)
    recover(split.parent)
    assert state(split) == OLD


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    "name", ["../outside/a.yaml", "link/a.yaml", "{}/outside/a.yaml", ".git/a.yaml", "\0"]
)
@pytest.mark.parametrize("listed_as", ["file", "folder"])
def test_a_journal_leads_no_write_out_of_the_path(folder, tmp_path, name, listed_as):
    for place in ("outside", "apps/.git"):
        save(tmp_path / place, {"a.yaml": "kept", ".throttlescope-0.old": "planted"})
    (folder / "link").symlink_to("../outside")
    name = name.format(tmp_path)
    files = [[name, digest("planted"), digest("kept")], ["web.yaml", digest(OLD["web.yaml"]), ""]]
    journal = {"files": files, "folders": []} if listed_as == "file" else {"files": [], "folders": [name]}
    before = contents(save(folder, {JOURNAL: json.dumps(journal)}).parent)
    with pytest.raises(UserError, match=JOURNAL):
        recover(folder)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_text("[" * 100_000)])
def test_a_journal_that_is_none_is_named(folder, make):
    make(folder / JOURNAL)
    with pytest.raises(UserError, match=JOURNAL):
        recover(folder)
