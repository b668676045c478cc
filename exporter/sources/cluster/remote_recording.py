"""A recording that an agent makes on request, fetched a part at a time."""

import time
from typing import TextIO

from exporter.api.sampling import RecordingPart
from exporter.errors import UserError
from exporter.sources.agent import AgentSource
from exporter.sources.node import Progress

_ROUTE = "/api/v1/record"


class RequestedRecording:
    def __init__(self, agent: AgentSource, name: str, seconds: float) -> None:
        self._agent, self._name, self._seconds = agent, name, seconds
        self._first = agent.ask(RecordingPart, _ROUTE, {"target": name, "seconds": str(seconds)})

    def copy(self, out: TextIO, progress: Progress) -> None:
        """If this stops early, the agent notices that nobody fetches, and stops too."""
        part, lines = self._first, 0
        with progress(self._name, self._seconds) as tick:
            while True:
                out.write(part.trace)
                out.flush()
                lines += part.trace.count("\n")
                if part.done:
                    break
                time.sleep(1)
                part = self._agent.ask(RecordingPart, _ROUTE, {"recording": part.recording})
                if part.trace:
                    tick()
        if not lines:
            raise UserError(
                f"{self._name} ended, or could not be read, before it was sampled", "Try again while it runs"
            )
