"""Which earlier change is called worse, and what going back means."""

import pytest

from exporter.advice.review import verdict_on
from exporter.analysis.counters.throttling import Throttling
from exporter.analysis.model.curve import Target
from exporter.history.fleet import CauseCount, Setting, Stretch
from exporter.history.review import Review, UnderOneSetting
from exporter.kube.model import Amounts

DAY = 86_400


def under(request, limit, *, uses=0.1, stall=0, causes=None, throttled=None, seconds=DAY):
    """`causes` has each one's share of the time. With `throttled`, only cAdvisor counted."""
    setting = Setting(request, limit, limit)
    stretch = Stretch(setting, 0, seconds, seconds, stall * seconds, uses * seconds)
    if throttled is not None:
        counted = Throttling(seconds, uses * seconds, 100, 100 * throttled, 0, throttled * seconds, throttled)
        stretch = Stretch(setting, 0, seconds, 0, 0, 0, counted)
    counts = [CauseCount(cause, 0, share * seconds) for cause, share in (causes or {}).items()]
    return UnderOneSetting.of(setting, [stretch], counts)


def verdict(before, after):
    return verdict_on(Review(0, before, after), None, Target())


WAITS = {"contention": 0.3}
CASES = {
    "a lower limit stalls it": (under(0.1, 1), under(0.1, 0.3, stall=0.2), "worse"),
    "a new limit stalls it": (under(0.1, None), under(0.1, 0.3, stall=0.2), "worse"),
    "a lower limit stalls its busy hours": (
        under(0.1, 1),
        under(0.1, 0.3, stall=0.004, causes={"bursts": 0.1}),
        "worse",
    ),
    "a lower request makes it wait": (under(1, None), under(0.1, None, causes=WAITS), "worse"),
    "it outgrew a lower request": (under(1, None), under(0.2, None, uses=0.5), "worse"),
    "only cAdvisor saw the lower limit": (
        under(0.1, 1, throttled=0),
        under(0.1, 0.3, throttled=0.4),
        "may_be_worse",
    ),
    "only cAdvisor saw the higher one": (
        under(0.1, 1, throttled=0.3),
        under(0.1, 0.3, stall=0.2),
        "may_be_worse",
    ),
    "more load under a higher limit": (under(0.1, 0.3, stall=0.1), under(0.1, 0.6, stall=0.3), "not_enough"),
    "it still waits": (under(0.1, None, causes=WAITS), under(0.5, None, causes=WAITS), "not_enough"),
    "a higher limit ends the stall": (under(0.1, 0.3, stall=0.2), under(0.1, 1), "better"),
    "no limit ends it too": (under(0.1, 0.3, stall=0.2), under(0.1, None), "better"),
    "a higher request ends the wait": (under(0.1, None, causes=WAITS), under(0.5, None), "better"),
    "a lower request is enough": (under(1, None), under(0.2, None), "no_harm"),
    "a request does not cause a stall": (under(1, 2), under(0.2, 2, stall=0.2), "no_harm"),
    "it waited as much before": (under(1, None, causes=WAITS), under(0.2, None, causes=WAITS), "no_harm"),
    "a moment's wait": (under(1, None), under(0.2, None, causes={"contention": 0.001}), "no_harm"),
    "no agent sees a wait": (under(1, None, throttled=0), under(0.2, None, throttled=0), "not_measured"),
    "it has hardly run": (under(0.1, 0.3, stall=0.2), under(0.1, 1, seconds=30), "too_early"),
}


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_a_change_is_blamed_only_for_what_it_can_cause(before, after, expected):
    assert verdict(before, after).outcome == expected


@pytest.mark.parametrize(
    ("before", "today", "expected"),
    [((1, 2), (0.2, 0.5), (1, 2)), ((1, 1), (0.2, 3), (1, 3)), ((0.1, None), (0.3, 0.5), (0.3, None))],
)
def test_going_back_lowers_nothing(before, today, expected):
    assert verdict(under(*before), under(*today)).restored(Amounts(*today)) == Amounts(*expected)
