"""The plan, rolled out by Kubernetes' own controllers. `benchmarks.admission` runs many more seeds."""

import pytest

from tests.support.oracle.batch import Oracle
from tests.support.oracle.tally import Tally

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def tally(lab_api):
    with Oracle(lab_api.kubeconfig) as oracle:
        return Tally(oracle.judge(range(16)))


def test_the_plan_does_no_harm(tally):
    assert not tally.harmed, "\n".join(tally.harms())


def test_requests_and_limits_go_both_ways(tally):
    moves = tally.moves()
    assert min(moves[f"{side} {way}"] for side in ("request", "limit") for way in ("rises", "falls")) >= 5


def test_most_workloads_get_a_change(tally):
    assert len(tally.withheld) < len(tally.wanting) / 2


def test_most_of_what_is_held_back_would_have_failed(tally):
    outcomes = tally.outcomes(withheld=True) + tally.outcomes(withheld=False)
    assert outcomes.total() >= 4
    # Amounts that no cluster would take say nothing of what held them back.
    assert outcomes["works"] + outcomes["invalid"] < outcomes.total() / 2, "\n".join(tally.needless_holds())
