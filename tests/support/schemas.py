"""Holds a JSON document to its published schema."""

import json

import jsonschema

from tests.support.lab import ROOT


def valid(name, document):
    """The published schemas allow later fields. Here, every field must be described and present."""

    def strict(part):
        if isinstance(part.get("properties"), dict):
            assert set(part["required"]) == set(part["properties"])
            part["additionalProperties"] = False
        return part

    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text(), object_hook=strict)
    jsonschema.validate(document, schema)
    return document
