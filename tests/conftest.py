import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

# Property tests draw the same examples on every run, and are never timed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_cache = tempfile.TemporaryDirectory(prefix="weightlint-cache-")
os.environ["WEIGHTLINT_CACHE"] = _cache.name


def pytest_unconfigure():
    _cache.cleanup()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has all that the tests need, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
