"""Prints each figure beside its target."""


class Targets:
    def __init__(self) -> None:
        self._missed = False

    def at_most(self, what: str, figure: float, target: float, unit: str, detail: str = "") -> None:
        self._print(what, figure, target, unit, detail, is_missed=figure > target)

    def at_least(self, what: str, figure: float, target: float, unit: str, detail: str = "") -> None:
        self._print(what, figure, target, unit, detail, is_missed=figure < target)

    def _print(
        self, what: str, figure: float, target: float, unit: str, detail: str, *, is_missed: bool
    ) -> None:
        self._missed |= is_missed
        verdict = "MISSED" if is_missed else "met"
        print(f"{what:44} {figure:7.3g} {unit:10} target {target:<4g} {verdict:7}{detail}", flush=True)

    def beside(self, what: str, *seconds: float, target: float) -> None:
        """Takes our time, then the one that it is held against."""
        ours, theirs = seconds
        self.at_most(what, ours / theirs, target, "times", f"{ours * 1e3:.1f} ms, {theirs * 1e3:.1f} ms")

    @property
    def exit_status(self) -> int:
        return int(self._missed)
