"""The table of `top`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from exporter import words
from exporter.api.containers import ClusterListing, Entry, Listing
from exporter.api.listing import is_losing, loss
from exporter.logs import printable
from exporter.render import listing
from exporter.render.terminal.layout import columns

_HEADINGS = ("CONTAINER", "STALL", "WAIT", "THROT", "USE", "REQ", "LIMIT", "CAUSE", "NEEDS")
_MOST_REMARKS = 5
REPLAY = "REPLAY of a recorded node, not this machine"


def _cells(entry: Entry) -> tuple[str, ...]:
    return (
        entry.target,
        words.percent(entry.stall_ratio),
        words.percent(entry.wait_ratio),
        words.percent(entry.throttled_period_ratio),
        words.cores(entry.usage_cores),
        words.cores(entry.request_cores),
        words.cores(entry.binding_limit_cores or entry.quota_cores),
        listing.state_of(entry) or words.UNKNOWN,
        words.recommendation(entry.recommendation, entry.recommended_limit_cores),
    )


def lines(
    entries: Sequence[Entry], width: int, *, shorten: bool, heading: str = _HEADINGS[0]
) -> Iterator[Text]:
    rows, styles = [(heading, *_HEADINGS[1:]), *map(_cells, entries)], ["bold", *map(_style, entries)]
    return columns(rows, styles, width, left=[_HEADINGS.index("CAUSE")], shorten=shorten)


def _style(entry: Entry) -> str:
    if not listing.state_of(entry):
        return ""
    return "red" if loss(entry) >= 0.1 else "yellow"


def warnings(document: Listing) -> list[str]:
    return [*[REPLAY] * document.replay, *document.warnings]


def remarks(document: ClusterListing, rows: int) -> Iterator[str]:
    """What a table of the first `rows` leaves out."""
    yield from document.warnings[:_MOST_REMARKS]
    yield from (each.reason for each in document.unanswered[:_MOST_REMARKS])
    if rest := document.unanswered[_MOST_REMARKS:]:
        names = (" ".join(filter(None, (*each.pods, each.node and f"on {each.node}"))) for each in rest)
        yield f"There is also no data for: {', '.join(names)}. `-o json` says why."
    if rows and (more := document.containers[rows:]):
        losing = sum(map(is_losing, more))
        yield f"{len(more)} more are not shown, {losing} of them losing time. Pass --rows 0 for all."


def title(document: Listing) -> Text:
    node = document.node
    amounts = {"reserved": node.reserved_cores, "used": node.used_cores}
    facts = [
        f"{node.cpus} CPUs",
        *(f"{words.cores(n)} {word}" for word, n in amounts.items() if n is not None),
    ]
    return Text.assemble(
        (printable(node.name), "bold"), f"  {', '.join(facts)}. {listing.tally(document.containers)}"
    )


def screen(heading: Text, alerts: Sequence[str], entries: Sequence[Entry], width: int, height: int) -> Text:
    """One frame of the live view."""
    top = [heading, *(Text(printable(alert), "reverse") for alert in alerts)]
    table = list(lines(entries, width, shorten=True))
    room = max(2, height - sum(1 + len(line) // (width + 1) for line in top) - 3)
    more = f"{len(table) - room} more. " if len(table) > room else ""
    hint = Text(f"{more}`throttlescope explain NAME` says why. Ctrl-C ends this.", "dim")
    return Text("\n").join([*top, Text(), *table[:room], Text(), hint])
