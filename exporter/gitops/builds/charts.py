"""A Helm chart on disk: its files, its defaults, and which of its dependencies are there."""

import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from exporter.gitops.builds.units import Texts, items_at, text_at
from exporter.gitops.documents import mappings
from exporter.gitops.files import LARGEST_MIB, File, Folder, resolved
from exporter.gitops.splices import LeaveAlone
from exporter.kube.model import Json

MOST_FILES = 5_000

MANIFEST, DEFAULTS, _SCHEMA = Path("Chart.yaml"), Path("values.yaml"), "values.schema.json"
_DEEPEST = 5
_DECLARES = re.compile(r"""(?m)^\s*kind: *['"]?(Application|HelmRelease)\b""")
_REMOTE_SCHEMA = re.compile(
    r'"\$(ref|id|dynamicRef)"\s*:\s*"(?!#)|"\$schema"\s*:\s*"(?!https?://json-schema\.org/)'
)


@dataclass(eq=False)
class Chart:
    folder: Path
    label: str
    files: dict[Path, File]  # by their place in the chart
    packed: dict[Path, str] = field(default_factory=dict)  # the same for the texts in its archives
    problem: LeaveAlone | None = None

    @cached_property
    def all_files(self) -> frozenset[File]:
        return frozenset(self.files.values())

    @cached_property
    def sources(self) -> frozenset[File]:
        """Without the values files of its releases, which often lie in its folder."""
        return frozenset(file for place, file in self.files.items() if _is_read_by_helm(place))

    @cached_property
    def texts(self) -> dict[Path, str]:
        return self.packed | {place: file.text for place, file in self.files.items()}

    @cached_property
    def names(self) -> dict[Path, str]:
        """Its own and its subcharts', by their folders."""
        found = (place.parent for place in self.texts if place.name == MANIFEST.name)
        return {each: text_at(self._manifest(each), "name") for each in found}

    @cached_property
    def templates(self) -> str:
        return "\n".join(text for place, text in self.texts.items() if "templates" in place.parts)

    @cached_property
    def declares_others(self) -> bool:
        return bool(_DECLARES.search(self.templates))

    @cached_property
    def schemas(self) -> list[str]:
        return [text for place, text in self.texts.items() if place.name == _SCHEMA]

    @cached_property
    def would_fetch_a_schema(self) -> bool:
        return any(map(_REMOTE_SCHEMA.search, self.schemas))

    @cached_property
    def missing(self) -> list[str]:
        """The dependencies that are not on disk, also those of its subcharts."""
        return [text_at(each, "name") for folder in self.names for each in self.lacking(folder)]

    def lacking(self, folder: Path) -> list[object]:
        there = {name for each, name in self.names.items() if each.parent == folder / "charts"}
        stated = items_at(self._manifest(folder), "dependencies")
        return [each for each in stated if text_at(each, "name") not in there]

    def subcharts(self, folder: Path = Path()) -> Iterator[tuple[str, Path]]:
        """Each with its key in the values."""
        dependencies = items_at(self._manifest(folder), "dependencies")
        for each, name in self.names.items():
            if each.parent == folder / "charts":
                keys = [text_at(one, "alias") or name for one in dependencies if text_at(one, "name") == name]
                yield from ((key, each) for key in keys or [name])

    def defaults(self, texts: Texts, folder: Path = Path()) -> Json:
        file = self.files.get(folder / DEFAULTS)
        own = values_in(texts.get(file, file.text) if file else self.packed.get(folder / DEFAULTS, ""))
        return merged({key: self.defaults(texts, each) for key, each in self.subcharts(folder)}, own)

    def copy(self, texts: Texts) -> dict[Path, bytes]:
        found = {place: file.encoded(texts.get(file, file.text)) for place, file in self.files.items()}
        for folder in filter(lambda folder: folder / MANIFEST in self.files, self.names):
            if lacking := self.lacking(folder):
                manifest = self._manifest(folder)
                there = [each for each in manifest["dependencies"] if each not in lacking]
                found[folder / MANIFEST] = json.dumps(
                    manifest | {"dependencies": there}, ensure_ascii=False
                ).encode()
        return found

    def _manifest(self, folder: Path) -> Json:
        return values_in(self.texts.get(folder / MANIFEST, ""))


def read_chart(folder: Folder, path: Path, depth: int = 0) -> Chart:
    """A dependency that is elsewhere in the repository is put where `helm dependency build` would."""
    paths = list(islice(folder.walk(path), MOST_FILES + 1))
    is_too_large = len(paths) > MOST_FILES
    read = {
        each.relative_to(path): folder.read(each) for each in ([path / MANIFEST] if is_too_large else paths)
    }
    files = {place: file for place, file in read.items() if file}
    packed = {
        place: text
        for each, file in files.items()
        if each.suffix == ".tgz"
        for place, text in _unpack(each, file)
    }
    chart = Chart(path, folder.name(path), files, packed)
    if is_too_large:
        chart.problem = LeaveAlone(f"the chart {chart.label} has more than {MOST_FILES:,} files")
    lacking = [(home, each) for home in chart.names for each in chart.lacking(home) if depth < _DEEPEST]
    for home, each in lacking:
        where = text_at(each, "repository")
        source = resolved(path / home / where.removeprefix("file://"))
        if where.startswith("file://") and folder.read(source / MANIFEST):
            subchart, place = read_chart(folder, source, depth + 1), home / "charts" / source.name
            files |= {place / inner: file for inner, file in subchart.files.items()}
            packed |= {place / inner: text for inner, text in subchart.packed.items()}
    if ".Files" not in Chart(path, chart.label, files, packed).templates:
        files = {place: file for place, file in files.items() if _is_read_by_helm(place)}
    return Chart(path, chart.label, files, packed, chart.problem)


def _is_read_by_helm(place: Path) -> bool:
    names = (MANIFEST.name, DEFAULTS.name, _SCHEMA, "requirements.yaml", ".helmignore")
    is_a_charts_own = len(place.parts) == 1 or place.parts[-3:-2] == ("charts",)
    return "templates" in place.parts or place.suffix == ".tgz" or (is_a_charts_own and place.name in names)


def values_in(text: str) -> Json:
    found: Json = {}
    for each in mappings(text):
        found = merged(found, each)
    return found


def merged(under: Json, over: Json) -> Json:
    """As Helm merges values, but a null stays, so that it still deletes a default when it is passed on."""
    return under | {
        key: merged(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }


def _unpack(place: Path, archive: File) -> Iterator[tuple[Path, str]]:
    """Only into memory. Helm gets the archive itself, and says so if it is broken."""
    left = LARGEST_MIB << 20
    data = io.BytesIO(archive.encoded(archive.text))
    with suppress(tarfile.TarError, OSError, EOFError, zlib.error), tarfile.open(fileobj=data) as tar:
        for member in islice(tar, MOST_FILES):
            if (left := left - member.size) < 0:
                return
            if member.isfile() and (content := tar.extractfile(member)):
                yield place.parent / member.name, content.read().decode(errors="replace")
