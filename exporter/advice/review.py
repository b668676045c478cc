"""What became of a change in the window, and whether that change can be to blame."""

import math
from typing import Literal, NamedTuple

from exporter.analysis.assess import misses
from exporter.analysis.model.curve import Prediction, Target
from exporter.history.review import Review, UnderOneSetting
from exporter.kube.model import Amounts

# The most urgent comes first.
Outcome = Literal["worse", "may_be_worse", "not_enough", "too_early", "not_measured", "better", "no_harm"]
# What the outcome is about. `over_request`: it uses more than its request, so a busy node would slow it.
Symptom = Literal["stall", "wait", "over_request"]

_SHORTEST_SECONDS = 60
_CLEARLY_MORE = 1.25


class Verdict(NamedTuple):
    review: Review
    predicted: Prediction | None
    outcome: Outcome
    symptom: Symptom | None

    @property
    def is_harmful(self) -> bool:
        return self.outcome in ("worse", "may_be_worse")

    def restored(self, today: Amounts) -> Amounts:
        """Only what fell goes back, as undoing a rise would do harm too."""
        earlier = self.review.before.setting
        request = max(earlier.request_cores or 0, today.request_cores or 0)
        limit = max(earlier.stated[1] or math.inf, today.limit_cores or math.inf)
        return Amounts(request or None, limit if limit < math.inf else None)


def verdict_on(review: Review, predicted: Prediction | None, target: Target) -> Verdict:
    return Verdict(review, predicted, *_outcome(review.before, review.after, target))


def _outcome(
    before: UnderOneSetting, after: UnderOneSetting, target: Target
) -> tuple[Outcome, Symptom | None]:
    (old_request, old_limit), (request, limit) = before.setting.stated, after.setting.stated
    limit_change = _direction(old_limit or math.inf, limit or math.inf)
    request_change = _direction(old_request or 0, request or 0)
    stalled_before, is_stalled = _is_stalled(before, target), _is_stalled(after, target)

    if after.spent.seconds < _SHORTEST_SECONDS:
        return "too_early", None
    # More load can also make things worse. The change is blamed only where it took something away.
    if limit_change < 0 and is_stalled and _is_more(after.spent.stall_ratio, before.spent.stall_ratio):
        return "worse" if before.spent.rates or _most_stall(before) == 0 else "may_be_worse", "stall"
    if request_change < 0 and after.waits and _is_more(after.waited_share, before.waited_share):
        return "worse", "wait"
    if request_change < 0 and (after.spent.usage_cores or 0) > _CLEARLY_MORE * (request or math.inf):
        return "worse", "over_request"
    if (
        limit_change < 0
        and _may_be_stalled(after, target)
        and _is_more(_most_stall(after), _most_stall(before))
    ):
        return "may_be_worse", "stall"
    if is_stalled and limit_change > 0:
        return "not_enough", "stall"
    if after.waits and request_change > 0:
        return "not_enough", "wait"
    if not after.spent.rates or _may_be_stalled(after, target):
        return "not_measured", None
    if stalled_before and not is_stalled and limit_change > 0:
        return "better", "stall"
    if before.waits and not after.waits and request_change > 0:
        return "better", "wait"
    return "no_harm", "stall" if is_stalled else "wait" if after.waits else None


def _direction(before: float, after: float) -> int:
    return (after > before) - (after < before)


def _is_more(after: float | None, before: float | None) -> bool:
    return (after or 0) > _CLEARLY_MORE * (before or 0)


def _is_stalled(time: UnderOneSetting, target: Target) -> bool:
    """A week's mean hides a busy hour, so a cause that lasted counts too."""
    rates = time.spent.rates
    return bool(rates and time.setting.quota_cores and (misses(rates, target) or time.has_lasting_stall))


def _may_be_stalled(time: UnderOneSetting, target: Target) -> bool:
    counted = time.spent.throttling
    return bool(counted and misses(counted.at_worst, target))


def _most_stall(time: UnderOneSetting) -> float:
    return time.spent.most_stall_ratio or time.spent.stall_ratio or 0
