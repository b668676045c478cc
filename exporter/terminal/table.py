"""The table of `top`."""

from collections.abc import Iterator

from rich.text import Text

from exporter.logs import printable
from exporter.terminal.columns import columns
from exporter.views import words
from exporter.views.listing import Document

_HEADINGS = ("CONTAINER", "STALL", "THROT", "USE", "REQ", "LIMIT", "CAUSE", "NEEDS")
REPLAY = "REPLAY of a recorded node, not this machine"


def _cells(entry: Document) -> tuple[str, ...]:
    return (
        entry["target"],
        words.percent(entry["stall_ratio"]),
        words.percent(entry["throttled_period_ratio"]),
        words.cores(entry["usage_cores"]),
        words.cores(entry["request_cores"]),
        words.cores(entry["quota_cores"]),
        words.UNKNOWN if entry["cause"] == "none" else entry["cause"],
        words.recommendation(entry["recommendation"], entry["recommended_limit_cores"]),
    )


def lines(document: Document, width: int, *, shorten: bool) -> Iterator[Text]:
    entries = document["containers"]
    rows, styles = [_HEADINGS, *map(_cells, entries)], ["bold", *map(_style, entries)]
    return columns(rows, styles, width, left=[_HEADINGS.index("CAUSE")], shorten=shorten)


def _style(entry: Document) -> str:
    if entry["cause"] == "none":
        return ""
    return "red" if (entry["stall_ratio"] or 0) >= 0.1 else "yellow"


def screen(document: Document, width: int, height: int, problem: str | None) -> Text:
    """One frame of the live view."""
    node, entries = document["node"], document["containers"]
    facts = [f"{node['cpus']} CPUs"] + [
        f"{words.cores(node[key])} {word}"
        for key, word in (("reserved_cores", "reserved"), ("used_cores", "used"))
        if node[key] is not None
    ]
    losing = sum(entry["cause"] != "none" for entry in entries)
    top = [
        Text.assemble(
            (printable(node["name"]), "bold"), f"  {', '.join(facts)}; {losing} of {len(entries)} losing time"
        )
    ]
    alerts = [*[REPLAY] * document["replay"], *document["warnings"], *([problem] if problem else [])]
    top += [Text(printable(alert), "reverse") for alert in alerts]
    table = list(lines(document, width, shorten=True))
    room = max(2, height - len(top) - 3)
    more = f"{len(table) - room} more. " if len(table) > room else ""
    hint = Text(f"{more}`throttlescope explain NAME` says why. Ctrl-C ends this.", "dim")
    return Text("\n").join([*top, Text(), *table[:room], Text(), hint])
