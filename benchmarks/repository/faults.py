"""Finds what an edit changed besides the plan."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.repository.argo import sources_of
from benchmarks.repository.documents import (
    Json,
    Keys,
    containers_of,
    cpu_of,
    cpu_targets,
    deployer_kind,
    dig,
    walk,
)
from benchmarks.repository.live import HPA
from benchmarks.repository.rendering import Name, Place, Rendering, name_of

_AMOUNT = re.compile(rb"""["']?[0-9]*\.?[0-9]+m?["']?""")
_OPENS_A_VALUE = re.compile(rb"[{\[*~]|null")
_ABSENT = "absent"


class Difference(NamedTuple):
    place: Place
    keys: Keys
    name: Name
    expected: object
    found: object

    def __str__(self) -> str:
        field = ".".join(map(str, self.keys)) or "the object"
        return f"{self.name}: {field} is {self.found!s:.60}, not {self.expected!s:.60}"


def differences(before: Rendering, after: Rendering, written: dict[Name, Json]) -> Iterator[Difference]:
    """`written` has the plans that should show."""
    expected, found = _comparable(before), _comparable(after)
    for name, plan in written.items():
        _apply(plan, expected[before.places[name]])
        for autoscaler in plan["autoscalers"]:
            hpa = expected[before.places[Name(HPA, name.namespace, autoscaler["name"])]]
            _apply_target(autoscaler, hpa)
    for place in sorted(expected.keys() | found.keys()):
        old, new = expected.get(place), found.get(place)
        if not (old and new):
            yield Difference(
                place, (), name_of(old or new or {}), *("there" if each else _ABSENT for each in (old, new))
            )
        elif old != new:
            fields = _leaves(old), _leaves(new)
            for keys in fields[0] | fields[1]:
                was, now = (each.get(keys, _ABSENT) for each in fields)
                if was != now:
                    yield Difference(place, keys, name_of(old), was, now)


def lost_line(old: bytes, new: bytes) -> int | None:
    """The first line that is gone, or changed in more than a value. New lines may come between."""
    remaining = iter(new.splitlines(keepends=True))
    for number, line in enumerate(old.splitlines(keepends=True), 1):
        if not any(line == each or _is_edit_of(line, each) for each in remaining):
            return number
    return None


def _is_edit_of(old: bytes, new: bytes) -> bool:
    if not old.endswith(b"\n"):
        new = new.rstrip(b"\r\n")
    (code, rest), (new_code, new_rest) = (_code_and_rest(each) for each in (old, new))
    if rest != new_rest:
        return False
    opening = _OPENS_A_VALUE.search(code)  # `{}`, an alias or a flow mapping may gain keys
    if opening and code.split() != new_code.split():
        return new_code.startswith(code[: opening.start()].rstrip())
    return _AMOUNT.sub(b"0", code) == _AMOUNT.sub(b"0", new_code)


def _code_and_rest(line: bytes) -> tuple[bytes, bytes]:
    """The rest is the comment and the line's end."""
    end = re.search(rb"(^|\s+)#|\s*$", line)
    assert end
    return line[: end.start()], line[end.start() :]


def _comparable(rendering: Rendering) -> dict[Place, Json]:
    """Values and patches are left out, as they are judged by what they deploy. Amounts become numbers."""
    found = {}
    for place, each in rendering.objects.items():
        if name_of(each) in rendering.holders_of_values:
            continue
        found[place] = item = json.loads(json.dumps(each))
        if deployer_kind(item) and str(name_of(item)) not in rendering.problems:
            _drop(item.get("spec"), "values", "valuesFrom", "patches")
            for source in sources_of(item):
                _drop(source.get("helm"), "values", "valuesObject", "parameters")
                _drop(source.get("kustomize"), "patches")
                _drop(source, *(key for key in ("helm", "kustomize") if not source.get(key)))
        for container in containers_of(item):
            container["cpu"] = dict(zip(("request", "limit"), cpu_of(container), strict=True))
            block = container.pop("resources", None) or {}
            for side in ("requests", "limits"):
                _drop(dig(block, side), "cpu")
            container["resources"] = {key: value for key, value in block.items() if value}
    return found


def _drop(holder: Any, *keys: str) -> None:
    for key in keys if isinstance(holder, dict) else ():
        holder.pop(key, None)


def _apply(plan: Json, workload: Json) -> None:
    planned = {each["container"]: each for each in plan["containers"]}
    for container in containers_of(workload):
        for side in ("request", "limit"):
            amounts = planned.get(container["name"])
            if amounts and amounts[f"recommended_{side}_cores"] != amounts[f"{side}_cores"]:
                container["cpu"][side] = amounts[f"recommended_{side}_cores"]


def _apply_target(plan: Json, hpa: Json) -> None:
    if plan["recommended_target_percent"] != plan["target_percent"]:
        stated = [(holder, key) for name, holder, key in cpu_targets(hpa) if name == plan["container"]]
        for holder, key in stated or [(hpa["spec"], "targetCPUUtilizationPercentage")]:
            holder[key] = plan["recommended_target_percent"]


def _leaves(item: Json) -> dict[Keys, object]:
    return {keys: each for keys, each in walk(item) if not (each and isinstance(each, dict | list))}
