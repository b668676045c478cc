"""Generates the schemas under docs/schemas."""

import json
import sys
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from exporter.api.containers import ClusterListing, Listing
from exporter.api.explain import Explanation, WatchReport
from exporter.api.plan import PlanDocument
from exporter.api.report import Report

DOCUMENTS: dict[str, type] = {
    "containers": Listing,
    "explain": Explanation,
    "recommend": PlanDocument,
    "cluster-containers": ClusterListing,
    "watch": WatchReport,
    "report": Report,
}


class _Generator(GenerateJsonSchema):
    def field_is_required(self, field: object, total: bool) -> bool:
        return True  # every field is always written

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _schema(document: type) -> dict[str, Any]:
    schema = TypeAdapter[object](document).json_schema(mode="serialization", schema_generator=_Generator)
    for base in filter(is_dataclass, document.__bases__):  # pydantic reads no docstrings of inherited fields
        schema["properties"] |= _schema(base)["properties"]
    return schema


def schema_text(name: str) -> str:
    schema = _schema(DOCUMENTS[name])
    return json.dumps({"$schema": _Generator.schema_dialect, **schema}, indent=1) + "\n"


if __name__ == "__main__":
    for name in DOCUMENTS:
        (Path(sys.argv[1]) / f"{name}.json").write_text(schema_text(name))
