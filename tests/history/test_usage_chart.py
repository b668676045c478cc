"""The lines of the request and the limit in the plan's picture."""

import math

from exporter.history.pooled import PooledUsage, Steps
from exporter.history.usage_chart import UsageChart


def lines(used_in, settings):
    """Of six steps, which end at 300, 600 and so on."""
    usage = PooledUsage.empty(Steps(1800, 1800, 300, 6))
    usage.add(dict.fromkeys(used_in, 0.1))
    chart = UsageChart.of(usage, settings)
    return [[None if math.isnan(each) else each for each in line] for line in (chart.request, chart.limit)]


def test_a_rollout_shows_the_higher_amount_and_a_removed_limit_ends():
    assert lines(range(6), [(0, 900, 1, 2), (900, 1800, 0.5, None)]) == [
        [1, 1, 1, 0.5, 0.5, 0.5],
        [2, 2, 2, None, None, None],
    ]


def test_a_life_that_is_placed_late_covers_the_use_before_it():
    request, _ = lines(range(2, 6), [(1500, 1800, 1, None)])
    assert request == [None, None, 1, 1, 1, 1]
