"""Gives every test a clean environment, and ends each run with one line of totals."""

import os

import pytest
from harness import BUILD, run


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
