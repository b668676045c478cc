"""The predictions as a table, the same in the terminal and on the page."""

from collections.abc import Callable

from exporter.api.explain import AtLimit, Explanation
from exporter.words import about, cores, duration, percent, rough_duration


def title(document: Explanation) -> str:
    return "At other limits" + " of the pod" * (document.cause == "shared_limit" and document.pod is not None)


def basis(document: Explanation) -> str:
    """The samples cover another time than the headline does, so the two figures for today can differ."""
    if not document.sampled_seconds:
        return "from its start-up"
    unseen = "; it may want more" * (document.recommendation == "at_least")
    return f"from {duration(document.sampled_seconds)} of samples{unseen}"


def mark(document: Explanation, point: AtLimit) -> str:
    marks = {
        "today, in the samples": _is_today(document, point),
        "recommended": point.limit_cores is not None
        and point.limit_cores == document.recommended_limit_cores,
    }
    return " and ".join(text for text, applies in marks.items() if applies)


def table(document: Explanation) -> tuple[list[str], list[list[str]]]:
    """Headings and rows, without the columns of which nothing is known."""
    points = document.predictions
    columns: dict[str, Callable[[AtLimit], str]] = {
        "Limit": lambda point: cores(point.limit_cores, "none"),
        "Stalled": lambda point: percent(point.stall_ratio) if _is_today(document, point) else _range(point),
        "Delay": lambda point: percent(point.delay_ratio),
    }
    if document.recommendation != "at_least" and any(p.added_latency_p99_seconds is not None for p in points):
        columns["Adds, mean"] = lambda point: rough_duration(point.added_latency_mean_seconds)
        columns["p99"] = lambda point: rough_duration(point.added_latency_p99_seconds)
    if any(point.start_up_seconds for point in points):
        columns["Start-up"] = lambda point: rough_duration(point.start_up_seconds)
    return list(columns), [[cell(point) for cell in columns.values()] for point in points]


def drawn(document: Explanation) -> list[AtLimit]:
    """A limit far past the others would squeeze the curve into a corner."""
    points = [each for each in document.predictions if each.limit_cores and each.stall_ratio is not None]
    most = 2 * max(
        document.cpus or 1, document.binding_limit_cores or 0, document.recommended_limit_cores or 0
    )
    points = [each for each in points if (each.limit_cores or 0) <= most]
    return points if len(points) > 1 else []


def at_limit(document: Explanation, limit_cores: float | None, *, of_pod: bool) -> str:
    """The answer to "what if", in a sentence."""
    whose = "the pod's limit" if of_pod else "a limit"
    if limit_cores is None:
        return f"Without {whose}, this stall would end. It could still wait for a free CPU."
    point = next((each for each in document.predictions if each.limit_cores == limit_cores), None)
    if point is None or point.stall_ratio is None:
        return f"There are no samples yet from which to predict a limit of {cores(limit_cores)}."
    stalled = f"With {whose} at {cores(limit_cores)} it would be stalled {_range(point)} of the time"
    if (added := point.added_latency_p99_seconds) is None or document.recommendation == "at_least":
        return f"{stalled}. Its work may pile up, so the added latency is unknown."
    return f"{stalled}, and the limit would add {about(added)} at p99."


def _is_today(document: Explanation, point: AtLimit) -> bool:
    return point.limit_cores == (document.binding_limit_cores or document.quota_cores)


def _range(point: AtLimit) -> str:
    least, most = percent(point.stall_ratio), percent(point.highest_stall_ratio)
    return least if point.highest_stall_ratio is None or least == most else f"{least[:-1]}–{most}"
