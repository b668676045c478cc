"""The plan as the description of a pull request."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from exporter.api.plan import PlanDocument, PlannedWorkload, Snippet
from exporter.render import sections
from exporter.render.plan import concerns, questions, reviews, rows, summary
from exporter.render.sections import escape, markdown_table
from exporter.words import counted

_MOST_BYTES = 65_536  # GitHub counts characters, of which there are never more
_NOTES, _NOTE_CHARACTERS = 10, 500  # of each kind, in a description that is too long


def markdown(plan: PlanDocument, most: int) -> str:
    """`most` is of the workloads in a list, or 0 for all. Only with 0 can it be too long for GitHub."""
    notes = {"warnings": plan.warnings, "differences from the cluster": tuple(summary.differences(plan))}
    whole = _joined(_blocks(plan, most, [text for texts in notes.values() for text in texts]))
    if not most or len(whole.encode()) <= _MOST_BYTES:
        return whole
    first_notes = [text for kind, texts in notes.items() for text in _first_notes(kind, texts)]

    def shortened(most: int, more: str = "") -> bytes:
        notice = (
            f"To fit a pull request, each list has at most {counted(most, 'workload')}, and only the first "
            f"notes are shown.{more} Pass `--rows 0` for everything."
        )
        title, *blocks = _blocks(plan, most, first_notes)
        return _joined([title, f"> **Note:** {notice}", *blocks]).encode()

    counts = range(1, min(most, len(plan.workloads)) + 1)
    if fitting := bisect_right(counts, _MOST_BYTES, key=lambda count: len(shortened(count))):
        return shortened(fitting).decode()
    return shortened(1, " The end is cut off.")[: _MOST_BYTES - 1].rpartition(b"\n")[0].decode() + "\n"


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _first_notes(kind: str, texts: Sequence[str]) -> Iterator[str]:
    yield from (text[:_NOTE_CHARACTERS] + "…" * (len(text) > _NOTE_CHARACTERS) for text in texts[:_NOTES])
    if len(texts) > _NOTES:
        yield f"And {len(texts) - _NOTES:,} more {kind}."


def _blocks(plan: PlanDocument, most: int, notes: Iterable[str]) -> Iterator[str]:
    def rest_of(items: Sequence[object]) -> str:
        return f"And {len(items) - most:,} more." if 0 < most < len(items) else ""

    first = slice(most or None)
    yield from (f"# {summary.title(plan)}", escape(f"{summary.place(plan)}. {summary.period(plan)}"))
    yield from (f"> **Note:** {escape(text)}" for text in notes)
    for answer in questions.answers(plan):
        yield from _answer(answer)
        if answer.kind == "reviewed":
            yield from _reviews(plan, most)

    left = summary.left_alone(plan)
    changed = [
        each for each in plan.workloads if each.changed and not (each.written and each.written.left_alone)
    ]
    if changed:
        yield from ("## Changes", _table(changed[first]), rest_of(changed), _list(summary.proofs(plan)))
        yield from ("## Why", "\n".join(_why(plan, each) for each in changed[first]))
    if left:
        yield from ("## To change by hand", _table([each for each, _ in left[first]]), rest_of(left))
    for workload, why in left[first]:
        yield from (_why(plan, workload), f"It was left alone: {escape(why)}.")
        if workload.helm_values:
            yield from _snippet(Snippet("In its chart's values, the change is", workload.helm_values))
    if held := concerns.held_back(plan):
        yield from ("## Held back", "\n".join(_why(plan, each) for each in held[first]), rest_of(held))
    yield from ("---", *map(escape, summary.rest(plan)))


def _answer(answer: questions.Answer) -> Iterator[str]:
    yield from (f"### {answer.question}", " ".join([f"**{answer.headline}.**", *map(escape, answer.details)]))
    shown = answer.mentions[: questions.MOST_MENTIONS]
    yield "\n".join(f"- **{escape(each.workload.name)}:** {escape(each.text)}" for each in shown)
    yield answer.unmentioned


def _reviews(plan: PlanDocument, most: int) -> Iterator[str]:
    harmed = [(each, each.way_back) for each in plan.workloads if each.way_back]
    for workload, way_back in harmed[: most or None]:
        yield f"**{escape(workload.name)}:** {escape(way_back.text)}"
        yield from (block for each in way_back.snippets for block in _snippet(each))
    yield from sections.markdown_body(reviews.table(plan).cut(most))


def _snippet(snippet: Snippet) -> Iterator[str]:
    yield f"{escape(snippet.purpose)}:"
    # Indented, as no text can end such a block early.
    yield "\n".join(f"    {line}" for line in snippet.text.splitlines())


def _table(workloads: list[PlannedWorkload]) -> str:
    headings, blocks = rows.table(workloads)
    return markdown_table(headings, (map(escape, line) for block in blocks for line in block))


def _why(plan: PlanDocument, workload: PlannedWorkload) -> str:
    lines = [f"- **{escape(workload.name)}**"]
    for part in concerns.shown(workload):
        whose = f"{part.container or 'The pod'}: " * (len(workload.sizings) > 1)
        lines.append(f"  - {escape(whose + summary.explanation(plan, workload, part))}")
    return "\n".join([*lines, *(f"  - {escape(text)}" for text in summary.remarks(workload))])


def _list(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escape(sentence)}" for sentence in sentences)
