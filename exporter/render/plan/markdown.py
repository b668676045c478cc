"""The plan as the description of a pull request."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from exporter.api.plan import PlanDocument, PlannedWorkload
from exporter.render.plan import summary
from exporter.render.sections import escape, markdown_table
from exporter.words import counted

_MOST_BYTES = 65_536  # GitHub counts characters, of which there are never more
_NOTES, _NOTE_CHARACTERS = 10, 500  # of each kind, in a description that is too long


def markdown(plan: PlanDocument, rows: int) -> str:
    """`rows` is the most workloads in a list, or 0 for all. Only with 0 can it be too long for GitHub."""
    notes = {"warnings": plan.warnings, "differences from the cluster": tuple(summary.differences(plan))}
    whole = _joined(_blocks(plan, rows, [text for texts in notes.values() for text in texts]))
    if not rows or len(whole.encode()) <= _MOST_BYTES:
        return whole
    first_notes = [text for kind, texts in notes.items() for text in _first_notes(kind, texts)]

    def shortened(rows: int, more: str = "") -> bytes:
        notice = (
            f"To fit a pull request, each list has at most {counted(rows, 'workload')}, and only the first "
            f"notes are shown.{more} Pass `--rows 0` for everything."
        )
        title, *blocks = _blocks(plan, rows, first_notes)
        return _joined([title, f"> **Note:** {notice}", *blocks]).encode()

    counts = range(1, min(rows, len(plan.workloads)) + 1)
    if fitting := bisect_right(counts, _MOST_BYTES, key=lambda count: len(shortened(count))):
        return shortened(fitting).decode()
    return shortened(1, " The end is cut off.")[: _MOST_BYTES - 1].rpartition(b"\n")[0].decode() + "\n"


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _first_notes(kind: str, texts: Sequence[str]) -> Iterator[str]:
    yield from (text[:_NOTE_CHARACTERS] + "…" * (len(text) > _NOTE_CHARACTERS) for text in texts[:_NOTES])
    if len(texts) > _NOTES:
        yield f"And {len(texts) - _NOTES:,} more {kind}."


def _blocks(plan: PlanDocument, rows: int, notes: Iterable[str]) -> Iterator[str]:
    def first(items: Sequence[object]) -> str:
        return f"And {len(items) - rows:,} more." if 0 < rows < len(items) else ""

    yield from (f"# {summary.title(plan)}", summary.period(plan), _list(summary.totals(plan)))
    yield from (f"> **Note:** {escape(text)}" for text in notes)
    left = summary.left_alone(plan)
    changed = [
        each for each in plan.workloads if each.changed and not (each.written and each.written.left_alone)
    ]
    if changed:
        yield from ("## Changes", _table(changed[: rows or None]), first(changed))
        yield _list(summary.proofs(plan))
        yield from ("## Why", "\n".join(_why(plan, each) for each in changed[: rows or None]))
    if starvers := list(summary.starvers(plan)):
        yield "## Without a limit, these could starve their neighbours"
        yield from (_list(starvers[: rows or None]), first(starvers))
    if left:
        yield from ("## To change by hand", _table([each for each, _ in left[: rows or None]]), first(left))
    for workload, why in left[: rows or None]:
        yield from (_why(plan, workload), f"It was left alone: {escape(why)}.")
        if workload.helm_values:
            yield "In its chart's values, the change is:"
            # Indented, as no text can end such a block early.
            yield "\n".join(f"    {line}" for line in workload.helm_values.splitlines())
    if held := summary.held_back(plan):
        yield from ("## Held back", "\n".join(_why(plan, each) for each in held[: rows or None]), first(held))
    yield from ("---", *map(escape, summary.rest(plan)))


def _table(workloads: Sequence[PlannedWorkload]) -> str:
    rows = []
    for workload in workloads:
        targets = ", ".join(
            f"{each.target_percent}% → {each.recommended_target_percent}%"
            for each in workload.autoscalers
            if each.target_percent != each.recommended_target_percent
        )
        for part in filter(lambda part: part.changes, workload.sizings):
            rows.append(
                [escape(summary.name(workload, part)), str(workload.replicas), *summary.cells(part), targets]
            )
            targets = ""
    return markdown_table(("Workload", "Replicas", "Request", "Limit", "Time regained", "HPA target"), rows)


def _why(plan: PlanDocument, workload: PlannedWorkload) -> str:
    lines = [f"- **{escape(summary.name(workload))}**"]
    for part in summary.shown(workload):
        whose = f"{part.container or 'The pod'}: " * (len(workload.sizings) > 1)
        lines.append(f"  - {escape(whose + summary.explanation(plan, workload, part))}")
    return "\n".join([*lines, *(f"  - {escape(text)}" for text in summary.remarks(workload))])


def _list(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escape(sentence)}" for sentence in sentences)
