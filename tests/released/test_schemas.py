"""Programs that read the released JSON can read today's."""

import json

import pytest

from tests.released.saved import FIRST, ROOT, files, saved


def _shapes(schema, root, path=""):
    """Each (path, type or enum value) that a document of this schema can hold."""
    if "$ref" in schema:
        yield from _shapes(root["$defs"][schema["$ref"].rpartition("/")[2]], root, path)
    for choice in schema.get("anyOf", ()):
        yield from _shapes(choice, root, path)
    for name, part in schema.get("properties", {}).items():
        assert name in schema["required"], f"{path}.{name} may be missing"
        yield from _shapes(part, root, f"{path}.{name}")
    if "items" in schema:
        yield from _shapes(schema["items"], root, f"{path}[]")
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        yield from ((path, "null" if value is None else f"={value}") for value in values)
    elif kinds := schema.get("type"):
        yield from ((path, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds))


@pytest.mark.parametrize(("release", "file"), files("schemas/*.json"))
def test_json_fields_stay_and_gain_no_type_or_value(release, file):
    schemas = saved(release, file), json.loads((ROOT / "docs" / file).read_text())
    before, today = (set(_shapes(schema, schema)) for schema in schemas)
    released_paths = {path for path, _ in before}
    assert released_paths <= {path for path, _ in today}
    allowed = {(path, "integer") for path, kind in before if kind == "number"}
    allowed |= {(path, kind) for path, kind in today if kind[0] == "=" and (path, "string") in before}
    if release == FIRST:
        allowed.add((".predictions[].limit_cores", "null"))  # only for `--what-if none`, which came later
    assert {shape for shape in today if shape[0] in released_paths} <= before | allowed
