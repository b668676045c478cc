from itertools import pairwise

import pytest

from exporter.agent.ledger import Ledger
from exporter.analysis.model.sums import SAMPLED, EvidenceSums
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import curve_of


@pytest.mark.parametrize("first_scrape", [0, 25, 55])
def test_scrapes_a_minute_apart_miss_nothing_when_the_load_moves_to_other_hinges(first_scrape):
    night = curve_of(simulate([Requests(1, 5, 4)], 1, 0.04, 10).samples)
    day = curve_of(simulate([Requests(8, 40, 6)], 8, 3, 10).samples)
    added = {10: night, 40: night, 50: day, 200: day, 400: night, 410: night}
    ledger, scrapes = Ledger(), []
    for now in range(0, 900, 5):
        if now in added:
            ledger.add(added[now], added[now])
        shown = ledger.show(now)
        if shown and now % 60 == first_scrape:
            scrapes.append({(name, cores): value for name, cores, value in shown.counts()})

    assert {len(scrape) for scrape in scrapes} == {20}
    assert len({key for scrape in scrapes for key in scrape}) > 30
    # As increase() does: only the growth between two scrapes of one series counts.
    growth = [
        (*key, after[key] - before[key])
        for before, after in pairwise(scrapes)
        for key in after
        if key in before
    ]
    assert min(value for _, _, value in growth) >= 0
    seconds = sum(curve.seconds for curve in added.values())
    assert scrapes[-1][SAMPLED, None] == pytest.approx(seconds)
    found = EvidenceSums.of(growth)
    assert found.seconds == pytest.approx(seconds)
    for limit in (3, 4):
        expected = 2 * day.seconds * day.at(limit).stall_ratio / seconds
        assert found.curve().at(limit).stall_ratio == pytest.approx(expected, rel=0.25)


def test_after_its_first_minute_a_series_shows_new_samples_at_once():
    curve, ledger = curve_of(simulate([Requests(1, 5, 4)], 1, 0.04, 10).samples), Ledger()
    shown = []
    for now in (0, 70, 75):
        ledger.add(curve, curve)
        shown.append(ledger.show(now).seconds / curve.seconds)
    assert shown == pytest.approx([0, 2, 3])


def test_first_hinges_that_turn_out_too_low_do_not_hold_the_samples_back_for_minutes():
    small, large = (
        curve_of(simulate([load], 8, limit, 10).samples)
        for load, limit in ((Requests(1, 5, 4), 0.04), (Requests(8, 40, 6), 3))
    )
    ledger = Ledger()
    for now, curve in ((0, small), (20, large)):
        ledger.add(curve, curve)
        assert not ledger.show(now).seconds
    assert ledger.show(90).seconds == pytest.approx(small.seconds + large.seconds)
