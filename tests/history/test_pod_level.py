import pytest

from exporter.history.described import pod_level
from exporter.kube.model import Amounts, Container
from tests.support.workloads import pod_of

LIMITED, UNLIMITED = Container("a", "app", 0.1, 0.2), Container("b")


@pytest.mark.parametrize(
    ("containers", "quota", "reserved", "expected"),
    [
        pytest.param([LIMITED, LIMITED], 0.4, 0.2, (None, None), id="the sum of its containers"),
        pytest.param([LIMITED, LIMITED], 2, 0.2, (None, None), id="an init container's peak"),
        pytest.param([LIMITED, LIMITED], 0.3, 0.2, (0.2, 0.3), id="under the sum"),
        pytest.param([LIMITED, UNLIMITED], 0.5, 0.1, (0.1, 0.5), id="a container without a limit"),
        pytest.param([LIMITED], 0.2, 0.15, (0.15, None), id="only a request"),
        pytest.param([], 0.2, 0.1, (None, None), id="a sandbox"),
    ],
)
def test_a_pods_own_amounts(containers, quota, reserved, expected):
    assert pod_level(pod_of(*containers), quota, reserved, reserved) == Amounts(*expected)
