"""Runs the command on a copy of a checkout, and holds what it says against what then renders."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchmarks.lab_node import progress
from benchmarks.repository import copies, live
from benchmarks.repository.builds import Builder, BuildError, offline_environment
from benchmarks.repository.documents import Json
from benchmarks.repository.entries import Entry, Tree
from benchmarks.repository.faults import Difference, differences, lost_line
from benchmarks.repository.rendering import Name, Rendering, repository_name, states_cpu
from benchmarks.repository.result import Result, Run

OPTION = "--deployed-from"
COMMAND = [sys.executable, "-m", "exporter", "recommend"]


def judge(checkout: Path, origin: str, entry: Entry | None) -> Result:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        builder = Builder(stack.enter_context(offline_environment()))
        root = copies.offline_copy(checkout, scratch / "before" / checkout.name)
        tree = Tree(root, {repository_name(origin), checkout.name.lower()}, builder)
        entry = entry or tree.likeliest()
        progress(f"rendering {entry}")
        before = tree.render(entry)
        if not before.workloads:
            raise BuildError(f"{entry} renders no workload. {' '.join(before.problems.values())}")
        trial = _Trial(
            checkout, origin, entry, tree, before, stack.enter_context(live.served(before, scratch))
        )
        runs = [trial.run(scratch / "first", is_told=False)]
        if trial.was_asked:
            runs.append(trial.run(scratch / "second", is_told=True))
    problems = {name: _without_paths(text) for name, text in before.problems.items()}
    return Result(str(entry), len(before.workloads), len(before.without_cpu), problems, runs)


@dataclass
class _Trial:
    checkout: Path
    origin: str
    entry: Entry
    tree: Tree
    before: Rendering
    options: list[str]
    was_asked: bool = False

    def run(self, scratch: Path, *, is_told: bool) -> Run:
        copy = copies.copy(self.checkout, scratch / "edited" / self.checkout.name)
        copies.commit_all(copy, self.origin)
        told = [OPTION, str(copy / self.entry.deployed_from)] if is_told else []
        progress(f"running the command{f' with {OPTION}' * is_told}")
        old, started = copies.contents(copy), time.monotonic()
        plans = self._write(copy, told)
        seconds, new = time.monotonic() - started, copies.contents(copy)
        after = replace(self.tree, root=copies.offline_copy(copy, scratch / "after" / copy.name))
        self._write(copy, told)
        is_settled = copies.contents(copy) == new

        reasons = {name: _why_left_alone(plans.get(name)) for name in self.before.workloads}
        self.was_asked = any(OPTION in (each or "") for each in reasons.values())
        written = {name: plans[name] for name, reason in reasons.items() if not reason}
        changed = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
        faults: dict[str, str] = {}
        for subject, text in self._rendered_faults(after, written, is_edited=bool(changed)):
            faults.setdefault(subject, text)
        for name in changed:
            if line := lost_line(old.get(name, b""), new.get(name, b"")):
                faults[name] = f"{name}: line {line} is gone, or changed in more than a value"

        outside = {name: why for name, item in self.before.workloads.items() if (why := _why_outside(item))}
        base = [name for name in reasons if name not in outside]
        edited = [name for name in written if str(name) not in faults]
        return Run(
            is_told=is_told,
            base=len(base),
            edited=sum(name not in outside for name in edited),
            edited_outside_the_base=sum(name in outside for name in edited),
            wrong=list(faults.values()),
            left_alone=_tally(_grouped(why, name) for name in base if (why := reasons[name])),
            outside_the_base=_tally(iter(outside.values())),
            proofs=_tally(written[name]["written"].get("proof") or "not stated" for name in edited),
            files_changed=len(changed),
            other_entries_compared=len(self._others) if changed else 0,
            seconds=round(seconds, 2),
            second_run_changes_nothing=is_settled,
        )

    def _write(self, copy: Path, told: list[str]) -> dict[Name, Json]:
        command = [*COMMAND, *self.options, "--write", str(copy), "--json", *told]
        plan = json.loads(subprocess.check_output(command, env=self.tree.builder.environment))
        return {
            Name(each["workload_kind"], each["namespace"], each["workload"]): each
            for each in plan["workloads"]
        }

    @cached_property
    def _others(self) -> dict[Entry, Rendering]:
        progress("rendering the other overlays, values files and clusters")
        return self.tree.others(self.entry)

    def _rendered_faults(
        self, after: Tree, written: dict[Name, Json], *, is_edited: bool
    ) -> Iterator[tuple[str, str]]:
        """Each with the workload that is to blame, or else the object that changed."""
        scaled = {
            Name(live.HPA, name.namespace, each["name"]): name
            for name, plan in written.items()
            for each in plan["autoscalers"]
        }
        for each in self._differences(self.entry, self.before, after, written):
            yield str(scaled.get(each.name, each.name)), str(each)
        namesakes = {(name.kind, name.name): name for name in (*written, *scaled)}
        for entry, before in self._others.items() if is_edited else ():
            for each in self._differences(entry, before, after, {}):
                blamed = namesakes.get((each.name.kind, each.name.name), each.name)
                yield str(scaled.get(blamed, blamed)), f"In {entry}, {each}"

    def _differences(
        self, entry: Entry, before: Rendering, after: Tree, written: dict[Name, Json]
    ) -> list[Difference]:
        if not (found := list(differences(before, after.render(entry), written))):
            return []
        # What also differs between two builds of the same files is random, or follows the clock.
        again = replace(self.tree, builder=Builder(self.tree.builder.environment)).render(entry)
        noise = {(each.place, each.keys) for each in differences(before, again, {})}
        return [each for each in found if (each.place, each.keys) not in noise]


def _why_left_alone(plan: Json | None) -> str | None:
    if not plan:
        return "It is not in the plan."
    if not plan["changed"]:
        why = ", ".join(plan["held_by"]) or plan["containers"][0]["request_reason"]
        return f"The plan changes nothing: {why}."
    return plan["written"]["left_alone"] if plan["written"] else "The plan does not say what was written."


def _why_outside(item: Json) -> str | None:
    if item.get("isMadeUp") and not states_cpu(item):
        return "Its chart is not on disk, and its values state no CPU."
    return "It is BestEffort, which the plan never changes." if live.qos_of(item) == "BestEffort" else None


def _grouped(reason: str, workload: Name) -> str:
    """Without the names and numbers that make each reason differ."""
    reason = re.sub(r"[\w.$-]*[./][\w./$\[\]:-]*[\w\]]", "…", _without_paths(reason))
    for name in (workload.name, workload.namespace):
        reason = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "…", reason)
    return re.sub(r"\b\d+m?\b", "N", reason)


def _without_paths(text: str) -> str:
    return re.sub(r"(?<![\w.:/])(\.\./)*/[^\s'\"]+", "…", text)


def _tally(texts: Iterator[str]) -> dict[str, int]:
    return dict(Counter(texts).most_common())
