"""Runs the real Helm and Kustomize."""

import hashlib
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.repository.documents import Json, dump
from tests.support.programs import require


class BuildError(Exception):
    pass


class Release(NamedTuple):
    name: str
    namespace: str
    chart_name: str
    chart: Path | None  # None if it is not on disk
    values: list[str]  # YAML, in order
    parameters: dict[str, str]


@contextmanager
def offline_environment() -> Iterator[dict[str, str]]:
    """Its proxy refuses every connection, so a download that was overlooked fails on this machine."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        settings = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}
        settings |= {name.upper(): value for name, value in settings.items()}
        yield os.environ | settings | {"GIT_ALLOW_PROTOCOL": "none", "KUBECONFIG": os.devnull}


class Builder:
    """It renders a release again only if its chart or its values differ."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self._outputs: dict[str, str] = {}

    def helm(self, chart: Path, release: Release) -> str:
        files = [each for each in sorted(chart.rglob("*")) if each.is_file()]
        inputs = [(str(each.relative_to(chart)), each.read_bytes()) for each in files]
        key = hashlib.sha256(repr((inputs, release._replace(chart=None))).encode()).hexdigest()
        if key not in self._outputs:
            command = ["template", release.name, str(chart), f"--namespace={release.namespace}"]
            for name, value in release.parameters.items():
                command += ["--set", name + "=" + re.sub(r"(?<!\\),", r"\\,", value)]
            with tempfile.TemporaryDirectory() as scratch:
                for number, text in enumerate(release.values):
                    Path(scratch, str(number)).write_text(text)
                    command.append(f"--values={scratch}/{number}")
                self._outputs[key] = self._run("helm", *command)
        return self._outputs[key]

    def kustomize(self, sources: list[Path] | str, settings: Json) -> str:
        """Builds an overlay with those settings on files and folders, or on a text."""
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(sources, str):
                Path(scratch, "text.yaml").write_text(sources)
                sources = [Path(scratch, "text.yaml")]
            overlay = {key: value for key, value in settings.items() if value}
            for key, paths in (("resources", sources), ("components", overlay.get("components", ()))):
                overlay[key] = [os.path.relpath(each, Path(scratch).resolve()) for each in paths]
            Path(scratch, "kustomization.yaml").write_text(dump(overlay))
            return self._run("kubectl", "kustomize", "--load-restrictor=LoadRestrictionsNone", scratch)

    def _run(self, program: str, *arguments: str) -> str:
        command = [require(program), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment)
        if done.returncode:
            raise BuildError(" ".join(done.stderr.split())[-200:])
        return done.stdout
