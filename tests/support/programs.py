"""Programs that some tests need."""

import shutil

import pytest

from tests.support.lab import FOLDER


def require(name):
    """The program's path; without it the test is skipped. The lab's stores go before the machine's."""
    found = shutil.which(name, path=FOLDER / "stores") or shutil.which(name)
    return found or pytest.skip(f"needs {name}: run `make test-all`")
