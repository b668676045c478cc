"""What programs were written against keeps working. Each folder here was saved at that release, and stays."""

import json
from pathlib import Path

import yaml

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASES = FIRST, SECOND = "d06a877", "1bc2342"


def saved(release, name):
    text = (HERE / release / name).read_text()
    return json.loads(text) if name.endswith(".json") else yaml.safe_load(text)


def files(pattern):
    """(release, name) for each such file, of the releases that have one."""
    found = [
        (release, path.relative_to(HERE / release).as_posix())
        for release in RELEASES
        for path in sorted((HERE / release).glob(pattern))
    ]
    assert found, pattern
    return found
