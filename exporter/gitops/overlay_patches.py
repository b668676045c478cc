"""A new entry for the `patches` of an overlay."""

from collections.abc import Iterator, Sequence

import yaml

from exporter import patches
from exporter.gitops.builds.units import Built, items_at, text_at
from exporter.kube.fields import FieldEdit, Item, positions, value_at, with_value
from exporter.kube.model import Json

# For any other kind Kustomize replaces a list, in place of merging its items by name.
MERGED_VERSIONS = ("v1", "apps/v1", "batch/v1")


def entry(built: Built, name: str, fields: Sequence[FieldEdit]) -> Json:
    """`name` is the object's at the time of the patch."""
    has_lists = any(not isinstance(step, str) for each in fields for step in each.path)
    patch: Json | list[Json]
    if has_lists and built.api_version not in MERGED_VERSIONS:
        patch = list(_operations(built.data, fields))
    else:
        body = patches.merge_patch(fields, _order(built, fields))
        metadata = {"name": name, **body.pop("metadata", {})}
        patch = {"apiVersion": built.api_version, "kind": built.name.kind, "metadata": metadata} | body
    target = {"kind": built.name.kind, "name": name.replace(".", "[.]")}
    return {"target": target, "patch": yaml.safe_dump(patch, sort_keys=False)}


def _order(built: Built, fields: Sequence[FieldEdit]) -> dict[str, list[str]]:
    """Kustomize moves the containers that a patch names to the front, so it names those before them too."""
    order: dict[str, list[str]] = {}
    for each in fields:
        path = positions(built.data, each.path) or ()
        for depth, index in ((depth, step) for depth, step in enumerate(path) if isinstance(step, int)):
            names = [text_at(item, "name") for item in items_at(built.data, *path[:depth])[:index]]
            order[str(path[depth - 1])] = max(names, order.get(str(path[depth - 1]), []), key=len)
    return order


def _operations(data: object, fields: Sequence[FieldEdit]) -> Iterator[Json]:
    """They name items by position. A `test` stops the build if someone reorders those."""
    for each in fields:
        path = positions(data, each.path) or ()
        steps = [str(step).replace("~", "~0").replace("/", "~1") for step in path]
        for depth, step in enumerate(each.path):
            if isinstance(step, Item):
                key, value = step.where[0]
                yield patches.step("test", "/".join(["", *steps[: depth + 1], *key.split(".")]), value)
        depth = next(
            (depth for depth in range(1, len(path)) if value_at(data, path[:depth]) is None), len(path)
        )
        pointer = "/".join(["", *steps[:depth]])
        if each.value is None:
            yield {"op": "remove", "path": pointer}
        else:
            yield patches.step("add", pointer, with_value(None, path[depth:], each.value))
        data = with_value(data, path, each.value)
