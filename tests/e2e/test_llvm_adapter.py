"""The listener for ORC and MCJIT, in a small host, under `jitscope record` and GDB."""

from pathlib import Path

import pytest
from harness import BUILD, ROOT, TOOL, missing, need, report, run

pytestmark = [pytest.mark.wide, pytest.mark.parametrize("engine", ["orc", "mcjit"])]

LLVM = Path("/usr/lib/llvm-14")
SOURCE = """\
static inline long step(long sum, long i) { return (sum * 31 + i) % 1009; }
__attribute__((noinline)) long hot(long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) sum = step(sum, i);
    return sum;
}
long entry(long n) { return hot(n) + 1; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not (LLVM / "include/llvm/ExecutionEngine").exists():
        missing("llvm-14-dev")
    if "-fsanitize=" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("the library was built with sanitizers")
    folder = tmp_path_factory.mktemp("llvm")
    (folder / "x.c").write_text(SOURCE)
    run(need("clang-14"), "-O1", "-g", "-S", "-emit-llvm", "x.c", cwd=folder)
    run(need("g++"), "-std=c++14", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror",
        "-I", ROOT / "include", "-I", ROOT / "adapters/llvm", "-isystem", LLVM / "include",
        ROOT / "tests/programs/llvm_host.cc", BUILD / "libjitscope.a", "-L", LLVM / "lib",
        "-lLLVM", "-pthread", "-o", folder / "host", timeout=600)
    return folder


@pytest.fixture
def host(built, engine):
    return [built / "host", engine, built / "x.ll"]


def test_code_is_added_and_freed(host):
    done = run(*host, 3, env={"JITSCOPE": "unwind"})
    assert (done.stdout, done.stderr) == ("result: 34\nloaded: entry\nfreed: nothing\n", "")


def test_report_has_lines_inlined_calls_and_callers(host):
    run(TOOL, "record", "--call-graph", "dwarf", "-o", "out", "--", *host, 60_000_000)
    rows = report("out")
    jit = {row.name.split()[0]: row for row in rows if row.kind == "jit"}
    samples = sum(row.self for row in jit.values())
    assert samples > 50 and jit["step"].self > samples / 2
    assert min(jit["hot"].total, jit["entry"].total) >= 0.9 * samples
    assert sum(row.self for row in rows if row.kind == "unknown") <= 0.01 * samples
    lines = [row for row in report("out", "--by", "line") if row.kind == "jit"]
    assert lines[0].name.endswith("x.c:1")


def test_gdb_unwinds_to_the_host(host):
    commands = ["set breakpoint pending on", "break x.c:5", "run", "bt"]
    options = [word for command in commands for word in ("-ex", command)]
    done = run(need("gdb"), "-nx", "-batch", *options, "--args", *host, 3, env={"JITSCOPE": "gdb"})
    frames = [line for line in done.stdout.splitlines() if line.startswith("#")]
    assert "hot" in frames[0] and "entry" in frames[1] and "main" in frames[-1]
