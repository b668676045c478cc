"""Programs that some tests need."""

import shutil

import pytest


def require(name):
    """The program's path; without it the test is skipped."""
    return shutil.which(name) or pytest.skip(f"needs {name}: run `make test-all`")
