"""Prints each figure beside its target, and keeps them all in `benchmarks/results/` for the docs."""

import json
from pathlib import Path

_RESULTS = Path(__file__).with_name("results")


class Targets:
    def __init__(self) -> None:
        self._missed = False
        self._figures: list[dict[str, object]] = []

    def at_most(self, what: str, figure: float, target: float, unit: str, detail: str = "") -> None:
        self._note(what, figure, target, unit, detail, is_missed=figure > target)

    def at_least(self, what: str, figure: float, target: float, unit: str, detail: str = "") -> None:
        self._note(what, figure, target, unit, detail, is_missed=figure < target)

    def beside(self, what: str, *seconds: float, target: float) -> None:
        """Takes our time, then the one that it is held against."""
        ours, theirs = seconds
        self.at_most(what, ours / theirs, target, "times", f"{ours * 1e3:.1f} ms, {theirs * 1e3:.1f} ms")

    def _note(
        self, what: str, figure: float, target: float, unit: str, detail: str, *, is_missed: bool
    ) -> None:
        self._missed |= is_missed
        self._figures.append({"what": what, "figure": figure, "unit": unit, "detail": detail})
        verdict = "MISSED" if is_missed else "met"
        print(f"{what:44} {figure:7.3g} {unit:10} target {target:<4g} {verdict:7}{detail}", flush=True)

    def finish(self, name: str | None, raw: object = None) -> int:
        """Keeps the figures and their `raw` data under that name, and returns the exit status."""
        if name:
            text = json.dumps({"figures": self._figures, "raw": raw})
            rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.4g}"))
            (_RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n")
        return int(self._missed)
