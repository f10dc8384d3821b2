"""Gives every test a clean environment, and ends each run with one line of totals."""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "e2e"))  # pytest 6 has no setting for this
from harness import BUILD, run  # noqa: E402
from stock_perf import path_with_working_perf  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def working_perf(tmp_path_factory):
    os.environ["PATH"] = path_with_working_perf(tmp_path_factory.mktemp("bin"))


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("JITSCOPE")]:
        monkeypatch.delenv(name)
    # perf keeps a cache of binaries under HOME.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A folder into which the build has been installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
        )
        tail = f", {skipped} skipped" if skipped else ""
        print(f"{passed} passed, {failed + errors} failed{tail}")
