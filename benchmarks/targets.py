"""Prints each figure beside its target."""


class Targets:
    def __init__(self) -> None:
        self._missed = False

    def at_most(self, what: str, figure: float, target: float, unit: str, detail: str = "") -> None:
        self._missed |= figure > target
        verdict = "MISSED" if figure > target else "met"
        print(f"{what:44} {figure:7.3g} {unit:10} target {target:<4g} {verdict:7}{detail}", flush=True)

    def beside(self, what: str, *seconds: float, target: float) -> None:
        """Takes our time, then the one that it is held against."""
        ours, theirs = seconds
        self.at_most(what, ours / theirs, target, "times", f"{ours * 1e3:.1f} ms, {theirs * 1e3:.1f} ms")

    @property
    def exit_status(self) -> int:
        return int(self._missed)
