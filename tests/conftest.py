import os

import pytest
from hypothesis import HealthCheck, settings

from support import Project

# The tests start thousands of processes, and each would compile bakein again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Property tests draw the same examples on every run. `--hypothesis-profile=fuzz` searches anew.
settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "fuzz", settings.get_profile("quick"), derandomize=False, max_examples=20_000
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a tool")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
    return report


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
