"""Runs the user's `helm` or `kustomize` on a copy of just the files that a build needs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from exporter.gitops.splices import LeaveAlone

LONGEST_SECONDS = 60
MOST_OUTPUT_MIB = 64


class Failed(LeaveAlone):
    """The program ran, and refused its input."""


def helm(arguments: Sequence[str], files: Mapping[Path, bytes], what: str) -> str:
    if not shutil.which("helm"):
        raise LeaveAlone(f"`helm` is needed to build {what}, and was not found", "install it")
    return _run(["helm", "template", *arguments], files, what)


def kustomize(folder: Path, files: Mapping[Path, bytes], what: str) -> str:
    command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    if not shutil.which(command[0]):
        raise LeaveAlone(
            f"`kustomize` or `kubectl` is needed to build {what}, and neither was found", "install one"
        )
    # Flux builds without that restriction, and the copy holds nothing but the build's own files.
    return _run([*command, "--load-restrictor=LoadRestrictionsNone", in_copy(folder)], files, what)


def in_copy(path: Path) -> str:
    """The copy has each file at its absolute path, so that relative ones lead where they did."""
    return os.path.join(".", *path.parts[1:])


def _run(command: list[str], files: Mapping[Path, bytes], what: str) -> str:
    program, step = " ".join(command[:2]), "correct that"
    try:
        with (
            tempfile.TemporaryDirectory(prefix="throttlescope-") as scratch,
            tempfile.TemporaryFile() as output,
        ):
            for path, content in files.items():
                copy = Path(scratch, in_copy(path))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
            done = subprocess.run(
                command,
                cwd=scratch,
                env=os.environ | _offline(scratch),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=LONGEST_SECONDS,
            )
            output.seek(0)
            built = output.read((MOST_OUTPUT_MIB << 20) + 1)
    except subprocess.TimeoutExpired:
        raise LeaveAlone(f"`{program}` took more than {LONGEST_SECONDS} s for {what}") from None
    except (OSError, ValueError) as error:
        raise LeaveAlone(f"`{program}` could not run for {what}: {error}", step) from None
    if done.returncode:
        raise Failed(f"`{program}` fails for {what}: {_complaint(done.stderr, scratch)}", step)
    if len(built) > MOST_OUTPUT_MIB << 20:
        raise LeaveAlone(f"{what} builds to more than {MOST_OUTPUT_MIB} MiB")
    return built.decode(errors="replace")


def _offline(scratch: str) -> dict[str, str]:
    """No cluster and no plugins. And no network, should a URL ever get into the copy."""
    homes = ("HELM_PLUGINS", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "KUSTOMIZE_PLUGIN_HOME", "KUBECONFIG")
    return {
        **dict.fromkeys(homes, os.path.join(scratch, ".none")),
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:0"),  # nothing can listen there
        **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),
        "GIT_ALLOW_PROTOCOL": "none",
        "KUBERC": "off",
    }


def _complaint(stderr: bytes, scratch: str) -> str:
    said = " ".join(stderr.decode(errors="replace").replace(scratch, "").split())
    said = re.sub(r"^.*?\b[Ee]rror: | Use --debug flag.*", "", said).rstrip(".")
    return said if len(said) <= 240 else f"…{said[-240:]}"
