"""What became of a change in the window, and whether that change can be to blame."""

import math
from typing import Literal, NamedTuple, get_args

from exporter.analysis.assess import misses
from exporter.analysis.model.curve import Prediction, Target
from exporter.history.review import Review, UnderOneSetting
from exporter.kube.model import Amounts
from exporter.workload.load import DAY_SECONDS

# The most urgent comes first.
Outcome = Literal["worse", "may_be_worse", "not_enough", "too_early", "not_measured", "better", "no_harm"]
# What the outcome is about. `over_request`: it uses more than its request, so a busy node would slow it.
Symptom = Literal["stall", "wait", "over_request"]

# Trouble counts once a start-up would be over, but calm only once a day's peak has passed.
_SECONDS_FOR_TROUBLE, _SECONDS_FOR_CALM = 600, DAY_SECONDS
_SHORTEST_SECONDS = 60
_ALMOST_AS_LONG = 0.8
_CLEARLY_MORE = 1.25


class Verdict(NamedTuple):
    review: Review
    predicted: Prediction | None
    outcome: Outcome
    symptom: Symptom | None

    @property
    def is_harmful(self) -> bool:
        return self.outcome in ("worse", "may_be_worse")

    def restored(self, today: Amounts, *, is_tied: bool) -> Amounts:
        """Only the amount that is to blame goes back, with what must follow it."""
        earlier_request, earlier_limit = self.review.before.setting.stated
        request, limit = today.request_cores, today.limit_cores
        if self.symptom == "stall":
            limit = earlier_limit and limit and max(earlier_limit, limit)
            return Amounts(limit if is_tied and limit else request, limit)
        request = max(earlier_request or 0, request or 0)
        return Amounts(request, limit and max(limit, request if is_tied else earlier_limit or request))


def urgency(outcome: Outcome) -> int:
    return get_args(Outcome).index(outcome)


def verdict_on(
    review: Review, predicted: Prediction | None, target: Target, *, sees_waits: bool = True
) -> Verdict:
    before, after = review.before, review.after

    def has_lasted(seconds: float) -> bool:
        return after.span_seconds >= max(
            _SHORTEST_SECONDS, min(seconds, _ALMOST_AS_LONG * before.span_seconds)
        )

    found: tuple[Outcome, Symptom | None] = "too_early", None
    if has_lasted(_SECONDS_FOR_TROUBLE) and (trouble := _trouble(review, target)):
        found = trouble
    elif has_lasted(_SECONDS_FOR_CALM):
        found = _without_new_trouble(review, target, sees_waits=sees_waits)
    return Verdict(review, predicted, *found)


def _trouble(review: Review, target: Target) -> tuple[Outcome, Symptom] | None:
    """More load can also make things worse. A change is blamed only where it took something away."""
    before, after = review.before, review.after
    request_change, limit_change = _changes(review)
    is_stalled = _is_stalled(after, target)
    if limit_change < 0 and is_stalled:
        return "worse" if _odds(after.spent.stall_ratio) > _CLEARLY_MORE * _odds(
            _most_stall(before)
        ) else "may_be_worse", "stall"
    if request_change < 0 and after.waits:
        return "worse" if before.spent.rates and not before.waits else "may_be_worse", "wait"
    if limit_change < 0 and _may_be_stalled(after, target):
        return "may_be_worse", "stall"
    if limit_change > 0 and is_stalled:
        return "not_enough", "stall"
    if request_change > 0 and after.waits:
        return "not_enough", "wait"
    return None


def _without_new_trouble(
    review: Review, target: Target, *, sees_waits: bool
) -> tuple[Outcome, Symptom | None]:
    before, after = review.before, review.after
    request_change, limit_change = _changes(review)
    if request_change < 0 and _use_of_request(after) > max(_CLEARLY_MORE, _use_of_request(before)):
        return "may_be_worse", "over_request"
    if not after.spent.rates or _may_be_stalled(after, target):
        return "not_measured", "stall"
    if request_change < 0 and not sees_waits:
        return "not_measured", "wait"
    if limit_change > 0 and _is_stalled(before, target):
        return "better", "stall"
    if request_change > 0 and before.waits:
        return "better", "wait"
    return "no_harm", "stall" if _is_stalled(after, target) else "wait" if after.waits else None


def _changes(review: Review) -> tuple[int, int]:
    """The direction of the request, and of the limit."""
    (old_request, old_limit), (request, limit) = review.before.setting.stated, review.after.setting.stated
    pairs = (old_request or 0, request or 0), (old_limit or math.inf, limit or math.inf)
    request_change, limit_change = ((new > old) - (new < old) for old, new in pairs)
    return request_change, limit_change


def _odds(ratio: float | None) -> float:
    """Unlike a ratio near 1, these can still grow."""
    return (ratio or 0) / max(1e-3, 1 - (ratio or 0))


def _use_of_request(time: UnderOneSetting) -> float:
    return (time.spent.usage_cores or 0) / (time.setting.request_cores or math.inf)


def _is_stalled(time: UnderOneSetting, target: Target) -> bool:
    """A week's mean hides a busy hour, so a cause that lasted counts too."""
    rates = time.spent.rates
    return bool(rates and time.setting.quota_cores and (misses(rates, target) or time.has_lasting_stall))


def _may_be_stalled(time: UnderOneSetting, target: Target) -> bool:
    counted = time.spent.throttling
    return bool(counted and misses(counted.at_worst, target))


def _most_stall(time: UnderOneSetting) -> float:
    return time.spent.most_stall_ratio or time.spent.stall_ratio or 0
