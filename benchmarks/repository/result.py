"""What the judge found, printed beside the targets or kept in a file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.targets import Targets

_SHOWN = 10


@dataclass(frozen=True)
class Run:
    is_told: bool  # by --deployed-from
    base: int  # workloads whose chart is on disk or whose value is in the repository
    edited: int  # of those, and rightly
    edited_outside_the_base: int
    wrong: list[str]  # the first fault of each workload, other object or file
    left_alone: dict[str, int]
    outside_the_base: dict[str, int]
    proofs: dict[str, int]
    files_changed: int
    other_entries_compared: int
    seconds: float
    second_run_changes_nothing: bool


@dataclass(frozen=True)
class Result:
    entry: str
    workloads: int
    releases_without_cpu: int
    not_rendered: dict[str, str]
    runs: list[Run]

    def show(self, targets: Targets) -> None:
        print(f"Deployed from {self.entry}: {self.workloads} workloads")
        print(f"Releases with no chart on disk and no CPU value: {self.releases_without_cpu}")
        _list("Not rendered", [f"{name}: {why}" for name, why in self.not_rendered.items()])
        for run in self.runs:
            print(f"\n{'With' if run.is_told else 'Without'} --deployed-from")
            print(f"Edited: {run.edited} of {run.base} in the base, {run.edited_outside_the_base} outside it")
            print(
                f"Files changed: {run.files_changed}. Other entries compared: {run.other_entries_compared}."
            )
            counts = {
                "Proof": run.proofs,
                "Left alone": run.left_alone,
                "Outside the base": run.outside_the_base,
            }
            for title, tally in counts.items():
                if tally:
                    print(f"{title}:", *(f"{count:6}  {text}" for text, count in tally.items()), sep="\n")
            _list("Edited WRONGLY", run.wrong)
            if run is self.runs[-1]:  # to ask where the cluster is deployed from is no miss
                targets.at_least("Edited, of the base", 100 * run.edited / max(1, run.base), 80, "%")
            targets.at_most("Edited wrongly", len(run.wrong), 0, "")
            targets.at_most("Wall time of the command", run.seconds, 60, "s")
            targets.at_most("Second runs that change a file", int(not run.second_run_changes_nothing), 0, "")

    def merge_into(self, file: Path, key: str) -> None:
        results = json.loads(file.read_text()) if file.exists() else {}
        results[key] = asdict(self)
        file.write_text(json.dumps(dict(sorted(results.items())), indent=2, ensure_ascii=False) + "\n")


def _list(title: str, lines: list[str]) -> None:
    if lines:
        print(f"{title}: {len(lines)}", *lines[:_SHOWN], *["…"] * (len(lines) > _SHOWN), sep="\n  ")
