"""The states of the rows of `top`, in words."""

from collections.abc import Iterable, Sequence

from exporter import words
from exporter.api.containers import Entry
from exporter.api.listing import is_losing


def containing(entries: Iterable[Entry], text: str) -> list[Entry]:
    """Those with each of the words in their name, workload or state."""
    wanted = text.lower().split()
    described = (
        (entry, f"{entry.target} {entry.workload or ''} {state_of(entry)}".lower()) for entry in entries
    )
    return [entry for entry, description in described if all(word in description for word in wanted)]


def state_of(entry: Entry) -> str:
    """For the column of causes. Empty only for an all-clear."""
    if entry.status == "not_running":
        return "not_running"
    if entry.status == "measuring" and entry.stall_ratio is None and entry.most_stall_ratio is not None:
        return "unmeasured"
    if entry.starting and entry.status != "calm":
        return "starting"
    return entry.cause if is_losing(entry) else "measuring" if entry.status == "measuring" else ""


def added_latency(entry: Entry, *, is_sampling: bool) -> str:
    """A figure, a lower bound, or why there is neither."""
    if (added := entry.added_latency_p99_seconds) is not None:
        return words.about(added)
    if least := entry.least_added_latency_p99_seconds:
        return f"at least {words.duration(least)}"
    if entry.status == "not_running":
        return "not running"
    if entry.cause == "contention":
        return "waits for a CPU"
    if entry.quota_cores is None:
        return "no limit"
    if entry.status == "calm":
        return "not sampled" if entry.stall_ratio else "none"
    return "still sampling" if is_sampling else "sampling is off"


def tally(entries: Sequence[Entry]) -> str:
    """In one sentence, which is an all-clear only if every container is."""
    if not entries:
        return "No container and no CPU limit was found here."
    losing = sum(map(is_losing, entries))
    unsure = {
        state: sum(entry.status == status and not is_losing(entry) for entry in entries)
        for state, status in (("still being measured", "measuring"), ("not running", "not_running"))
    }
    others = [f"{count} {'is' if count == 1 else 'are'} {state}" for state, count in unsure.items() if count]
    if not (losing or others):
        return "Nothing here is losing time."
    parts = [f"{losing} {'is' if losing == 1 else 'are'} losing time"] * bool(losing) + others
    return f"Of {len(entries)} container{'s' * (len(entries) > 1)}, {' and '.join(parts)}."
