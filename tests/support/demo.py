import pytest

from tests.support.agent import COMMAND, serving


@pytest.fixture(scope="module")
def demo():
    """`throttlescope demo`, running."""
    with serving(command=(*COMMAND, "demo")) as agent:
        yield agent
