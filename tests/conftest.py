"""Slow tests, and those that need more than Python, skip with the reason. With --all they must run."""

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("lab", "api_server", "browser", "captures", "cluster", "demo", "node", "plugin")
]
pytest_plugins.append("tests.dashboards.view")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow and the lab tests; a skip fails")


def pytest_runtest_setup(item):
    if item.config.getoption("--all"):
        return
    if item.get_closest_marker("lab"):
        pytest.skip("needs the lab: run `make test-all`")
    if item.get_closest_marker("slow"):
        pytest.skip("slow: run `make test-all`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--all") and not item.get_closest_marker("may_skip"):
        report.outcome, report.longrepr = "failed", f"skipped under --all: {report.longrepr}"
    return report
