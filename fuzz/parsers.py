"""Coverage-guided fuzzing of what the agent parses. Needs `pip install atheris`; not part of CI.

Usage: python fuzz/parsers.py cgroup|pod|trace [libFuzzer's flags, such as -max_total_time=120]
"""

import contextlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["exporter"]):
    from exporter.analysis.model.curve import Target
    from exporter.answers.container import explain
    from exporter.api.document import to_json
    from exporter.cgroup import parse, paths
    from exporter.errors import UserError
    from exporter.kube.pods import parse_pod
    from exporter.sources.source import Question
    from exporter.sources.trace import find_in
    from exporter.trace.reading import read_trace
    from exporter.units import parse_millicores

DATA = Path(__file__).parents[1] / "tests" / "data"
SCRATCH = tempfile.TemporaryDirectory()


def cgroup(data: bytes) -> None:
    first, _, second = data.partition(b"\0")
    for parser in (parse.counters_v2, parse.local_throttled_seconds, parse.pressure_seconds, parse.cpu_count):
        with contextlib.suppress(ValueError):
            parser(first)
    for of_two in (parse.counters_v1, parse.quota):
        with contextlib.suppress(ValueError):
            of_two(first, second)
    with contextlib.suppress(ValueError):
        parse.bursts(1, first)
    with contextlib.suppress(ValueError):
        parse_millicores(data.decode())
    paths.classify(data.decode(errors="surrogateescape"))


def pod(data: bytes) -> None:
    with contextlib.suppress(ValueError, RecursionError):
        parse_pod(json.loads(data), ["app"])


def trace(data: bytes) -> None:
    """All the way to the answer: a trace that is accepted must not break the analysis."""
    path = Path(SCRATCH.name, "trace.csv")
    path.write_bytes(data)
    with contextlib.suppress(UserError):
        document = to_json(
            explain(find_in(read_trace(path), Target()), Question("", None, (0.01, 0.5, None)))
        )
        json.dumps(json.loads(document), allow_nan=False)


def seeds(target: str) -> list[bytes]:
    if target == "trace":
        return [b"".join(path.read_bytes().splitlines(keepends=True)[:40]) for path in DATA.rglob("*.csv")]
    found: dict[str, bytes] = {}
    for archive in DATA.glob("captures/*.tar.xz"):
        with tarfile.open(archive) as files:
            found |= {
                f"{archive.stem}/{m.name}": file.read() for m in files if (file := files.extractfile(m))
            }
    if target == "pod":
        lists = (json.loads(text)["items"] for name, text in found.items() if name.endswith("/pods.json"))
        return [json.dumps(each).encode() for pods in lists for each in pods]
    cgroups = {name: text for name, text in found.items() if "/t0/cgroup/" in name}
    return [*cgroups.values(), *(name.encode() for name in cgroups), b"500m"]


if __name__ == "__main__":
    targets = {function.__name__: function for function in (cgroup, pod, trace)}
    if not sys.argv[1:] or sys.argv[1] not in targets:
        sys.exit(__doc__)
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(set(seeds(sys.argv[1]))):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", *sys.argv[2:]], targets[sys.argv[1]])
    atheris.Fuzz()
