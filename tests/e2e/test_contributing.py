"""What a contributor meets first: the set-up script, and CTest."""

import os
import pty
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, run
from stock_perf import path_with_working_perf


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


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_perf_that_is_only_a_failing_wrapper_is_not_used(tmp_path, monkeypatch, is_installed):
    real = "linux-tools/5.15.0-1/perf"
    for name, status in [("bin/perf", 2), ("bin/other", 0), (real, 0)][:2 + is_installed]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\nexit {status}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    path = path_with_working_perf(tmp_path / "scratch", tmp_path)
    found = shutil.which("perf", path=path)
    assert (found and os.path.realpath(found)) == (str(tmp_path / real) if is_installed else None)
    assert shutil.which("other", path=path)


def test_libraries_of_a_wrong_version_are_refused_with_the_remedy(tmp_path):
    (tmp_path / "old/include/Zydis").mkdir(parents=True)
    (tmp_path / "old/include/Zydis/Zydis.h").write_text(
        "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n")
    (tmp_path / "old/lib/pkgconfig").mkdir(parents=True)
    (tmp_path / "old/lib/pkgconfig/capstone.pc").write_text(
        "Name: capstone\nDescription: -\nVersion: 6.0.0\n")
    (tmp_path / "old/include/linux").mkdir()
    (tmp_path / "old/include/linux/openat2.h").write_text("#error\n")
    configure = ["cmake", "-S", ROOT, "-B", "out", "-DJITSCOPE_TESTS=OFF",
                 f"-DCMAKE_PREFIX_PATH={tmp_path}/old", f"-DCMAKE_C_FLAGS=-I{tmp_path}/old/include"]
    said = run(*configure, status=1).stderr
    for problem in "Zydis 4 is missing", "Capstone 6.0.0 is not 4 or 5", "openat2.h is missing":
        assert problem in said
    shutil.rmtree("old")
    run(*configure)


def test_ctest_has_every_suite():
    listed = run("ctest", "--test-dir", BUILD, "-N").stdout
    for path in ROOT.glob("tests/*/*_test.c"):
        assert f" {path.parent.name}/{path.stem}\n" in listed
    assert "100% tests passed" in run("ctest", "--test-dir", BUILD, "-R", "lib/map_test").stdout
