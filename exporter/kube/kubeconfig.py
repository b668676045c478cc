"""Merges kubeconfig files and chooses a context, by kubectl's rules. The official client has other rules."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from exporter.errors import UserError
from exporter.kube.model import Json

REMEDY = "Pass --kubeconfig a file that works with kubectl"
_MOST_BYTES = 16 << 20
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Context:
    """`cluster` and `user` are in the file's own form, with absolute paths."""

    name: str
    namespace: str
    cluster: Json = field(repr=False)
    user: Json = field(repr=False)
    user_name: str
    user_file: Path  # the one that defines the user


class _Named(BaseModel, coerce_numbers_to_str=True):
    name: str = ""
    settings: Json | None = Field(None, validation_alias=AliasChoices("cluster", "context", "user"))


class _File(BaseModel, coerce_numbers_to_str=True):
    current_context: str | None = Field(None, alias="current-context")
    clusters: list[_Named] | None = None
    contexts: list[_Named] | None = None
    users: list[_Named] | None = None


def default_kubeconfig() -> str:
    return os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")


def context_names(kubeconfig: str) -> list[str]:
    return [context.name for path in _existing(kubeconfig) for context in _read(path).contexts or ()]


def read_context(kubeconfig: str, name: str | None) -> Context:
    """`kubeconfig` is one file, or a list as in $KUBECONFIG. The first file that sets a value wins."""
    files = {path: _read(path) for path in _existing(kubeconfig)}
    clusters = _merged((path, file.clusters) for path, file in files.items())
    contexts = _merged((path, file.contexts) for path, file in files.items())
    users = _merged((path, file.users) for path, file in files.items())
    if not contexts:
        raise UserError(f"The kubeconfig {kubeconfig} has no contexts", REMEDY)

    name = name or next((file.current_context for file in files.values() if file.current_context), None)
    if name is None or name not in contexts:
        problem = f"no context named {name}" if name else "no current context"
        choices = ", ".join(sorted(contexts)[:8]) + (", …" if len(contexts) > 8 else "")
        raise UserError(
            f"The kubeconfig {kubeconfig} has {problem}",
            f"Pass --context, or run `kubectl config use-context`, with one of: {choices}",
        )
    cluster, user, namespace = (str(contexts[name].get(key, "")) for key in ("cluster", "user", "namespace"))
    if "server" not in clusters.get(cluster, {}):
        raise UserError(f"The kubeconfig {kubeconfig} names no server for the context {name}", REMEDY)
    if user and user not in users:
        raise UserError(f"The kubeconfig {kubeconfig} lacks the user {user} of the context {name}", REMEDY)
    defining = (path for path, file in files.items() for each in file.users or () if each.name == user)
    return Context(
        name, namespace or "default", clusters[cluster], users.get(user, {}), user, next(defining, Path())
    )


def read_user(path: Path, name: str) -> Json:
    return _merged([(path, _read(path).users)]).get(name, {})


def _existing(kubeconfig: str) -> list[Path]:
    names = [kubeconfig] if os.path.exists(kubeconfig) else kubeconfig.split(os.pathsep)
    paths = [Path(path) for path in map(os.path.expanduser, names) if os.path.exists(path)]
    if not paths:
        raise UserError(f"There is no kubeconfig at {kubeconfig}", REMEDY)
    return list(dict.fromkeys(paths))


def _read(path: Path) -> _File:
    try:
        with path.open("rb") as file:
            return _File.model_validate(yaml.safe_load(file.read(_MOST_BYTES)) or {})
    except OSError as error:
        raise UserError(f"Cannot read the kubeconfig {path}: {error.strerror}", REMEDY) from None
    # Neither error is quoted: it would show a line of the file, which may hold a token.
    except ValidationError:
        raise UserError(f"The file {path} is not a kubeconfig", REMEDY) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"The kubeconfig {path} is not valid YAML", REMEDY) from None


def _merged(files: Iterable[tuple[Path, list[_Named] | None]]) -> dict[str, Json]:
    merged: dict[str, Json] = {}
    for path, entries in files:
        for entry in entries or ():
            merged.setdefault(entry.name, _resolved(entry.settings or {}, path.absolute().parent))
    return merged


def _resolved(settings: Json, folder: Path) -> Json:
    """An empty value counts as unset, and a path is relative to the file that names it."""
    settings = {key: value for key, value in settings.items() if value}
    for key in settings.keys() & _FILE_FIELDS:
        settings[key] = str(folder / str(settings[key]))
    match settings.get("exec"):
        case {"command": str(command)} if os.path.dirname(command):
            settings["exec"] = settings["exec"] | {"command": str(folder / command)}
    return settings
