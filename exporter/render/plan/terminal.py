"""The plan for a terminal."""

from collections.abc import Iterator

from rich.text import Text

from exporter.api.plan import PlanDocument, PlannedWorkload
from exporter.logs import printable
from exporter.render.plan import concerns, questions, reviews, rows, summary
from exporter.render.terminal.layout import WIDEST, body, laid_out, wrapped
from exporter.words import counted


def lines(plan: PlanDocument, most: int, width: int) -> Iterator[Text]:
    """`most` is of the workloads in a list, or 0 for all."""
    yield Text(summary.title(plan), "bold")
    yield from wrapped([f"{summary.place(plan)}. {summary.period(plan)}"], width)
    if plan.warnings:
        yield Text()
        yield from wrapped(plan.warnings, width, "yellow")
    for answer in questions.answers(plan):
        yield Text()
        yield from _answer(answer, width)
        if answer.kind == "reviewed":
            yield from _reviews(plan, most, width)
    changed = [each for each in plan.workloads if each.changed]
    for title, workloads in (("Changes", changed), ("Held back", concerns.held_back(plan))):
        if workloads:
            yield from (Text(), Text(title, "bold"))
            yield from _table(plan, workloads[: most or None], min(width, WIDEST))
            yield from _more(len(workloads), most)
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
        yield from wrapped([f"{workload.name}: {why}."], width)
        yield from (Text(f"    {line}", "dim") for line in (workload.helm_values or "").splitlines())


def _answer(answer: questions.Answer, width: int) -> Iterator[Text]:
    yield from wrapped(
        [f"{answer.question} {answer.headline}."], width, "bold red" if answer.is_alarming else "bold"
    )
    yield from wrapped(filter(None, [" ".join(answer.details)]), width, indent="  ")
    for workload, text in answer.mentions[: questions.MOST_MENTIONS]:
        yield from wrapped([f"{workload.name}: {text}"], width, indent="- ")
    yield from wrapped([answer.unmentioned], width, "dim", indent="  ")


def _reviews(plan: PlanDocument, most: int, width: int) -> Iterator[Text]:
    harmed = [(each, each.way_back) for each in plan.workloads if each.way_back]
    for workload, way_back in harmed[: most or None]:
        yield Text()
        yield from wrapped([f"{workload.name}: {way_back.text}"], width)
        for snippet in way_back.snippets:
            yield Text(f"  # {printable(snippet.purpose)}", "dim")
            yield from (Text(f"  {printable(line)}", "cyan") for line in snippet.text.splitlines())
    yield Text()
    yield from body(reviews.table(plan).cut(most), width)


def _table(plan: PlanDocument, workloads: list[PlannedWorkload], width: int) -> Iterator[Text]:
    headings, blocks = rows.table(workloads, is_narrow=True)
    cells = [[each.upper() for each in headings], *(line for block in blocks for line in block)]
    below: list[list[str]] = [[]]
    for workload in workloads:
        below += [[summary.explanation(plan, workload, part)] for part in concerns.shown(workload)] or [[]]
        below[-1] += summary.remarks(workload)
    styles = ["dim", *["bold"] * (len(cells) - 1)]
    for row, sentences in zip(laid_out(cells, styles, width, left=(1, 2), gap=2), below, strict=True):
        yield from row
        yield from wrapped(sentences, width, indent="  ")


def _more(count: int, most: int) -> Iterator[Text]:
    if 0 < most < count:
        yield Text(f"And {count - most:,} more. Pass --rows 0 to see all.", "dim")
