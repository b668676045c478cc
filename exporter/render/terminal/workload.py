"""What `explain` adds for a workload: its replicas, the timeline, the checks, and a watched change."""

from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from exporter import words
from exporter.api.containers import Entry
from exporter.api.explain import Explanation, WatchReport
from exporter.render import unmeasured
from exporter.render.terminal import top
from exporter.render.terminal.console import Writer
from exporter.render.terminal.layout import columns
from exporter.words import cores
from exporter.workload.facts import Event, Timeline

_MOST_LINES = 8
_LEVELS, _PLAIN_LEVELS = "▁▂▃▄▅▆▇█", "_.:-=+*#"
_MARKS = {"restart": "r", "rollout": "R", "limit": "L"}  # of several in one step, the last shows
_CHECKED = {
    "limitrange": "LimitRange",
    "quota": "ResourceQuota",
    "vpa": "VPA",
    "room": "room on the node",
    "hpa": "HPA",
    "policy": "annotations",
    "manager": "who manages it",
}


def replicas(out: Writer, document: Explanation) -> None:
    if document.timestamp_seconds is None:
        return
    source = "Prometheus" if document.source == "prometheus" else "the agents"
    if document.rests_on and document.rests_on != "agents":
        source = unmeasured.source(document.rests_on)
    workload = f"{(document.workload_kind or '').lower()}/{document.workload}"
    out.heading("Replicas", f" of {workload} (from {source}, {words.clock(document.timestamp_seconds)})")
    shown = [replace(each, target=each.pod or each.target) for each in document.replicas[:_MOST_LINES]]
    for line in top.lines(shown, out.console.width - 2, shorten=True, heading="POD"):
        out.verbatim(line)
    if more := len(document.replicas) - len(shown):
        out.prose(f"Not shown: {words.counted(more, 'replica')} with less lost time.", "dim")
    reasons = [each.reason for each in document.unanswered]
    if len(reasons) > _MOST_LINES:
        reasons[_MOST_LINES:] = [f"{len(reasons) - _MOST_LINES} more are missing."]
    for text in (*reasons, *document.warnings):
        out.prose(text, "yellow")


def timeline(out: Writer, document: Explanation) -> None:
    if (found := document.timeline) is None:
        return
    highest = max((ratio or 0 for ratio in found.stall_ratios), default=0)
    out.heading(
        "Timeline", f" (the worst replica's stall, at most {words.percent(highest)}; blank is no data)"
    )
    levels = _PLAIN_LEVELS if out.console.options.ascii_only else _LEVELS
    for line in _chart(found, max(0.05, highest), levels):
        out.verbatim(line)
    if earlier := len(found.events[:-_MOST_LINES]):
        out.prose(f"{earlier} earlier events are not listed.", "dim")
    for event in found.events[-_MOST_LINES:]:
        out.prose(f"{_MARKS[event.kind]} {words.time_of_day(event.timestamp_seconds)} {_what(event)}")


def _chart(found: Timeline, top_ratio: float, levels: str) -> Iterator[Text]:
    steps = len(found.stall_ratios)
    cells = (
        " " if ratio is None else levels[round(ratio / top_ratio * (len(levels) - 1))]
        for ratio in found.stall_ratios
    )
    yield Text("".join(cells), "red" if top_ratio > 0.05 else "")
    marks = [" "] * steps
    for event in sorted(found.events, key=lambda each: list(_MARKS).index(each.kind)):
        column = round((event.timestamp_seconds - found.start_seconds) / found.step_seconds)
        marks[column] = _MARKS[event.kind]
    if found.events:
        yield Text("".join(marks).rstrip(), "bold")
    first, last = (
        words.time_of_day(found.start_seconds + step * found.step_seconds) for step in (0, steps - 1)
    )
    yield Text(first + last.rjust(steps - len(first)), "dim")


def _what(event: Event) -> str:
    if event.kind == "limit":
        return f"limit changed from {cores(event.from_cores, 'none')} to {cores(event.to_cores, 'none')}"
    return f"restart in {event.pod}" if event.kind == "restart" else f"rollout, starting with {event.pod}"


def checks(out: Writer, document: Explanation) -> None:
    """Those that neither the top nor the fix's summary holds already."""
    failed = {check.topic for check in document.checks if check.result != "passed"}
    passed = {_CHECKED[check.topic]: None for check in document.checks if check.topic not in failed}
    said = [each for each in document.checks if each.result == "caution" or each.topic == "admission"]
    said = [each for each in said if each.text not in document.advice]
    if passed or said:
        out.console.line()
    if passed:
        out.prose(f"These checks passed: {', '.join(passed)}.", "green")
    for check in said:
        out.prose(check.text, "dim" if check.topic == "admission" else "yellow")


def progress(out: Writer, state: WatchReport) -> None:
    out.heading("Result")
    out.prose(
        state.summary, {"confirmed": "bold green", "not_enough": "bold red"}.get(state.state, "bold yellow")
    )
    rows = [("", "LIMIT", "STALL", "DELAY", "USE")]
    if state.before:
        rows.append(_measured("before", state.before))
    if then := state.predicted:
        ratios = words.percent(then.stall_ratio), words.percent(then.delay_ratio)
        rows.append(("predicted", cores(then.limit_cores, "none"), *ratios, ""))
    if state.after:
        rows.append(_measured("so far" if state.state == "measuring" else "after", state.after))
    if len(rows) > 1:
        out.console.line()
        for line in columns(rows, ["dim", *[""] * (len(rows) - 1)], out.console.width, gap=2):
            out.verbatim(line)


def _measured(name: str, entry: Entry) -> tuple[str, str, str, str, str]:
    ratios = words.percent(entry.stall_ratio), words.percent(entry.delay_ratio)
    limit = cores(entry.binding_limit_cores or entry.quota_cores, "none")
    return name, limit, *ratios, cores(entry.usage_cores)
