"""The crate in bindings/rust: its own tests, and its example under the tool and GDB."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, TOOL, need, report, run
from targets import dist

pytestmark = pytest.mark.wide

CRATE = ROOT / "bindings/rust"
TARGET = BUILD / "cargo"
# Read now, because each test gets a home folder of its own.
RUSTUP = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")}


def cargo(command, *arguments, crate=CRATE, target=TARGET):
    return run(need("cargo"), command, "--offline", "--target-dir", target, *arguments, cwd=crate,
               env=RUSTUP, timeout=900)


def gdb_stops_in_generated_code(*command):
    steps = ["set breakpoint pending on", "set debug-file-directory", "break count_down", "run"]
    words = [word for step in steps for word in ("-ex", step)]
    done = run(need("gdb"), "-nx", "-batch", *words, "--args", *command,
               env={"JITSCOPE": "gdb", "DEBUGINFOD_URLS": ""}, timeout=600)
    return "count_down () at toy.src:2" in done.stdout


def test_the_crates_tests_pass_and_its_example_is_profiled():
    assert " 0 failed" in cargo("test", "--locked").stdout
    run(TOOL, "record", "--", TARGET / "debug/examples/count_down")
    assert report("jitscope.out", "--by", "line")[0].name == "toy.src:2"


def test_the_raw_declarations_follow_the_header():
    need("rustfmt")
    now = run(sys.executable, ROOT / "scripts/rust_sys.py", env=RUSTUP).stdout
    assert now == (CRATE / "src/sys.rs").read_text(), "write it again with scripts/rust_sys.py"


def test_gdb_works_in_a_stripped_executable():
    flag = "-Wl,--export-dynamic-symbol=__jit_debug_*"
    assert flag in (CRATE / "README.md").read_text()
    cargo("rustc", "--example", "count_down", "--", "-Cstrip=symbols", f"-Clink-arg={flag}")
    assert gdb_stops_in_generated_code(TARGET / "debug/examples/count_down")


def test_gdb_works_in_a_stripped_cdylib_of_the_vendored_crate():
    shutil.copytree(CRATE, "crate", ignore=shutil.ignore_patterns("target"))
    shutil.copytree(dist(), "crate", dirs_exist_ok=True)
    cargo("build", "--example", "plugin", "--features", "gdb-symbols", crate="crate", target="out")
    run("strip", "crate/out/debug/examples/libplugin.so", "-o", "plugin.so")
    assert " jitscope_" not in run("nm", "-D", "plugin.so").stdout
    assert gdb_stops_in_generated_code(PROGRAMS / "plugin_loader", "", "./plugin.so")
