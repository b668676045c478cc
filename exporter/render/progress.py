"""The state of a watched change, in a sentence or two."""

from collections.abc import Sequence

from exporter.api.containers import Entry
from exporter.api.explain import WatchState
from exporter.words import cores, percent

_OTHER_LOAD = 0.6  # of the earlier usage


def summary(
    state: WatchState, before: Entry | None, after: Entry | None, unchanged: int, troubles: Sequence[str]
) -> str:
    if after is None:
        return " ".join(["Waiting for the change.", *troubles[:1]])
    stalled = f"stalled {percent(after.stall_ratio)} of the time"
    if "contention" in (after.cause, before and before.cause):
        stalled += f", and waits for a CPU {percent(after.wait_ratio)}"
    sentences = {
        "confirmed": [f"Confirmed: it is now {stalled}."],
        "not_enough": [
            f"The change is not enough: it is still {stalled}. Run explain again for the next step."
        ],
    }.get(state, ["Still measuring.", *troubles[:1]])
    if unchanged:
        sentences.append(
            f"{unchanged} {'replica does' if unchanged == 1 else 'replicas do'} not have the change yet."
        )
    if state == "confirmed" and before is None:
        sentences.append("No figures from before a change are known.")
    elif (
        state == "confirmed" and before and (after.usage_cores or 0) < _OTHER_LOAD * (before.usage_cores or 0)
    ):
        fell = f"from {cores(before.usage_cores)} to {cores(after.usage_cores)}"
        sentences.append(f"Its usage fell {fell}, so less load may be the reason.")
    return " ".join(sentences)
