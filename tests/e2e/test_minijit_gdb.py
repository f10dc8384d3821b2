"""GDB, LLDB and backtrace() show the example JIT's whole stacks, in both tiers."""

import re
from pathlib import Path

import pytest
from harness import DEMO, MINIJIT, ROOT, need, run
from test_debuggers import lldb
from test_minijit_profilers import NESTED, minijit


def gdb(tier, *commands):
    Path("x.gdb").write_text("\n".join(["set breakpoint pending on", *commands]) + "\n")
    # LeakSanitizer cannot run under a debugger.
    return run(need("gdb"), "-nx", "-batch", "-x", "x.gdb", "--args",
               *minijit(NESTED % 1, "--tier", tier),
               env={"JITSCOPE": "gdb", "ASAN_OPTIONS": "detect_leaks=0"}).stdout


def backtraces(text):
    """For each backtrace, its frames as (function, file:line or None)."""
    frame = r"^#\d+ +(?:0x\w+ in )?(?:\w+: )?(\S+) .*?(?: at (\S+))?$"
    return [re.findall(frame, "#0" + part, re.M) for part in re.split("^#0", text, flags=re.M)[1:]]


@pytest.mark.parametrize("tier", ["baseline", "optimised"])
def test_gdb_shows_lines_and_inlined_frames(tier):
    (frames,) = backtraces(gdb(tier, "break x.mini:17", "run", "bt"))
    assert [(name, Path(place).name) for name, place in frames[:4]] == [
        ("step", "x.mini:17"), ("inner", "x.mini:11"), ("outer", "x.mini:6"), ("main", "x.mini:3")]
    assert [name for name, _ in frames[4:]] == ["enter_stub", "run_main", "main"]


@pytest.mark.parametrize("tier", ["baseline", "optimised"])
def test_gdb_has_a_whole_stack_at_every_instruction(tier):
    text = gdb(tier, "break inner", "run", "delete", "up-silently", "set $caller = $sp",
               "down-silently", "while $sp < $caller", "bt", "nexti", "end")
    stacks = [[name for name, _ in frames if name != "step"] for frames in backtraces(text)]
    assert len(stacks) > 30
    assert all(stack == ["inner", "outer", "main", "enter_stub", "run_main", "main"]
               for stack in stacks)


@pytest.fixture
def debugged(monkeypatch):
    monkeypatch.setenv("JITSCOPE", "gdb")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def lldb_backtraces(text):
    """The same from LLDB, as far as the host's main."""
    frame = r"frame #\d+: \w+ (?:JIT|minijit)\S*?`(?:\w+ \[inlined\] )?(\w+)(?:.* at (\S+?:\d+))?"
    stacks = [re.findall(frame, part.split("(lldb)")[0]) for part in text.split("(lldb) bt")[1:]]
    return [[frame for frame in stack if frame[0] != "_start"] for stack in stacks]


@pytest.mark.wide
def test_lldb_runs_the_demo(debugged):
    commands = ["b demo.mini:12", "b mandelbrot", "run", "bt", "step", "disassemble"]
    commands += ["breakpoint delete 1", "continue", "bt", "breakpoint delete 2", "continue"]
    text = lldb(commands, "--", MINIJIT, DEMO)
    first, after_moves = lldb_backtraces(text)
    assert first[:2] == [("tally", "demo.mini:12"), ("main", "demo.mini:4")]
    assert re.search(r"-> 13\s+var n = 1;", text) and "`tally:" in text
    assert after_moves[:3] == [
        ("mandelbrot", "demo.mini:87"), ("tally", "demo.mini:15"), ("main", "demo.mini:8")]
    assert "exited with status = 0" in text


@pytest.mark.wide
@pytest.mark.parametrize("tier", ["baseline", "optimised"])
def test_lldb_has_a_whole_stack_at_every_instruction(debugged, tier):
    commands = ["b inner", "run", "breakpoint delete 1", *["bt", "ni"] * 120, "kill"]
    text = lldb(commands, "--", *minijit(NESTED % 1000, "--tier", tier))
    stacks = lldb_backtraces(text)
    assert len(stacks) == 120
    for stack in stacks:
        assert [name for name, _ in stack if name != "step"] == [
            "inner", "outer", "main", "enter_stub", "run_main", "main"]


# Both are in `tally`, which moves while it runs, and is compiled again.
KEPT_BREAKPOINTS = ["demo.mini:18", "tally"]
HITS = ["5", "5"]


def test_gdb_keeps_breakpoints_in_code_that_moves(debugged):
    commands = ["set breakpoint pending on", *(f"break {place}" for place in KEPT_BREAKPOINTS)]
    commands += ["ignore 1 1000", "ignore 2 1000", "run", "info break"]
    words = [word for command in commands for word in ("-ex", command)]
    text = run(need("gdb"), "-nx", "-batch", *words, "--args", MINIJIT, DEMO).stdout
    assert run(MINIJIT, DEMO).stdout in text
    assert re.findall(r"already hit (\d+)", text) == HITS


@pytest.mark.wide
def test_lldb_keeps_breakpoints_in_code_that_moves(debugged):
    commands = [*(f"b {place}" for place in KEPT_BREAKPOINTS), "breakpoint modify -i 1000 1 2"]
    text = lldb([*commands, "run", "breakpoint list"], "--", MINIJIT, DEMO)
    assert re.findall(r"^(\d+)\r?$", text, re.M) == run(MINIJIT, DEMO).stdout.split()
    assert [str(1000 - int(left)) for left in re.findall(r"ignore: (\d+)", text)] == HITS


def test_backtrace_passes_through_the_frameless_tier():
    source = ROOT / "tests/programs/debuggers/timed_backtrace.c"
    run(need("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-ldl", "-o", "timer.so")
    command = minijit(NESTED % 10**15, "--tier", "optimised")
    env = {"LD_PRELOAD": Path("timer.so").resolve(), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    stacks = run(*command, env={**env, "JITSCOPE": "unwind"}).stdout.split()
    assert len(stacks) == 20
    assert all(re.fullmatch("n+jjjjnnn+", stack) for stack in stacks), stacks
    assert [stack[-2:] for stack in run(*command, env=env).stdout.split()] == ["nj"] * 20
