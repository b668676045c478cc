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


def verdict(before, after, **options):
    return verdict_on(Review(0, before, after), None, Target(), **options)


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
    "it outgrew a lower request": (under(1, None), under(0.2, None, uses=0.5), "may_be_worse"),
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
    "it waited as much before": (
        under(1, None, causes=WAITS),
        under(0.2, None, causes=WAITS),
        "may_be_worse",
    ),
    "nobody saw whether it waited before": (
        under(1, None, throttled=0),
        under(0.2, None, causes=WAITS),
        "may_be_worse",
    ),
    "a lower limit stalls it even more": (under(0.1, 0.4, stall=0.81), under(0.1, 0.1, stall=0.95), "worse"),
    "it was further over its request before": (
        under(0.5, None, uses=1),
        under(0.45, None, uses=0.7),
        "no_harm",
    ),
    "an hour of calm": (under(0.1, 2), under(0.1, 0.3, seconds=3600), "too_early"),
    "an hour of stalls": (under(0.1, 2), under(0.1, 0.3, stall=0.2, seconds=3600), "worse"),
    "a start-up": (under(1, 2), under(0.2, 1, uses=0.8, stall=0.2, seconds=90), "too_early"),
    "a moment's wait": (under(1, None), under(0.2, None, causes={"contention": 0.001}), "no_harm"),
    "no agent sees a wait": (under(1, None, throttled=0), under(0.2, None, throttled=0), "not_measured"),
    "it has hardly run": (under(0.1, 0.3, stall=0.2), under(0.1, 1, seconds=30), "too_early"),
}


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_a_change_is_blamed_only_for_what_it_can_cause(before, after, expected):
    assert verdict(before, after).outcome == expected


def test_without_psi_a_lower_request_is_not_called_harmless():
    assert verdict(under(1, None), under(0.2, None), sees_waits=False).outcome == "not_measured"


@pytest.mark.parametrize(
    ("before", "today", "trouble", "expected"),
    [
        ((1, 2), (0.2, 0.5), {"stall": 0.2}, (0.2, 2)),
        ((0.1, None), (0.3, 0.5), {"stall": 0.2}, (0.3, None)),
        ((2, 2), (0.5, 0.5), {"stall": 0.2}, (2, 2)),
        ((1, 1.5), (0.2, 3), {"causes": WAITS}, (1, 3)),
        ((1, 2), (0.2, 0.5), {"causes": WAITS}, (1, 2)),
        ((2, 2), (0.5, 0.5), {"causes": WAITS}, (2, 2)),
    ],
)
def test_only_what_is_to_blame_goes_back_and_the_pod_stays_valid(before, today, trouble, expected):
    found = verdict(under(*before), under(*today, **trouble))
    assert found.restored(Amounts(*today), is_tied=today[0] == today[1]) == Amounts(*expected)
