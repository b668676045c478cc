"""Waiting for a state, in place of sleeping for a time."""

import time


def eventually(check, seconds=60, every=0.2):
    """Calls `check` until it returns something true, or None, without failing. Returns that."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result or result is None, f"still {result!r} after {seconds} s"
            return result
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(every)
