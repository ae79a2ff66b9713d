import os

import pytest
from hypothesis import HealthCheck, settings

from support import WINDOWS, Project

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


def pytest_configure(config):
    config.addinivalue_line("markers", "not_on_windows(reason): skipped there")
    config.addinivalue_line("markers", "only_on_windows: left out elsewhere")
    config.addinivalue_line("markers", "one_case_on_windows: only a test's first case runs there")


def pytest_collection_modifyitems(items):
    if not WINDOWS:
        items[:] = [item for item in items if not item.get_closest_marker("only_on_windows")]
        return
    seen = set()
    for item in items:
        test = (item.path, item.originalname)
        if test in seen and item.get_closest_marker("one_case_on_windows"):
            reason = "Wine is slow, and this case differs from the first in nothing of the system"
            item.add_marker(pytest.mark.skip(reason))
        seen.add(test)
        for mark in item.iter_markers("not_on_windows"):
            item.add_marker(pytest.mark.skip(*mark.args))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test when it tries to make a kind of file that it cannot have."""
    with pytest.MonkeyPatch.context() as patch:
        if WINDOWS:
            patch.setattr(os, "symlink", lambda *_: pytest.skip("Wine makes no symbolic links"))
            patch.setattr(os, "mkfifo", lambda *_: pytest.skip("Windows has no FIFOs"), False)
        return (yield)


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
