"""What a contributor meets first: the set-up script, and CTest."""

import os
import pty
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, run


@pytest.fixture
def setup(tmp_path, monkeypatch):
    """A copy of the script that wants one npm package, with an npm that only leaves a trace."""
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages/toy.txt").write_text("npm toy left-pad\n")
    (tmp_path / "npm").write_text('#!/bin/sh\nmkdir -p "$4"\n')
    (tmp_path / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("CI", raising=False)
    return shutil.copy(ROOT / "scripts/setup", tmp_path)


@pytest.mark.parametrize("answer, installs", [("\n", True), ("y\n", True), ("n\n", False)])
def test_setup_asks_at_a_terminal(setup, tmp_path, answer, installs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer.encode())
    done = run(setup, "toy", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "left-pad? [Y/n]" in done.stderr
    assert (tmp_path / "cache/jitscope/toy").exists() == installs


def test_setup_only_tells_a_script(setup, tmp_path):
    done = run(setup, "toy", stdin=subprocess.DEVNULL)
    assert "installing with npm" in done.stdout and "left-pad" in done.stdout
    assert (tmp_path / "cache/jitscope/toy").exists()


def test_ctest_has_every_suite():
    listed = run("ctest", "--test-dir", BUILD, "-N").stdout
    for path in ROOT.glob("tests/*/*_test.c"):
        assert f" {path.parent.name}/{path.stem}\n" in listed
    assert "100% tests passed" in run("ctest", "--test-dir", BUILD, "-R", "lib/map_test").stdout
