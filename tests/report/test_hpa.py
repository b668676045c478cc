import pytest

from exporter.report.hpa import PodLoad, Tolerance, millicores, propose, wanted_replicas

UNREADY, UNMEASURED = PodLoad(900, 100, ready=False), PodLoad(None, 100)


def at(*percents):
    return [PodLoad(percent, 100) for percent in percents]


@pytest.mark.parametrize(
    ("pods", "target", "expected"),
    [
        pytest.param([PodLoad(0, 500), PodLoad(2000, 1000)], 50, (133, 6), id="a ratio of sums"),
        pytest.param([PodLoad(millicores(0.009), 100)], 50, (9, 1), id="9m of 100m"),
        pytest.param(at(305), 50, (305, 7), id="one at 305%"),
        pytest.param(at(49, 49), 75, (49, 2), id="two at 49% stay"),
        pytest.param(at(47), 75, (47, 1), id="one at 47% stays"),
        pytest.param(at(*[88] * 10), 80, (88, 10), id="the tolerance includes its edge"),
        pytest.param(at(*[89] * 10), 80, (89, 12), id="just past it"),
        pytest.param(at(*[14] * 25), 50, (14, 8), id="floats as in Go"),
        pytest.param([*at(100), UNREADY], 50, (100, 2), id="an unready pod damps a rise"),
        pytest.param([*at(10, 10), UNREADY], 50, (10, 1), id="but not a fall"),
        pytest.param([*at(10, 10), UNMEASURED], 50, (10, 3), id="a pod without a figure damps a fall"),
        pytest.param([*at(60), UNMEASURED], 50, (60, 2), id="and cannot turn a rise round"),
        pytest.param([*at(90), PodLoad(0, None, ready=False)], 50, None, id="any missing request"),
        pytest.param([PodLoad(5, 0)], 50, None, id="requests of 0"),
        pytest.param([UNREADY], 50, None, id="no ready pod"),
    ],
)
def test_proposals(pods, target, expected):
    assert propose(pods, target, len(pods), Tolerance()) == expected


def test_an_average_value_needs_no_request():
    assert propose([PodLoad(450, None)], 200, 1, Tolerance(), of_requests=False) == (450, 3)


@pytest.mark.parametrize(
    ("proposals", "wanted"), [([2, 7, 3], 7), ([1, 2], 2), ([1, None], 4), ([9, None], 9)]
)
def test_the_largest_proposal_wins_and_an_unknown_one_stops_a_fall(proposals, wanted):
    assert wanted_replicas(proposals, replicas=4) == wanted
