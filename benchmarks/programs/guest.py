"""The programs' disk in the lab's guest, and the cgroups in which a program runs there."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks.lab_node import LAB, progress, run
from benchmarks.programs.catalog import Program

ROOT = "/mnt"


class Running(Protocol):
    @property
    def program(self) -> Program: ...

    def set_limit(self, millicores: int | None) -> None: ...

    def folder(self) -> str:
        """In the guest: the pod's cgroup, with the container's under it as `app`."""


def boot(programs: Sequence[Program], disk: Path, *how: str) -> None:
    """`how` is the lab's command that starts the guest."""
    if not disk.exists():
        progress("making the programs' disk")
        run(Path(__file__).with_name("build"), disk, ",".join(program.packages for program in programs))
    progress("booting the guest")
    os.environ["LAB_DISK"] = str(disk.resolve())
    os.environ["LAB_PORTS"] = " ".join(str(program.port) for program in programs)
    run(LAB, *how)
    mounts = "".join(f" && mount --rbind /{folder} {ROOT}/{folder}" for folder in ("dev", "proc", "sys"))
    ssh(f"modprobe virtio_blk && mount /dev/vda {ROOT}{mounts}")
    ssh(f"chroot {ROOT} nginx -c /srv/origin.conf </dev/null >/dev/null 2>&1")


@dataclass(frozen=True)
class InCgroup:
    """In the bare guest, under a parent with the same quota, as in a pod."""

    program: Program

    def start(self) -> None:
        """Returns once it serves."""
        program, log = self.program, f"/tmp/{self.program.name}.log"
        ready = f"grep -q '{program.ready_line}' {log}" if program.ready_line else "true"
        ssh(
            f"setsid pod {program.name} run chroot {ROOT} {program.command} </dev/null >{log} 2>&1 &"
            f" until ss -Hltn sport {program.port} | grep -q . && {ready}; do"
            f" kill -0 $! || {{ cat {log} >&2; exit 1; }}; sleep 3; done"
        )

    def set_limit(self, millicores: int | None) -> None:
        ssh(f"pod {self.program.name} limit {millicores or 'none'}")

    def folder(self) -> str:
        return f"/sys/fs/cgroup/{self.program.name}"


@contextmanager
def tracing(running: Running, seconds: float, trace: Path) -> Iterator[None]:
    """Enters once the trace has begun, and leaves once it is written."""
    command = [str(LAB), "ssh", f"trace {running.folder()} {seconds}"]
    with (
        trace.open("w") as output,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE) as tracer,
    ):
        assert tracer.stderr
        tracer.stderr.readline()
        yield


def ssh(script: str) -> str:
    return run(LAB, "ssh", script)
