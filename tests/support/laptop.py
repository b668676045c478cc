"""A user's machine, outside the cluster."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from tests.support import agent
from tests.support.lab import ROOT
from tests.support.plugin import COMMAND, Done

PATIENCE = 420  # seconds; the lab's node is emulated


class Laptop:
    """A shell with the command and the plugin on its PATH."""

    def __init__(self, folder, kubeconfig):
        for name, command in (("throttlescope", agent.COMMAND), ("kubectl-throttlescope", COMMAND)):
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (folder / name).chmod(0o755)
        path = os.pathsep.join([str(folder), os.environ["PATH"]])
        self._env = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": path, "PYTHONPATH": str(ROOT)}

    def run(self, line):
        done = subprocess.run(
            line, shell=True, env=self._env, capture_output=True, text=True, timeout=PATIENCE
        )
        return Done(done.returncode, done.stdout, done.stderr)

    @contextmanager
    def watching(self, line):
        """Yields the process once it has printed its answer, and waits for a change."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(shlex.split(line), env=self._env, start_new_session=True, **pipes) as process:
            try:
                assert any("Waiting for the change" in said for said in process.stderr)
                yield process
            finally:
                process.kill()
