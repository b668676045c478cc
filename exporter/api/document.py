"""What all the JSON documents have in common, and the short answers of the agent's routes."""

import json
from dataclasses import dataclass, fields
from typing import IO, Any, ClassVar, Final, Literal

SCHEMA_VERSION: Final = 1


class Document:
    """The base of each document. A field's docstring becomes its description in the schema.

    A field that is newer than the first release has a default, so that an older agent's answer can be read.
    """

    __pydantic_config__: ClassVar = {"use_attribute_docstrings": True}


def to_json(document: object) -> str:
    return json.dumps(document, default=by_field)


def write_json(document: object, file: IO[str]) -> None:
    """In pieces, for a document that is too large to hold twice."""
    json.dump(document, file, indent=2, default=by_field)
    file.write("\n")


def by_field(part: Any) -> dict[str, Any]:
    """Unlike `asdict`, it leaves nested dataclasses as they are."""
    return {field.name: getattr(part, field.name) for field in fields(part)}


def rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4)


@dataclass(frozen=True)
class Refusal:
    """What a route answers in place of its document."""

    error: str
    remedy: str
    successor: str | None = None
    """For a container that has ended: the one that runs in its place, as `explain` takes it."""


@dataclass(frozen=True, kw_only=True)
class SamplingAccepted(Document):
    """Of /api/v1/sample, which the kubectl plugin asks. The samples will show in /api/v1/explain."""

    schema_version: Literal[1] = SCHEMA_VERSION
    target: str


@dataclass(frozen=True, kw_only=True)
class RecordingPart(Document):
    """Of /api/v1/record."""

    schema_version: Literal[1] = SCHEMA_VERSION
    recording: str
    """Pass it back to get the next part."""
    trace: str
    """The lines of the trace since the last part."""
    done: bool
