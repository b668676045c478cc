"""The plan for a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from exporter.api.plan import PlanDocument, PlannedWorkload
from exporter.logs import printable
from exporter.render.plan import summary
from exporter.render.terminal.layout import WIDEST, columns, wrapped
from exporter.words import counted


def lines(plan: PlanDocument, rows: int, width: int) -> Iterator[Text]:
    """`rows` is the most workloads in a list, or 0 for all."""
    yield Text(summary.title(plan), "bold")
    yield from wrapped([summary.period(plan), *summary.totals(plan)], width)
    if plan.warnings:
        yield Text()
        yield from wrapped(plan.warnings, width, "yellow")
    changed = [each for each in plan.workloads if each.changed]
    for title, workloads in (("Changes", changed), ("Held back", summary.held_back(plan))):
        if workloads:
            yield from (Text(), Text(title, "bold"))
            yield from _table(plan, workloads[: rows or None], min(width, WIDEST))
            yield from _more(len(workloads), rows)
    if starvers := list(summary.starvers(plan)):
        yield from (Text(), Text("Without a limit, these could starve their neighbours", "bold"))
        yield from wrapped(starvers[: rows or None], width)
        yield from _more(len(starvers), rows)
    yield Text()
    yield from wrapped(summary.rest(plan), width)
    if any(each.written for each in plan.workloads):
        yield Text()
        yield from _files(plan, "Wrote", width)


def dry_run(plan: PlanDocument, width: int) -> Iterator[Text]:
    """What goes with the diff."""
    yield from wrapped(plan.warnings, width, "yellow")
    yield from _files(plan, "Would write", width)


def _files(plan: PlanDocument, verb: str, width: int) -> Iterator[Text]:
    names = summary.written_files(plan)
    yield Text(f"{verb} {counted(len(names), 'file')}", "bold")
    yield from (Text(f"  {printable(name)}") for name in names)
    yield from wrapped(summary.proofs(plan), width)
    yield from wrapped(summary.differences(plan), width, "yellow")
    if left := summary.left_alone(plan):
        yield from (Text(), Text("Left alone", "bold"))
    for workload, why in left:
        yield from wrapped([f"{summary.name(workload)}: {why}."], width)
        yield from (Text(f"    {line}", "dim") for line in (workload.helm_values or "").splitlines())


def _table(plan: PlanDocument, workloads: Sequence[PlannedWorkload], width: int) -> Iterator[Text]:
    rows = [["WORKLOAD", "REQUEST", "LIMIT", "REGAINED"]]
    below: list[list[str]] = [[]]
    for workload in workloads:
        parts = summary.shown(workload)
        rows += [[summary.name(workload, part), *summary.cells(part)] for part in parts] or [
            [workload.name, "", "", ""]
        ]
        below += [[summary.explanation(plan, workload, part)] for part in parts] or [[]]
        below[-1] += summary.remarks(workload)
    styles = ["dim", *["bold"] * (len(rows) - 1)]
    for row, sentences in zip(
        columns(rows, styles, width, left=(1, 2), shorten=True, gap=3), below, strict=True
    ):
        yield row
        yield from wrapped(sentences, width, indent="  ")


def _more(count: int, rows: int) -> Iterator[Text]:
    if 0 < rows < count:
        yield Text(f"And {count - rows:,} more. Pass --rows 0 to see all.", "dim")
