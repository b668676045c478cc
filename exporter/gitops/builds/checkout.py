"""What the files of a repository say before anything is built."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache, cached_property, partial
from pathlib import Path

from exporter.gitops.builds.charts import MANIFEST, read_chart
from exporter.gitops.builds.includes import IncludeReader
from exporter.gitops.builds.units import Built, parse
from exporter.gitops.files import KUSTOMIZATIONS, File, Folder, resolved

_REMOTE_URL = re.compile(r"(?m)^\s*url\s*=\s*(\S*(?:@\S+:|(?<!file):(?=//))\S+)")
_EXAMPLES = {"doc", "docs", "example", "examples", "sample", "samples", "testdata"}
_DECLARING = ("Kustomization", "HelmRelease", "Application", "GitRepository", "ConfigMap")


class Checkout:
    def __init__(self, folder: Folder, kinds: Collection[str]) -> None:
        """Plain manifests are read only if they mention one of those kinds."""
        self.folder, self.includes = folder, IncludeReader(folder)
        self.chart = cache(partial(read_chart, folder))
        self._about = re.compile("|".join(map(re.escape, (*kinds, *_DECLARING))))

    @cached_property
    def chart_folders(self) -> set[Path]:
        return {path.parent for path in self.folder.paths if path.name == MANIFEST.name}

    @cached_property
    def kustomize_folders(self) -> list[Path]:
        found = (path.parent for path in self.folder.paths if path.name in KUSTOMIZATIONS)
        return [each for each in dict.fromkeys(found) if not self.is_template(each / KUSTOMIZATIONS[0])]

    @cached_property
    def manifests(self) -> list[File]:
        return [
            file
            for file in self.folder.yaml_files
            if self._about.search(file.text)
            and file.path.name not in KUSTOMIZATIONS
            and not self.is_template(file.path)
        ]

    @cached_property
    def stated(self) -> dict[File, tuple[Built, ...]]:
        outputs = {file: parse(file.text) for file in self.manifests}
        for file, output in outputs.items():
            for each in filter(lambda each: each.is_too_large, output.unparsed):
                self.folder.unread[file.name] = each.why
        return {file: output.objects for file, output in outputs.items()}

    def is_template(self, path: Path) -> bool:
        return any(each.name == "templates" and each.parent in self.chart_folders for each in path.parents)

    def is_example(self, path: Path) -> bool:
        return not _EXAMPLES.isdisjoint(os.path.relpath(path, self.folder.root).lower().split(os.sep))

    def path(self, stated: str, start: Path | None = None) -> Path | None:
        """None if that is not in the repository."""
        top = self.folder.top
        found = resolved(
            top / stated.lstrip("/") if start is None or stated.startswith("/") else start / stated
        )
        return found if found.is_relative_to(top) and os.path.exists(found) else None

    def is_this_repository(self, url: str) -> bool:
        """By its name alone, which a fork or a mirror keeps. What cannot be told counts as yes."""
        return not self._own_names or not url or "${" in url or _last_name(url) in self._own_names

    def is_this_source(self, kind: str, name: str) -> bool:
        """Of Flux."""
        return kind == "GitRepository" and any(
            map(self.is_this_repository, self._source_urls.get(name, [""]))
        )

    @cached_property
    def _own_names(self) -> set[str]:
        git = self.folder.top / ".git"
        for name, prefix in (("", "gitdir:"), ("commondir", "")):  # of a submodule, and of a worktree
            if pointer := self.folder.read(git / name):
                git = pointer.path.parent / pointer.text.removeprefix(prefix).strip()
        config = self.folder.read(git / "config")
        return set(map(_last_name, _REMOTE_URL.findall(config.text if config else "")))

    @cached_property
    def _source_urls(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for each in (each for objects in self.stated.values() for each in objects):
            if each.name.kind == "GitRepository":
                found[each.name.name].append(each.text("spec", "url"))
        return found


def _last_name(url: str) -> str:
    return re.split("[/:]", url.lower().rstrip("/"))[-1].removesuffix(".git")
