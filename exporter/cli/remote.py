"""Asks a running agent, for `--url`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from exporter.cli.options import option
from exporter.errors import UserError

_MOST_BYTES = 32 << 20
_FORWARD = "Check the address, and that `kubectl port-forward` is still running"

url = option("--url", metavar="URL", help="Show what the agent at this address knows.")


def fetch(base: str, route: str, **query: str) -> dict[str, Any]:
    import urllib3

    address = (base if "://" in base else f"http://{base}").rstrip("/")
    try:
        # Only an agent that is busy explaining to others is asked again.
        patient = urllib3.Retry(
            connect=False,
            read=False,
            other=0,
            status=5,
            status_forcelist=[429],
            backoff_factor=0.5,
            raise_on_status=False,
        )
        response = urllib3.request(
            "GET",
            address + route,
            fields=query,
            timeout=30,
            retries=patient,
            redirect=False,
            preload_content=False,
        )
        body = response.read(_MOST_BYTES)
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        reason = getattr(error.__cause__, "strerror", None) or type(error).__name__
        raise UserError(f"No agent answers at {base}: {reason}", _FORWARD) from None
    with expecting_an_agent(base):
        document = json.loads(body)
        if response.status != 200:
            raise UserError(document["error"], document["remedy"])
        if document["schema_version"] != 1:
            raise UserError(f"The agent at {base} is newer than this command", "Upgrade throttlescope here")
        return dict(document)


@contextmanager
def expecting_an_agent(base: str | None) -> Iterator[None]:
    """Around code that takes a fetched document's form for granted."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError):
        if base is None:
            raise
        remedy = "Pass --url the agent's address without a path, such as http://localhost:9737"
        raise UserError(f"What answers at {base} is not a throttlescope agent", remedy) from None
