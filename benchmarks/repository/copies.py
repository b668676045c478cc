"""Scratch copies of a checkout: one for the command to edit, and one that builds without a network."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from benchmarks.repository.documents import Json, dump, mapping

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MISSING = "missing-dependencies.yaml"  # in a chart's folder: those that were taken out of Chart.yaml
_INCLUDES = ("resources", "bases", "components", "crds", "configurations", "transformers")


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()


def commit_all(folder: Path, origin: str) -> None:
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "remote", "add", "origin", origin)
    git(folder, "-c", "core.safecrlf=false", "add", "--force", "--all")
    author = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"
    git(folder, *author, "-c", "gc.auto=0", "commit", "--quiet", "--no-gpg-sign", "--message=Start")


def copy(source: Path, target: Path) -> Path:
    return Path(shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git")))


def contents(root: Path) -> dict[str, bytes]:
    files = (each for each in root.rglob("*") if each.is_file() and not each.is_symlink())
    names = (each.relative_to(root) for each in files)
    return {str(name): (root / name).read_bytes() for name in names if ".git" not in name.parts}


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)


def offline_copy(source: Path, target: Path) -> Path:
    copy(source, target)
    for file, settings in list(parsed_files(target, *KUSTOMIZATIONS)):
        if (local := _without_remote_parts(settings, file.parent)) != settings:
            _replace(file, local)
    for schema in list(target.rglob("values.schema.json")):
        if re.search(rb'"\$ref"\s*:\s*"http', schema.read_bytes()):
            schema.unlink()
    for file, _ in list(parsed_files(target, "Chart.yaml")):
        _settle_dependencies(file.parent)
    return target


def parsed_files(root: Path, *names: str) -> Iterator[tuple[Path, Json]]:
    for file in sorted(file for name in names for file in root.rglob(name) if file.is_file()):
        with suppress(yaml.YAMLError):
            yield file, mapping(file.read_text())


def _without_remote_parts(settings: Json, folder: Path) -> Json:
    local = {key: value for key, value in settings.items() if not key.startswith(("helm", "generators"))}
    for key in _INCLUDES & local.keys():
        local[key] = [each for each in local[key] or () if "\n" in str(each) or (folder / str(each)).exists()]
    for key in {"patches", "patchesStrategicMerge", "configMapGenerator", "secretGenerator"} & local.keys():
        local[key] = [each for each in local[key] or () if not _names_a_url(each)]
    if _names_a_url(local.get("openapi")):
        del local["openapi"]
    return local


def _names_a_url(item: object) -> bool:
    if isinstance(item, dict):
        return any(
            map(_names_a_url, [item.get("path"), *(item.get("files") or ()), *(item.get("envs") or ())])
        )
    return isinstance(item, str) and "://" in item and "\n" not in item


def _settle_dependencies(chart: Path) -> None:
    """Copies in those that are elsewhere in the repository, as `helm dependency build` would."""
    file = chart / ("requirements.yaml" if (chart / "requirements.yaml").exists() else "Chart.yaml")
    settings, missing = mapping(file.read_text()), []
    for each in settings.get("dependencies") or ():
        inside = chart / "charts" / each["name"]
        if inside.exists() or any(inside.parent.glob(f"{inside.name}-*.tgz")):
            continue
        source = chart / str(each.get("repository")).removeprefix("file://")
        if (source / "Chart.yaml").exists():
            _settle_dependencies(source)
            shutil.copytree(source, inside)
        else:
            missing.append(each)
    if missing:
        present = [each for each in settings["dependencies"] if each not in missing]
        _replace(file, settings | {"dependencies": present})
        _replace(chart / MISSING, {"dependencies": missing})


def _replace(file: Path, settings: Json) -> None:
    file.unlink(missing_ok=True)  # a link may lead out of the copy
    file.write_text(dump(settings))
